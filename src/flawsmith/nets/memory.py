"""Memory, for large networks on a CPU."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """For the rest of the process.

    Each large convolution takes a fresh block to rearrange its weights in. glibc would hand that back
    to the system every time, and the next one would spend longer on page faults than on arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        allocator = ctypes.CDLL(None)
        allocator.mallopt(M_MMAP_MAX, 0)
        allocator.mallopt(M_TRIM_THRESHOLD, -1)
