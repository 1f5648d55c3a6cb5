//! Follows an RFC 5545 rule on the wall clock, for start types and for holiday files alike.
//!
//! The `rrule` crate numbers some days at a year's edge wrongly, so it never gets `BYWEEKNO`. Each year, it gets the
//! days of those weeks as `BYYEARDAY`.

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, TimeZone, Weekday};
use rrule::{RRule, RRuleError, Tz, Unvalidated};

const LAST_YEAR: i32 = 9999;

pub type Walk = Box<dyn Iterator<Item = NaiveDateTime>>;

/// The times of a rule that has no `UNTIL`, from `start` on.
pub fn walk(rule: RRule<Unvalidated>, start: NaiveDateTime) -> Result<Walk, RRuleError> {
    if rule.get_by_week_no().is_empty() {
        return walk_as_written(rule, start);
    }
    rule.clone().validate(Tz::UTC.from_utc_datetime(&start))?;
    let count = rule.get_count().map_or(usize::MAX, |count| count as usize);
    let years = (start.year()..=LAST_YEAR).step_by(usize::from(rule.get_interval()).max(1));
    let times = years.filter_map(move |year| in_year(&rule, year, start)).flatten();
    Ok(Box::new(times.take(count)))
}

/// The crate gets wall time labelled as UTC, since clock changes are resolved by the zone.
fn walk_as_written(rule: RRule<Unvalidated>, start: NaiveDateTime) -> Result<Walk, RRuleError> {
    let set = rule.build(Tz::UTC.from_utc_datetime(&start))?.limit();
    Ok(Box::new(set.into_iter().map(|at| at.naive_utc())))
}

fn in_year(rule: &RRule<Unvalidated>, year: i32, start: NaiveDateTime) -> Option<Walk> {
    let new_year = NaiveDate::from_ymd_opt(year, 1, 1)?;
    let dates = new_year.iter_days().take_while(|date| date.year() == year);
    let days: Vec<i16> = dates.filter(|date| allows(rule, *date)).map(|date| date.ordinal() as i16).collect();
    if days.is_empty() {
        return None;
    }
    // With this interval, no second year comes.
    let one_year = rule.clone().by_week_no(Vec::new()).by_year_day(days).interval(u16::MAX);
    walk_as_written(one_year, start.max(new_year.and_time(start.time()))).ok()
}

/// Whether both `BYWEEKNO` and `BYYEARDAY` allow the date.
fn allows(rule: &RRule<Unvalidated>, date: NaiveDate) -> bool {
    let in_weeks = week_numbers(date, rule.get_week_start()).iter().any(|week| rule.get_by_week_no().contains(week));
    let (days, day) = (rule.get_by_year_day(), date.ordinal() as i16);
    in_weeks && (days.is_empty() || days.contains(&day) || days.contains(&(day - days_in_year(date) - 1)))
}

/// The number of the date's week from the start of the week's year, and from its end.
fn week_numbers(date: NaiveDate, week_start: Weekday) -> [i8; 2] {
    // A week belongs to the year that has at least four of its days, and so its fourth.
    let fourth = date - Days::new(date.weekday().days_since(week_start).into()) + Days::new(3);
    let day = fourth.ordinal() as i16;
    let (weeks_before, weeks_after) = ((day - 1) / 7, (days_in_year(fourth) - day) / 7);
    [weeks_before as i8 + 1, -(weeks_after as i8) - 1]
}

fn days_in_year(date: NaiveDate) -> i16 {
    if date.leap_year() { 366 } else { 365 }
}
