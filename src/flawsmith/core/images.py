"""Image files in and out, at their own size, depth and channels."""

import hashlib
import io
import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from flawsmith.core.errors import FlawsmithError

Pixels = NDArray[Any]
"""uint8 or uint16; height × width when grey, height × width × 3 (RGB) when colour."""

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})

OUTPUT_MARKER = "flawsmith.json"
"""Every output folder holds this file, so that output is never taken for data."""

DECODERS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "JPEG2000")
"""Pillow goes by content and not by name, and would hand PostScript to Ghostscript to be run."""

MOST_PIXELS = 160_000_000
MOST_BYTES = 1_000_000_000
MOST_NESTING = 200
"""Of folders, and inside a label file."""

JPEG_FRAMES, JPEG_TABLES, JPEG_SCAN = (0xFFC0, 0xFFC2), (0xFFC4, 0xFFDB, 0xFFDD, 0xFFE0, 0xFFFE), 0xFFDA

NOTE_KEY = "flawsmith"
PNG_HEAD = 33
"""The bytes of a PNG's signature and first chunk, after which a note may stand."""

# Pillow warns about damaged metadata that either does not matter or ends in our own error.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def check_file_size(size: int, path: Path, most: int = MOST_BYTES) -> None:
    if size > most:
        raise FlawsmithError(
            f"it is larger than the limit of {most // 10**6:,} MB", file=path, fix="Split it up"
        )


