import numpy as np
import pytest
from scipy import ndimage

from spinspace.baselines import BASELINES
from spinspace.pose import wrap


def smooth_images(count, shape, seed):
    noise = np.random.default_rng(seed).normal(size=(count, *shape))
    field = ndimage.gaussian_filter(noise, (0, 1, shape[1] / 40), mode="wrap")
    return (110 + 25 * field / field.std()).clip(0, 255).astype(np.uint8)


def unit(values):
    values = values - values.mean()
    return values / np.linalg.norm(values)


def autocorrelation(image):
    rows = np.array([(image * np.roll(image, lag, axis=1)).sum(axis=1) for lag in range(image.shape[1])])
    return rows / np.linalg.norm(rows)


def zero_phase(image):
    frequencies = np.fft.fftfreq(image.shape[1], 1 / image.shape[1])
    return np.fft.ifft(
        np.fft.fft(image) * np.exp(-1j * frequencies * np.angle(np.fft.fft2(image)[0, 1]))
    ).real


DISTANCES = {
    "shift_matching": lambda a, b: min(np.linalg.norm(np.roll(a, k, axis=1) - b) for k in range(a.shape[1])),
    "row_autocorrelation": lambda a, b: np.linalg.norm(autocorrelation(a) - autocorrelation(b)),
    "zero_phase": lambda a, b: np.linalg.norm(zero_phase(a) - zero_phase(b)),
    "fourier_signature": lambda a, b: abs(abs(np.fft.fft(a)) - abs(np.fft.fft(b)))[:, :15].sum(),
}


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("width", [40, 41])
def test_the_place_is_the_nearest_by_the_plain_definition(name, width):
    images, queries = np.split(smooth_images(24, (6, width), 0), 2)
    baseline = BASELINES[name](images, np.outer(np.arange(12), (1, 0, 0)))
    for query in queries:
        assert baseline.locate(query)[0] == np.argmin(
            [DISTANCES[name](unit(query), unit(image)) for image in images]
        )


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("shape", [(12, 64), (70, 900)])
def test_a_turned_and_dimmed_view_gives_its_pose(name, shape):
    images, poses = smooth_images(8, shape, 1), np.random.default_rng(2).uniform(-3, 3, (8, 3))
    baseline = BASELINES[name](iter(images), poses)
    for image, pose, columns in zip(images, poses, range(-20, 20, 5), strict=True):
        halfway = (np.roll(image, columns, axis=1) / 2 + np.roll(image, columns + 1, axis=1) / 2) * 0.7
        found = baseline.locate(np.dstack([halfway.round().astype(np.uint8)] * 3))
        assert found[:2] == pytest.approx(pose[:2])
        assert abs(wrap(found[2] - pose[2] - 2 * np.pi * (columns + 0.5) / shape[1])) < 0.02


@pytest.mark.parametrize("name", BASELINES)
def test_masked_pixels_and_blank_images_do_no_harm(name):
    images, poses = smooth_images(5, (12, 64), 3), np.outer(np.arange(5), (1, 1, 0))
    mask = np.ones((12, 64), bool)
    mask[-2:] = mask[:, :3] = False
    baseline = BASELINES[name](images * mask, poses, [mask] * 5)
    assert baseline.locate(np.where(mask, images[3], 255), mask) == pytest.approx(poses[3], abs=1e-3)
    assert np.isfinite(baseline.locate(np.zeros((12, 64), np.uint8), np.zeros_like(mask))).all()


def test_bad_surveys_and_queries_are_named():
    images, build = smooth_images(3, (6, 40), 0), BASELINES["shift_matching"]
    for count in (2, 4):
        with pytest.raises(ValueError, match=f"3 images and {count} poses"):
            build(images, np.zeros((count, 3)))
    with pytest.raises(ValueError, match="must be 40 x 6"):
        build(images, np.zeros((3, 3))).locate(images[0, :, :20])
