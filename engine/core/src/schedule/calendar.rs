//! `working_days`, as a layer over a schedule.
//!
//! It goes from one working day that has slots to the next, so its cost does not depend on how dense they are.

use std::cell::RefCell;

use chrono::{DateTime, NaiveDateTime, Utc};
use downbeat_plugin_api::host::END_OF_TIME;
use downbeat_plugin_api::{ClockRules, WallTimes, Zone};

use crate::base::time::{Millis, Slot, Time};
use crate::model::{Day, Slots, WorkingDays};

const DAY: i64 = Millis::DAY.0;
/// No offset is this large.
const REACH: i64 = DAY + 3_600_000;
/// Under `skip`, a schedule counts as ended after this many stretches of days off in a row have taken its only slots.
const MOST_STRETCHES: usize = 3000;

type Answer<T> = Result<Option<T>, String>;

pub struct Calendar<'a> {
    pub inner: &'a dyn Slots,
    pub days: &'a WorkingDays,
    pub clock: &'a Zone,
}

/// The instants `from..=to` of one day, in which its midnight would be read as `midnight`.
#[derive(Clone, Copy)]
struct Run {
    from: i64,
    to: i64,
    midnight: i64,
}

fn utc(at: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(at).unwrap_or_default()
}

/// A span can have an open end, which is on no day.
fn within_time(at: Time) -> Time {
    Time(at.0.clamp(-1, END_OF_TIME))
}

impl Calendar<'_> {
    fn offset(&self, at: i64) -> i64 {
        i64::from(self.clock.offset_seconds(at)) * 1000
    }

    fn day(&self, at: Time) -> Day {
        (at.0 + self.offset(at.0)).div_euclid(DAY) as Day
    }

    /// One, or two on a day whose clocks change.
    fn runs(&self, day: Day) -> impl DoubleEndedIterator<Item = Run> + use<> {
        let wall = i64::from(day) * DAY;
        let low = wall - REACH;
        let high = wall + DAY + REACH;
        let before = self.offset(low);
        let after = self.offset(high);
        let change = (before != after).then(|| self.clock.clock_changes(utc(low), utc(high)).next()).flatten();
        let change = change.map_or(high, |change| change.timestamp_millis());
        let runs = [(before, low, change - 1), (after, change, high)].map(|(offset, from, to)| {
            let midnight = wall - offset;
            Run { from: from.max(midnight), to: to.min(midnight + DAY - 1), midnight }
        });
        runs.into_iter().filter(|run| run.from <= run.to)
    }

    /// A zone can skip a whole day.
    fn start_of(&self, day: Day) -> i64 {
        self.runs(day).next().map_or_else(|| self.start_of(day + 1), |run| run.from)
    }

    fn end_of(&self, day: Day) -> i64 {
        self.runs(day).next_back().map_or_else(|| self.end_of(day - 1), |run| run.to)
    }

    fn first_in(&self, from: i64, to: i64) -> Answer<i64> {
        Ok(if from > to { None } else { self.inner.next(Time(from - 1))?.map(|it| it.at.0).filter(|at| *at <= to) })
    }

    fn last_in(&self, from: i64, to: i64) -> Answer<i64> {
        Ok(if from > to { None } else { self.inner.last(Time(from - 1), Time(to))?.map(|slot| slot.at.0) })
    }

    /// The days off whose slots move to a working day.
    fn moving_to(&self, day: Day) -> impl Iterator<Item = Run> {
        let (first, last) = self.days.sources(day);
        (first..=last).filter(move |source| *source != day).flat_map(|source| self.runs(source))
    }

    fn arrivals(&self, day: Day, search: impl FnOnce(&Arrivals<'_>) -> Option<DateTime<Utc>>) -> Answer<i64> {
        let runs = self.moving_to(day).collect::<Vec<_>>();
        let fault = RefCell::default();
        let arrivals = Arrivals { calendar: self, midnight: i64::from(day) * DAY, runs, fault };
        let found = if arrivals.runs.is_empty() { None } else { search(&arrivals) };
        arrivals.fault.into_inner().map_or(Ok(found.map(|at| at.timestamp_millis())), Err)
    }

    fn first_on(&self, day: Day, after: Time) -> Answer<i64> {
        let mut found = vec![self.arrivals(day, |it| self.clock.next_slot(it, ClockRules::default(), after.utc()))?];
        for run in self.runs(day) {
            found.push(self.first_in(run.from.max(after.0 + 1), run.to)?);
        }
        Ok(found.into_iter().flatten().min())
    }

    fn last_on(&self, day: Day, after: Time, until: Time) -> Answer<i64> {
        let search = |it: &Arrivals<'_>| self.clock.last_slot(it, ClockRules::default(), after.utc(), until.utc());
        let mut found = self.arrivals(day, search)?;
        for run in self.runs(day) {
            found = found.max(self.last_in(run.from.max(after.0 + 1), run.to.min(until.0))?);
        }
        Ok(found)
    }

    /// Where a slot of the inner schedule starts, if it does.
    pub fn moved(&self, slot: Slot) -> Option<Slot> {
        let day = self.day(slot.at);
        let wall = slot.at.0 + self.offset(slot.at.0);
        match self.days.target(day) {
            target if target == day => self.days.has(day).then_some(slot),
            target => self.reading(wall + i64::from(target - day) * DAY).map(|at| at.on(self.clock)),
        }
    }

    fn reading(&self, wall: i64) -> Option<Time> {
        self.clock.instants(utc(wall).naive_utc(), ClockRules::default()).next().map(|at| Time(at.timestamp_millis()))
    }

    /// The slots of the inner schedule that start at this one, earliest first.
    pub fn sources(&self, slot: Slot) -> Result<Vec<Slot>, String> {
        let mut instants = vec![slot.at.0];
        // A time that arrived in a gap was read at the offset before it.
        for wall in [slot.at.0, slot.at.0 - REACH].map(|at| slot.at.0 + self.offset(at)) {
            let day = wall.div_euclid(DAY) as Day;
            let time = wall.rem_euclid(DAY);
            instants.extend(
                self.days.has(day).then(|| self.moving_to(day)).into_iter().flatten().map(|it| it.midnight + time),
            );
        }
        instants.sort_unstable();
        instants.dedup();
        let mut sources = Vec::new();
        for source in instants.into_iter().map(|at| Time(at).on(self.clock)) {
            if self.moved(source).is_some_and(|moved| moved.at == slot.at) && self.inner.has(source.at)? {
                sources.push(source);
            }
        }
        Ok(sources)
    }
}

