"""The libraries that run a graph.

A session may be called from several threads at once. Each call uses one core, so that no answer depends
on how many there are.
"""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.geometry import Floats

Session = Callable[[Floats], list[Floats]]
"""From a graph's one input to its outputs."""


def onnxruntime_session(graph: bytes) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every size of frame
    options.log_severity_level = 4  # what goes wrong is raised
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    source = session.get_inputs()[0].name
    return lambda array: session.run(None, {source: array})


def openvino_session(graph: bytes) -> Session:
    import openvino

    core = openvino.Core()
    # Where the processor has bfloat16, that would be the default, and scores would move.
    exact = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    idle = SimpleQueue[Any]()

    def new_request() -> Any:  # the requests of one compiled model would take turns
        return core.compile_model(core.read_model(graph), "CPU", exact).create_infer_request()

    def run(array: Floats) -> list[Floats]:
        try:
            request = idle.get_nowait()
        except Empty:
            request = new_request()
        outputs = list(request.infer([array]).values())
        idle.put(request)
        return outputs

    idle.put(new_request())
    return run


RUNTIMES = {"onnxruntime": onnxruntime_session, "openvino": openvino_session}


def runtime_named(name: str | None) -> Callable[[bytes], Session]:
    if (name := (name or "onnxruntime").lower()) not in RUNTIMES:
        raise FlawsmithError(f"there is no runtime named {name}", fix=f"Choose from {', '.join(RUNTIMES)}")
    if name == "openvino":
        require("openvino")
    return RUNTIMES[name]
