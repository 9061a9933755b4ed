import json
import os
import shutil
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from plates import BOXED, OUTLINED, plate

import flawsmith
from flawsmith.core.dataset import Dataset
from flawsmith.core.images import write_image
from flawsmith.data import write_coco, write_sample
from flawsmith.server.serving import generated_in, server_of
from flawsmith.server.settings import Serving
from flawsmith.server.shelf import Shelf, Sources


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plates")
    write_coco(folder, [write_sample(folder, plate(seed, seed < 8)) for seed in range(14)], [OUTLINED, BOXED])
    return folder


@pytest.fixture(scope="session")
def model(plates, brief, tmp_path_factory):
    """It really finds the plates' defects."""
    folder = tmp_path_factory.mktemp("model")
    flawsmith.train(plates, folder, training=replace(brief, steps=100))
    return folder


@pytest.fixture(scope="session")
def exported(model, tmp_path_factory):
    return flawsmith.export(model, tmp_path_factory.mktemp("exported") / "model.onnx").file


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    """0.png to 2.png are defective, and 3.png to 5.png are good."""
    folder = tmp_path_factory.mktemp("frames")
    for number in range(6):
        write_image(folder / f"{number}.png", plate(100 + number, number < 3).pixels())
    return folder


@pytest.fixture(scope="session")
def classifier(tiny_backbone, tmp_path_factory):
    examples, folder = tmp_path_factory.mktemp("crops"), tmp_path_factory.mktemp("classifier")
    dataset = Dataset(tuple(plate(seed) for seed in range(4)), (OUTLINED, BOXED), examples)
    flawsmith.teach(dataset, folder, settings={"encoder": tiny_backbone, "side": 64})
    return folder


@pytest.fixture(scope="session")
def program():
    def find(name):
        if not shutil.which(name) and not os.environ.get("CI"):
            pytest.skip(f"{name} is not installed")
        return shutil.which(name)

    return find


class Client:
    def __init__(self, port, shelf=None):
        self.port, self.url, self.shelf = port, f"http://127.0.0.1:{port}", shelf

    def ask(self, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        reply = connection.getresponse()
        content = reply.read()
        connection.close()
        return reply.status, json.loads(content) if "json" in reply.headers[
            "content-type"
        ] else content.decode()

    def form(self, path, files, **fields):
        parts = [(f'name="file"; filename="{name}"', content) for name, content in files]
        parts += [(f'name="{name}"', text.encode()) for name, text in fields.items()]
        body = b"".join(
            f"--cut\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + content + b"\r\n"
            for head, content in parts
        )
        return self.ask("POST", path, body + b"--cut--\r\n", Content_Type="multipart/form-data; boundary=cut")


@pytest.fixture
def serving(tmp_path):
    """A real server on 127.0.0.1, whose workspace is `tmp_path / "review"`."""

    @contextmanager
    def start(model, classifier=None, station=None, synthetic=None, **settings):
        shelf, options = (
            Shelf(Sources(model, classifier, station, None, None)),
            Serving(**{"token": ""} | settings),
        )
        with (
            socket.create_server(("127.0.0.1", 0)) as door,
            server_of(shelf, synthetic and generated_in(synthetic), tmp_path / "review", options) as server,
        ):
            client, thread = (
                Client(door.getsockname()[1], shelf),
                threading.Thread(target=server.run, args=[[door]]),
            )
            thread.start()
            try:
                yield client
            finally:
                server.should_exit = True
                thread.join()

    return start
