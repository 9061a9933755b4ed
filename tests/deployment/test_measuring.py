import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from plates import BOXED, OUTLINED, plate
from scipy.stats import binom

import flawsmith
from flawsmith import Defect, FlawsmithError, Inspector, Station
from flawsmith.core.images import read_image, write_image
from flawsmith.inspector.answers import Inspection
from flawsmith.inspector.calibration import Calibration, parts_to_prove, provable
from flawsmith.inspector.maps import Maps
from flawsmith.line.judging import Judge
from flawsmith.line.post import Post
from flawsmith.line.sizes import Piece, size_of
from flawsmith.line.station import Pitch

CALIBRATION = Calibration(threshold=0.7, lowest=0.5, budget=0.05, good_images=0)


def drawn(kind, length, width, degrees, centre, pitch, size):
    """A shape that is given in millimetres, as a camera would see it."""
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    x, y, turn = x * pitch.x - centre[0], y * pitch.y - centre[1], np.radians(degrees)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    return (
        np.linalg.norm([2 * along / length, 2 * across / width], np.inf if kind == "bar" else 2, axis=0) < 1
    )


@pytest.mark.parametrize("kind", ["bar", "oval"])
@pytest.mark.parametrize("pitch", [Pitch(x=0.05, y=0.05), Pitch(x=0.03, y=0.08)])
@pytest.mark.parametrize(("length", "width"), [(9, 1.7), (3.3, 2.1), (2.5, 2.5)])
def test_shapes_of_known_size_are_measured_within_5_per_cent(kind, pitch, length, width):
    for degrees in range(0, 180, 15):
        mask = drawn(kind, length, width, degrees, (5.52, 6.13), pitch, (380, 250))
        size = size_of([Piece(Defect.from_mask("a", mask))], pitch)
        area = length * width * (1 if kind == "bar" else np.pi / 4)
        assert (size.length, size.width, size.area) == pytest.approx((length, width, area), rel=0.05)
        assert (size.x, size.y) == pytest.approx((5.52, 6.13), abs=0.05)


def test_a_pixel_a_hairline_and_a_box_have_their_exact_sizes():
    def sides(defect):
        size = size_of([Piece(defect)], Pitch(x=0.1, y=0.5))
        return size.length, size.width, size.area

    assert sides(Defect.from_mask("a", np.ones((1, 1), bool))) == (0.5, 0.1, 0.05)
    assert sides(Defect.from_mask("a", np.ones((1, 30), bool), 7, 9)) == (3, 0.5, 1.5)
    assert sides(Defect("a", (10, 20, 13, 24))) == (2, 0.3, 0.6)


