"""Measures Downbeat and its peers, and prints a table. Linux only; run it on an otherwise idle machine.

Each measurement has a process and a scratch folder of its own. TMPDIR chooses the disk.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import control
import own_workloads as own
import sensors
import servers
from contenders.apscheduler import ApScheduler
from contenders.dbos import Dbos
from contenders.downbeat import (
    PROJECT,
    Downbeat,
    DownbeatAged,
    DownbeatClaim,
    DownbeatCommand,
    DownbeatPostgres,
    DownbeatScript,
)
from contenders.pg_cron import PgCron
from contenders.quartz import Quartz
from floor import floor
from million import million
from neighbours import neighbours
from pages import aged
from workloads import Figures, alone, herd, idle, registering

Place = tuple[Path, contextlib.ExitStack]

ROWS: dict[str, Callable[[Place], Figures]] = {
    "herd": lambda place: herd(Downbeat(*place), 10_000, lead=8),
    "herd-apscheduler": lambda place: herd(ApScheduler(*place), 10_000, lead=40),
    "floor": lambda place: floor(place[0], 10_000),
    "herd-script": lambda place: herd(DownbeatScript(*place), 10_000, lead=15),
    "herd-command": lambda place: own.herd_of_commands(DownbeatCommand(*place), 10_000),
    "herd-varied": lambda place: herd(sensors.DownbeatVaried(*place), 10_000, lead=12),
    "herd-loaded": lambda place: herd(sensors.DownbeatLoaded(*place), 10_000, lead=12),
    "herd-100k": lambda place: herd(Downbeat(*place), 100_000, lead=40),
    "aged": lambda place: aged(DownbeatAged(*place)),
    "herd-postgres": lambda place: herd(DownbeatPostgres(*place), 10_000, lead=8),
    "herd-dbos": lambda place: herd(Dbos(*place), 10_000, lead=45),
    "herd-quartz": lambda place: herd(Quartz(*place), 10_000, lead=45),
    "herd-pg-cron": lambda place: herd(PgCron(*place), 10_000, lead=15),
    "servers": lambda place: servers.adding_up(Downbeat(*place), ("--steps", "8"), 300),
    "servers-all-seats": lambda place: servers.adding_up(Downbeat(*place), (), 2000),
    "million": lambda place: million(Downbeat(*place)),
    "alone": lambda place: alone(Downbeat(*place)),
    "alone-claim": lambda place: alone(DownbeatClaim(*place)),
    "alone-apscheduler": lambda place: alone(ApScheduler(*place)),
    "idle-100k": lambda place: idle(Downbeat(*place), 100_000),
    "apply": lambda place: own.applying(Downbeat(*place), 10_000),
    "apply-remote": lambda place: own.deploying(Downbeat(*place), 10_000),
    "apply-apscheduler": lambda place: registering(ApScheduler(*place), 10_000),
    "empty-drain": lambda place: own.empty_drain(Downbeat(*place), 10_000),
    "script-step": lambda place: own.script_step(Downbeat(*place), 50),
    "script-step-500": lambda place: own.script_step(Downbeat(*place), 500),
    "parked": lambda place: control.waiting(Downbeat(*place), 10_000, control.FOR_SIGNAL),
    "parked-pool": lambda place: control.waiting(Downbeat(*place), 10_000, control.FOR_SEAT),
    "parked-upstream": lambda place: control.waiting(Downbeat(*place), 10_000, control.FOR_UPSTREAM),
    "loop": lambda place: control.loop(Downbeat(*place)),
    "fan-out": lambda place: control.fan_out(Downbeat(*place)),
    "handover": lambda place: control.handover(Downbeat(*place)),
    "webhooks": lambda place: sensors.webhooks(Downbeat(*place), 30_000),
    "folder": lambda place: sensors.folder(Downbeat(*place), 100_000),
    "neighbours": lambda place: neighbours(place[0]),
}


def measure_here(row: str) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        print(json.dumps(ROWS[row]((Path(folder), cleanup))), flush=True)
    # A scheduler that runs inside this process may have left threads behind.
    os._exit(0)


def measure(row: str) -> Figures:
    done = subprocess.run([sys.executable, __file__, "--here", row], check=True, stdout=subprocess.PIPE)
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    print(row, *(f"{name}={rounded(value)}" for name, value in figures.items()), file=sys.stderr)
    return figures


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    least, middle, most = map(rounded, (min(values), statistics.median(values), max(values)))
    return middle if least == most else f"{middle} ({least} to {most})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--here", choices=ROWS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        measure_here(args.here)
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if "DOWNBEAT" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--workspace"], cwd=PROJECT, check=True)
    # Round by round, so that a slow spell of the machine falls on all rows alike.
    rounds = [{row: measure(row) for row in args.rows or ROWS} for _ in range(args.rounds)]
    print("| Row | Median (least to most) |\n|---|---|")
    for row, first in rounds[0].items():
        print(f"| {row} |", "; ".join(f"{name} {spread([each[row][name] for each in rounds])}" for name in first), "|")


if __name__ == "__main__":
    main()
