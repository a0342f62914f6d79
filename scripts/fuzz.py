"""Feed damaged files to every reader of the project. Only its own one-line errors may come back.

python scripts/fuzz.py --seconds 600 [NAME ...]

Each kind of file gets that much CPU time. Inputs that break one are kept in the folder `--finds`.
"""

import argparse
import faulthandler
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

from fuzz_inputs import TARGETS, Target

from spinspace.errors import InputError

SLOWEST = 10.0  # Seconds of CPU for one small file.
MOST_MEMORY = 8 << 30  # Address space, so that a runaway allocation is a find and not a frozen machine.
NUMBER = re.compile(rb"-?\d+(?:\.\d+)?")
WORD = re.compile(rb'"[^"\n]*"|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>|[A-Za-z_]+')
NUMBERS = (
    b"0 -1 1 2 3 0.5 255 65536 2147483648 -2147483649 99999999999999999999 1e38 1e308 1e-40 nan NaN inf -0"
)
WORDS = [
    b"",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
    b'"../x"',
    b"[[1]]",
    b'"\\u0000"',
    b"\xff\xfe",
    b"7",
    b"x" * 999,
]


def mutate(data: bytes, rng: random.Random) -> bytes:
    """One small change: to a number, a word, a line or a few bytes."""
    at, size = rng.randrange(len(data) + 1), rng.choice((1, 1, 2, 4, 16, 200))
    kind = rng.choices(("number", "word", "line", "bytes", "drop", "repeat", "cut"), (6, 4, 2, 3, 1, 1, 1))[0]
    if kind in ("number", "word") and (found := list((NUMBER if kind == "number" else WORD).finditer(data))):
        old, other = rng.choice(found), rng.choice(found)
        new = other[0] if rng.random() < 0.3 else rng.choice(NUMBERS.split() if kind == "number" else WORDS)
        # Keeping the length, where possible, lets the change pass the size fields of a binary container.
        return data[: old.start()] + new.ljust(len(old[0])) + data[old.end() :]
    if kind == "line":
        lines = data.split(b"\n")
        line = rng.randrange(len(lines))
        lines[line : line + 1] = rng.choice(([], [lines[line]] * 2, [rng.choice(lines)]))
        return b"\n".join(lines)
    if kind == "drop":
        return data[:at] + data[at + size :]
    if kind == "repeat":
        return data[:at] + data[at : at + size] * rng.choice((2, 3000)) + data[at + size :]
    if kind == "cut":
        return data[:at]
    return data[:at] + rng.choice((rng.randbytes(size), bytes(size), b"\xff" * size)) + data[at + size :]


class TooSlow(BaseException):
    """Not an Exception, so that no reader takes it for damage."""


def fault_of(read: Callable[[], object]) -> str | None:
    """What went wrong in reading, and where, unless it worked or was refused properly."""
    signal.setitimer(signal.ITIMER_PROF, SLOWEST)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            read()
    except (Exception, TooSlow) as error:
        if isinstance(error, InputError | OSError) and "\n" not in str(error):
            return None
        frames = [f for f in traceback.extract_tb(error.__traceback__) if "site-packages" not in f.filename]
        return (
            f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}: {error!s:.120}"
        )
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def fuzz(name: str, target: Target, seconds: float, rng: random.Random, finds: Path) -> int:
    """Fuzz one reader, print each new fault, and return how many there were."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SPINSPACE_CACHE"] = f"{scratch}/cache"
        folder = Path(scratch, "input")
        folder.mkdir()
        files, read = target.make(folder)
        read()  # The clean input must work, and compiling is then out of the way.
        clean = {path: path.read_bytes() for path in files}
        places: set[str] = set()
        tries, end = 0, time.process_time() + seconds
        while time.process_time() < end:
            path, tries = rng.choice(files), tries + 1
            path.write_bytes(target.damage(clean[path], lambda data: mutate(data, rng), rng))
            if (fault := fault_of(read)) and (place := fault.split(": ")[0]) not in places:
                places.add(place)
                kept = shutil.copytree(folder, finds / f"{name}-{len(places)}", dirs_exist_ok=True)
                print(f"  {fault}\n    {kept / path.relative_to(folder)}", flush=True)
            path.write_bytes(clean[path])
            shutil.rmtree(f"{scratch}/cache", ignore_errors=True)
    print(f"{name}: {tries:,} inputs, {len(places)} faults", flush=True)
    return len(places)


def too_slow(*_: object) -> None:
    raise TooSlow


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--finds", type=Path, default=Path("fuzz_finds"))
    arguments = parser.parse_args()
    faulthandler.enable()
    signal.signal(signal.SIGPROF, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    faults = [
        fuzz(name, TARGETS[name], arguments.seconds, random.Random(arguments.seed), arguments.finds)
        for name in arguments.names or TARGETS
    ]
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
