"""The options of every command that spreads its work over processes or a cluster."""

from typing import Annotated

import typer

WorkersOption = Annotated[int, typer.Option("--workers", help="Local processes to use.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers instead."),
]
