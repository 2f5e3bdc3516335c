"""Handing freed memory back to the system."""

import ctypes
import gc
import sys

# For a child process. Without it, polars gives freed memory back only while it is at work.
RETURNING = {"_RJEM_MALLOC_CONF": "background_thread:true"} if sys.platform == "linux" else {}
REST_SECONDS = 3.0  # by when it has done so


def give_back() -> None:
    gc.collect()
    # glibc keeps what was freed, apart for each thread that used it.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