@contextmanager
def open_image(path: Path, content: bytes | None = None) -> Iterator[ImageFile.ImageFile]:
    """The file, or an image embedded in it, with its header read. Whatever goes wrong names the file."""
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            check_file_size(os.fstat(file.fileno()).st_size if content is None else len(content), path)
            with Image.open(file, formats=DECODERS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except Image.DecompressionBombError:
        cause = f"it has more than the limit of {MOST_PIXELS // 10**6} million pixels"
        raise FlawsmithError(cause, file=path, fix="Cut it into smaller frames") from None
    except FileNotFoundError:
        raise FlawsmithError("no such file", file=path) from None
    except UnidentifiedImageError:
        raise FlawsmithError("not a readable image", file=path, fix="Replace or remove it") from None
    except (OSError, SyntaxError, ValueError, TypeError, OverflowError) as error:
        cause = f"the image cannot be read ({error})"
        raise FlawsmithError(cause, file=path, fix="Replace or remove it") from error


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied to the decoded pixels."""
    if image.format == "TIFF":  # its decoders turn the pixels themselves
        return 1
    # The base method reads the header only, where PNG's own would decode the whole file.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def turn_upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def read_header(path: Path) -> tuple[tuple[int, int], str | None]:
    """Width and height as a viewer shows them, and the note that `write_image` left."""
    if size := _plain_jpeg_size(path):
        return size, None
    with open_image(path) as image:
        size = (image.height, image.width) if orientation_of(image) >= 5 else image.size
        return size, image.info.get(NOTE_KEY)


def _plain_jpeg_size(path: Path) -> tuple[int, int] | None:
    """Four times as fast as Pillow, which is left any file that has EXIF data or is unusual."""
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        return None
    with suppress(OSError, struct.error), path.open("rb", buffering=0) as file:
        head, at, size = file.read(2048), 2, (0, 0)
        if head[:2] != b"\xff\xd8" or os.fstat(file.fileno()).st_size > MOST_BYTES:
            return None
        while True:
            marker, length = struct.unpack_from(">HH", head, at)
            if marker in JPEG_FRAMES:
                size = struct.unpack_from(">HH", head, at + 5)[::-1]
            elif marker not in JPEG_TABLES:
                return size if marker == JPEG_SCAN and 0 < size[0] * size[1] <= MOST_PIXELS else None
            at += 2 + length
    return None


def image_size(path: Path) -> tuple[int, int]:
    return read_header(path)[0]


def read_image(path: Path, content: bytes | None = None) -> Pixels:
    """The image as a viewer shows it: upright, with anything transparent laid over white."""
    with open_image(path, content) as image:
        orientation = orientation_of(image)
        return turn_upright(_over_white(_decode(image, path, content)), orientation)


def _decode(image: ImageFile.ImageFile, path: Path, content: bytes | None) -> Pixels:
    """Grey or RGB, with alpha as a last channel where the file has it."""
    deep = any(";16" in str(tile.args) for tile in image.tile) and image.format != "BMP"
    image.load()  # Pillow refuses a truncated file, which OpenCV would fill with grey
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.array(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            cause = "its pixels are not 8-bit or 16-bit unsigned integers"
            raise FlawsmithError(cause, file=path, fix="Save it as a 16-bit PNG or TIFF")
        return values.astype(np.uint16)
    if deep:  # Pillow cuts 16-bit colour to 8 bits
        stored = cv2.imdecode(np.frombuffer(content or path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
        if stored is None:
            raise ValueError("unknown layout of 16-bit colour")
        return stored[..., [2, 1, 0, 3][: stored.shape[2]]]
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
    return np.array(image if image.mode == mode else image.convert(mode))


def _over_white(pixels: Pixels) -> Pixels:
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    white = np.iinfo(pixels.dtype).max
    opacity = pixels[..., -1:].astype(np.float32) / white
    shown = np.rint(pixels[..., :-1] * opacity + white * (1 - opacity)).astype(pixels.dtype)
    return shown[..., 0] if shown.shape[2] == 1 else shown


def pixel_digest(pixels: Pixels) -> str:
    """One channel is enough, and makes a grey image equal to its copy saved in colour."""
    channel = pixels if pixels.ndim == 2 else pixels[..., 1]
    return hashlib.sha256(np.ascontiguousarray(channel).data).hexdigest()[:20]


def write_image(path: Path, pixels: Pixels, note: str | None = None) -> None:
    """In a folder that is made if need be."""
    write_file(path, encode_png(pixels, note))


def encode_png(pixels: Pixels, note: str | None = None) -> bytes:
    """Lossless. `read_header` gives the note back."""
    stored = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    png = cv2.imencode(".png", stored)[1].tobytes()  # OpenCV's default is its fastest setting
    if note:
        chunk = io.BytesIO()
        PngImagePlugin.putchunk(chunk, b"iTXt", NOTE_KEY.encode() + bytes(5) + note.encode())
        png = png[:PNG_HEAD] + chunk.getvalue() + png[PNG_HEAD:]
    return png


def stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def write_file(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Written under a hidden name and then renamed, so that no reader meets half a file."""
    partial = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise FlawsmithError(f"cannot be written ({error.strerror})", file=path) from error


def list_files(folder: Path) -> list[Path]:
    """Every file below a folder, sorted, apart from hidden things and flawsmith's own output."""
    files: list[Path] = []
    visited: set[Path] = set()

    def visit(here: Path, depth: int) -> None:
        if depth > MOST_NESTING:
            cause = f"its folders are nested deeper than the limit of {MOST_NESTING}"
            raise FlawsmithError(cause, file=folder, fix="Move the images further up")
        if (real := here.resolve()) in visited or (depth and (here / OUTPUT_MARKER).exists()):
            return
        visited.add(real)  # a link may lead in a circle
        with os.scandir(here) as listing:
            entries = sorted(listing, key=lambda entry: os.path.normcase(entry.name))
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            path = here / entry.name
            # A broken link is listed so that it gets reported. Reading a pipe would never end.
            if (entry.is_symlink() and not path.exists()) or entry.is_file():
                files.append(path)
            elif entry.is_dir():
                visit(path, depth + 1)

    try:
        visit(folder, 0)
    except OSError as error:
        raise FlawsmithError(f"the folder cannot be read ({error.strerror})", file=error.filename) from error
    return files


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The files given and the images below the folders given, each once, sorted."""
    found: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise FlawsmithError("no such file or folder", file=path, fix="Check the path")
        found.update(filter(is_image, list_files(path)) if path.is_dir() else [path])
    return sorted(found)
