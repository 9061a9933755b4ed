"""ONNX files: making them, reading them and running them."""

import os

# Both runtimes report to their makers unless told not to before they are imported, which is only from here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
