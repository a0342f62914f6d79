import math
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from spinspace import InputError, Optics
from spinspace.optics import Hyperbolic
from spinspace.photos import read_image, read_panorama, read_photos

OPTICS = Optics(120, 24)
WALLPAPER = np.random.default_rng(0).integers(256, size=(6, 70), dtype=np.uint8)


def view(pose, directions=None):
    """A round room of radius 3 m with patterned walls, drawn in closed form."""
    directions = OPTICS.directions() if directions is None else directions
    level = np.maximum(np.hypot(directions[..., 0], directions[..., 1]), 1e-9)
    heading = (directions[..., 0] + 1j * directions[..., 1]) / level * np.exp(1j * pose[2])
    place = complex(*pose[:2])
    along = (place * heading.conj()).real
    reach = np.sqrt(along**2 + 9 - abs(place) ** 2) - along
    column = (np.angle(place + reach * heading) / math.tau * 70 % 70).astype(int) % 70
    return WALLPAPER[(reach * directions[..., 2] / level + 3).clip(0, 5).astype(int), column]


def survey(kind):
    rng = np.random.default_rng(1)
    if kind == "sparse":
        return rng.uniform(-1, 1, (7, 3)) * (2, 2, math.pi)
    xy = np.mgrid[-1.5:1.6:0.5, -1.5:1.6:0.5].reshape(2, -1).T
    return np.column_stack((xy, rng.uniform(-3, 3, len(xy)) if kind == "turning" else np.full(len(xy), 2.0)))


def write(folder, poses, images=None, scale=1.0, names=None):
    folder.mkdir(exist_ok=True)
    names = names or [f"{index:03d}.png" for index in range(len(poses))]
    for name, image in zip(names, map(view, poses) if images is None else images, strict=True):
        Image.fromarray(image).save(folder / name)
    rows = [f"{name},{x},{y},{yaw * scale}\n" for name, (x, y, yaw) in zip(names, poses, strict=True)]
    (folder / "poses.csv").write_text("image,x,y,yaw\n" + "".join(rows))
    return folder


@pytest.mark.parametrize("kind", ["turning", "one heading", "sparse"])
@pytest.mark.parametrize("mast", [0, 25])
def test_correct_photos_raise_no_alarm(tmp_path, kind, mast):
    poses = survey(kind)
    images = np.array([view(pose) for pose in poses])
    images[:, :, 30 : 30 + mast] = 255
    photos = read_photos(write(tmp_path / "фото 1", poses, images))
    assert np.array_equal(photos.poses, poses) and np.array_equal(list(photos.images), images)
    assert photos.masks is None and photos.optics.shape == OPTICS.shape


@pytest.mark.parametrize(
    "mistakes",
    [{"degrees"}, {"clockwise"}, {"mirrored"}, {"degrees", "clockwise"}, {"clockwise", "mirrored"}],
    ids=lambda names: "+".join(sorted(names)),
)
def test_a_mistake_names_its_option_and_the_option_fixes_it(tmp_path, mistakes):
    poses = survey("turning")
    images = np.array([view(pose) for pose in poses])
    scale = (180 / math.pi if "degrees" in mistakes else 1) * (-1 if "clockwise" in mistakes else 1)
    write(tmp_path, poses, images[:, :, ::-1] if "mirrored" in mistakes else images, scale)
    with pytest.raises(InputError, match="contradict") as raised:
        read_photos(tmp_path)
    assert {word[2:] for word in str(raised.value).split() if word.startswith("--")} == mistakes
    photos = read_photos(tmp_path, **dict.fromkeys(mistakes, True))
    np.testing.assert_allclose(photos.poses, poses, atol=1e-12)
    assert np.array_equal(read_panorama(tmp_path / "005.png", photos.optics)[0], images[5])


@pytest.mark.parametrize("option", ["degrees", "clockwise", "mirrored"])
def test_an_option_that_is_not_needed_is_refused_too(tmp_path, option):
    with pytest.raises(InputError, match=f"leave out --{option}"):
        read_photos(write(tmp_path, survey("turning")), **{option: True})


def test_mistakes_show_in_a_survey_at_one_heading(tmp_path):
    poses = survey("one heading")
    with pytest.raises(InputError, match="add --mirrored"):
        read_photos(write(tmp_path, poses, [view(pose)[:, ::-1] for pose in poses]))
    with pytest.raises(InputError, match="add --degrees"):
        read_photos(write(tmp_path, poses, scale=180 / math.pi))


def test_radians_past_a_full_turn_pass_when_the_images_confirm_them(tmp_path):
    poses = survey("turning")
    photos = read_photos(write(tmp_path, poses + np.array((0, 0, 3 * math.tau))))
    np.testing.assert_allclose(photos.poses, poses, atol=1e-12)


