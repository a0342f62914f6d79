"""The options of every command that loads a scene. One that is left out keeps `scenes.load`'s default."""

from typing import Annotated, Any

import typer

from scenes.settings import ROBOT_HEIGHT, ROBOT_RADIUS

UpOption = Annotated[str | None, typer.Option("--up", help="A file's up axis, if it is found wrongly.")]
ScaleOption = Annotated[float | None, typer.Option("--scale", help="Metres in a file's unit, likewise.")]
StoreyOption = Annotated[int | None, typer.Option("--storey", help="Which floor; 0 is the lowest.")]
RadiusOption = Annotated[
    float | None, typer.Option("--radius", help=f"The robot's; {ROBOT_RADIUS} m by default.")
]
HeightOption = Annotated[
    float | None, typer.Option("--height", help=f"The robot's; {ROBOT_HEIGHT} m by default.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}
