import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import flawsmith
from flawsmith import Classifier, Examination, FlawsmithError
from flawsmith.classifier import lesson
from flawsmith.classifier.encoder import Encoder
from flawsmith.classifier.recipe import PAPER, Recipe
from flawsmith.classifier.text import text_features
from flawsmith.core.images import read_image, write_image
from flawsmith.data import write_coco, write_sample
from flawsmith.data.descriptions import read_descriptions


def lines(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


def test_taught_images_are_their_own_reason(cli, taught, examples):
    answers = lines(cli("classify", taught, examples, "--json", "--no-unknown"))
    assert len(answers) == len(list(examples.rglob("*.png")))
    for answer in answers:
        assert answer["image"].endswith(answer["nearest"][0]["image"])
        assert answer["label"] == answer["nearest"][0]["label"]
        assert (answer["score"], sum(answer["scores"].values())) == (
            max(answer["scores"].values()),
            pytest.approx(1),
        )


@pytest.mark.parametrize("model", ["taught", "paper"])
@pytest.mark.parametrize("together", [False, True])
def test_names_and_folders_play_no_part(request, queries, tmp_path, model, together):
    paths = sorted(queries.rglob("*.png"))
    for number, path in enumerate(paths):
        write_image(tmp_path / "scratch" / f"{number:02d} a deep scratch.png", read_image(path))
    classifier = Classifier.load(request.getfixturevalue(model))
    honest, misleading = (
        flawsmith.classify(classifier, folder, together=together) for folder in (queries, tmp_path)
    )
    assert [(a.label, a.scores) for a in honest] == [(a.label, a.scores) for a in misleading]


def test_an_answer_does_not_depend_on_the_other_images(taught, queries):
    answers = list(flawsmith.classify(taught, queries))
    (single,) = flawsmith.classify(taught, answers[9].image)
    assert single.scores == pytest.approx(answers[9].scores, abs=1e-4)


def test_a_colour_copy_gets_the_same_answer_and_another_depth_none(taught, queries):
    grey = read_image(queries / "pit" / "0.png")
    first, colour, deep = Classifier.load(taught).classify(
        [grey, np.dstack([grey] * 3), grey.astype(np.uint16)]
    )
    assert colour.scores == pytest.approx(first.scores, abs=1e-3)
    assert (deep.label, "deeper than the 8-bit" in deep.reason) == (None, True)


def test_twelve_bit_images_teach_what_their_eight_bit_copies_do(taught, examples, queries, small, tmp_path):
    for path in examples.rglob("*.png"):
        write_image(tmp_path / "data" / path.relative_to(examples), read_image(path).astype(np.uint16) * 16)
    flawsmith.teach(tmp_path / "data", tmp_path / "out", settings=small)
    query = read_image(queries / "pit" / "0.png")
    (deep,) = Classifier.load(tmp_path / "out").classify([query.astype(np.uint16) * 16])
    assert deep.scores == pytest.approx(next(Classifier.load(taught).classify([query])).scores, abs=0.03)


def test_below_the_line_the_answer_is_unknown_unless_that_is_turned_off(cli, taught, queries, tmp_path):
    shutil.copytree(taught, tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "classifier.json").read_bytes())
    manifest["calibration"]["least_familiarity"] = 1
    (tmp_path / "classifier.json").write_text(json.dumps(manifest))
    assert {line["label"] for line in lines(cli("classify", tmp_path, queries, "--json"))} == {"unknown"}
    assert "unknown" not in cli("classify", tmp_path, queries, "--no-unknown").out


@pytest.mark.parametrize("together", [[], ["--together"]])
def test_a_bad_image_gets_a_reason_and_the_rest_their_answers(cli, taught, queries, tmp_path, together):
    (tmp_path / "a.png").write_bytes(b"half")
    shutil.copy(queries / "pit" / "0.png", tmp_path / "b.png")
    write_image(tmp_path / "c.png", np.zeros((50, 50), np.uint8))
    answers = lines(cli("classify", taught, tmp_path, "--json", *together))
    assert [answer.get("reason") for answer in answers] == ["not a readable image", None, "it is blank"]
    assert [answer["label"] is None for answer in answers] == [True, False, True]