def test_ring_images_are_unwrapped_by_their_optics(tmp_path):
    optics, poses = Optics(60, 12, mirror=Hyperbolic(size=(200, 200))), survey("sparse")
    directions = optics.mirror.rays(np.stack(np.meshgrid(np.arange(200), np.arange(200)), axis=-1)).directions
    write(tmp_path, poses, [view(pose, directions) for pose in poses])
    with pytest.raises(InputError, match="--optics"):
        read_photos(tmp_path)
    with pytest.raises(InputError, match="200 x 200, which does not fit its calibration's 512 x 512"):
        read_photos(tmp_path, optics="hyperbolic")
    optics.save(tmp_path / "optics.json")
    photos = read_photos(tmp_path)
    direct = view(poses[3], optics.directions(6)).reshape(12, 6, 60, 6).mean(axis=(1, 3))
    assert np.abs(photos.images[3] - direct)[photos.masks[3]].mean() < 8


def test_names_survive_other_systems(tmp_path):
    write(tmp_path / "images", survey("sparse")[:4], names=["007.png", "Big.PNG", "e\u0301.png", "d.png"])
    rows = ["7", "big.png", "é.png", r"C:\survey\images\d.png"]
    (tmp_path / "Survey.CSV").write_text("file,x,y,yaw\n" + "".join(f"{name},0,0,0\n" for name in rows))
    assert read_photos(tmp_path).names == [
        f"images/{n}" for n in ("007.png", "Big.PNG", "e\u0301.png", "d.png")
    ]


@pytest.mark.parametrize(
    ("row", "cause"), [("gone.png", "'gone.png', on line 9"), ("002.png", "two poses"), ("x.png", "could be")]
)
def test_missing_repeated_and_ambiguous_images_are_named(tmp_path, row, cause):
    write(tmp_path, survey("sparse"))
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        shutil.copy(tmp_path / "000.png", tmp_path / folder / "x.png")
    with (tmp_path / "poses.csv").open("a") as table:
        table.write(f"{row},0,0,0\n")
    with pytest.raises((InputError, OSError), match=cause):
        read_photos(tmp_path)


def test_tum_poses_meet_images_by_time_or_by_order(tmp_path):
    yaws = [3.0, -3.1, -3.0]
    rows = [f"{100 + t / 5} {t} 0 0 0 0 {math.sin(a / 2)} {math.cos(a / 2)}\n" for t, a in enumerate(yaws)]
    (tum := tmp_path / "truth.tum").write_text("".join(rows))
    poses = survey("sparse")
    timed = read_photos(write(tmp_path / "a", poses[:3], names=["99.5.png", "100.1.png", "100.4.png"]), tum)
    assert timed.names == ["100.1.png", "100.4.png"]
    np.testing.assert_allclose(timed.poses, [(0.5, 0, (3 - 3.1 + math.tau) / 2), (2, 0, -3)], atol=1e-9)
    counted = read_photos(write(tmp_path / "b", poses[:3], names=["f9.png", "f10.png", "f11.png"]), tum)
    assert counted.names == ["f9.png", "f10.png", "f11.png"] and counted.poses[:, 0].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="4 images for 3 poses"):
        read_photos(write(tmp_path / "c", poses[:4]), tum)


def test_image_files_of_other_depths_and_sizes(tmp_path):
    image = view((0, 0, 0))
    Image.fromarray(image.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(image).convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(image).convert("P").save(tmp_path / "palette.png")
    Image.fromarray(image.repeat(3, 0).repeat(3, 1)).save(tmp_path / "large.png")
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(image[::-1, ::-1]).save(tmp_path / "turned.png", exif=exif)
    for name in ("deep", "alpha", "palette", "large", "turned"):
        panorama, _ = read_panorama(tmp_path / f"{name}.png", OPTICS)
        assert np.array_equal(np.atleast_3d(panorama)[..., 0], image), name
    with pytest.raises(InputError, match="does not fit a panorama of 160 x 40"):
        read_panorama(tmp_path / "large.png", Optics())


@pytest.mark.parametrize("side", [9000, 60_000])
def test_damaged_and_huge_images_are_refused(tmp_path, side):
    Image.fromarray(view((0, 0, 0))).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    huge = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    for damaged, cause in ((content[:200], "a.png is damaged"), (b"text", "PNG, JPEG"), (huge, "too large")):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=cause):
            read_image(path)


@pytest.mark.real_data
def test_real_photos_pass_and_their_mirror_images_do_not(real_data):
    assert len(read_photos(real_data / "photos" / "cyberzoo")) == 176
    with pytest.raises(InputError, match="leave out --mirrored"):
        read_photos(real_data / "photos" / "cyberzoo", mirrored=True)


@pytest.mark.real_data
def test_rows_past_a_real_mirrors_rim_are_masked(real_data, tmp_path):
    folder = real_data / "photos" / "ocamcalib"
    (tmp_path / "poses.csv").write_text("image,x,y,yaw\ntest_catadioptric.jpg,0,0,0\n")
    photos = read_photos(folder, tmp_path / "poses.csv", folder / "calib_results_catadioptric.txt")
    assert 445 < photos.optics.mirror.outer_radius < 460
    assert not photos.masks[0, :4].any() and photos.masks[0, 12:].all()
