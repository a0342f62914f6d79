"""How well the warped patches of a view match an image."""

import numpy as np

from ..jit import f32, helper, inner, kernel
from .layers import DARK
from .warp import AREA, GROWTH, MAX_PATCHES, SIDE, UU, UV, VU, VV, WARP_ROWS, U, V

NOISE = f32(AREA * 9.0)  # the energy that two flat patches differ by, and a little more

# The rows of a match. Each is a sum over a patch, with means taken off and the image scaled by GAIN
# to the patch's brightness. ENERGY adds the patch's and the image's, and is negative if the patch
# fell outside the image. ERROR is the energy of their difference r, and (gu, gv) is the image's gradient.
ENERGY, ERROR, GAIN, GU_GU, GU_GV, GV_GV, GU_R, GV_R = range(8)
MATCH_ROWS = 8

_PAD_U, _PAD_V = 16, 2
Sums = tuple[float, ...]

# The working memory for comparing one view. As fields of one record, the tables have lengths known to the
# compiler, which can then see that their rows do not overlap, and vectorise.
TABLES = np.dtype(
    [
        ("warps", np.float32, (WARP_ROWS, MAX_PATCHES)),
        ("matches", np.float32, (MATCH_ROWS, MAX_PATCHES)),
        ("words", np.uint32, (AREA, MAX_PATCHES)),  # the image's samples, packed
        ("values", np.float32, (AREA, MAX_PATCHES)),  # the view's own
    ],
    align=True,
)


@kernel
def pack(image: np.ndarray) -> np.ndarray:
    """Each pixel with its right and lower neighbours in one word, so that interpolating takes one load.

    The edges are padded, round the seam and by repeating rows. A word is 0 if any pixel in it is masked.
    """
    height, width = image.shape
    wide = np.empty((height, width + 2 * _PAD_U + 1), np.uint8)
    for row in range(height):
        for j in range(width):
            wide[row, j + _PAD_U] = image[row, j]
        for j in range(_PAD_U):
            wide[row, j], wide[row, width + _PAD_U + j] = image[row, width - _PAD_U + j], image[row, j]
        wide[row, -1] = image[row, _PAD_U]
    packed = np.empty((height + 2 * _PAD_V, width + 2 * _PAD_U), np.uint32)
    for row in range(len(packed)):
        upper, lower = min(max(row - _PAD_V, 0), height - 1), min(max(row - _PAD_V + 1, 0), height - 1)
        for j in range(packed.shape[1]):
            a, b, c, d = wide[upper, j], wide[upper, j + 1], wide[lower, j], wide[lower, j + 1]
            word = np.uint32(a) | np.uint32(b) << 8 | np.uint32(c) << 16 | np.uint32(d) << 24
            packed[row, j] = word if min(min(a, b), min(c, d)) else 0
    packed[-1, -1] = 0  # Samples outside the image read this word.
    return packed


@helper
def match(patches: np.ndarray, packed: np.ndarray, tables: np.ndarray) -> None:
    """Fill `tables.matches` by comparing `patches`, `(16, n)`, with a packed image, as warped."""
    warps, values, words, out = (
        tables[0]["warps"],
        tables[0]["values"],
        tables[0]["words"],
        tables[0]["matches"],
    )
    _fetch(patches, packed, warps, values, words)
    for i in range(patches.shape[1]):
        zero = f32(0)
        sums = (zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, f32(1))
        # Written out, because only an innermost loop is vectorised, and that must be the one over patches.
        sums = _add_row(_add_row(sums, values, warps, words, 0, i), values, warps, words, 1, i)
        sums = _add_row(_add_row(sums, values, warps, words, 2, i), values, warps, words, 3, i)
        p, q, pp, qq, pq, gu, gv, gu_gu, gu_gv, gv_gv, gu_p, gv_p, gu_q, gv_q, darkest = sums
        share = f32(1 / AREA)
        p_mean, q_mean = p * share, q * share
        gain = (p_mean + f32(DARK)) / (q_mean + f32(DARK))
        energy = max(pp - p * p_mean + gain * gain * (qq - q * q_mean), zero)
        out[ENERGY, i] = energy if darkest > 0 else f32(-1)
        out[ERROR, i] = max(energy - f32(2) * gain * (pq - p * q_mean), zero)
        out[GAIN, i] = gain
        out[GU_GU, i] = gain * gain * (gu_gu - gu * gu * share)
        out[GU_GV, i] = gain * gain * (gu_gv - gu * gv * share)
        out[GV_GV, i] = gain * gain * (gv_gv - gv * gv * share)
        out[GU_R, i] = gain * (gain * (gu_q - gu * q_mean) - (gu_p - gu * p_mean))
        out[GV_R, i] = gain * (gain * (gv_q - gv * q_mean) - (gv_p - gv * p_mean))