/// A clock change can push a slot over midnight, so each search also looks at the days beside its answer.
impl Slots for Calendar<'_> {
    fn last(&self, after: Time, until: Time) -> Answer<Slot> {
        let after = within_time(after);
        let until = within_time(until);
        let mut day = self.day(until) + 1;
        let mut best = None;
        for _ in 0..MOST_STRETCHES {
            let working = self.days.on_or_before(day);
            let earliest = self.day(best.map_or(after, Time)) - 1;
            let end = self.end_of(self.days.sources(working).1);
            let Some(slot) = (working >= earliest).then(|| self.last_in(0, end)).transpose()?.flatten() else { break };
            let target = self.days.target(self.day(Time(slot))).min(working);
            if self.days.has(target) {
                best = best.max(self.last_on(target, after, until)?);
            }
            day = target - 1;
        }
        Ok(best.map(|at| Time(at).on(self.clock)))
    }

    fn next(&self, after: Time) -> Answer<Slot> {
        let after = within_time(after);
        let mut day = self.day(after) - 1;
        let mut best = None;
        for _ in 0..MOST_STRETCHES {
            let working = self.days.on_or_after(day);
            if best.is_some_and(|best| working > self.day(Time(best))) {
                break;
            }
            let Some(slot) = self.inner.next(Time(self.start_of(self.days.sources(working).0) - 1))? else { break };
            let target = self.days.target(self.day(slot.at)).max(working);
            if self.days.has(target) {
                best = best.into_iter().chain(self.first_on(target, after)?).min();
            }
            day = target + 1;
        }
        Ok(best.map(|at| Time(at).on(self.clock)))
    }
}

/// The wall-clock times that are moved to one working day.
struct Arrivals<'a> {
    calendar: &'a Calendar<'a>,
    /// On the wall clock.
    midnight: i64,
    runs: Vec<Run>,
    fault: RefCell<Option<String>>,
}

impl Arrivals<'_> {
    /// `find` gets a run and the instant in it that stands for `wall`.
    fn nearest(
        &self,
        wall: NaiveDateTime,
        find: impl Fn(Run, i64) -> Answer<i64>,
    ) -> impl Iterator<Item = NaiveDateTime> {
        let time = wall.and_utc().timestamp_millis() - self.midnight;
        self.runs.iter().filter_map(move |run| {
            let found =
                find(*run, run.midnight + time).unwrap_or_else(|fault| self.fault.replace(Some(fault)).and(None));
            Some(utc(self.midnight + found? - run.midnight).naive_utc())
        })
    }
}

impl WallTimes for Arrivals<'_> {
    fn at_or_before(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        self.nearest(wall, |run, at| self.calendar.last_in(run.from, run.to.min(at))).max()
    }

    fn at_or_after(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        self.nearest(wall, |run, at| self.calendar.first_in(run.from.max(at), run.to)).min()
    }
}
