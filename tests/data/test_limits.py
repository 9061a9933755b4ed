import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import image_size, read_image
from flawsmith.data import audit, load_dataset


@pytest.mark.parametrize("side", [12_650, 60_000])
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_too_many_pixels_are_refused_from_the_header(files, name, side):
    content = bytearray(files.image(name).read_bytes())
    if name == "a.png":
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    else:
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    files.path(name).write_bytes(content)
    for read in (image_size, read_image):
        with pytest.raises(FlawsmithError, match=f"{name}.*limit of 160 million pixels"):
            read(files.path(name))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jpg", ""),
        ("a.txt", "0 .5 .5 .5 .5"),
        ("a.xml", "<annotation>"),
        ("a.json", '{"shapes": ['),
        ("all.json", '{"images": [{"file_name": '),
        ("all.csv", "ImageId,EncodedPixels"),
    ],
)
def test_too_large_a_file_is_refused_unread(files, name, text):
    files.image("a.jpg")
    os.truncate(files.text(name, text) if text else files.path(name), 1_000_000_001)  # takes no space
    with pytest.raises(FlawsmithError, match=f"{name}.*limit of 1,000 MB"):
        load_dataset(files.root)


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", "<annotation>" * 100_000, "deeper than the limit of 200"),
        ("a.json", '{"shapes": ' + "[" * 100_000, "recursion limit"),
        ("data.yaml", "names: " + "[" * 100_000, "deeper than the limit of 200"),
        ("data.yaml", "#" * 1_000_001, "limit of 1 MB"),
        ("data.yaml", LAUGHS + "names: *a30", "a list in the place of a name"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "declares entities"),
        (
            "a.json",
            '{"shapes": [{"label": "x", "points": [' + "[0, 0], [9e5, 9e5], " * 9 + "[0, 1]]}]}",
            "longer",
        ),
    ],
    ids=["deep XML", "deep JSON", "deep YAML", "long YAML", "YAML aliases", "XML entities", "long outline"],
)
def test_what_would_fill_the_memory_is_refused(files, name, text, cause):
    files.image("a.png")
    files.text("a.txt", "")
    files.text(name, text)
    with pytest.raises(FlawsmithError, match=f"{name}.*{cause}"):
        load_dataset(files.root)


@pytest.mark.skipif(os.name == "nt", reason="needs long paths, links and pipes")
def test_folders_that_are_deep_or_circular_or_hold_a_pipe(files):
    files.image("a.png")
    os.mkfifo(files.path("a.txt"))
    files.path("again").symlink_to(files.root)
    assert [sample.name for sample in load_dataset(files.root)] == ["a.png"]
    files.image("d/" * 201 + "b.png")
    with pytest.raises(FlawsmithError, match="deeper than the limit of 200"):
        load_dataset(files.root)


def test_nothing_in_a_dataset_is_run(files):
    files.image("a.png")
    files.text("a.txt", "0 .5 .5 .5 .5")
    call = f"open({str(files.path('ran'))!r}, 'w')"
    files.text("data.yaml", f'names: [pit]\ndownload: "{call}"\nx: !!python/object/apply:exec ["{call}"]')
    files.text("b.png", "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\nshowpage\n%%EOF\n")
    dataset = load_dataset(files.root)
    assert dataset.classes == ("pit",) and not files.path("ran").exists()
    assert dataset.problems == ("b.png is left out: not a readable image.",)


def test_large_frames_and_line_scan_strips_are_within_the_limits(files):
    for name, shape in (("frame", (3000, 4096)), ("strip", (256, 16384))):
        Image.fromarray(np.full(shape, 3000, np.uint16)).save(files.path(f"{name}.tif"))
        files.text(f"{name}.txt", "0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75")
    found = audit(load_dataset(files.root))
    assert (found.images, found.depths, found.width.max, found.height.max) == (2, {16: 2}, 16384, 3000)
    assert (found.classes["0"].size.max, found.problems) == (8192, [])
