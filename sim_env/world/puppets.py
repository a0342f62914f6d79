"""People as PyBullet bodies: a link for each piece of a figure, posed from outside and never simulated."""

from pathlib import Path

from spinspace.storage.atomic import write_atomically
from spinspace.storage.cache import cache_folder, fingerprint

from ..bullet import Client
from .figures import Figure, unit_shape
from .specs import PERSON_RADIUS_M

_UPRIGHT = (0, 0, 0, 1)


def add_puppet(client: Client, figure: Figure) -> tuple[int, tuple[int, ...]]:
    """Add a person's body. Gives its id, and the joints of the four limbs."""
    files = {name: _shape_file(name) for name in {piece.shape for piece in figure.pieces}}
    looks = [
        client.createVisualShape(
            client.GEOM_MESH,
            fileName=str(files[piece.shape]),
            meshScale=piece.scale,
            visualFramePosition=piece.offset,
            rgbaColor=(*piece.color / 255, 1),
            specularColor=(0, 0, 0),
        )
        for piece in figure.pieces
    ]
    # The first piece of a part carries its others. PyBullet counts the base as parent 0.
    parts = [piece.part for piece in figure.pieces]
    links = range(1, len(parts))
    is_joint = {link: parts.index(parts[link]) == link for link in links}
    column = client.createCollisionShape(
        client.GEOM_CAPSULE,
        radius=PERSON_RADIUS_M,
        height=figure.height - PERSON_RADIUS_M,
        collisionFramePosition=(0, 0, (figure.height - PERSON_RADIUS_M) / 2),
    )
    body = client.createMultiBody(
        0,
        column,
        looks[0],
        linkMasses=[0] * len(links),
        linkCollisionShapeIndices=[-1] * len(links),
        linkVisualShapeIndices=looks[1:],
        linkPositions=[figure.pivots[parts[link]] * is_joint[link] for link in links],
        linkOrientations=[_UPRIGHT] * len(links),
        linkInertialFramePositions=[(0, 0, 0)] * len(links),
        linkInertialFrameOrientations=[_UPRIGHT] * len(links),
        linkParentIndices=[0 if is_joint[link] else parts.index(parts[link]) for link in links],
        linkJointTypes=[client.JOINT_REVOLUTE if is_joint[link] else client.JOINT_FIXED for link in links],
        linkJointAxis=[(0, 1, 0)] * len(links),
    )
    client.addUserData(body, "spinspace_label", "PERSON")
    # Asleep, a body still collides and can be posed, but costs `stepSimulation` next to nothing.
    client.changeDynamics(body, -1, activationState=client.ACTIVATION_STATE_ENABLE_SLEEPING)
    client.changeDynamics(body, -1, activationState=client.ACTIVATION_STATE_SLEEP)
    return body, tuple(link - 1 for link in links if is_joint[link])


def _shape_file(name: str) -> Path:
    """A shape as an OBJ file: PyBullet cannot say later what a mesh given as arrays looks like."""
    vertices, faces = unit_shape(name)
    lines = [f"v {x} {y} {z}\n" for x, y, z in vertices] + [f"f {a} {b} {c}\n" for a, b, c in faces + 1]
    content = "".join(lines).encode()
    path = cache_folder() / "shapes" / f"{name}-{fingerprint(content)}.obj"
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)
    return path
