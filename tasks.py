"""Sets up .venv if need be, then runs the demo, the tests or the static checks.

python tasks.py demo|test|lint [more arguments]
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
TOOLS = VENV / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "demo": [["flawsmith", "demo"]],
    "test": [["pytest", "--numprocesses=2", "--dist=loadfile"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
}


def call(tool: str, *arguments: str) -> None:
    if status := subprocess.call([TOOLS / tool, *arguments], cwd=ROOT):
        sys.exit(status)


def set_up() -> None:
    settings = ".python-version", "pyproject.toml", "constraints.txt"
    wanted = b"".join((ROOT / name).read_bytes() for name in settings)
    installed = VENV / "installed"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    version = (ROOT / ".python-version").read_text().strip()
    python = sys.executable if sys.version.startswith(f"{version}.") else shutil.which(f"python{version}")
    if not python:
        sys.exit(f"Run this with Python {version}, the newest that ONNX Runtime is built for.")
    print("Installing into .venv. PyTorch is large, so this takes a few minutes, once.", flush=True)
    made = VENV / "pyvenv.cfg"
    if not made.exists() or f"= {version}." not in made.read_text():
        subprocess.run([python, "-m", "venv", "--clear", VENV], cwd=ROOT, check=True)
    call(
        "python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", ".[dev]"
    )
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    set_up()
    for command in TASKS[sys.argv[1]]:
        call(*command, *sys.argv[2:])
