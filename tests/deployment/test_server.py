import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from plates import OUTLINED, plate

import flawsmith
from flawsmith import FlawsmithError, Inspector, Station
from flawsmith.inspector.exported import describe
from flawsmith.portable.file import OnnxFile
from flawsmith.server import schemas
from flawsmith.server.settings import Serving

TOKEN = "a-token-of-24-characters"


def encoded(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


BAD, GOOD = encoded(plate(100).pixels()), encoded(plate(103, False).pixels())


def test_it_answers_as_inspect_does_and_as_openapi_says(serving, exported, frames):
    station = Station(mm_per_pixel=0.1)
    (expected,) = flawsmith.inspect(exported, frames / "0.png", station=station)
    with serving(exported, station=station) as server:
        status, answer = server.ask("POST", "/inspect?name=a.png", BAD)
        version = server.ask("GET", "/model")[1]["version"]
        assert (status, answer) == (200, expected.as_json() | {"image": "a.png", "model": version})
        assert server.form("/inspect", [("a.png", BAD)]) == (200, answer)
        assert (
            server.ask("POST", "/inspect", encoded(np.zeros((64, 64), np.uint8)))[1]["verdict"]
            == "cannot_inspect"
        )
        _, part = server.form("/inspect-part?name=p1", [("1", GOOD), ("2", BAD)])
        assert [part["verdict"], *(shot["verdict"] for shot in part["frames"])] == ["defect", "ok", "defect"]
        schemas.Frame(**answer), schemas.Shots(**part)

        assert server.ask("GET", "/health") == (200, {"status": "ok"})
        assert {"/inspect", "/classify", "/model/rollback"} <= set(
            server.ask("GET", "/openapi.json")[1]["paths"]
        )
        server.ask("GET", "/made-up")
        metrics = server.ask("GET", "/metrics")[1]
        assert 'flawsmith_frames_total{verdict="defect"} 3.0' in metrics
        assert 'flawsmith_requests_total{path="/inspect",status="200"} 3.0' in metrics
        assert "made-up" not in metrics


def test_a_classifier_is_served(serving, classifier):
    sample = plate(100)
    rows, columns = sample.defects[0].window
    crop = sample.pixels()[rows.start - 5 : rows.stop + 8, columns.start - 5 : columns.stop + 8]
    with serving(classifier) as server:
        status, answer = server.ask("POST", "/classify", encoded(crop))
        assert (status, max(answer["scores"], key=answer["scores"].get)) == (200, OUTLINED)
        assert schemas.Named(**answer).nearest[0].label == OUTLINED
        assert server.ask("POST", "/inspect", BAD)[0] == 409


def test_bad_uploads_are_refused_by_name(serving, exported):
    vast = encoded(np.zeros((1500, 1500), np.uint8))
    with serving(exported, max_upload_mb=0.1, max_megapixels=1) as server:
        for body, status, words in [
            (b"", 422, "one image"),
            (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", 422, "not a readable image"),
            (BAD[:3000], 422, "truncated"),
            (encoded(np.ones((64, 64), np.float32), ".tif"), 422, "8-bit or 16-bit"),
            (vast, 413, "1 megapixels"),
            (bytes(100_001), 413, "0.1 MB"),
            (iter([bytes(60_000)] * 2), 413, "0.1 MB"),  # of no stated length
        ]:
            given, answer = server.ask("POST", "/inspect", body)
            assert (given, words in answer["detail"]) == (status, True), answer
        assert server.form("/inspect", [("a", BAD), ("b", BAD)])[0] == 422
        assert server.form("/inspect-part", [("a", GOOD), ("b", b"text")]) == (
            422,
            {"detail": "b: not a readable image"},
        )
        for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
            assert server.ask("POST", "/inspect", BAD, Content_Type=kind)[0] == 400


def test_a_client_that_is_still_sending_gets_its_refusal(serving, exported):
    with serving(exported, token=TOKEN, max_upload_mb=1) as server:
        for token, status in (("wrong", 401), (TOKEN, 413)):
            headers = {"Authorization": f"Bearer {token}", "Connection": "close"}  # as urllib asks
            assert server.ask("POST", "/inspect", bytes(20_000_000), **headers)[0] == status


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_damaged_files_of_every_format_never_give_500(serving, exported):
    rng, statuses = np.random.default_rng(0), set()
    with serving(exported, max_megapixels=0.2) as server:
        for suffix in (".png", ".jpg", ".tif", ".bmp", ".webp", ".pgm"):
            for _ in range(15):
                content = np.frombuffer(encoded(plate(1).pixels()[:32, :32], suffix), np.uint8).copy()
                content[rng.integers(-130, 60, 4)] = rng.integers(256, size=4)
                statuses.add(server.ask("POST", "/inspect", content.tobytes())[0])
    assert {200, 422} <= statuses <= {200, 413, 422}


def test_a_full_queue_answers_503_and_recovers(serving, exported):
    opened = threading.Event()
    with serving(exported, workers=1, queue=2) as server, ThreadPoolExecutor(3) as clients:
        loaded = server.shelf.current
        held = replace(loaded.post.inspector, network=Held(loaded.post.inspector.network, opened))
        server.shelf.current = replace(loaded, post=replace(loaded.post, inspector=held))
        waiting = [clients.submit(server.ask, "POST", "/inspect", GOOD) for _ in range(3)]
        try:
            assert any("flawsmith_admitted 3.0" in server.ask("GET", "/metrics")[1] for _ in range(5000))
            assert server.ask("POST", "/inspect", GOOD)[0] == 503
            assert server.ask("GET", "/health")[0] == 200
        finally:
            opened.set()
        assert [request.result()[0] for request in waiting] == [200] * 3
        assert server.ask("POST", "/inspect", GOOD)[0] == 200


class Held:
    def __init__(self, network, opened):
        self.network, self.opened = network, opened

    def look(self, tile):
        self.opened.wait()
        return self.network.look(tile)


def test_a_stalled_upload_gives_up_its_place(serving, exported, monkeypatch):
    monkeypatch.setattr("flawsmith.server.uploads.UPLOAD_SECONDS", 0.2)
    with serving(exported, workers=1, queue=0) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as stalled:
            stalled.sendall(b"POST /inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nhalf")
            assert b" 408 " in stalled.recv(99)
        assert "flawsmith_admitted 0.0" in server.ask("GET", "/metrics")[1]


def test_a_swap_and_a_roll_back_drop_no_request(serving, exported, classifier, tmp_path):
    live, lenient, manifest = (
        tmp_path / "live.onnx",
        OnnxFile.read(exported),
        Inspector.load(exported).manifest,
    )
    calibration = manifest.calibration.model_copy(update={"threshold": 1})
    describe(lenient, manifest.model_copy(update={"calibration": calibration}))
    shutil.copy(exported, live)
    done, answers = threading.Event(), []
    with serving(live) as server, ThreadPoolExecutor(4) as clients:

        def keep_asking():
            while not done.is_set():
                status, answer = server.ask("POST", "/inspect", BAD)
                answers.append((status, answer.get("model"), answer.get("verdict")))

        def now():
            return [server.ask("POST", "/inspect", BAD)[1]["verdict"] for _ in range(3)][-1]

        asking = [clients.submit(keep_asking) for _ in range(4)]
        try:
            assert (server.ask("POST", "/model/rollback")[0], now()) == (409, "defect")
            lenient.write(live)
            _, swapped = server.ask("POST", "/model/reload")
            assert server.ask("POST", "/model/reload") == (200, swapped)  # which keeps the way back
            live.write_bytes(live.read_bytes()[:999])
            assert (server.ask("POST", "/model/reload")[0], now()) == (409, "ok")
            assert (server.ask("POST", "/model/rollback")[1]["version"], now()) == (
                swapped["previous"],
                "defect",
            )
        finally:
            done.set()
        for client in asking:
            client.result()
    assert set(answers) == {(200, swapped["previous"], "defect"), (200, swapped["version"], "ok")}


def test_other_web_pages_are_refused(serving, exported):
    with serving(exported) as server:
        assert server.ask("POST", "/inspect", GOOD, Origin=server.url, Sec_Fetch_Site="same-origin")[0] == 200
        for headers in (
            {"Origin": "http://other.test"},
            {"Origin": "http://127.0.0.1"},
            {"Origin": "null"},
            {"Host": "other.test", "Origin": "http://other.test"},
            {"Host": "127.0.0.1.other.test"},
            {"Sec_Fetch_Site": "cross-site"},
        ):
            assert server.ask("POST", "/model/reload", **headers)[0] == 403
            assert server.ask("GET", "/model", **headers)[0] == 403
        assert server.ask("GET", "/static/../settings.py")[0] == 404


def test_a_token_guards_all_but_health_and_the_page(serving, exported):
    with serving(exported, token=TOKEN) as server:
        assert {server.ask("GET", path)[0] for path in ("/", "/health", "/static/page.js")} == {200}
        for path in ("/model", "/metrics", "/openapi.json", "/review/generated"):
            assert server.ask("GET", path)[0] == 401
        given = [
            server.ask("POST", "/inspect", GOOD, Authorization=f"Bearer {t}")[0]
            for t in ("é", TOKEN[:-1], TOKEN)
        ]
        assert given == [401, 401, 200]


def test_only_the_loopback_address_goes_without_a_token(cli, exported, monkeypatch):
    monkeypatch.delenv("FLAWSMITH_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it began to listen"))
    assert Serving().host == "127.0.0.1"
    for host in ("0.0.0.0", "::", "", "line.test"):
        assert "needs a token" in cli("serve", exported, "--host", host, status=2).err
    with pytest.raises(FlawsmithError, match="at least 16"):
        Serving(token="short")
    monkeypatch.setenv("FLAWSMITH_TOKEN", TOKEN)
    assert TOKEN not in repr(Serving("0.0.0.0"))


def test_no_client_chooses_a_path_or_stores_nonsense(serving, exported, tmp_path):
    def correct(*defects):
        return server.form("/review/corrections", [("../../up.png", BAD)], defects=json.dumps(defects))[0]

    with serving(exported) as server:
        for defect in (
            {"label": " ", "box": [1, 1, 9, 9]},
            {"label": "a"},
            {"label": "a", "box": [500, 500, 600, 600]},
            {"label": "a", "box": [0, 0, 9, float("nan")]},
            {"label": "a", "counts": "0123"},
            {"label": "a\0", "box": [1, 1, 9, 9]},
        ):
            assert correct(defect) == 422, defect
        assert not any(tmp_path.iterdir())
        assert (
            correct({"label": "../x", "box": [1, 1, 9, 9]})
            == correct({"label": OUTLINED.upper(), "box": [1, 1, 9, 9]})
            == 200
        )
        assert server.form("/review/teach", [("../up.png", BAD)], label="../../x")[0] == 200
    digest = plate(100).digest
    assert {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")} == {
        f"review/{kind}/{digest}/{name}"
        for kind in ("corrections", "examples")
        for name in (f"{digest}.png", "annotations.json")
    }
    assert flawsmith.load_dataset(tmp_path / "review/corrections").classes == (OUTLINED,)
