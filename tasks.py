"""Sets up .venv if need be, then runs the demo, the tests or the static checks.

python tasks.py demo|test|lint [more arguments]
"""

import os
import subprocess
import sys
import venv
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
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    installed = VENV / "installed"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print("Installing into .venv. PyTorch is large, so this takes a few minutes, once.", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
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
