"""A million daily schedules, spread over the day."""

import contextlib
import os
import sqlite3
import statistics
import subprocess
import time
import urllib.request
from datetime import datetime
from pathlib import Path

import meter
from contenders.downbeat import BINARY, LISTEN, PASSTHROUGH, Downbeat, workflow
from workloads import Figures

COUNT = 1_000_000
PULSE = "{type: scheduled_start, config: {first: '2020-01-01T00:00:00Z', repeat: PT1S, on_missed: all}}"
ANSWERS = {
    "status_ms": "/api/v1/status",
    "list_ms": "/",
    "search_ms": "/api/v1/workflows?search=nothing",
    "metrics_ms": "/metrics",
}


def write_files(site: Downbeat) -> Path:
    """They follow the site's zone, and about a dozen are due in each second."""
    for number in range(COUNT):
        folder = site.folder / "workflows" / str(number // 1000)
        if number % 1000 == 0:
            folder.mkdir(parents=True)
        hour, second = divmod(number % 86_400, 3600)
        start = f"{{type: cron_start, config: {{cron: '{second % 60} {second // 60} {hour} * * *', dialect: seconds}}}}"
        (folder / f"s{number}.yaml").write_text(workflow(start, [PASSTHROUGH]))
    return site.folder / "workflows"


def seconds_until_ready(site: Downbeat) -> float:
    began = time.perf_counter()
    site.launch()
    with (site.folder / f"{Path(BINARY).name}.log").open() as log:
        said = ""
        while "Ctrl-C stops" not in said:
            time.sleep(0.01)
            said = said[-100:] + log.read()
    return time.perf_counter() - began


def latest_pulse_ms(site: Downbeat, since: float) -> float:
    """How late the latest claim was, of the slots since then."""
    time.sleep(2)
    times = [
        [datetime.fromisoformat(row[key]).timestamp() for key in ("slot", "at")]
        for row in site.call("slots", "pulse", "--limit", "0")
    ]
    return 1000 * max(at - slot for slot, at in times if slot > since)


def applying(site: Downbeat, files: Path) -> Figures:
    began = time.perf_counter()
    child = subprocess.Popen(site.command("--quiet", "apply", str(files)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError("the apply has failed")
    return {
        "apply_seconds": time.perf_counter() - began,
        "apply_mib": usage.ru_maxrss / 1024,
        "disk_mib": Path(site.store).stat().st_size / 2**20,
    }


def answers(site: Downbeat) -> Figures:
    key = site.call("key", "create", "--role", "admin")["key"]
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    url = site.url()
    browser.open(f"{url}/sign-in", f"key={key}".encode()).read()

    def milliseconds(path: str) -> float:
        began = time.perf_counter()
        browser.open(urllib.request.Request(url + path, headers={"Authorization": f"Bearer {key}"})).read()
        return 1000 * (time.perf_counter() - began)

    return {name: statistics.median(milliseconds(path) for _ in range(5)) for name, path in ANSWERS.items()}


def changing_zone(site: Downbeat) -> Figures:
    began = time.time()
    site.call("config", "timezone", "Asia/Tokyo")
    return {"zone_seconds": time.time() - began, "zone_late_ms": latest_pulse_ms(site, began)}


def changing_zone_data(site: Downbeat) -> Figures:
    """A new server finds that other zone data has worked out the stored next slots."""
    with contextlib.closing(sqlite3.connect(site.store, isolation_level=None)) as store:
        store.execute("UPDATE settings SET value = 'older' WHERE key = 'stamp.cron_start'")
        began = time.time()
        seconds_until_ready(site)
        unfinished = (
            "SELECT 1 FROM settings WHERE key = 'stamp.cron_start' AND (value = 'older' OR value LIKE '%(unfinished)')"
        )
        while store.execute(unfinished).fetchall():
            time.sleep(0.25)
    return {"zone_data_seconds": time.time() - began, "zone_data_late_ms": latest_pulse_ms(site, began + 1)}


def watching(site: Downbeat, files: Path) -> Figures:
    """A server starts on the applied files, and one of them is then changed."""
    site.options = (str(files),)
    ready = seconds_until_ready(site)
    began = time.time()
    (files / "0" / "s0.yaml").write_text(workflow("{type: start}", [PASSTHROUGH]))
    while len(site.call("versions", "s0")) < 2:
        time.sleep(0.25)
    noticed = time.time() - began
    time.sleep(30)
    figures = {"watch_ready_seconds": ready, "watch_change_seconds": noticed}
    return figures | {"watch_mib": meter.mib(site.pids[0], "VmHWM")}


def million(site: Downbeat) -> Figures:
    site.call("config", "timezone", "UTC")
    files = write_files(site)
    figures = applying(site, files)
    (site.folder / "pulse.yaml").write_text(workflow(PULSE, [PASSTHROUGH]))
    site.call("apply", str(site.folder / "pulse.yaml"))
    site.options = LISTEN
    figures["ready_seconds"] = seconds_until_ready(site)
    began = time.time() + 2
    time.sleep(12)
    figures |= answers(site)
    figures |= {"late_ms": latest_pulse_ms(site, began), "mib": meter.mib(site.pids[0], "VmHWM")}
    figures |= changing_zone(site)
    meter.end(site.pids.pop(0))
    figures |= changing_zone_data(site)
    meter.end(site.pids.pop(0))
    return figures | watching(site, files)
