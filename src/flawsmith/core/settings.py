"""Named settings that a user may change one by one."""

import re
from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ValidationError

from flawsmith.core.errors import FlawsmithError


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    def changed(self, settings: Mapping[str, object]) -> Self:
        try:
            return self.model_validate({**self.model_dump(), **settings})
        except ValidationError as error:
            first = error.errors()[0]
            name = first["loc"][0]
            if first["type"] == "extra_forbidden":
                fix = f"Choose from {', '.join(type(self).model_fields)}"
                raise FlawsmithError(f"there is no setting named {name}", fix=fix) from None
            fix = re.sub("^Value error, (.)", lambda start: start[1].upper(), first["msg"])
            raise FlawsmithError(f"the setting {name} is {first['input']}", fix=fix) from None
