"""The work that every contender is given. Each function gives its figures by name."""

import math
import statistics
import time

import meter
from contenders import Contender, utc

Figures = dict[str, float]


def later() -> float:
    return time.time() // 60 * 60 + 6 * 3600


def herd(contender: Contender, count: int, lead: float) -> Figures:
    """Daily schedules, all due at one instant. `lead` is the time that registering them may take."""
    time.sleep((-time.time() - lead) % contender.grain)
    due = math.ceil((time.time() + lead - 0.5) / contender.grain) * contender.grain
    contender.register(count, utc(due))
    contender.launch()
    if due - time.time() < 1:
        raise RuntimeError("registering ran into the instant that the herd is due")
    time.sleep(due - time.time())
    window, seen, moved = meter.Window(contender.pids), 0, time.time()
    while seen < count and time.time() - moved < 30:
        time.sleep(1)
        if (now := len(contender.ran())) > seen:
            seen, moved = now, time.time()
    others = window.close()["other_cores"]
    time.sleep(2)
    runs = contender.ran()
    names, last = {name for name, _ in runs}, max(at for _, at in runs)
    return {
        "per_second": len(names) / (last - due),
        "seconds": last - due,
        "peak_mib": meter.mib(contender.pids[0], "VmHWM"),
        "lost": count - len(names),
        "doubled": len(runs) - len(names),
        "other_cores": others,
    }


def alone(contender: Contender) -> Figures:
    """One schedule, fifteen times."""
    contender.register(1, None)
    contender.launch()
    time.sleep(33)
    # The first may have been due before the launch.
    return {"late_ms": statistics.median(1000 * ((at - 1) % 2) for _, at in contender.ran()[1:16])}


def rest(contender: Contender) -> Figures:
    contender.launch()
    time.sleep(5)
    window = meter.Window(contender.pids[:1])
    time.sleep(30)
    pid = contender.pids[0]
    return {**window.close(), "mib": meter.mib(pid, "VmRSS"), "threads": meter.status(pid, "Threads")}


def idle(contender: Contender, count: int) -> Figures:
    contender.register(count, utc(later()))
    return rest(contender)


def registering(contender: Contender, count: int) -> Figures:
    began = time.perf_counter()
    contender.register(count, utc(later()))
    return {"seconds": time.perf_counter() - began}