class Darkness:
    """Stands in for a network: whatever is dark is a defect."""

    outlines = True

    def look(self, tile):
        signal = tile[0].reshape(len(tile[0]) // 2, 2, -1, 2).mean(axis=(1, 3))
        halfway = np.full_like(signal, -3)  # between what `shown` makes of steel and of a defect
        return Maps(3 * np.stack([signal, halfway]), None)


@pytest.fixture(scope="module")
def plain(exported):
    manifest = Inspector.load(exported).manifest
    return Inspector(manifest.model_copy(update={"boxed": [], "calibration": CALIBRATION}), Darkness())


def shown(mask):
    return np.where(mask, 8, 120 + np.indices(mask.shape).sum(axis=0) % 5).astype(np.uint8)


def test_a_defect_across_tiles_is_one_and_has_its_size(plain):
    pitch = Pitch(x=0.1, y=0.2)
    post = Post(plain, station=Station(mm_per_pixel=pitch))
    mask = drawn("bar", 150, 5, 4, (140, 15), pitch, (2600, 150))  # over the seams at 1024 and 2048
    ((found,),) = (frame.defects for frame in post.judge.frames([post.look(shown(mask))]))
    assert (found.size.length, found.size.width, found.size.area) == pytest.approx((150, 5, 750), rel=0.05)


def test_a_defect_across_line_scan_frames_is_one_and_is_judged_whole(cli, plain, tmp_path):
    pitch = Pitch(x=0.1, y=0.1)
    strip = shown(drawn("bar", 25, 2.4, 80, (10, 90), pitch, (200, 1200)))
    for number, frame in enumerate(np.split(strip, 12), 1):  # it lies in 8.png to 11.png
        write_image(tmp_path / f"strip/{number}.png", frame)
    rules = {"mm_per_pixel": 0.1, "accept": {OUTLINED: {"length_mm": 15}}}
    assert {f.verdict for f in flawsmith.inspect(plain, tmp_path / "strip", station=Station(**rules))} == {
        "ok"
    }

    station = Station(**rules, line_scan=True)
    answers = list(flawsmith.inspect(plain, tmp_path / "strip", station=station, out=tmp_path / "out"))
    assert [frame.verdict for frame in answers] == ["ok"] * 7 + ["defect"] * 4 + ["ok"]
    (row,) = rows(tmp_path / "out/defects.csv")
    measured = [float(row[name]) for name in ("length", "width", "area", "x", "y")]
    assert measured == pytest.approx([25, 2.4, 60, 10, 90], rel=0.05)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def frame(*defects):
    return Inspection("", "ok", max([0, *(defect.score for defect in defects)]), list(defects), (100, 100))


def spot(label="pit", length=10, score=0.9, left=0, top=20):
    return Defect.from_mask(label, np.ones((length, 5), bool), left, top, score)


def verdicts(frames, min_score=None, **station):
    judge = Judge(Station(mm_per_pixel=0.1, **station), CALIBRATION, min_score)
    return [answer.verdict for answer in judge.frames(frames)]


def test_rules_accept_by_class_size_and_count():
    accept = {
        "pit": {"length_mm": 1, "count": 2},
        "stain": "any",
        "scale": {"area_mm2": 0.6, "width_mm": 0.5},
    }
    passing = [frame(spot()), frame(spot(), spot()), frame(spot("stain", 70)), frame(spot("scale", 12))]
    failing = [
        frame(spot(length=11)),
        frame(spot(), spot(), spot()),
        frame(spot("crack")),
        frame(spot("scale", 13)),
    ]
    flooded = frame(
        *(spot("stain") for _ in range(100))
    )  # the list is full, so a crack may be missing from it
    assert verdicts([*passing, *failing, flooded], accept=accept) == ["ok"] * 4 + ["defect"] * 5


@pytest.mark.parametrize("min_score", [None, 0, 0.99])
def test_a_faint_end_counts_in_the_length_whatever_is_listed(min_score):
    def strip(score, left=0):
        frames = frame(spot(length=30, top=70)), frame(spot("dent", 30, score, left, top=0))
        return verdicts(frames, min_score, line_scan=True, accept={"pit": {"length_mm": 4}})

    assert strip(0.6) == ["defect", "defect"]
    assert strip(0.3) == strip(0.6, left=50) == ["ok", "ok"]


def test_a_long_defect_does_not_add_up_the_counts_of_the_frames_that_it_crosses():
    frames = [frame(spot("seam", 100, left=50, top=0), *(spot() for _ in range(pits))) for pits in (1, 1, 2)]
    accept = {"seam": "any", "pit": {"count": 1}}
    assert verdicts(frames, line_scan=True, accept=accept) == ["ok", "ok", "defect"]


def test_sizes_under_a_microscope_are_not_rounded_to_nothing(plain, tmp_path):
    write_image(tmp_path / "a.png", shown(np.pad(np.ones((20, 40), bool), 40)))
    (answer,) = flawsmith.inspect(plain, tmp_path / "a.png", mm_per_pixel=0.0002, out=tmp_path / "out")
    assert float(rows(tmp_path / "out/defects.csv")[0]["area"]) == pytest.approx(3.2e-5, rel=0.05)
    assert str(answer.defects[0].size) == "0.008×0.004 mm"


def test_the_records_of_one_frame_are_not_replaced_by_those_of_its_neighbour(model, frames, tmp_path):
    list(flawsmith.inspect(model, frames / "0.png", out=tmp_path))
    with pytest.raises(FlawsmithError, match="differs in: images"):
        flawsmith.inspect(model, frames / "1.png", out=tmp_path)


def test_a_part_gets_the_worst_verdict_of_its_shots_and_counts_over_all():
    judge = Judge(Station(accept={"pit": {"count": 1}}), CALIBRATION)
    black = Inspection("", "cannot_inspect", 1, reason="it is black")
    for shots, verdict in [
        ([frame(), frame(spot())], "ok"),
        ([frame(spot()), frame(spot())], "defect"),
        ([frame(), black], "cannot_inspect"),
        ([black, frame(spot("crack"))], "defect"),
    ]:
        assert {shot.part.verdict for shot in judge.part(shots, "a")} == {verdict}


def test_parts_tables_and_overlays(cli, exported, frames, tmp_path):
    (groups := tmp_path / "parts.csv").write_text("image;group\n0.png;=A\n3.png;=A\n4.png;B\n5.png;B\n")
    options = "--groups", groups, "--mm-per-pixel", "0.1x0.2", "-o", tmp_path / "out", "--json"
    answers = [json.loads(line) for line in cli("inspect", exported, frames, *options).out.splitlines()]
    assert [(a["verdict"], a.get("part", {}).get("verdict")) for a in answers] == [
        ("defect", "defect"), ("ok", "defect"),
        ("defect", None), ("defect", None),
        ("ok", "ok"), ("ok", "ok"),
    ]  # fmt: skip
    listed, found = rows(tmp_path / "out/defects.csv"), Inspector.load(exported).inspect(frames / "0.png")
    outline = next(defect for defect in found.defects if defect.label == OUTLINED)
    assert {row["class"] for row in listed} == {OUTLINED, f"'{BOXED}"}
    dark = next(row for row in listed if row["class"] == OUTLINED)
    assert (dark["part"], float(dark["area"])) == ("'=A", pytest.approx(outline.mask.sum() * 0.02))
    first = rows(tmp_path / "out/frames.csv")[0]
    red, _, blue = read_image(tmp_path / "out" / first["overlay"]).astype(int).transpose(2, 0, 1)
    assert (red - blue > 60).sum() > 100

    groups.write_text("image,group\n0.png,A\nlost.png,A\n")
    assert "lost.png" in cli("inspect", exported, frames, "--groups", groups, status=2).err


def test_what_is_ignored_is_not_found(exported, frames):
    def found(*ignore):
        (answer,) = flawsmith.inspect(exported, frames / "0.png", station=Station(ignore=ignore))
        return answer.verdict, {defect.label for defect in answer.defects}

    left, right = {"box": (0, 0, 80, 9999)}, {"polygon": [(84, 0), (160, 0), (160, 128), (84, 128)]}
    assert [found(left), found(right)] == [("defect", {BOXED}), ("defect", {OUTLINED})]
    assert found(left, right) == ("ok", set())
    assert found({"box": (0, 0, 500, 500)})[0] == "cannot_inspect"


def test_a_station_file_as_people_save_it(tmp_path):
    text = "mm_per_pixel: {x: 5e-2, y: .08}\nignore:\nline_scan: yes\naccept:\n  no: Any\n  010: {count: 2}\n"
    (path := tmp_path / "station.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    accept = {"no": "any", "010": {"count": 2}}
    assert Station.read(path) == Station(mm_per_pixel=(0.05, 0.08), line_scan=True, accept=accept)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mm_per_pixel: 0,05", "is '0,05'"),
        ("mm_per_pixel: {x: 1,5, y: 2}", "decimals take a point"),
        ("mm_per_pixel: [1,5]", "mm_per_pixel"),
        ("mm_per_pixel: 0", "greater than 0"),
        ("acept: {pit: any}", "acept: no such setting"),
        ("accept:\n  pit:", "give a limit, or `any`"),
        ("accept:\n  pit: any\n  pit: {count: 1}", "`pit` is given twice"),
        ("accept: {pitt: any}", "pitt, which the model does not know"),
        ("accept: {pit: {length_mm: 1}}", "Give mm_per_pixel"),
        ("ignore: [{box: [50, 0, 10, 10]}]", "ignore: 1: a box is"),
        ("ignore: &a [*a]", "not valid YAML"),
        ("line_scan:", "line_scan: Input should be a valid boolean"),
        ("", "no settings"),
    ],
)
def test_a_mistake_in_a_station_is_named(text, message, tmp_path):
    (path := tmp_path / "station.yaml").write_text(text)
    with pytest.raises(FlawsmithError, match=message):
        Station.read(path).check(["pit"])


