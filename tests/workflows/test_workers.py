"""Any number of workers, here or on a two-node Ray cluster, gives the same bytes, even if one is ended."""

import os
import socket
from functools import partial
from itertools import repeat
from operator import call
from threading import Barrier

import psutil
import pytest
from faults import contents

import flawsmith
from flawsmith import FlawsmithError
from flawsmith.workflows.distribution import Team
from flawsmith.workflows.journal import Journal
from flawsmith.workflows.workers import Work, Worker

MIXTURE = "transplant+parametric"


@pytest.fixture(scope="module")
def cluster():
    """Two nodes of one core each. Nothing in it speaks to any address but 127.0.0.1."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which makes Ray keep to the loopback address
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        from ray.cluster_utils import Cluster

        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # if it was imported before
        # Even with the dashboard and the statistics off, this process would ask for cloud metadata.
        patch.setattr("ray._private.services.start_api_server", lambda *_, **__: ("", None))
        nodes = Cluster(shutdown_at_exit=False)
        for _ in range(2):
            nodes.add_node(num_cpus=1, num_gpus=0, node_ip_address="127.0.0.1", include_dashboard=False)
        assert nodes.address.startswith("127.0.0.1:")
        yield nodes
        nodes.shutdown()


@pytest.fixture(scope="module")
def alone(small_plant, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    flawsmith.generate(small_plant, out, 300, method=MIXTURE, workers=1)
    return contents(out)


def part_way(monkeypatch, mishap):
    """Calls `mishap` once, when the third batch of images is noted. By then both workers are at work."""
    calls, append, begin, both = [], Journal.append, Worker.begin, Barrier(2)

    def together(self, work):
        begin(self, work)
        if not calls:
            both.wait(120)

    def noting(self, entries):
        calls.append(len(entries))
        if len(calls) == 3:
            mishap()
        append(self, entries)

    monkeypatch.setattr(Journal, "append", noting)
    monkeypatch.setattr(Worker, "begin", together)


def end_a_worker(mark):
    workers = [p for p in psutil.Process().children(recursive=True) if mark in " ".join(p.cmdline())]
    workers[0].kill()


def test_local_workers_of_which_one_is_ended(small_plant, alone, tmp_path, monkeypatch, capsys):
    part_way(monkeypatch, partial(end_a_worker, "attend()"))
    flawsmith.generate(small_plant, tmp_path, 300, method=MIXTURE, workers=2)
    assert "A worker was lost" in capsys.readouterr().err
    assert contents(tmp_path) == alone


def test_workers_join_a_long_job_unasked(monkeypatch):
    monkeypatch.setattr("flawsmith.workflows.distribution.WORTH_WORKERS", 1)
    monkeypatch.setattr("flawsmith.workflows.distribution.LOOK_SECONDS", 0.01)
    monkeypatch.setattr("flawsmith.workflows.workers.cores", lambda: 2)
    with Team(Work(partial(partial, call)), call, 10**9) as team:
        processes = team.map(repeat(os.getpid))
        assert next(processes) == os.getpid()
        assert psutil.Process(next(p for p in processes if p != os.getpid())).ppid() == os.getpid()


def test_an_item_that_ends_every_worker_is_given_up():
    team = Team(Work(partial(partial, os._exit)), None, 2, workers=2)
    with pytest.raises(FlawsmithError, match="died 3 times"), team:
        list(team.map([1]))


def test_a_worker_names_the_file_that_it_cannot_see(tmp_path):
    team = Team(Work(partial(partial, abs), [tmp_path / "unshared"]), None, 2, workers=2)
    with pytest.raises(FlawsmithError, match=r"(?s)unshared.*cannot see this.*every node"), team:
        list(team.map([1]))


def test_an_address_with_no_cluster_is_refused(small_plant, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(FlawsmithError, match="cannot join a Ray cluster"):
            flawsmith.generate(small_plant, tmp_path / "out", 1, ray=f"127.0.0.1:{reserved.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


def test_inspect_on_ray(cluster, cli, finished, plant, tmp_path):
    model = flawsmith.export(finished / "model", tmp_path / "model.onnx").file
    command = "inspect", model, plant / "test", "--json", "--min-score", 0
    here = cli(*command).out
    assert len(here.splitlines()) == 12
    assert cli(*command, "--ray", cluster.address).out == here


def test_compare_on_ray(cluster, small_plant, brief, tmp_path):
    def models(out, **sharing):
        comparison = flawsmith.compare(
            small_plant, out, "perlin", split=small_plant / "split.csv", per_class=2, training=brief,
            extractor=brief.backbone, frame_network=brief.backbone, **sharing,
        )  # fmt: skip
        return {
            row.method: (row.figures, row.quality, (out / row.model / "inspector.safetensors").read_bytes())
            for row in comparison.methods
        }

    assert models(tmp_path / "ray", ray=cluster.address) == models(tmp_path / "here")


def test_generate_on_ray_while_a_node_is_ended(cluster, small_plant, alone, tmp_path, monkeypatch, capsys):
    part_way(monkeypatch, partial(cluster.remove_node, *cluster.worker_nodes, allow_graceful=False))
    flawsmith.generate(small_plant, tmp_path, 300, method=MIXTURE, ray=cluster.address)
    assert "A worker was lost" in capsys.readouterr().err
    assert contents(tmp_path) == alone
