"""`check`."""

from flawsmith.data import Audit, audit
from flawsmith.workflows.inputs import Data, Location, open_data, optional_path


def check(data: Data, *, groups: Location | None = None, unlabelled_is_good: bool = False) -> Audit:
    """What a dataset holds, how it was read, and what is wrong with it."""
    return audit(open_data(data, unlabelled_is_good), optional_path(groups))
