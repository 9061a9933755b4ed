"""A real server on 127.0.0.1 under load, against `inspect` in one process; or its latency by frame size.

python benchmarks/serving.py load MODEL IMAGES [REQUESTS]
python benchmarks/serving.py latency MODEL IMAGES [REQUESTS]

The clients share the cores with the server, so they are kept as light as can be. Linux only.
"""

import asyncio
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

import flawsmith
from flawsmith.core.images import find_images, read_image

CLIENTS, ROUNDS, MOST_IMAGES = 16, 10, 300
SIZES = {(200, 200): 1, (1600, 256): 0.4, (4096, 3000): 0.07}
"""Each with its share of the requests."""


@contextmanager
def server(model: str) -> Iterator[tuple[int, int]]:
    command = [sys.executable, "-m", "flawsmith", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"127\.0\.0\.1:(\d+)", process.stderr.readline())[1]), process.pid
        finally:
            process.terminate()
            print(process.stderr.read(), end="", file=sys.stderr)


def request(body: bytes, route: str = "inspect", kind: str = "application/octet-stream") -> bytes:
    head = f"POST /{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def malformed(image: bytes, number: int) -> bytes:
    rng = np.random.default_rng(number)
    kinds = (
        request(image[: rng.integers(1, len(image) // 2)]),
        request(rng.bytes(5000)),
        request(b""),
        request(image[:12] + rng.bytes(3000)),
        request(image, kind="multipart/form-data; boundary=x"),
        request(b'{"image": "frame.png"}', kind="application/json"),
        request(b"P5 60000 60000 255 " + bytes(100)),
    )
    return kinds[number % len(kinds)]


def send(port: int, requests: list[bytes], clients: int) -> list[tuple[int, float]]:
    """Each request's status and seconds."""
    waiting, answers = iter(requests), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for content in waiting:
            started = time.perf_counter()
            writer.write(content)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            answers.append((int(head[9:12]), time.perf_counter() - started))
        writer.close()

    async def all_clients() -> None:
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), 900)

    asyncio.run(all_clients())
    return answers


def megabytes(pid: int) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def percentiles(answers: list[tuple[int, float]]) -> str:
    p50, p99 = 1000 * np.quantile([seconds for status, seconds in answers if status == 200], [0.5, 0.99])
    return f"p50 {p50:.0f} ms, p99 {p99:.0f} ms"


def load(model: str, paths: list[Path], count: int = 10_000) -> None:
    """The two take turns, so that both meet the same machine. Only well-formed requests count as frames."""
    images, inspector = [path.read_bytes() for path in paths], flawsmith.Inspector.load(model)
    requests = [
        malformed(image, number // 10) if number % 10 == 9 else request(image)
        for number, image in enumerate(islice(cycle(images), count))
    ]
    answers, memory, seconds = [], [], Counter()
    with server(model) as (port, pid):
        for turn in range(ROUNDS):
            started = time.perf_counter()
            for answer in flawsmith.inspect(inspector, paths):
                answer.as_json()
            between = time.perf_counter()
            answers += send(port, requests[turn * count // ROUNDS : (turn + 1) * count // ROUNDS], CLIENTS)
            seconds.update(inspect=between - started, serve=time.perf_counter() - between)
            memory.append(round(megabytes(pid), 1))
    statuses = Counter(status for status, _ in answers)
    ours, theirs = statuses[200] / seconds["serve"], ROUNDS * len(paths) / seconds["inspect"]
    print(f"Statuses: {dict(statuses)}\nMB after each tenth: {memory}\n{percentiles(answers)}")
    print(f"Frames a second: served {ours:.1f}, in process {theirs:.1f} ({ours / theirs:.1%})")


def latency(model: str, paths: list[Path], count: int = 300) -> None:
    """One client. Each frame is one of the images, mirrored out to the size, as a PNG."""
    with server(model) as (port, pid):
        for (width, height), share in SIZES.items():
            requests = []
            for pixels in map(read_image, paths[:4]):
                margins = [(0, height), (0, width), (0, 0)][: pixels.ndim]
                frame = np.pad(pixels, margins, "symmetric")[:height, :width]
                requests.append(request(cv2.imencode(".png", frame)[1].tobytes()))
            answers = send(port, list(islice(cycle(requests), 1 + round(count * share))), 1)[1:]
            print(f"{width}×{height}: {percentiles(answers)} of {len(answers)}; {megabytes(pid):.0f} MB")


if __name__ == "__main__":
    task, model, folder, *count = sys.argv[1:]
    found = find_images([Path(folder)])
    spread = found[:: max(len(found) // MOST_IMAGES, 1)][:MOST_IMAGES]
    {"load": load, "latency": latency}[task](model, spread, *map(int, count))
