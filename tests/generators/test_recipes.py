import pytest

from flawsmith import FlawsmithError
from flawsmith.generators.procedural.phrases import read_phrase
from flawsmith.generators.procedural.recipes import described_classes

CSV = "class,shape,length,contrast,description\nline,scratch,20 to 60,0.3,\nno,,,,two dark pits\n"
YAML = "line:\n  shape: scratch\n  length: 20:60\n  contrast: 0.3\nno: two dark pits\n"


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        (
            "two thin dark scratches near the left edge",
            {"shape": "scratch", "count": (2, 2), "tone": "dark", "width": (1, 2), "position": "left"},
        ),
        ("A Bright Crack, 20-60 px long.", {"shape": "crack", "count": (1, 1), "length": (20, 60)}),
        ("two or three pinholes in the upper right corner", {"count": (2, 3), "position": "top right"}),
        ("roll-marks 80 pixels apart", {"shape": "roll mark", "pitch": (80, 80), "count": None}),
        ("streaks along the bottom", {"shape": "inclusion", "angle": (-5, 5), "gap": (0, 0)}),
        ("very dark pits", {"tone": "dark", "contrast": pytest.approx((0.4, 1.44))}),
        ("scratches 1,5 px wide", {"width": (1.5, 1.5), "count": None}),
        ("a scratch .5 px wide", {"width": (0.5, 0.5)}),
        ("a very faint stain", {"contrast": (0.025, 0.0875)}),
    ],
)
def test_a_phrase_sets_what_it_says(phrase, expected):
    style = read_phrase(phrase)
    assert {name: getattr(style, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("phrase", "message"),
    [
        ("two wobbly scratches", "'wobbly'"),
        ("a scrach", "Did you mean scratch"),
        ("no dark pits", "'no'"),
        ("a scratch 5 mm long", "px long"),
        ("a dark bright pit", "more than one tone"),
        ("a pit and a crack", "more than one shape"),
        ("pits on the left and right", "more than one place"),
        ("very rough scale", "'very rough'"),
        ("a pit in the left corner", "which corner"),
        ("thin and dark", "names no kind"),
        ("a scratch 60 to 20 px long", "low end first"),
        ("pit " * 200, "too long"),
    ],
)
def test_what_is_not_understood_is_named(phrase, message):
    with pytest.raises(FlawsmithError, match=message):
        read_phrase(phrase)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CSV.encode()),
        ("excel.csv", CSV.replace(",", ";").replace("0.3", "0,3").replace("\n", "\r\n").encode("utf-8-sig")),
        ("tabs.txt", CSV.replace(",", "\t").encode()),
        (
            "titled.csv",
            ("Our defects,,,,\n\n" + CSV.replace("class,shape", "Class, Shape ") + ",,,,\n").encode(),
        ),
        ("remarks.csv", "".join(f"Remarks,{line}\n" for line in CSV.splitlines()).encode()),
        ("clean.yaml", YAML.encode()),
        ("windows.YML", YAML.replace("20:60", "[20, 60]").replace("shape", "Shape").encode("utf-8-sig")),
    ],
)
def test_a_recipe_reads_the_same_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    line, no = (styles := described_classes(recipe=tmp_path / name)).values()
    assert list(styles) == ["line", "no"]
    assert (line.shape, line.length, line.contrast) == ("scratch", (20, 60), (0.3, 0.3))
    assert (no.shape, no.count, no.tone) == ("pit", (2, 2), "dark")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "class,shape,lenght\nline,scratch,20", "line 2.*lenght"),
        ("a.csv", 'class,shape,area\nline,stain,"1,200"', "decimal point"),
        ("a.csv", "class,shape,length\nline,scratch,20-Jun", "line 2.*range"),
        ("a.csv", "class,shape\nline,scratch\nline,pit", "twice"),
        ("a.csv", "class,shape,length,Length\nline,pit,5,9", "length is there twice"),
        ("a.csv", "class,shape\n#1 line,scrach", "line 2.*scrach"),
        ("a.yaml", "oil:\n  shape: stain\n  colour: #b7410e", "colour is empty"),
        ("a.csv", "class,length\nline,20", "no shape"),
        ("a.yaml", "line: {length: 5, length: 6}", "twice"),
        ("a.yaml", "- scratch", "does not list classes"),
    ],
)
def test_a_fault_in_a_recipe_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(FlawsmithError, match=message):
        described_classes(recipe=tmp_path / name)
