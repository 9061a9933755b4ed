import json

import pytest

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import output_folder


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
