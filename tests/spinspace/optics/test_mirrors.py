import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from spinspace import InputError, Optics
from spinspace.optics import (
    Annulus,
    Hyperbolic,
    Mirror,
    OCamCalib,
    Omnidirectional,
    Parabolic,
    Spherical,
    TracedMirror,
    mirror_named,
)

SKEWED = {"offset": (0.001, -0.002), "tilt_deg": (1.5, -2.0)}
OCAM = OCamCalib(
    polynomial=(-90, 0, 3e-3), centre=(330.2, 236.4), size=(480, 640), affine=(0.99, 0.004, -0.002)
)
OMNI = Omnidirectional(
    xi=0.9,
    focal=(150, 152),
    skew=0.3,
    centre=(322, 238),
    size=(480, 640),
    distortion=(-0.05, 0.01, 1e-3, -2e-3),
)
MIRRORS = [
    *(shape(**skew) for shape in (Hyperbolic, Parabolic, Spherical) for skew in ({}, SKEWED)),
    Hyperbolic(size=(300, 400), a=0.028, b=0.023, rim=0.03),
    OCAM,
    replace(OCAM, upward=True, radii=(40, 200)),
    OMNI,
    replace(OMNI, xi=1.4, focal=(300, 300)),
    Annulus(centre=(250, 260), radii=(50, 240)),
]


@pytest.mark.parametrize("mirror", MIRRORS, ids=lambda mirror: type(mirror).__name__)
def test_pixel_to_ray_to_pixel(mirror):
    rng = np.random.default_rng(0)
    pixels = rng.uniform(0, 1, (1500, 2)) * mirror.size[::-1] - 0.5
    origins, directions, valid = mirror.rays(pixels)
    back = mirror.project(origins + directions * rng.uniform(0.2, 8, (1500, 1)))
    assert valid.mean() > 0.3
    assert np.abs(back - pixels)[valid].max() < 0.01
    np.testing.assert_allclose(np.linalg.norm(directions, axis=-1), 1)
    assert Mirror.from_dict(mirror.to_dict()) == mirror


@pytest.mark.parametrize("shape", [Hyperbolic, Parabolic])
def test_traced_rays_of_central_mirrors_meet_at_the_viewpoint(shape):
    pixels = np.random.default_rng(1).uniform(100, 400, (200, 2))
    hits, directions, valid = shape()._trace(pixels)
    assert valid.all()
    assert np.linalg.norm(np.cross(hits, directions), axis=-1).max() < 1e-9


def test_a_parabola_projects_stereographically():
    mirror = Parabolic()
    elevation = np.radians([-50.0, -10, 0, 35])
    pixels = mirror.project(np.column_stack((np.cos(elevation), 0 * elevation, np.sin(elevation))))
    radius = 255.5 - pixels[:, 1]
    np.testing.assert_allclose(radius / radius[2], np.tan(math.pi / 4 + elevation / 2), rtol=1e-5)


@pytest.mark.parametrize("offset", [(0, 0), (0.003, -0.002)])
def test_a_sphere_obeys_the_law_of_reflection_and_has_no_viewpoint(offset):
    mirror = Spherical(offset=offset)
    origins, directions, _ = mirror.rays(np.random.default_rng(2).uniform(130, 380, (200, 2)))
    normals = (origins - (*offset, mirror.centre_z)) / mirror.radius
    to_camera = (0, 0, mirror.camera_z) - origins
    halfway = directions + to_camera / np.linalg.norm(to_camera, axis=1, keepdims=True)
    np.testing.assert_allclose(halfway / np.linalg.norm(halfway, axis=1, keepdims=True), normals, atol=1e-6)
    assert not mirror.central
    assert np.linalg.norm(np.cross(origins, directions), axis=-1).max() > 1e-3


