//! How Vixie cron and its heirs treat a job with a fixed time when the clocks change: a time that is skipped starts
//! at the change, and one that is repeated starts once.
//!
//! A later wall-clock time then never has an earlier instant, so the nearest time is the nearest slot.

use downbeat_plugin_api::chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use downbeat_plugin_api::{ClockRules, WallTimes, Zone};

use crate::times::Times;

const DAY: TimeDelta = TimeDelta::days(1);
const SECOND: TimeDelta = TimeDelta::seconds(1);

fn instant(zone: &Zone, wall: NaiveDateTime) -> Option<DateTime<Utc>> {
    let shifted = zone.instants(wall, ClockRules::default()).next()?;
    if zone.wall_time(shifted) == wall { Some(shifted) } else { zone.clock_changes(shifted - DAY, shifted).next() }
}

pub fn next_slot(times: &Times, zone: &Zone, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let walls =
        std::iter::successors(times.at_or_after(zone.wall_time(after)), |wall| times.at_or_after(*wall + SECOND));
    walls.filter_map(|wall| instant(zone, wall)).find(|slot| *slot > after)
}

pub fn last_slot(times: &Times, zone: &Zone, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
    // In the second pass of a fold, the clock has already shown later times.
    let latest = zone.wall_time(until).max(zone.wall_time(until - DAY) + DAY);
    let walls = std::iter::successors(times.at_or_before(latest), |wall| times.at_or_before(*wall - SECOND));
    walls.filter_map(|wall| instant(zone, wall)).find(|slot| *slot <= until)
}
