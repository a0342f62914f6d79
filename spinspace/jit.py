"""How the localizer's kernels are compiled, and how they are spread over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

f32: Any = np.float32
"""Numba widens a `float32` that meets a plain number, which halves what a vector holds."""

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel: Any = numba.njit(cache=True, nogil=True, **_OPTIONS)
"""For functions that Python calls."""

helper: Any = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
"""For functions that only kernels call; leaving out their Python entry halves their compile time."""

inner: Any = numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)
"""For the helpers of hot loops. They cannot allocate, and so count no references."""


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` over threads that end with the call, so that a later fork inherits none."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)
