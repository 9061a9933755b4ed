"""`check`."""

from flawsmith.core.images import write_file
from flawsmith.core.outputs import output_folder
from flawsmith.data import Audit, audit
from flawsmith.workflows.inputs import (
    Data,
    Location,
    as_path,
    check_outside,
    described,
    open_data,
    optional_path,
)
from flawsmith.workflows.report.contact_sheet import render_contact_sheet


def check(
    data: Data,
    *,
    out: Location | None = None,
    split: Location | None = None,
    groups: Location | None = None,
    unlabelled_is_good: bool = False,
) -> Audit:
    """What a dataset holds, how it was read, and what is wrong with it. `out` gets a contact sheet."""
    dataset = open_data(data, unlabelled_is_good, aloud=False)
    if out is None:
        return audit(dataset, optional_path(groups), optional_path(split))
    check_outside(as_path(out), dataset)
    with output_folder(as_path(out), command="check", data=described(data)) as folder:
        found = audit(dataset, optional_path(groups), optional_path(split))
        write_file(folder / "audit.json", found.model_dump_json(indent=1).encode())
        write_file(folder / "contact-sheet.html", render_contact_sheet(dataset, found).encode())
    return found
