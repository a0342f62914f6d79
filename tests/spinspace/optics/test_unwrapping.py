import json
import math
from dataclasses import replace

import numpy as np
import pytest

from spinspace import InputError, Optics
from spinspace.optics import Annulus, Hyperbolic, Parabolic, Spherical, mirror_named
from spinspace.photos import read_image


def sky(directions):
    """Far surroundings with hard edges and fine detail."""
    x, y, z = np.moveaxis(directions, -1, 0)
    azimuth, rise = np.arctan2(y, x), z / np.hypot(x, y + 1e-12)
    tiles = np.sign(np.sin(11 * azimuth + 1) * np.sin(9 * rise + 0.3))
    return np.stack((128 + 90 * tiles, 128 + 100 * y, 128 + 40 * np.sin(130 * azimuth) + 60 * z), axis=-1)


def ring_of(mirror):
    """Whatever is not the sky is white, so that any leak shows."""
    pixels = np.stack(np.meshgrid(*map(np.arange, mirror.size[::-1])), axis=-1)
    colours = sky(mirror.rays(pixels).directions)
    return np.where(mirror.usable(pixels)[..., None], colours, 255).round().astype(np.uint8)


def test_directions_follow_the_conventions():
    directions = Optics(8, 2, (-30, 45)).directions()
    azimuth = np.arctan2(directions[..., 1], directions[..., 0])
    np.testing.assert_allclose(azimuth[0], math.pi - math.tau * (np.arange(8) + 0.5) / 8)
    rise = directions[:, 0, 2] / np.hypot(*directions[:, 0, :2].T)
    np.testing.assert_allclose(rise, 1 - np.array([0.25, 0.75]) * (1 + math.tan(math.pi / 6)))


@pytest.mark.parametrize(
    ("mirror", "width"),
    [(Hyperbolic(), 160), (Parabolic(), 160), (Spherical(), 160), (Parabolic(size=(601, 803)), 48)],
)
def test_an_unwrapped_ring_equals_the_direct_panorama(mirror, width):
    optics = Optics(width, width // 4, mirror=mirror)
    panorama, mask = optics.unwrap(ring_of(mirror))
    direct = sky(optics.directions(8)).reshape(optics.height, 8, width, 8, 3).mean(axis=(1, 3))
    assert 10 * math.log10(255**2 / np.mean((panorama - direct)[mask] ** 2)) > 30
    assert mask[:, 3:-3].all() and not mask[:, [0, -1]].any()
    assert not panorama[~mask].any()


def test_rows_beyond_the_rim_and_in_the_blind_spot_are_masked():
    mirror = Hyperbolic(size=(200, 200), rim=0.02, blind_spot_deg=60, struts=0)
    optics = Optics(mirror=mirror)
    rim_elevation = math.atan2(mirror.surface(np.array(0.02))[0], 0.02)
    elevation = np.arcsin(optics.directions()[:, 0, 2])
    seen = (elevation < rim_elevation) & (elevation > math.radians(-30))
    assert not optics.mask[~seen].any() and optics.mask[seen][2:-2].all()
    ring = np.where(ring_of(mirror)[..., 0] == 255, 255, 77).astype(np.uint8)
    assert (optics.unwrap(ring)[0][optics.mask] == 77).all()


def test_mirrored_optics_flip_the_panorama_and_its_mask():
    optics = Optics(mirror=Annulus(size=(100, 100), centre=(30, 50), radii=(10, 45)))
    ring = np.random.default_rng(0).integers(256, size=(100, 100), dtype=np.uint8)
    for plain, flipped in zip(optics.unwrap(ring), replace(optics, mirrored=True).unwrap(ring), strict=True):
        assert np.array_equal(plain[:, ::-1], flipped) and not np.array_equal(plain, flipped)


def test_an_image_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="640 x 480, but its calibration is for 512 x 512"):
        Optics(mirror=Hyperbolic()).unwrap(np.zeros((480, 640), np.uint8))
    with pytest.raises(InputError, match="uint8"):
        Optics(mirror=Hyperbolic()).unwrap(np.zeros((512, 512)))
    with pytest.raises(InputError, match="no ring image"):
        Optics().unwrap(np.zeros((512, 512), np.uint8))


@pytest.mark.parametrize(
    "values", [{"width": 0}, {"height": 10**6}, {"width": 2.5}, {"elevation_deg": (10, -10)}, {"mirror": "x"}]
)
def test_bad_optics_are_refused(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Optics(**values)


def test_optics_files(tmp_path):
    optics, path = Optics(90, 30, [-20, 40], Spherical(tilt_deg=[1, 0]), mirrored=True), tmp_path / "ö p.json"
    Optics().save(path)
    optics.save(path)
    assert Optics.load(path) == optics and hash(Optics.load(path)) == hash(optics)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match="version is 2"):
        Optics.load(path)
    path.write_text("my notes")
    with pytest.raises(FileExistsError):
        optics.save(path)
    assert path.read_text() == "my notes"


@pytest.mark.real_data
def test_the_real_ring_unwraps_as_the_toolbox_unwraps_it(real_data):
    folder = real_data / "photos" / "ocamcalib"
    camera = mirror_named(folder / "calib_results_catadioptric.txt")
    optics = Optics(1200, 400, mirror=Annulus(size=camera.size, centre=camera.centre, radii=(20, 470)))
    panorama, _ = optics.unwrap(read_image(folder / "test_catadioptric.jpg"))
    # The toolbox leaves its panorama as the mirror flipped it.
    theirs = read_image(folder / "undistorted_panoramic.jpg")[:, ::-1]
    assert np.corrcoef(panorama.ravel(), theirs.ravel())[0, 1] > 0.98


@pytest.mark.real_data
def test_the_real_calibration_agrees_with_its_own_inverse_polynomial(real_data):
    path = real_data / "photos" / "ocamcalib" / "calib_results_catadioptric.txt"
    camera = mirror_named(path)
    inverse = [float(word) for word in path.read_text().splitlines()[6].split()[1:]]
    pixels = np.random.default_rng(0).uniform((250, 100), (800, 650), (500, 2))
    _, directions, valid = camera.rays(pixels)
    assert valid.all() and np.abs(camera.project(directions) - pixels).max() < 0.01
    radius = np.polynomial.polynomial.polyval(np.arcsin(directions[:, 2]), inverse)
    assert np.abs(radius - np.hypot(*(pixels - (515.323794, 382.294245)).T)).max() < 0.1
