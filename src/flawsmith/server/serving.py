"""`serve`."""

import gc
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from flawsmith.core.dataset import Dataset
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import distribution
from flawsmith.core.progress import console
from flawsmith.line.crew import Crew
from flawsmith.line.station import Station
from flawsmith.server import api, review
from flawsmith.server.access import Guard
from flawsmith.server.desk import Counting, Desk
from flawsmith.server.settings import WORKSPACE, Serving
from flawsmith.server.shelf import Shelf, Sources
from flawsmith.server.uploads import Lingering
from flawsmith.server.workspace import Workspace
from flawsmith.workflows.inputs import Data, Location, as_path, open_data, optional_path, warn
from flawsmith.workflows.models import MmPerPixel

STATIC = Path(__file__).with_name("static")


def serve(
    model: Location,
    *,
    classifier: Location | None = None,
    station: Location | Station | None = None,
    mm_per_pixel: MmPerPixel | None = None,
    runtime: str | None = None,
    synthetic: Data | None = None,
    workspace: Location = WORKSPACE,
    serving: Serving | None = None,
) -> None:
    """Answers over HTTP until the process is told to end, and then finishes the requests that it has."""
    serving = serving or Serving()
    place = as_path(station) if isinstance(station, Path | str) else station
    shelf = Shelf(Sources(as_path(model), optional_path(classifier), place, mm_per_pixel, runtime))
    generated = None if synthetic is None else generated_in(synthetic)
    with listening(serving) as door, server_of(shelf, generated, as_path(workspace), serving) as server:
        host, port = door.getsockname()[:2]
        console.print(f"Serving {model} at http://{f'[{host}]' if ':' in host else host}:{port}")
        gc.freeze()  # or each collection would go through all that was imported
        server.run([door])


def generated_in(synthetic: Data) -> Dataset:
    dataset = open_data(synthetic)
    warn(dataset.problems)
    if not all(sample.provenance for sample in dataset):
        raise FlawsmithError(
            "it holds real images", file=dataset.root, fix="Give a folder that generate wrote"
        )
    return dataset


def listening(serving: Serving) -> socket.socket:
    family = socket.AF_INET6 if ":" in serving.host else socket.AF_INET
    try:
        door = socket.create_server((serving.host, serving.port), family=family, backlog=1024)
    except OSError as error:
        cause = f"cannot listen on {serving.host}, port {serving.port} ({error.strerror})"
        raise FlawsmithError(cause, fix="Give another --port or --host") from None
    door.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body would wait 40 ms
    return door


@contextmanager
def server_of(
    shelf: Shelf, generated: Dataset | None, workspace: Path, serving: Serving
) -> Iterator[uvicorn.Server]:
    # FastAPI's own pages for the API would fetch their scripts from the internet.
    app = FastAPI(title="flawsmith", version=version(distribution()), docs_url=None, redoc_url=None)

    @app.exception_handler(FlawsmithError)
    @app.exception_handler(OSError)
    async def refuse(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 409)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    with Crew(serving.workers) as crew, ThreadPoolExecutor(1) as clerk:
        desk = Desk(shelf, crew, clerk, serving)
        app.include_router(api.routes(desk))
        app.include_router(review.routes(desk, Workspace(workspace), generated))
        app.mount("/static", StaticFiles(directory=STATIC))
        if serving.token:
            schema = app.openapi()
            schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"token": []}]
        config = uvicorn.Config(
            Counting(Lingering(Guard(app, serving.token)), desk.metrics), lifespan="off", ws="none",
            log_level="warning", access_log=False, proxy_headers=False, server_header=False,
        )  # fmt: skip
        yield uvicorn.Server(config)
