import json
from operator import attrgetter

import pytest
from faults import remains_of_kills

import flawsmith
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import output_folder, reserved


def write(out, files, **job):
    with output_folder(out, **job) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def contents(out):
    files = (path for path in out.rglob("*") if path.is_file() and path.name != "flawsmith.json")
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def test_the_same_job_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, {"a": "1", "images/stale": "1"}, seed=0)
    (tmp_path / "images/notes").write_text("mine")
    write(tmp_path, {"a": "2"}, seed=0)
    assert contents(tmp_path) == {"a": "2", "images/notes": "mine"}


def test_another_job_is_refused_and_told_what_differs(tmp_path):
    write(tmp_path, {"a": "1"}, command="run", seed=0)
    with pytest.raises(FlawsmithError, match=r"differs in: seed\)"):
        write(tmp_path, {"a": "2"}, command="run", seed=1)
    assert contents(tmp_path) == {"a": "1"}


def test_a_folder_of_other_files_is_refused_untouched(tmp_path):
    (tmp_path / "photo").write_text("mine")
    with pytest.raises(FlawsmithError, match="holds other files"):
        write(tmp_path, {"a": "1"})
    assert [path.name for path in tmp_path.iterdir()] == ["photo"]


def test_a_users_file_in_the_way_is_kept(tmp_path):
    write(tmp_path, {"a": "1"})
    (tmp_path / "b").write_text("mine")
    with pytest.raises(FlawsmithError, match="in the way"):
        write(tmp_path, {"a": "2", "b": "2"})
    assert contents(tmp_path) == {"a": "1", "b": "mine"}


def test_a_failure_keeps_the_earlier_result_and_leaves_no_new_folder(tmp_path):
    write(tmp_path / "old", {"a": "1"})
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / name) as folder:
            (folder / "a").write_text("2")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"old/a": "1"}
    assert not (tmp_path / "new").exists()


def test_a_marker_cannot_claim_files_outside_its_folder(tmp_path):
    (tmp_path / "precious").write_text("mine")
    write(tmp_path / "out", {"a": "1"})
    (tmp_path / "out/flawsmith.json").write_text(json.dumps({"job": {}, "files": ["a", "../precious"]}))
    write(tmp_path / "out", {"a": "2"})
    assert contents(tmp_path) == {"precious": "mine", "out/a": "2"}


def test_a_second_job_at_the_same_time_is_refused_and_harms_nothing(tmp_path):
    with output_folder(tmp_path, seed=0) as folder:
        (folder / "a").write_text("1")
        for seed in (0, 1):
            with pytest.raises(FlawsmithError, match="another job is writing"):
                write(tmp_path, {"a": "2"}, seed=seed)
    assert contents(tmp_path) == {"a": "1"}


def interrupt(out, error, inputs=1, **job):
    with pytest.raises(type(error)), reserved(out, **job) as output, output.staged(inputs) as folder:
        found = [path.name for path in folder.iterdir()]
        (folder / "a").write_text("1")
        raise error
    return found


def test_unfinished_work_is_kept_for_its_own_job_and_inputs(tmp_path):
    assert interrupt(tmp_path, KeyboardInterrupt(), seed=0) == []
    with pytest.raises(FlawsmithError, match=r"unfinished work of another job \(it differs in: seed\)"):
        write(tmp_path, {"a": "2"}, seed=1)
    assert interrupt(tmp_path, KeyboardInterrupt(), seed=0) == ["a"]
    assert interrupt(tmp_path, KeyboardInterrupt(), inputs=2, seed=0) == []


@pytest.mark.parametrize("opener", ["load_dataset", "load_generator", "Inspector.load", "Classifier.load"])
def test_reading_unfinished_work_says_so(tmp_path, opener):
    interrupt(tmp_path, KeyboardInterrupt(), command="fit")
    with pytest.raises(FlawsmithError, match="the fit that writes to this folder has not finished"):
        attrgetter(opener)(flawsmith)(tmp_path)


def test_after_a_mistake_other_options_may_be_tried(tmp_path):
    interrupt(tmp_path, FlawsmithError("try another seed"), seed=0)
    write(tmp_path, {"b": "2"}, seed=1)
    assert contents(tmp_path) == {"b": "2"}


def test_an_option_that_was_left_out_is_named(tmp_path):
    write(tmp_path, {"a": "1"}, format="voc")
    with pytest.raises(FlawsmithError, match=r"differs in: format\)"):
        write(tmp_path, {"a": "2"})


def test_after_a_kill_the_next_job_finds_the_old_result_or_the_new_one_whole(tmp_path):
    """`teach` builds on what it finds."""
    old, new = {"a": "1", "b/c": "1", "b/stale": "1"}, {"a": "2", "b/c": "2", "d/e": "2"}
    write(tmp_path / "out", old)
    found = []
    for killed in remains_of_kills(lambda out: write(out, new), tmp_path / "out"):
        with reserved(killed):
            found.append({name: text for name, text in contents(killed).items() if name[0] != "."})
        write(killed, {"a": "3"})
        assert contents(killed) == {"a": "3"}
    assert found == [old] * found.count(old) + [new] * found.count(new)
    assert min(found.count(old), found.count(new)) > 4
