//! Searches a rule's wall-clock times with the `rrule` crate.
//!
//! The crate only walks forward from a first date, so it is given the start of a period near the question.

use downbeat_plugin_api::chrono::{Datelike, Months, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike};
use downbeat_plugin_api::recurrence::{Walk, walk};
use downbeat_plugin_api::{Problem, WallTimes};
use rrule::{Frequency, RRule, RRuleError, Tz, Unvalidated};

use crate::refusal;
use crate::rule::{End, Rule, unfit};

/// A rule counts as ended after this many periods in a row with no time. The crate's own limit is the same.
const PATIENCE: u32 = 100_000;

#[derive(Clone, Copy)]
enum Step {
    Months(i64),
    Seconds(i64),
}

pub struct Times {
    pattern: RRule<Unvalidated>,
    /// Where period 0 begins.
    origin: NaiveDateTime,
    /// From one period that counts to the next.
    step: Step,
    earliest: NaiveDateTime,
    latest: NaiveDateTime,
}

impl Times {
    pub fn new(rule: &Rule, first: NaiveDateTime) -> Result<Self, Problem> {
        let (pattern, date) = (rule.pattern.clone(), first.date());
        let (interval, midnight) = (i64::from(pattern.get_interval()), date.and_time(NaiveTime::MIN));
        let days_back = |days: u32| midnight - TimeDelta::days(days.into());
        let in_units = |unit: i64| {
            let whole = i64::from(first.num_seconds_from_midnight()) / unit * unit;
            (midnight + TimeDelta::seconds(whole), Step::Seconds(unit * interval))
        };
        let (origin, step) = match pattern.get_freq() {
            Frequency::Yearly => (days_back(date.ordinal0()), Step::Months(12 * interval)),
            Frequency::Monthly => (days_back(date.day0()), Step::Months(interval)),
            Frequency::Weekly => {
                (days_back(date.weekday().days_since(pattern.get_week_start())), Step::Seconds(7 * 86_400 * interval))
            }
            Frequency::Daily => in_units(86_400),
            Frequency::Hourly => in_units(3600),
            Frequency::Minutely => in_units(60),
            Frequency::Secondly => in_units(1),
        };
        let latest = if let End::Wall(until) = rule.end { until } else { NaiveDateTime::MAX };
        let mut times = Self { pattern, origin, step, earliest: first, latest };
        let mut all = times.walk(origin).map_err(unfit)?.filter(|at| *at >= first);
        let never =
            || refusal("names no time from `first` on", "see that its parts can hold together, and its `UNTIL`");
        times.earliest = all.next().filter(|earliest| *earliest <= latest).ok_or_else(never)?;
        if let End::Count(count) = rule.end {
            times.latest = all.take(count as usize - 1).last().unwrap_or(times.earliest);
        }
        Ok(times)
    }

    fn walk(&self, start: NaiveDateTime) -> Result<Walk, RRuleError> {
        if self.pattern.get_freq() != Frequency::Minutely {
            return walk(self.pattern.clone(), start);
        }
        // The crate loses days and its count of minutes when it leaps over hours. So it gives the hours that are
        // open, and the minutes in them are counted here.
        self.pattern.clone().validate(Tz::UTC.from_utc_datetime(&start))?;
        let hourly = self.pattern.clone().freq(Frequency::Hourly).interval(1).by_minute(vec![0]).by_second(vec![0]);
        let (pattern, origin, mut empty_hours) = (self.pattern.clone(), self.origin, 0);
        let hours = walk(hourly, start - TimeDelta::minutes(start.minute().into()))?.map_while(move |hour| {
            let (minutes, elapsed) = (pattern.get_by_minute(), (hour - origin).num_minutes());
            let counts = |minute: &u8| (elapsed + i64::from(*minute)) % i64::from(pattern.get_interval()) == 0;
            let minutes = (0..60).filter(counts).filter(|minute| minutes.is_empty() || minutes.contains(minute));
            let seconds = || (0..60).filter(|second| pattern.get_by_second().contains(second)).map(i64::from);
            let at =
                |minute: u8| seconds().map(move |second| hour + TimeDelta::seconds(i64::from(minute) * 60 + second));
            let times: Vec<_> = minutes.flat_map(at).collect();
            empty_hours = if times.is_empty() { empty_hours + 1 } else { 0 };
            (empty_hours < PATIENCE).then_some(times)
        });
        Ok(Box::new(hours.flatten().filter(move |at| *at >= start)))
    }

    /// The last period that counts and begins no later.
    fn period(&self, wall: NaiveDateTime) -> i64 {
        let months = |at: NaiveDateTime| i64::from(at.year()) * 12 + i64::from(at.month0());
        match self.step {
            Step::Months(step) => (months(wall) - months(self.origin)) / step,
            Step::Seconds(step) => (wall - self.origin).num_seconds() / step,
        }
    }

    fn onward_from(&self, period: i64) -> impl Iterator<Item = NaiveDateTime> {
        let start = match self.step {
            Step::Months(step) => self.origin.checked_add_months(Months::new((period * step) as u32)),
            Step::Seconds(step) => self.origin.checked_add_signed(TimeDelta::seconds(period * step)),
        };
        start.and_then(|start| self.walk(start).ok()).into_iter().flatten()
    }
}

impl WallTimes for Times {
    fn at_or_after(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        if wall <= self.earliest || wall > self.latest {
            return (wall <= self.earliest).then_some(self.earliest);
        }
        self.onward_from(self.period(wall)).find(|at| *at >= wall).filter(|at| *at <= self.latest)
    }

    /// Leaps back until a time is found, and then bisects, since the times in between may be dense.
    fn at_or_before(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        let wall = Some(wall.min(self.latest)).filter(|wall| *wall >= self.earliest)?;
        let has_one = |period| self.onward_from(period).next().is_some_and(|at| at <= wall);
        let (mut low, mut high, mut leap) = (self.period(wall), self.period(wall) + 1, 1);
        while low > 0 && !has_one(low) {
            (low, high, leap) = ((low - leap).max(0), low, leap * 2);
        }
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            if has_one(middle) { low = middle } else { high = middle }
        }
        self.onward_from(low).take_while(|at| *at <= wall).last()
    }
}