def test_a_spheres_horizon_is_at_the_mounts_height():
    mirror = Spherical()
    origin, direction, _ = mirror.rays(mirror.aim(np.array([1.0, 0, 0])))
    assert abs(origin[2]) < 1e-6 and abs(direction[2]) < 1e-6


@pytest.mark.parametrize("mirror", [Hyperbolic(), Parabolic(), Spherical(), OCAM, OMNI])
def test_a_ring_has_forward_at_its_top_and_left_on_its_right(mirror):
    down, forward, left = mirror.project([(1e-9, 0, -5), (5, 0, 0), (0, 5, 0)])
    assert (forward - down)[1] < -50 and (left - down)[0] > 50
    assert np.isnan(mirror.project([0.1, 0, 5])).all()


def test_hardware_is_the_blind_spot_and_the_struts():
    mirror = Hyperbolic(struts=3, strut_width_deg=6, blind_spot_deg=30)
    azimuth = np.radians([180, 177.5, 176.5, 60, -60, 0, 0, 0])
    rise = np.tan(np.radians([0, 0, 0, 20, -20, 0, -59, -61]))
    pixels = mirror.project(np.column_stack((np.cos(azimuth), np.sin(azimuth), rise)))
    assert mirror.hardware(pixels).tolist() == [True, True, False, True, True, False, False, True]


def test_a_tilted_mirror_bends_the_unwrapped_horizon():
    rays = Optics(160, 1, (-1, 1), Parabolic(tilt_deg=(0, 1))).rays()
    elevation = np.degrees(np.arcsin(rays.directions[0, :, 2]))
    assert 0.5 < elevation.max() < 4 and -4 < elevation.min() < -0.5


def test_a_new_shape_is_one_small_class():
    @dataclass(frozen=True, kw_only=True)
    class Quartic(TracedMirror):
        camera_z = -0.1

        def surface(self, radius):
            return 20 * radius**2 + 5e3 * radius**4 - 0.01, 40 * radius + 2e4 * radius**3

    try:
        optics = Optics(mirror=mirror_named("quartic"))
        assert Optics.from_dict(optics.to_dict()) == optics
        origin, direction, _ = optics.mirror.rays([300.0, 120.0])
        np.testing.assert_allclose(optics.mirror.project(origin + 2 * direction), [300, 120], atol=0.01)
        assert optics.mask.mean() > 0.8
    finally:
        del Mirror.kinds["quartic"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Hyperbolic(a=-1), "a and b"),
        (lambda: Hyperbolic(b=math.nan), "finite"),
        (lambda: Parabolic(focal_length=0), "focal_length"),
        (lambda: Parabolic(rim=0), "rim"),
        (lambda: Spherical(rim=0.05), "less than radius"),
        (lambda: Spherical(distance=0.03), "inside the sphere"),
        (lambda: Spherical(rim=0.0399), "cannot see it out to its rim"),
        (lambda: Spherical(size=(10, 10)), "size"),
        (lambda: Spherical(size=(20_000, 20_000)), "size"),
        (lambda: Hyperbolic(struts=90), "whole view"),
        (lambda: Hyperbolic(struts=1.5), "whole"),
        (lambda: Hyperbolic(tilt_deg=(45, 0)), "tilt_deg"),
        (lambda: Hyperbolic(offset=(0.5, 0)), "offset"),
        (lambda: replace(OMNI, centre=(900, 0)), "outside"),
        (lambda: replace(OCAM, polynomial=(120, 0, -2e-3)), "negative"),
        (lambda: mirror_named("conical"), "hyperbolic, parabolic, spherical"),
        (lambda: Mirror.from_dict({"kind": "hyperbolic", "c": 1}), "unknown field"),
        (lambda: Mirror.from_dict({"kind": "ocamcalib"}), "needs a value"),
        (lambda: Optics(elevation_deg=(50, 70), mirror=Hyperbolic(size=(64, 64))).mask, "sees nothing"),
    ],
)
def test_impossible_mirrors_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
