import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spinspace import InputError
from spinspace.photos import table
from spinspace.photos.table import read_table

CLEAN = "image,x,y,yaw\na.png,1.5,-2.25,0.5\nb é.png,0,3,-1\n"
POSES = [[1.5, -2.25, 0.5], [0, 3, -1]]


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "poses.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "poses.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\nimage;x;y;yaw\na.png;1,5;-2,25;0,5\nb é.png;0;3;-1\n",
        'image,x,y,yaw\na.png,"1,5","-2,25","0,5"\nb é.png,0,3,-1\n',
        "Yaw, Y, Notes, File Name, X\n0.5, -2.25, first, a.png, 1.5\n-1, 3, , b é.png, 0",
        "Survey, 3rd floor,,,\n,,,\nimage,x,y,yaw,\n\n"
        "a.png,1.5,\N{MINUS SIGN}2.25,5E-1,\n,,,\nb é.png,0,3,-1,\n,,,\n",
        ",image,x (cm),Y [mm],heading (rad)\n0,a.png,150,-2250,0.5\n1,b é.png,0,3000,-1\n",
        "# image x y yaw\n" + CLEAN.partition("\n")[2],
        CLEAN.partition("\n")[2],
    ],
)
def test_tables_as_spreadsheets_save_them(read, text):
    found = read(text)
    assert found.keys == ["a.png", "b é.png"] and not found.degrees
    np.testing.assert_allclose(found.poses, POSES)


@pytest.mark.parametrize("heading", ["yaw_deg", "Heading (°)", "yaw [degrees]"])
def test_a_header_can_state_degrees(read, heading):
    assert read(CLEAN.replace("yaw", heading)).degrees is True


@pytest.mark.parametrize("header", ["", "# ground truth\n# timestamp tx ty tz qx qy qz qw\n"])
@pytest.mark.parametrize("mount", [(0, 0, 0), (-90, 0, -90)], ids=["robot", "optical"])
def test_tum_rows_give_the_heading_of_a_robot_or_a_camera(read, header, mount):
    rotations = [
        Rotation.from_euler("z", yaw) * Rotation.from_euler("xyz", mount, degrees=True) for *_, yaw in POSES
    ]
    rows = [(t, x, y, 0.8, *rotations[t].as_quat()) for t, (x, y, _) in enumerate(POSES)]
    found = read(header + "".join(" ".join(map(str, row)) + "\n" for row in rows))
    assert found.timed
    np.testing.assert_allclose(found.poses, POSES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a header"),
        ("image,x,y,yaw\n", "no poses"),
        ("image,x,y\na.png,1,2\n", "no column for yaw"),
        ("Bild,Nord,Ost,Kurs\na.png,1,2,3\n", "neither a header"),
        ("image,x,y,yaw,x\na.png,1,2,3,4\n", "two columns named x"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has 5 cells"),
        (CLEAN.replace("1.5", ""), "line 2 has no x"),
        (CLEAN.replace("-1", "nan"), "line 3 has 'nan' for yaw"),
        (CLEAN.replace("1.5", "1e999"), "not a plain number"),
        ("image;x;y;yaw\na.png;1.250;0,5;0\n", "one decimal mark"),
        (CLEAN.replace(",x,", ",x (deg),"), "not a unit of length"),
        ("image,x,y,yaw,scene\na.png,0,0,0,lab\nb.png,0,0,0,hall\n", "2 scenes"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("0 0 0 0 0 0 0 0\n", "length 1"),
        ("0 0 0 0 1 0 0 0\n", "not level"),
        (f"0 0 0 0 0 0 0 1\n1 1 0 3 0 {math.sin(0.1)} 0 {math.cos(0.1)}\n", "z must point up"),
        (CLEAN + "\n" * table.MAX_TABLE_ROWS, "limit"),
        (CLEAN + "\r" * (table.MAX_TABLE_ROWS + 1), "limit"),
        (CLEAN + "," * 200_000, "line is longer"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_an_unusable_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