def test_lighting_drift_is_flagged_and_changes_no_verdict(exported, model, tmp_path):
    inspector, pixels = Inspector.load(exported), plate(101, False).pixels()
    lights = {
        None: 1.1,
        "darker than": 0.6,
        "brighter than": 1.6,
        "darker towards the left": np.linspace(0.4, 1.5, 160),
        "darker towards the bottom": np.linspace(1.5, 0.4, 128)[:, None],
    }
    for words, light in lights.items():
        answer = inspector.inspect((pixels * light).astype(np.uint8))
        assert answer.verdict != "cannot_inspect"
        assert words in answer.as_json()["drift"] if words else "drift" not in answer.as_json()

    view = inspector.manifest.view.model_copy(update={"lighting": None})  # as in a model of the first release
    older = replace(inspector, manifest=inspector.manifest.model_copy(update={"view": view}))
    assert [older.inspect(pixels // share).drift for share in (1, 2)] == [
        None,
        "darker than any training image",
    ]


def test_what_good_parts_can_prove():
    assert (parts_to_prove(0.05), parts_to_prove(0.01)) == (59, 299)
    assert provable(59) < 0.05 < provable(58)
    assert binom.cdf(3, 100, provable(100, 3)) == pytest.approx(0.05)


@pytest.mark.parametrize("kind", ["folder", "file"])
def test_calibrate_counts_whole_frames_and_keeps_the_budget(cli, model, exported, plates, kind, tmp_path):
    for seed in range(300, 324):  # three of them have marks, which the plant calls good
        write_image(tmp_path / f"good/{seed}.png", plate(seed, seed < 303).pixels())
    shutil.copy(plates / "13.png", tmp_path / "good")
    source, out = (model, tmp_path / "new") if kind == "folder" else (exported, tmp_path / "new.onnx")
    report = json.loads(
        cli("calibrate", source, tmp_path / "good", "-o", out, "--false-alarms", 0.1, "--json").out
    )
    assert (report["frames"], report["before"]["false_alarms"], report["after"]["false_alarms"]) == (24, 3, 1)
    assert not any("The model rejects" in problem for problem in report["problems"])
    assert report["after"]["proven"] == provable(report["parts"], 1)
    assert set(list(report["strongest"])[:3]) == {"300.png", "301.png", "302.png"}
    assert Inspector.load(out).threshold == report["after"]["threshold"]

    for path in sorted((tmp_path / "good").glob("3*"))[:20]:
        path.unlink()
    assert "no good frame" in cli("calibrate", out, tmp_path / "good", status=2).err
    write_image(tmp_path / "good/new.png", plate(400, False).pixels())
    few = flawsmith.calibrate(out, tmp_path / "good")
    assert (few.after.threshold, few.after.proven) == (few.before.threshold, pytest.approx(0.95))


def test_calibrate_doubts_good_frames_of_which_many_are_rejected(exported, tmp_path):
    for seed in range(300, 306):
        write_image(tmp_path / f"{seed}.png", plate(seed, seed < 303).pixels())
    assert "The model rejects 3 of these 6" in flawsmith.calibrate(exported, tmp_path).problems[-1]


@pytest.mark.parametrize("kind", ["model", "exported"])
def test_the_answers_do_not_depend_on_the_workers(cli, frames, kind, request):
    source = request.getfixturevalue(kind)
    printed = {
        cli("inspect", source, frames, "--json", "--min-score", 0, "--workers", n).out for n in (1, 2, 5)
    }
    assert len(printed) == 1
