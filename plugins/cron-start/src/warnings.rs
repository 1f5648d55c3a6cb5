//! Expressions that are valid, but often do what their author did not mean.

use downbeat_plugin_api::chrono::{DateTime, TimeDelta, Utc};
use downbeat_plugin_api::{OnFold, OnGap, Problem, WallTimes};

use crate::{CronStart, Dialect};

pub fn either_day(schedule: &CronStart) -> Option<Problem> {
    let help = match schedule.dialect {
        Dialect::Standard => {
            "write `*` in one of them; for a day such as the first Monday, write `* * 1#1` as the last three fields"
        }
        Dialect::Woml | Dialect::Vixie => "write `*` in one of them, unless that is what you mean",
    };
    let message = "both day fields are restricted, so a day that matches either one counts";
    schedule.expression.either_day.then(|| Problem::new("cron", message).help(help))
}

/// The `woml` dialect loses a slot in a gap and doubles one in a fold. Tells of each such change in the coming year.
pub fn clock_changes(schedule: &CronStart) -> Vec<Problem> {
    if schedule.dialect != Dialect::Woml {
        return Vec::new();
    }
    let changes = schedule.zone.clock_changes(schedule.anchor, schedule.anchor + TimeDelta::days(366));
    changes.filter_map(|change| meeting(schedule, change)).collect()
}

fn meeting(schedule: &CronStart, change: DateTime<Utc>) -> Option<Problem> {
    let CronStart { zone, times, rules, .. } = schedule;
    let second = TimeDelta::seconds(1);
    let (from, to) = (zone.wall_time(change - second) + second, zone.wall_time(change));
    let time = times.at_or_after(from.min(to)).filter(|time| *time < from.max(to))?.format("%Y-%m-%d %H:%M");
    let what = match (from < to, rules.on_gap, rules.on_fold) {
        (true, OnGap::Skip, _) => format!("skip {time}, so nothing starts for it"),
        (false, _, OnFold::Twice) => format!("repeat {time}, so it starts twice"),
        _ => return None,
    };
    let help = if schedule.expression.allows_every_hour() {
        "that keeps an even pace in elapsed time; the zone UTC has no clock changes"
    } else {
        "choose a time away from the clock change, or the zone UTC"
    };
    Some(Problem::new("cron", format!("clocks in {} {what}", zone.name())).help(help))
}
