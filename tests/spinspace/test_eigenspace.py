import numpy as np
import pytest

from spinspace import Eigenspace, InputError


def all_rotations(images):
    width = images.shape[2]
    return np.array([np.roll(image, k, axis=1).ravel() for image in images for k in range(width)], float)


@pytest.mark.parametrize("shape", [(7, 5, 12), (6, 4, 11), (5, 3, 8, 3)])
def test_equals_the_dense_decomposition_of_all_rotations(shape):
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    rotations = all_rotations(images)
    values, vectors = np.linalg.eigh(np.cov(rotations.T, bias=True))
    space = Eigenspace.fit(images, components=9)
    basis = space.real_basis().reshape(-1, rotations.shape[1])
    ours = np.repeat(space.eigenvalues, 1 + space.paired)
    np.testing.assert_allclose(ours, values[::-1][: len(ours)], rtol=1e-9)
    leading = vectors[:, -len(basis) :]
    np.testing.assert_allclose(basis.T @ basis, leading @ leading.T, atol=1e-9)
    np.testing.assert_allclose(space.mean.ravel(), rotations.mean(axis=0), rtol=1e-12)


def test_turning_an_image_turns_its_coefficients():
    images = np.random.default_rng(1).random((9, 6, 20))
    space = Eigenspace.fit(images, components=30)
    turned = space.turn(space.project(images[0]), 2 * np.pi * 3 / 20)
    np.testing.assert_allclose(space.project(np.roll(images[0], 3, axis=1)), turned, atol=1e-12)


def test_complex_and_real_bases_reconstruct_alike_and_the_whole_space_loses_nothing():
    images = np.random.default_rng(2).random((4, 5, 10, 3))
    whole = Eigenspace.fit(images, components=None)
    np.testing.assert_allclose(whole.reconstruct(whole.project(images)), images, atol=1e-12)
    space = whole.leading(12)
    coefficients = space.project(images)
    real = np.tensordot(space.real_coefficients(coefficients), space.real_basis(), 1) + space.mean
    np.testing.assert_allclose(space.reconstruct(coefficients), real, atol=1e-12)


def test_a_long_stream_gives_the_total_variance():
    images = np.random.default_rng(3).integers(0, 256, (400, 40, 160), np.uint8)
    images[200:] //= 2
    space = Eigenspace.fit(iter(images), components=None)
    variance = images.var(axis=(0, 2)).sum() * 160
    assert space.eigenvalues @ (1 + space.paired) == pytest.approx(variance, rel=1e-9)


@pytest.mark.parametrize(
    ("images", "components", "cause"),
    [
        ([], 3, "no images"),
        ([np.zeros((4, 8)), np.zeros((4, 9))], 3, "mixed sizes"),
        ([np.full((4, 8), np.nan)], 3, "not finite"),
        ([np.zeros((4, 8))], 0, "components"),
        ([np.zeros((1000, 4000), np.uint8)], 3, "too large"),
    ],
)
def test_bad_input_is_named(images, components, cause):
    with pytest.raises(InputError, match=cause):
        Eigenspace.fit(images, components)
