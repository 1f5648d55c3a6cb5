"""Prints dateutil.tsv: seeded rules, each with the first times that Python's dateutil gives for it."""

import itertools
import random
from datetime import datetime, timedelta

from dateutil.rrule import rrulestr

DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
TIMES = 12
draw = random.Random(5545)


def some(values: list[int] | list[str], most: int) -> str:
    return ",".join(str(value) for value in draw.sample(values, draw.randint(1, most)))


def day_parts(frequency: str) -> list[str]:
    plain = [[], [f"BYDAY={some(DAYS, 5)}"]]
    by_date = [[f"BYMONTHDAY={some([1, 2, 13, 28, 29, -1, -2], 3)}"], ["BYMONTHDAY=1,2,3,4,5,6,7", "BYDAY=TU"]]
    numbered = [[f"BYDAY={some([f'{place}{day}' for place in (1, 2, 5, -1) for day in DAYS], 2)}"]]
    chosen = [[f"BYDAY={some(DAYS, 5)}", f"BYSETPOS={some([1, 2, -1, -3], 2)}"]]
    yearly = [[f"BYYEARDAY={some([1, 60, 366, -1], 2)}"], [f"BYWEEKNO={some([1, 20, 53, -1], 2)}", "BYDAY=MO,SU"]]
    kinds = {
        "YEARLY": plain + by_date + numbered + chosen + yearly,
        "MONTHLY": plain + by_date + numbered + chosen,
        "WEEKLY": plain,
    }
    return draw.choice(kinds.get(frequency, plain + by_date))


def rule() -> str:
    frequency = draw.choice(["YEARLY", "MONTHLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY"])
    days = day_parts(frequency)
    optional = [
        f"INTERVAL={draw.choice([2, 3, 5, 7])}",
        f"BYHOUR={some(list(range(24)), 3)}",
        f"BYMINUTE={some([0, 15, 30, 59], 2)}",
        f"WKST={draw.choice(DAYS)}",
        draw.choice([f"COUNT={draw.randint(1, 15)}", "UNTIL=20320229T120000"]),
    ]
    if not any(part.startswith(("BYWEEKNO", "BYYEARDAY")) for part in days):
        optional.append(f"BYMONTH={some(list(range(1, 13)), 4)}")
    return ";".join([f"FREQ={frequency}", *days, *(part for part in optional if draw.random() < 0.3)])


def main() -> None:
    for _ in range(300):
        first = datetime(2026, 1, 1) + timedelta(minutes=draw.randrange(3 * 365 * 1440))
        text = rule()
        try:
            times = list(itertools.islice(rrulestr(text, dtstart=first), TIMES))
        except ValueError:
            times = []
        print(f"{first:%Y-%m-%dT%H:%M}", text, " ".join(f"{time:%Y%m%d%H%M}" for time in times), sep="\t")


if __name__ == "__main__":
    main()
