"""Eight-bit arithmetic, in the symmetric form that TensorRT asks for."""

import logging
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import onnx
from onnxruntime import quantization

from flawsmith.core.geometry import Floats

FEWEST_WEIGHTS = 4096


def quantised(step: onnx.ModelProto, examples: Iterable[Floats]) -> onnx.ModelProto:
    """The ranges of its tensors are taken from the examples of its input."""
    feeds = ({step.graph.input[0].name: example} for example in examples)
    with TemporaryDirectory() as folder:
        onnx.save(step, source := Path(folder, "float.onnx"))
        logging.disable(logging.WARNING)  # its advice is for those who call it
        try:
            quantization.quantize_static(
                source,
                result := Path(folder, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv", "MatMul"],
                nodes_to_exclude=list(delicate(step.graph)),
                per_channel=True,
                reduce_range=True,  # without VNNI, sums of full-range products overflow
                extra_options={"ActivationSymmetric": True, "MatMulConstBOnly": True},
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(result)


def delicate(graph: onnx.GraphProto) -> Iterator[str]:
    """Depthwise and small convolutions, such as the first and the last, lose much and gain nothing."""
    sizes = {weight.name: math.prod(weight.dims) for weight in graph.initializer}
    for node in graph.node:
        depthwise = any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
        if node.op_type == "Conv" and (depthwise or sizes.get(node.input[1], 0) < FEWEST_WEIGHTS):
            yield node.name
