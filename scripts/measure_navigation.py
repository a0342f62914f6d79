"""Measure the built-in controller against its targets, with four people.

    python scripts/measure_navigation.py --data FOLDER

Without `--data`, the real rooms are left out. The exit code is 1 if a target is missed.
"""

from pathlib import Path

import typer
from rooms import ROOMS

import sim_env

BUILDINGS = 10


def main(
    data: Path | None = None, episodes: int = 100, seed: int = 0, first_building: int = 1000, workers: int = 2
) -> None:
    """Print one row of a Markdown table for each place and kind of start."""
    numbers = range(first_building, first_building + BUILDINGS)
    built = {"lab": ["lab"]} | {
        f"{kind}s": [f"{kind}:{n}" for n in numbers] for kind in ("apartment", "office")
    }
    cases = [(name, scenes, "known", 0.98) for name, scenes in built.items()]
    cases += [(name, scenes, "unknown", 0.95) for name, scenes in built.items()]
    if data is not None:
        cases += [(room.split("/")[0], [str(data / "meshes" / room)], "known", 0.9) for room in ROOMS]

    print("| Place | Start | Success | SPL over truth's | Contacts | Error | Odometry's success | Missed |")
    print("|---" * 8 + "|")
    passed = True
    for name, scenes, start, least_success in cases:
        trial = sim_env.navigate(scenes, episodes=episodes, seed=seed, start=start, workers=workers)
        ours, odometry, truth = (trial.figures[source] for source in ("localizer", "odometry", "truth"))
        spl_ratio = ours["spl"] / truth["spl"]
        targets = {
            "success": ours["success_rate"] >= least_success,
            "SPL": spl_ratio >= 0.95 or start == "unknown" or name not in built,
            "contacts": ours["contact_rate"] < 0.02,
            "odometry": odometry["success_rate"] < 0.5 or name != "apartments",
        }
        missed = [target for target, is_met in targets.items() if not is_met]
        passed &= not missed
        print(
            f"| {name} | {start} | {ours['success_rate']:.0%} | {spl_ratio:.3f} | {ours['contact_rate']:.0%} "
            f"| {100 * ours['mean_error_m']:.2f} cm | {odometry['success_rate']:.0%} | {', '.join(missed)} |",
            flush=True,
        )
    raise typer.Exit(0 if passed else 1)


if __name__ == "__main__":
    typer.run(main)