@inner
def _position(warps: np.ndarray, sample: int, i: int) -> tuple[float, float]:
    """Where one of a patch's 16 samples lands in the packed image."""
    across, down = f32(sample % SIDE) - f32(1.5), f32(sample // SIDE) - f32(1.5)
    return (
        warps[U, i] + f32(_PAD_U - 0.5) + warps[UU, i] * across + warps[UV, i] * down,
        warps[V, i] + f32(_PAD_V - 0.5) + warps[VU, i] * across + warps[VV, i] * down,
    )


@inner
def _fetch(
    patches: np.ndarray, packed: np.ndarray, warps: np.ndarray, values: np.ndarray, words: np.ndarray
) -> None:
    """The word under every sample, or 0 for one outside the image."""
    height, stride = packed.shape
    last = np.int32(height * stride - 1)
    pixels = packed.flat
    for sample in range(AREA):
        for i in range(patches.shape[1]):
            u, v = _position(warps, sample, i)
            inside = (
                (warps[GROWTH, i] > 0) & (u >= 0) & (u < stride) & (v >= _PAD_V - 1) & (v <= height - _PAD_V)
            )
            words[sample, i] = np.int32(v) * np.int32(stride) + np.int32(u) if inside else last
            values[sample, i] = patches[sample, i]
        for i in range(patches.shape[1]):
            words[sample, i] = pixels[words[sample, i]]


@inner
def _add_row(sums: Sums, patches: np.ndarray, warps: np.ndarray, words: np.ndarray, row: int, i: int) -> Sums:
    first = SIDE * row
    sums = _add(_add(sums, patches, warps, words, first, i), patches, warps, words, first + 1, i)
    return _add(_add(sums, patches, warps, words, first + 2, i), patches, warps, words, first + 3, i)


@inner
def _add(sums: Sums, patches: np.ndarray, warps: np.ndarray, words: np.ndarray, sample: int, i: int) -> Sums:
    u, v = _position(warps, sample, i)
    right, down = u - np.floor(u), v - np.floor(v)
    word = words[sample, i]
    a, b = f32(np.uint8(word)), f32(np.uint8(word >> 8))
    c, d = f32(np.uint8(word >> 16)), f32(np.uint8(word >> 24))
    upper, lower = a + right * (b - a), c + right * (d - c)
    p, q = f32(patches[sample, i]), upper + down * (lower - upper)
    gu, gv = b - a + down * (d - c - b + a), lower - upper
    s = sums
    return (
        s[0] + p, s[1] + q, s[2] + p * p, s[3] + q * q, s[4] + p * q,
        s[5] + gu, s[6] + gv, s[7] + gu * gu, s[8] + gu * gv, s[9] + gv * gv,
        s[10] + gu * p, s[11] + gv * p, s[12] + gu * q, s[13] + gv * q,
        min(s[14], min(a, p)),
    )  # fmt: skip


@inner
def agreement(energy: float, error: float) -> float:
    """1 for a textured patch that matches, 0 for a flat one or a correlation of a half, -1/7 by chance."""
    return (f32(0.5) * energy - error) / (f32(0.5) * energy + f32(3) * error + NOISE)
