"""Errors that a user can put right."""

from pathlib import Path


class FlawsmithError(Exception):
    """A mistake in the user's input. The message gives the file, the cause and the fix."""

    def __init__(self, cause: str, *, file: Path | str | None = None, fix: str | None = None) -> None:
        self.cause, self.file, self.fix = cause, file, fix
        where = f"{file}: " if file else ""
        super().__init__(f"{where}{cause}" + (f". {fix}" if fix else ""))
