//! Expressions that are valid, but often do what their author did not mean.

use downbeat_plugin_api::chrono::{DateTime, TimeDelta, Utc};
use downbeat_plugin_api::{OnFold, OnGap, Problem, WallTimes};

use crate::field::{WEEK_DAY, number};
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

/// A `?` shows that the expression was written for Quartz or AWS, where Sunday is 1 and Saturday is 7.
pub fn quartz_weekdays(schedule: &CronStart) -> Option<Problem> {
    let [_, _, "?", _, week_days] = schedule.expression.text.split(' ').collect::<Vec<_>>()[..] else { return None };
    let in_quartz = with_names(week_days, |day| day.checked_sub(1))?;
    let here = with_names(week_days, |day| Some(day % 7))?;
    if here == in_quartz {
        return None;
    }
    let message = format!("`{week_days}` is `{here}` here, and `{in_quartz}` in Quartz and AWS, which count from 1");
    Some(Problem::new("cron", message).help("write the days by name, which all read alike"))
}

/// The field with each numbered day as a name. `from_sunday` gives `None` for a number that it does not have.
fn with_names(field: &str, from_sunday: fn(u32) -> Option<u32>) -> Option<String> {
    let mut named = String::new();
    for part in field.split_inclusive(|c: char| !c.is_ascii_digit()) {
        let digits = part.trim_end_matches(|c: char| !c.is_ascii_digit());
        match number(digits) {
            // A step, and the number after `#`, are no days.
            Some(day) if !named.ends_with(['/', '#']) => {
                named += &WEEK_DAY.name_of(from_sunday(day)?)[..3].to_uppercase();
                named += &part[digits.len()..];
            }
            _ => named += part,
        }
    }
    Some(named)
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
