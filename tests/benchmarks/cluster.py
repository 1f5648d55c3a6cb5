"""A throwaway PostgreSQL cluster on loopback, with its stock durability."""

import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from contenders import Contender


def program(name: str) -> str:
    folder = os.environ.get("PG_BIN") or max(Path("/usr/lib/postgresql").glob("*/bin"))
    return f"{folder}/{name}"


def start(contender: Contender, settings: dict[str, str] | None = None) -> int:
    """Gives its port. It ends with the contender."""
    data = contender.folder / "cluster"
    data.mkdir(0o700)
    owner: dict[str, Any] = {}
    if os.geteuid() == 0:
        owner = {"user": "postgres", "group": "postgres"}
        contender.folder.chmod(0o755)
        shutil.chown(data, **owner)
    initdb = [program("initdb"), "-D", str(data), "-U", "postgres", "-A", "trust", "-E", "UTF8"]
    subprocess.run(initdb, check=True, capture_output=True, cwd=contender.folder, **owner)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    given = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": "", "timezone": "UTC"}
    options = [f"--{name}={value}" for name, value in (given | (settings or {})).items()]
    server = contender.spawn([program("postgres"), "-D", str(data), *options], signal.SIGQUIT, **owner)
    contender.pids.append(server.pid)
    is_ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
    while subprocess.run(is_ready, check=False).returncode:
        if server.poll() is not None:
            raise RuntimeError((contender.folder / "postgres.log").read_text())
        time.sleep(0.1)
    return port
