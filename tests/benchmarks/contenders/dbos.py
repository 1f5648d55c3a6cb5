"""DBOS Transact on PostgreSQL, with 16 threads and a queue that is polled every 50 ms."""

import time
from datetime import datetime

import dbos._scheduler
import psycopg
from dbos import DBOS, DBOSConfig

import cluster
from contenders import Contender

RUNS: list[tuple[str, float]] = []
# In its first minute it reads every schedule again each second. This measures its steady state.
dbos._scheduler._STARTUP_FAST_POLL_DURATION_SEC = 0.0


@DBOS.workflow()
def job(_slot: datetime, _context: int) -> None:
    RUNS.append((str(DBOS.workflow_id), time.time()))


class Dbos(Contender):
    def register(self, count: int, due: datetime | None) -> None:
        self.runs, self.url = RUNS, f"postgresql://postgres@127.0.0.1:{cluster.start(self)}/postgres"
        self.launch()
        cron = f"{due.second} {due.minute} {due.hour} * * *" if due else "1-59/2 * * * * *"
        DBOS.apply_schedules(
            [{"schedule_name": "s0", "workflow_fn": job, "schedule": cron, "context": 0, "queue_name": "herd"}]
        )
        DBOS.destroy()
        # Its own registration of this many takes minutes, so the one row is copied.
        copy = """
            INSERT INTO dbos.workflow_schedules
            SELECT (jsonb_populate_record(s, jsonb_build_object('schedule_id', 'id' || n, 'schedule_name', 's' || n))).*
            FROM dbos.workflow_schedules s, generate_series(1, %s) n
        """
        with psycopg.connect(self.url) as db:
            db.execute(copy, (count - 1,))

    def launch(self) -> None:
        config = DBOSConfig(name="herd", system_database_url=self.url, log_level="ERROR", enable_otlp=False)
        DBOS(config={**config, "application_version": "1", "max_executor_threads": 16})
        DBOS.launch()
        DBOS.register_queue("herd", polling_interval_sec=0.05)
