"""Weights from the Hugging Face hub, which is asked only for what its cache lacks."""

from collections.abc import Callable
from threading import Lock

from huggingface_hub import constants

_switching = Lock()


def cached_first[Loaded](load: Callable[[], Loaded]) -> Loaded:
    """Left to themselves, the libraries ask the hub about every file on every load.

    The client's offline switch is the one way to stop that which timm, diffusers and transformers all obey.
    """
    with _switching:
        before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
        try:
            return load()
        except Exception:  # each library has its own kinds for a missing file
            if before:
                raise
        finally:
            constants.HF_HUB_OFFLINE = before
    return load()
