"""Writes that either happen whole or leave the old file as it was."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".spinspace-partial"

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path beside `path`. The file or folder made there takes its name on success."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(scratch)):
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
        raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_atomically(path: StrPath, content: bytes | str) -> None:
    """Write a whole file; text is stored as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
