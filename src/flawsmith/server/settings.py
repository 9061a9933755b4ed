"""What the user may choose about a server."""

import os
from dataclasses import dataclass, field

from flawsmith.core.errors import FlawsmithError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
TOKEN_VARIABLE, SHORTEST_TOKEN = "FLAWSMITH_TOKEN", 16
WORKSPACE = "flawsmith-review"


@dataclass(frozen=True)
class Serving:
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int | None = None
    queue: int = 32
    """How many requests may wait for a worker."""
    max_upload_mb: float = 64
    max_megapixels: float = 50
    token: str = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, "").strip(), repr=False)

    def __post_init__(self) -> None:
        fix = f"Set {TOKEN_VARIABLE} to at least {SHORTEST_TOKEN} random letters and digits"
        if self.host not in LOOPBACK and not self.token:
            raise FlawsmithError(f"serving on '{self.host}' needs a token", fix=fix)
        if self.token and not (len(self.token) >= SHORTEST_TOKEN and self.token.isascii()):
            raise FlawsmithError("the token is short, or is not ASCII", fix=fix)
        if not 0 <= self.port <= 65535:
            raise FlawsmithError(f"the port is {self.port}", fix="Give one from 0 to 65535")
        if self.queue < 0 or not all(0 < limit < 1e6 for limit in (self.max_upload_mb, self.max_megapixels)):
            raise FlawsmithError("the queue or an upload limit is out of range", fix="Give numbers above 0")
