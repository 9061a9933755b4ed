"""Images out of a request's body."""

import asyncio
import io
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkstemp
from typing import NamedTuple

from fastapi import HTTPException, Request
from PIL import Image
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import DECODERS, Pixels, read_image

MOST_FILES, LONGEST_NAME, LONGEST_FIELD = 256, 255, 2**23
UPLOAD_SECONDS, LINGERING_SECONDS = 60, 10

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told; the log need not fill


class Lingering:
    """Refuses at once, but then throws away the rest of the upload before the connection may close.

    A client that is still sending would otherwise meet a reset, and never learn why.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = True

        async def receive_noted() -> Message:
            nonlocal unread
            unread = (message := await receive()).get("more_body", False)
            return message

        async def send_and_linger(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(LINGERING_SECONDS):
                        while unread:
                            await receive_noted()
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, receive_noted, send_and_linger)


class Upload(NamedTuple):
    name: str
    content: bytes

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """For the code that reads labels, which knows images by their paths."""
        handle, name = mkstemp()
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(self.content)
            yield Path(name)
        finally:
            Path(name).unlink()

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except Image.DecompressionBombError:
            raise HTTPException(413, "the image has too many pixels") from None
        except Exception as error:  # a decoder may raise anything at a damaged file
            known = error.cause if isinstance(error, FlawsmithError) else "not a readable image"
            raise HTTPException(422, str(FlawsmithError(known, file=self.name))) from None

    def pixels(self) -> Pixels:
        with self.reporting_damage():
            return read_image(Path(self.name), self.content)


class Form(NamedTuple):
    files: list[Upload]
    fields: dict[str, str]

    @property
    def only_file(self) -> Upload:
        if len(self.files) != 1:
            raise HTTPException(422, f"one image is expected, and there are {len(self.files)}")
        return self.files[0]


def check_headers(uploads: Sequence[Upload], max_megapixels: float) -> None:
    """Before any is decoded, since a small file may hold a vast image."""
    pixels = 0
    for upload in uploads:
        with upload.reporting_damage(), Image.open(io.BytesIO(upload.content), formats=DECODERS) as image:
            pixels += image.width * image.height
    if pixels > max_megapixels * 1e6:
        raise HTTPException(413, f"a request may hold {max_megapixels:g} megapixels; see --max-megapixels")


async def read_body(request: Request, max_upload_mb: float) -> bytes:
    too_large = f"a request may be of {max_upload_mb:g} MB; see --max-upload-mb"
    if int(request.headers.get("content-length", 0)) > max_upload_mb * 1e6:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_upload_mb * 1e6:
                    raise HTTPException(413, too_large)
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, f"the request did not arrive whole in {UPLOAD_SECONDS} seconds") from None
    return bytes(body)


def name_in(request: Request) -> str:
    return request.query_params.get("name", "")[:LONGEST_NAME]


async def read_form(request: Request, body: bytes) -> Form:
    """A multipart form, or else one image as the whole body."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return Form([Upload(name_in(request), body)] if body else [], {})

    async def again() -> Message:
        return {"type": "http.request", "body": body}

    form = Form([], {})
    try:
        parsed = await Request(request.scope, again).form(max_files=MOST_FILES, max_part_size=LONGEST_FIELD)
    except ValueError, LookupError:
        raise HTTPException(400, "the multipart form is damaged") from None
    for key, value in parsed.multi_items():
        if isinstance(value, UploadFile):
            form.files.append(Upload((value.filename or "")[:LONGEST_NAME], await value.read()))
        else:
            form.fields[key] = value
    await parsed.close()
    return form
