"""Workflows that could hold up others, each beside one that starts every second."""

import contextlib
import http.server
import json
import os
import subprocess
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

import meter
from contenders.downbeat import Downbeat
from workloads import Figures

Node = dict[str, Any]
BY_HAND: Node = {"type": "start"}
ON_EVENT: Node = {"type": "event_start", "config": {"event": "e"}}
EMIT: Node = {"type": "emit", "config": {"event": "e"}}
WAIT: Node = {"type": "wait"}


def shell(text: str) -> Node:
    return {"type": "command", "config": {"run": text}}


def script(code: str) -> Node:
    return {"type": "script", "config": {"code": code}}


def write(site: Downbeat, name: str, nodes: dict[str, Node], **keys: object) -> Path:
    files = site.folder / "workflows"
    files.mkdir(exist_ok=True)
    (files / f"{name}.json").write_text(json.dumps({"nodes": nodes, **keys}))
    return files


def serve(site: Downbeat, files: Path) -> None:
    site.call("apply", str(files))
    site.launch()
    time.sleep(2)


def emit(site: Downbeat) -> None:
    """Queues the listeners in a pause, so that the server runs them and this process does not."""
    site.call("pause")
    site.call("emit", "e")
    site.call("resume")


def children_cpu() -> float:
    return sum(os.times()[2:4])


def beside_canary(site: Downbeat) -> Figures:
    """The canary's slots of ten seconds: how many did not complete, and the latest end of one."""
    every_second = {"type": "scheduled_start", "config": {"first": "2020-01-01T00:00:00Z", "repeat": "PT1S"}}
    serve(site, write(site, "canary", {"s": every_second, "a": shell("true")}))
    emit(site)
    first = int(time.time()) + 1
    time.sleep(first + 12 - time.time())
    late = []
    for instance in site.call("instances", "canary", "--limit", "0"):
        slot = utc_seconds(instance["slot"])
        if first <= slot < first + 10 and instance["status"] == "completed":
            late.append(utc_seconds(instance["ended_at"]) - slot)
    return {"missed": 10 - len(late), "latest_ms": 1000 * max(late, default=0)}


def utc_seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def conditions(site: Downbeat) -> Figures:
    rows = script("return Array.from({length: 50000}, (_, i) => ({id: i, name: 'row' + i}));")
    branches: dict[str, Node] = {f"p{n}": {"type": "passthrough"} for n in range(200)}
    flows = [{"from": "a", "to": name, "when": f"steps.a | length > {n}"} for n, name in enumerate(branches)]
    write(site, "w", {"s": ON_EVENT, "a": rows, **branches}, flows=[{"from": "s", "to": "a"}, *flows])
    return beside_canary(site)


def storm(site: Downbeat) -> Figures:
    for name in "abc":
        write(site, name, {"s": ON_EVENT, "again": EMIT})
    return beside_canary(site)


def tenant(site: Downbeat) -> Figures:
    for number in range(220):
        write(site, f"w{number}", {"s": ON_EVENT, "a": shell("sleep 14")}, tenant="acme")
    return beside_canary(site)


def catch_up(site: Downbeat, nodes: dict[str, Node], **keys: object) -> Figures:
    """The CPU of a drain of 20,000 slots over that of 2,000."""
    start = {"type": "interval_start", "config": {"every": "1s", "on_missed": "all"}}
    files, costs = write(site, "w", {"s": start, **nodes}, **keys), []
    for end in ("00:33:20", "05:33:20"):
        site.store += "x"
        site.call("--now", "2027-01-01T00:00Z", "apply", str(files))
        before = children_cpu()
        site.call("--now", f"2027-01-01T{end}Z", "drain")
        costs.append(children_cpu() - before)
    return {"cpu_ratio": costs[1] / costs[0]}


def previous(site: Downbeat) -> Figures:
    return catch_up(site, {"hold": WAIT}, flows=[{"from": "s", "to": "hold", "when": "not previous.success"}])


def emits(site: Downbeat) -> Figures:
    write(site, "listener", {"s": ON_EVENT, "hold": WAIT})
    return catch_up(site, {"tell": EMIT})


def scripts(site: Downbeat) -> Figures:
    """The CPU of 200 scripts in a row that each return 100 KB, over that of 20."""
    costs = []
    for count in (20, 200):
        steps = {f"n{n}": script("return 'x'.repeat(100000);") for n in range(count)}
        site.call("apply", str(write(site, "w", {"s": BY_HAND, **steps})))
        before = children_cpu()
        subprocess.run(site.command("start", "w"), check=True, stdout=subprocess.DEVNULL)
        costs.append(children_cpu() - before)
    return {"cpu_ratio": costs[1] / costs[0]}


def wait_for_all(site: Downbeat) -> None:
    while any(site.call("instances", "--status", status, "--limit", "1") for status in ("queued", "running")):
        time.sleep(0.5)


def answer(site: Downbeat) -> Figures:
    """The server's peak memory over the size of a JSON answer of 10 MB."""
    body = b"[" + b"1," * 5_000_000 + b"1]"

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        fetch = {"type": "http", "config": {"url": f"http://127.0.0.1:{server.server_port}"}}
        serve(site, write(site, "w", {"s": ON_EVENT, "a": fetch}))
        emit(site)
        wait_for_all(site)
    return {"memory_ratio": meter.mib(site.pids[0], "VmHWM") * 2**20 / len(body)}


def output(site: Downbeat) -> Figures:
    """Bytes that the server writes over bytes printed, by 50 commands with 600 KB and then a line now and then."""
    printing = shell("yes 0123456789 | head -c 600000; for i in 1 2 3 4 5 6 7 8 9 10; do sleep 1; echo $i; done")
    for number in range(50):
        files = write(site, f"w{number}", {"s": ON_EVENT, "a": printing})
    serve(site, files)
    emit(site)
    wait_for_all(site)
    return {"write_ratio": psutil.Process(site.pids[0]).io_counters().write_bytes / (50 * 600_000)}


def cancelling(site: Downbeat) -> Figures:
    """The server's CPU to cancel an instance of 150 running commands."""
    steps = {f"n{n}": shell("sleep 60 & sleep 60") for n in range(150)}
    serve(site, write(site, "w", {"s": ON_EVENT, **steps}, flows=[{"from": "s", "to": name} for name in steps]))
    emit(site)
    time.sleep(3)
    server = psutil.Process(site.pids[0])
    before = sum(server.cpu_times()[:2])
    site.call("cancel", "1")
    return {"cpu_seconds": sum(server.cpu_times()[:2]) - before}


def neighbours(folder: Path) -> Figures:
    figures = {}
    for case in (conditions, storm, tenant, previous, emits, scripts, answer, output, cancelling):
        (folder / case.__name__).mkdir()
        with contextlib.ExitStack() as cleanup:
            measured = case(Downbeat(folder / case.__name__, cleanup))
        figures.update({f"{case.__name__}_{name}": value for name, value in measured.items()})
    return figures
