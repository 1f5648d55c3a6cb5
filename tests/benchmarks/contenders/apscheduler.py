"""APScheduler 3, with its jobs in SQLite (WAL, synchronous=FULL) and no limit on how late one may start."""

import logging
import time
from datetime import datetime

import sqlalchemy
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from contenders import Contender

RUNS: list[tuple[str, float]] = []


def job(name: str) -> None:
    RUNS.append((name, time.time()))


class ApScheduler(Contender):
    def register(self, count: int, due: datetime | None) -> None:
        logging.disable(logging.WARNING)
        self.runs, engine = RUNS, sqlalchemy.create_engine(f"sqlite:///{self.folder}/jobs.db")
        pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
        sqlalchemy.event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
        stores, defaults = {"default": SQLAlchemyJobStore(engine=engine)}, {"misfire_grace_time": None}
        self.scheduler = BackgroundScheduler(jobstores=stores, job_defaults=defaults, timezone="UTC")
        # While it runs, it queries the store after each job that is added.
        self.scheduler.start(paused=True)
        when = {"hour": due.hour, "minute": due.minute, "second": due.second} if due else {"second": "1-59/2"}
        for name in (f"s{number}" for number in range(count)):
            self.scheduler.add_job(job, "cron", args=[name], id=name, **when)

    def launch(self) -> None:
        self.scheduler.resume()
