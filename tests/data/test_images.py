import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import find_images, image_size, read_image, write_image


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(6, 9), (6, 9, 3)])
def test_depth_and_channels_survive_writing(files, shape, dtype):
    pixels, path = noise(shape, dtype), files.root / "é 결함" / "a.png"
    write_image(path, pixels)
    assert read_image(path).dtype == dtype
    assert np.array_equal(read_image(path), pixels)
    assert image_size(path) == (9, 6)


@pytest.mark.parametrize("shape", [(6, 9), (6, 9, 3)])
def test_twelve_bits_in_a_tiff_are_not_stretched(files, shape):
    pixels = noise(shape, np.uint16) >> 4
    files.path("a.TIF").write_bytes(cv2.imencode(".tif", pixels)[1].tobytes())
    assert np.array_equal(read_image(files.path("a.TIF")), pixels if len(shape) == 2 else pixels[..., ::-1])


@pytest.mark.parametrize(
    ("name", "mode", "shown"),
    [
        ("a.png", "LA", "L"),
        ("a.png", "1", "L"),
        ("a.png", "P", "RGB"),
        ("a.png", "RGBA", "RGB"),
        ("a.bmp", "RGB", "RGB"),
        ("a.webp", "RGB", "RGB"),
        ("a.tif", "CMYK", "RGB"),
    ],
)
def test_other_modes_read_as_a_viewer_shows_them(files, name, mode, shown):
    image = Image.fromarray(noise((6, 9, 3))).convert(mode)
    image.save(files.path(name), lossless=True)
    assert np.array_equal(read_image(files.path(name)), image.convert(shown))


def test_transparent_pixels_are_white(files):
    path = files.image("a.png", np.array([[[10, 0], [10, 255]]], np.uint8))
    assert read_image(path).tolist() == [[255, 10]]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_once(files, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = files.image(name, noise((6, 9, 3)), exif=exif)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    assert np.array_equal(read_image(path), upright)
    assert image_size(path) == upright.size == ((6, 9) if orientation > 4 else (9, 6))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tif", "a.webp"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_truncated_file_is_named_quietly(files, capfd, name, kept):
    path = files.image(name, noise((64, 64)))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(FlawsmithError, match=name):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_float_and_missing_images_are_refused(files):
    with pytest.raises(FlawsmithError, match="16-bit"):
        read_image(files.image("a.tif", np.ones((4, 4), np.float32)))
    with pytest.raises(FlawsmithError, match="no such file"):
        read_image(files.path("absent.png"))


def test_finding_images_skips_litter_and_earlier_output(files):
    wanted = [files.image(name) for name in ("a.v1.JPG", "b/c.Jpeg")]
    for name in ("._a.JPG", ".cache/d.png", "__MACOSX/e.png", "Thumbs.db", "out/flawsmith.json", "out/f.png"):
        files.text(name, "")
    assert find_images([files.root, wanted[0]]) == wanted
    assert find_images([files.root / "out"]) == [files.root / "out/f.png"]
    with pytest.raises(FlawsmithError, match="absent"):
        find_images([files.root / "absent"])
