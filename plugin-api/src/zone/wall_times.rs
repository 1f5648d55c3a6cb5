//! Searches a set of wall-clock times for slots, at a cost that does not depend on how dense the set is.
//!
//! Near a clock change the instants form two runs, one for each offset, and within a run wall time and instants go in
//! step. The rules only move the runs' ends: `shift` lets the first run on through the gap, and `once` starts the
//! second after the fold. So each run takes one question to the set.

use chrono::{DateTime, NaiveDateTime, Utc};

use super::{ClockRules, OnFold, OnGap, REACH, Zone};
use crate::search::{END_OF_TIME, instant};

/// A sorted set of wall-clock times, such as "09:00 on Mondays", that knows nothing of zones.
///
/// [`Zone::last_slot`] and [`Zone::next_slot`] turn it into slots.
pub trait WallTimes {
    /// The latest time of the set that is not later than `wall`.
    fn at_or_before(&self, wall: NaiveDateTime) -> Option<NaiveDateTime>;

    /// The earliest time of the set that is not earlier than `wall`.
    fn at_or_after(&self, wall: NaiveDateTime) -> Option<NaiveDateTime>;
}

/// The instants `from..=to`, in which a wall-clock time is read at `offset`.
#[derive(Clone, Copy)]
struct Run {
    from: i64,
    to: i64,
    offset: i64,
}

/// Asks a set for its nearest time in one direction. An answer holds for every question between it and its own.
fn remembering(nearest: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>) -> impl FnMut(i64) -> Option<i64> {
    let mut known: Option<(i64, i64)> = None;
    move |wall| match known {
        Some((question, answer)) if (question.min(answer)..=question.max(answer)).contains(&wall) => Some(answer),
        _ => {
            let answer = nearest(instant(wall).naive_utc())?.and_utc().timestamp_millis();
            known = Some((wall, answer));
            Some(answer)
        }
    }
}

impl Zone {
    /// The latest instant in `(after, until]` that one of `times` stands for.
    pub fn last_slot(
        &self,
        times: &impl WallTimes,
        rules: ClockRules,
        after: DateTime<Utc>,
        until: DateTime<Utc>,
    ) -> Option<DateTime<Utc>> {
        let (after, mut high) = (after.timestamp_millis(), until.timestamp_millis());
        let mut at_or_before = remembering(|wall| times.at_or_before(wall));
        while high > after {
            let low = high - REACH;
            let latest = |run: Run| Some(at_or_before(run.to + run.offset)? - run.offset).filter(|at| *at >= run.from);
            if let Some(slot) = self.runs(low, high, rules).filter_map(latest).max() {
                return (slot > after).then(|| instant(slot));
            }
            // Leap to the latest instant that any wall time before this day could stand for.
            let wall = at_or_before(low - 1 + self.offset(low - REACH).max(self.offset(low)))?;
            high = (low - 1).min(wall - self.offset(wall - 2 * REACH).min(self.offset(wall + REACH)));
        }
        None
    }

    /// The earliest instant later than `after` that one of `times` stands for.
    pub fn next_slot(&self, times: &impl WallTimes, rules: ClockRules, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let mut low = after.timestamp_millis() + 1;
        let mut at_or_after = remembering(|wall| times.at_or_after(wall));
        while low <= END_OF_TIME {
            let high = low + REACH;
            let earliest = |run: Run| Some(at_or_after(run.from + run.offset)? - run.offset).filter(|at| *at <= run.to);
            if let Some(slot) = self.runs(low, high, rules).filter_map(earliest).min() {
                return (slot <= END_OF_TIME).then(|| instant(slot));
            }
            // Leap to the earliest instant that any wall time after this day could stand for.
            let wall = at_or_after(high + 1 + self.offset(high - REACH).min(self.offset(high + REACH)))?;
            low = (high + 1).max(wall - self.offset(wall - REACH).max(self.offset(wall + REACH)));
        }
        None
    }

    /// The runs within `low..=high`, a span of one `REACH`. A change before `low` still shapes them.
    fn runs(&self, low: i64, high: i64, rules: ClockRules) -> impl Iterator<Item = Run> {
        let (before, after) = (self.offset(low - REACH), self.offset(high));
        let runs = if before == after {
            [Some(Run { from: low, to: high, offset: before }), None]
        } else {
            let change = self.change_between(low - REACH, high, before);
            let gap = if rules.on_gap == OnGap::Shift { (after - before).max(0) } else { 0 };
            let fold = if rules.on_fold == OnFold::Once { (before - after).max(0) } else { 0 };
            [
                Some(Run { from: low, to: high.min(change + gap - 1), offset: before }),
                Some(Run { from: low.max(change + fold), to: high, offset: after }),
            ]
        };
        runs.into_iter().flatten().filter(|run| run.from <= run.to)
    }
}
