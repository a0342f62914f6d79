"""The largest scenes that load. Each limit is checked before the work that it guards."""

from spinspace.errors import InputError

MAX_TRIANGLES = 10_000_000
MAX_TEXTURE_SIDE = 16_384
MAX_INCLUDE_DEPTH = 32
MAX_PARTS = 100_000
MAX_FLOOR_AREA = 62_500


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(f"it has over {MAX_TRIANGLES:,} triangles, which is the limit: simplify or crop it")
