"""Quartz, with its JDBC job store on PostgreSQL."""

import subprocess
import threading
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import cluster
from contenders import Contender

JARS = ("quartz2", "HikariCP", "c3p0", "postgresql", "slf4j-api", "slf4j-simple")


class Quartz(Contender):
    def register(self, count: int, due: datetime | None) -> None:
        path = ":".join([*(f"/usr/share/java/{jar}.jar" for jar in JARS), str(self.folder)])
        source = Path(__file__).with_name("Herd.java")
        subprocess.run(["javac", "-cp", path, "-d", str(self.folder), str(source)], check=True)
        cron = f"{due.second} {due.minute} {due.hour} * * ?" if due else "1/2 * * * * ?"
        java = ["java", "-Xmx256m", "-cp", path, "Herd", str(cluster.start(self)), str(count), cron]
        jvm = self.spawn(java, stdout=subprocess.PIPE)
        self.pids[0] = jvm.pid
        if jvm.stdout is None or jvm.stdout.readline() != "registered\n":
            raise RuntimeError((self.folder / "java.log").read_text())
        self.lines: Iterable[str] = jvm.stdout

    def launch(self) -> None:
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for name, millis in map(str.split, self.lines):
            self.runs.append((name, int(millis) / 1000))
