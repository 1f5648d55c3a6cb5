"""pg_cron with its stock settings: a connection for each job, 32 at once."""

import time
from datetime import datetime

import psycopg

import cluster
from contenders import Contender


class PgCron(Contender):
    grain = 60

    def register(self, count: int, due: datetime | None) -> None:
        if due is None:
            raise ValueError("pg_cron 1.4 has no schedules in seconds")
        self.pids = []
        port = cluster.start(self, {"shared_preload_libraries": "pg_cron", "cron.host": "127.0.0.1"})
        self.db = psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True)
        self.db.execute("CREATE EXTENSION pg_cron; CREATE UNLOGGED TABLE runs (number int, at timestamptz)")
        job = "'INSERT INTO runs VALUES (' || n || ', clock_timestamp())'"
        schedule = f"SELECT cron.schedule('s' || n, %s, {job}) FROM generate_series(1, %s) n"
        self.db.execute(schedule, (f"{due.minute} {due.hour} * * *", count))

    def launch(self) -> None:
        # Its launcher misses a change of this size, and reads the jobs again after a small one.
        time.sleep(1.5)
        self.db.execute("SELECT cron.schedule(jobname::text, schedule, command) FROM cron.job WHERE jobname = 's1'")

    def ran(self) -> list[tuple[str, float]]:
        return self.db.execute("SELECT number::text, extract(epoch FROM at)::float8 FROM runs").fetchall()