def test_adding_a_class_keeps_the_ids_and_encodes_only_what_is_new(examples, small, tmp_path, monkeypatch):
    for label in ("scale", "scratch"):
        shutil.copytree(examples / label, tmp_path / "first" / label)
    before = flawsmith.teach(tmp_path / "first", tmp_path / "out", settings=small)
    shutil.rmtree(tmp_path / "first")
    encoded, prepared = [], Encoder.prepared
    monkeypatch.setattr(Encoder, "prepared", lambda *given: encoded.append(1) or prepared(*given))
    after = flawsmith.teach(examples / "pit", tmp_path / "out")
    assert [(label, c.id, c.new_images) for label, c in after.classes.items()] == [
        ("scale", 0, 0),
        ("scratch", 1, 0),
        ("pit", 2, 4),
    ]
    assert after.classes["scale"].accuracy_before == before.classes["scale"].accuracy
    assert len(encoded) == 2 * 4  # each as it lies, and turned
    assert len(list((tmp_path / "out").glob("arrays-*"))) == 1
    assert flawsmith.teach(examples / "pit", tmp_path / "out").classes["pit"].images == 4


def test_a_class_that_harms_another_is_reported(taught, queries, examples, tmp_path):
    shutil.copytree(taught, tmp_path / "out")
    shutil.copytree(queries / "scratch", tmp_path / "twin")
    shutil.copy(examples / "pit" / "0.png", tmp_path / "twin" / "pit.png")
    problems = " ".join(flawsmith.teach(tmp_path / "twin", tmp_path / "out").problems)
    assert "scratch got worse" in problems
    assert "Moved to another class: pit.png (was pit)" in problems


def test_images_of_a_class_that_was_not_taught_are_to_be_labelled_first(examples, queries, small, tmp_path):
    for label in ("pit", "scale"):
        shutil.copytree(examples / label, tmp_path / "data" / "train" / label)
    pool = [queries / label for label in ("pit", "scale", "scratch")]
    teaching = flawsmith.teach(tmp_path / "data", tmp_path / "out", unlabelled=pool, settings=small)
    assert (list(teaching.classes), teaching.unlabelled) == (["pit", "scale"], 21)
    assert any("scratch" in name for name in teaching.label_next[:2])


def test_a_labelled_dataset_teaches_its_crops_and_renames_findings(cli, steel, brief, small, tmp_path):
    write_coco(
        tmp_path / "data", [write_sample(tmp_path / "data", sample) for sample in steel], steel.classes
    )
    labels = tmp_path / "data" / "annotations.json"
    flawsmith.train(steel, tmp_path / "model", training=brief)
    labels.write_text(labels.read_text().replace('"name": "', '"name": "new '))
    teaching = flawsmith.teach(tmp_path / "data", tmp_path / "out", settings=small)
    assert sum(c.images for c in teaching.classes.values()) == sum(len(sample.defects) for sample in steel)
    command = "inspect", tmp_path / "model", tmp_path / "data" / "00.png", "--json", "--min-score", 0
    (plain,), (renamed,) = lines(cli(*command)), lines(cli(*command, "--classifier", tmp_path / "out"))
    assert any(defect["label"].startswith("new ") for defect in renamed["defects"])
    for defect in (*plain["defects"], *renamed["defects"]):
        del defect["label"]
    assert plain == renamed


