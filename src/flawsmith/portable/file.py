"""An exported model: one graph, with all else that it needs in its metadata."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import write_file
from flawsmith.core.manifests import first_line
from flawsmith.portable.runtimes import runtime_named

NEWEST_FORMAT = 2
PRODUCER = "flawsmith"

Run = Callable[[Floats], dict[str, Floats]]


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    model: onnx.ModelProto

    @classmethod
    def read(cls, path: Path) -> Self:
        fix = "Give a model's folder, or a whole file that export wrote"
        try:
            file = cls(path, onnx.load_model_from_string(path.read_bytes()))
        except DecodeError:
            raise FlawsmithError("not an ONNX file, or a damaged one", file=path, fix=fix) from None
        if file.model.producer_name != PRODUCER:
            raise FlawsmithError("not a model that flawsmith exported", file=path, fix=fix)
        with file.reporting_damage():
            if (version := int(file.metadata["format_version"])) > NEWEST_FORMAT:
                cause = f"the model has format {version}, which is newer than this flawsmith"
                raise FlawsmithError(cause, file=path, fix="Upgrade flawsmith")
        return file

    @property
    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.model.metadata_props}

    @property
    def kind(self) -> str | None:
        return self.metadata.get("kind")

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the pixels that the graph takes."""
        return onnx.helper.tensor_dtype_to_np_dtype(self.model.graph.input[0].type.tensor_type.elem_type)

    @property
    def outputs(self) -> list[str]:
        return [output.name for output in self.model.graph.output]

    def describe(self, kind: str, version: int, manifest: BaseModel, facts: Mapping[str, object]) -> None:
        """flawsmith reads the manifest. The facts repeat, for other programs, what they need of it."""
        texts = {key: json.dumps(value) for key, value in {"format_version": version, **facts}.items()}
        self.model.producer_name = PRODUCER
        onnx.helper.set_model_props(
            self.model, {"kind": kind, **texts, "manifest": manifest.model_dump_json()}
        )

    def manifest[Manifest: BaseModel](self, kind: str, shape: type[Manifest]) -> Manifest:
        if self.kind != kind:
            verb = "classify" if self.kind == "classifier" else "inspect"
            raise FlawsmithError(f"it holds no {kind}", file=self.path, fix=f"Use it with {verb}")
        with self.reporting_damage():
            return shape.model_validate_json(self.metadata["manifest"])

    def session(self, runtime: str | None = None, part: tuple[str, list[str]] | None = None) -> Run:
        """Of the whole graph, or of the `part` from one tensor to others."""
        start = runtime_named(runtime)
        with self.reporting_damage():
            model = onnx.utils.Extractor(self.model).extract_model([part[0]], part[1]) if part else self.model
            run, names = start(model.SerializeToString()), [output.name for output in model.graph.output]
        return lambda array: dict(zip(names, run(array), strict=True))

    def write(self, path: Path) -> None:
        write_file(path, self.model.SerializeToString())

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except FlawsmithError:
            raise
        except Exception as error:  # the runtimes' errors share no narrower class
            cause = f"the model is damaged ({first_line(error)})"
            raise FlawsmithError(cause, file=self.path, fix="Copy it again, or export it again") from error


def check_replaceable(path: Path) -> None:
    """An earlier export may be written over, and nothing else."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise FlawsmithError(
            "the output is not an .onnx file", file=path, fix="Give -o a name like model.onnx"
        )
    if path.exists():
        try:
            OnnxFile.read(path)
        except FlawsmithError:
            raise FlawsmithError("another file is in the way", file=path, fix="Give -o a new name") from None
