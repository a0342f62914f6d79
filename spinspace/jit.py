"""How kernels are compiled, and how they are spread over the cores."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

f32: Any = np.float32
"""Numba widens a `float32` that meets a plain number, which halves what a vector holds."""

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_INLINED: dict[str, Any] = _INTERNAL | {"forceinline": True, "_nrt": False}

_IMPORT = re.compile(r"^from (\.[\w.]*|(?:spinspace|scenes|sim_env)[\w.]*) import", re.MULTILINE)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, free of the interpreter's lock and cached on disk.

    Numba would keep using a kernel after a change to one that it calls in another file, and so give wrong
    results after an upgrade. Here the cache is stamped with all of our files that the kernel's own imports.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(cache=True, nogil=True, **options)(function)
        dispatcher._cache._cache_file._source_stamp = _stamp(function.__module__)
        return dispatcher

    return decorate


@functools.cache
def _stamp(name: str) -> str:
    sources, waiting = {}, [name]
    while waiting:
        module = sys.modules[waiting.pop()]
        if module.__name__ not in sources:
            sources[module.__name__] = source = Path(str(module.__file__)).read_text(encoding="utf-8")
            waiting += [resolve_name(found, module.__package__) for found in _IMPORT.findall(source)]
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()


kernel: Any = compiled(**_OPTIONS)
"""For functions that Python calls."""

helper: Any = numba.njit(**_INTERNAL)
"""For functions that only kernels call; leaving out their Python entry halves their compile time."""

inner: Any = numba.njit(**_INLINED)
"""For the helpers of hot loops. They cannot allocate, and so count no references."""


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` over threads that end with the call, so that a later fork inherits none."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)
