"""The schedulers that are measured, each behind the same few calls."""

import contextlib
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


class Contender(ABC):
    #: Its schedules can only be due at a multiple of this many seconds.
    grain = 1

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.cleanup = folder, cleanup
        #: The process that schedules, and then any database server.
        self.pids = [os.getpid()]
        self.runs: list[tuple[str, float]] = []

    @abstractmethod
    def register(self, count: int, due: datetime | None) -> None:
        """Stores daily schedules for that time of day. With none, it stores one for each odd second."""

    @abstractmethod
    def launch(self) -> None:
        """Begins to schedule."""

    def ran(self) -> list[tuple[str, float]]:
        """Each run so far, as its schedule's name and its time."""
        return self.runs

    def spawn(self, argv: list[str], stop: signal.Signals = signal.SIGKILL, **options: Any) -> subprocess.Popen[str]:  # noqa: ANN401
        log = self.cleanup.enter_context((self.folder / f"{Path(argv[0]).name}.log").open("w"))
        child = subprocess.Popen(argv, cwd=self.folder, text=True, stderr=log, **options)
        self.cleanup.callback(child.wait)
        self.cleanup.callback(child.send_signal, stop)
        return child


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
