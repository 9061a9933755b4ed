"""From functions on tensors to one ONNX graph."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx
import torch
from torch import Tensor, nn

OPSET = 17
PIXELS = "pixels"

Shape = Sequence[int | str]
"""A name stands for a length that may vary."""

FRAME: Shape = [1, "height", "width", "channels"]


class Step(nn.Module):
    def __init__(self, function: Callable[..., object], weights: nn.Module | None) -> None:
        super().__init__()
        self.function, self.weights = function, weights

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)


def traced(
    function: Callable[..., object],
    inputs: Mapping[str, Shape],
    outputs: Mapping[str, Shape],
    weights: nn.Module | None = None,
) -> onnx.ModelProto:
    """`weights` holds the parameters that the function uses, on the CPU."""
    stand_ins = {"looks": 2, "channels": 3}
    examples = tuple(
        torch.linspace(0.1, 0.9, int(np.prod(lengths))).reshape(lengths)
        for shape in inputs.values()
        for lengths in [[stand_ins.get(n, 64) if isinstance(n, str) else n for n in shape]]
    )
    varying = {
        name: {axis: length for axis, length in enumerate(shape) if isinstance(length, str)}
        for name, shape in {**inputs, **outputs}.items()
    }
    # The tracer takes a thirtieth of the time of the newer exporter, and its graphs run no slower.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Step(function, weights).eval(), examples, content := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(inputs), output_names=list(outputs), dynamic_axes=varying, opset_version=OPSET,
            dynamo=False,
        )  # fmt: skip
    model = onnx.load_model_from_string(content.getvalue())
    del model.graph.output[:]
    model.graph.output.extend(declared(name, shape) for name, shape in outputs.items())
    return model


def declared(name: str, shape: Shape, dtype: str = "float32") -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(
        name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def chained(dtype: str, steps: Sequence[onnx.ModelProto]) -> onnx.ModelProto:
    """Steps that are joined by the names of their tensors. The first takes the pixels as floats."""
    graphs = [
        onnx.compose.add_prefix_graph(step.graph, f"{number}/", rename_inputs=False, rename_outputs=False)
        for number, step in enumerate(steps)
    ]
    cast = onnx.helper.make_node("Cast", [PIXELS], [graphs[0].input[0].name], to=onnx.TensorProto.FLOAT)
    graph = onnx.helper.make_graph(
        [cast, *(node for graph in graphs for node in graph.node)],
        "flawsmith",
        [declared(PIXELS, FRAME, dtype)],
        graphs[-1].output,
        [weight for graph in graphs for weight in graph.initializer],
        value_info=[joint for graph in graphs[:-1] for joint in graph.output],
    )
    return onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