@pytest.mark.parametrize("model", ["taught", "paper"])
def test_evaluate_gives_episodes_and_a_report(cli, request, queries, tmp_path, model):
    shutil.copytree(queries, tmp_path / "data")
    (tmp_path / "data" / "scale").rename(tmp_path / "data" / "<i>new")
    arguments = (
        "evaluate",
        request.getfixturevalue(model),
        tmp_path / "data",
        "--episodes",
        2,
        "--shots",
        2,
        "--shots",
        7,
    )
    found = json.loads(cli(*arguments, "-o", tmp_path / "out", "--json").out)
    assert [sum(row.values()) for row in found["confusion"].values()] == [7] * len(found["confusion"])
    assert [run["shots"] for run in found["episodes"]] == [2]
    assert "no 7-shot episodes" in found["problems"][-1]
    assert 0 <= found["taught"]["unknown_auroc"] <= 1
    page = (tmp_path / "out" / "report.html").read_text()
    assert ("&lt;i&gt;new" in page, "<i>new" in page, "t-SNE" in page) == (True, False, True)
    assert ("Validation loss" in page) == (model == "paper")
    assert "2-shot" in cli(*arguments).out


def test_evaluate_refuses_the_taught_images(taught, examples):
    with pytest.raises(FlawsmithError, match="was not taught"):
        flawsmith.evaluate(taught, examples, examination=Examination(episodes=0))


def test_the_paper_preset_tunes_its_encoder_and_its_words(paper, small, tiny_bert):
    assert (PAPER.encoder, PAPER.text_model) == ("wide_resnet50_2.racm_in1k", "google-bert/bert-base-uncased")
    tuned, fresh = (
        list(e.network.parameters())
        for e in (Classifier.load(paper).encoder, Encoder.pretrained(Recipe(**small)))
    )
    lower, upper = (torch.max((tuned[n] - fresh[n]).abs()).item() for n in (0, -2))
    assert 0 < lower < upper / 5
    classes = [("pit", ["a small hole"]), ("crazing", []), ("other", [])]
    plain, adapted = (
        text_features(classes, Recipe(text_model=tiny_bert, glossary=g), 0) for g in (False, True)
    )
    assert len({row.tobytes() for row in [*plain, *adapted]}) == 6


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "no: [one, 'two, more']\nrolled_in: three"),
        ("a.YML", "\ufeffNo: one\r\nRolled In:\r\n  - three\r\nno: two, more\r\n"),
        ("a.csv", 'class,description\nno,one\nno,"two, more"\nrolled_in,three'),
        ("a.csv", 'class,description,,\nno,one,"two, more",\n# a remark\nrolled_in,,,three'),
        ("a.csv", "class;description;description\nno;one;\n;two, more;\nrolled_in;three;"),
        ("a.csv", "class,description\nno,one\nno,two, more\nrolled_in,three"),
        (
            "a.csv",
            "\ufeffOur defects;\r\nClass;Description\r\nno;one\r\n;\r\nNO ; two, more\r\nrolled in;three\r\n",
        ),
    ],
)
def test_descriptions_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_descriptions(tmp_path / name, ["no", "rolled_in"]) == {
        "no": ["one", "two, more"],
        "rolled_in": ["three"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pti: x", "'pti' is not a class"),
        ("pit: a: b", "not valid YAML"),
        ("- pit", "does not list"),
        ("pit:", "describes no"),
    ],
)
def test_bad_descriptions_are_named(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(FlawsmithError, match=message):
        read_descriptions(tmp_path / "a.yaml", ["pit"])


def test_mistakes_in_teaching_leave_the_classifier_as_it_was(cli, taught, examples, tmp_path):
    shutil.copytree(taught, tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    for name in ("Unknown", "PIT"):
        shutil.copytree(examples / "pit", tmp_path / name)
    for arguments, message in [
        ((tmp_path / "Unknown",), "like no class"),
        ((tmp_path / "PIT",), "but for its case"),
        ((examples, "--preset", "paper"), "has other settings"),
        ((examples, "--set", "text=true"), "belongs to the network"),
    ]:
        assert message in cli("teach", *arguments, "-o", tmp_path / "out", status=2).err
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert "only one class (pit)" in cli("teach", examples / "pit", "-o", tmp_path / "new", status=2).err


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("classifier.json", b'{"format_version": 2}', "newer than this flawsmith"),
        ("encoder.safetensors", b"half", "classifier is damaged"),
        ("arrays-*", b"half", "classifier is damaged"),
    ],
)
def test_a_damaged_or_newer_classifier_is_refused(taught, tmp_path, file, content, message):
    shutil.copytree(taught, tmp_path, dirs_exist_ok=True)
    next(tmp_path.glob(file)).write_bytes(content)
    with pytest.raises(FlawsmithError, match=message):
        Classifier.load(tmp_path)


