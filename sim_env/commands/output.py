"""What every command shares: the `--json` option, its result and its progress bar."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from ..progress import Progress

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def show(result: Mapping[str, Any], as_json: bool, text: str | None = None) -> None:
    """Print a result as JSON, or for people: as `text` if given, and else one field a line."""
    if as_json:
        text = json.dumps(result, indent=2, allow_nan=False)
    elif text is None:
        width = max(map(len, result))
        text = "\n".join(
            f"{name:<{width}}  {f'{value:.4g}' if isinstance(value, float) else value}"
            for name, value in result.items()
        )
    typer.echo(text)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A `Progress` that draws each stage on standard error."""
    from tqdm import tqdm

    bars: dict[str, tqdm] = {}

    def report(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            bars[stage] = tqdm(desc=stage, total=total, mininterval=0.5)
        bars[stage].update(done - bars[stage].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    try:
        yield report
    finally:
        close()
