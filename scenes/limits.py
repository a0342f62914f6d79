"""The largest scenes that load. Each limit is checked before the work that it guards."""

from spinspace.errors import InputError

MAX_FILE_BYTES = 2 << 30
MAX_MARKUP_BYTES = 32 << 20
MAX_TRIANGLES = 10_000_000
MAX_PARTS = 200_000
MAX_TEXTURE_SIDE = 16_384
MAX_INCLUDE_DEPTH = 32
MAX_REFERENCES = 10_000
MAX_FLOOR_AREA = 62_500
MAX_DISTANCE = 20_000


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(f"it has over {MAX_TRIANGLES:,} triangles, which is the limit: simplify or crop it")


def check_parts(count: int) -> None:
    if count > MAX_PARTS:
        raise InputError(f"its instances and includes come to over {MAX_PARTS:,} parts, which is the limit")