def test_a_renamed_folder_renames_its_class(taught, examples, tmp_path):
    shutil.copytree(taught, tmp_path / "out")
    shutil.copytree(examples / "pit", tmp_path / "pore")
    after = flawsmith.teach(tmp_path / "pore", tmp_path / "out")
    assert list(after.classes) == [name.replace("pit", "pore") for name in Classifier.load(taught).classes]


def test_folders_named_after_sides_are_kept_apart(examples, queries, small, tmp_path):
    shutil.copytree(examples, tmp_path / "data" / "train" / "images")
    shutil.copytree(queries, tmp_path / "data" / "Test")  # whose file names are those of the taught images
    shutil.move(tmp_path / "data" / "Test" / "pit", tmp_path / "data" / "unlabelled")
    teaching = flawsmith.teach(tmp_path / "data", tmp_path / "out", settings=small)
    assert ({c.images for c in teaching.classes.values()}, teaching.unlabelled) == ({4}, 7)
    found = flawsmith.evaluate(tmp_path / "out", tmp_path / "data", examination=Examination(episodes=0))
    assert found.images == 7 * (len(teaching.classes) - 1)


def test_other_shots_and_sources_of_what_was_taught_are_not_tested(steel, small, tmp_path):
    none = Examination(episodes=0)
    dimmer = [replace(s, name=f"dim {s.name}", source=(s.pixels() * 0.8).astype(np.uint8)) for s in steel]
    flawsmith.teach(steel, tmp_path / "real", settings=small)
    with pytest.raises(FlawsmithError, match="was not taught"):
        flawsmith.evaluate(tmp_path / "real", steel.with_samples([*steel, *dimmer]), examination=none)
    one_of_each = steel.with_samples(steel.samples[: len(steel.classes)])
    flawsmith.generate(one_of_each, tmp_path / "made", 2)
    flawsmith.teach(tmp_path / "made", tmp_path / "synthetic", settings=small)
    with pytest.raises(FlawsmithError, match="was not taught"):
        flawsmith.evaluate(tmp_path / "synthetic", one_of_each, examination=none)


def test_a_deeper_image_is_refused_and_never_rescales_the_rest(examples, queries, small, tmp_path):
    for path in examples.rglob("*.png"):
        write_image(tmp_path / "data" / path.relative_to(examples), read_image(path).astype(np.uint16) * 16)
    flawsmith.teach(tmp_path / "data", tmp_path / "out", settings=small)
    write_image(tmp_path / "pit" / "deep.png", read_image(queries / "pit" / "0.png").astype(np.uint16) * 257)
    assert "deeper than the 12-bit" in flawsmith.teach(tmp_path / "pit", tmp_path / "out").problems[0]
    assert Classifier.load(tmp_path / "out").manifest.bits == 12


def test_a_grown_folder_of_unlabelled_images_fills_the_room(examples, queries, small, tmp_path, monkeypatch):
    monkeypatch.setattr(lesson, "MOST_UNLABELLED", 13)
    flawsmith.teach(examples, tmp_path, unlabelled=queries / "pit", settings=small)
    assert (
        flawsmith.teach(examples, tmp_path, unlabelled=[queries / "pit", queries / "scale"]).unlabelled == 13
    )
