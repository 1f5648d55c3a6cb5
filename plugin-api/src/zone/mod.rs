//! Wall-clock times and instants, and the one place where gaps and folds are resolved.

mod wall_times;

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, Utc};

use crate::search::instant;
pub use wall_times::WallTimes;

/// No offset is this large, and no clock change this long. No zone has changed its clocks twice within three of these.
const REACH: i64 = 25 * 3_600_000;

/// What becomes of a wall-clock time that a clock change skips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnGap {
    /// It moves forward by the gap's length: 02:30 becomes 03:30.
    #[default]
    Shift,
    /// It is dropped.
    Skip,
}

/// What becomes of a wall-clock time that a clock change repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnFold {
    /// The first pass counts.
    #[default]
    Once,
    /// Both passes count.
    Twice,
}

/// How a schedule meets clock changes. By default each wall-clock time is exactly one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ClockRules {
    /// The rule for skipped times.
    pub on_gap: OnGap,
    /// The rule for repeated times.
    pub on_fold: OnFold,
}

impl ClockRules {
    /// Rules from their parts.
    pub const fn new(on_gap: OnGap, on_fold: OnFold) -> Self {
        Self { on_gap, on_fold }
    }
}

/// A time zone. The host supplies its rules, so a plugin carries no zone data that could go stale.
#[derive(Clone)]
pub struct Zone {
    name: Arc<str>,
    offsets: Arc<dyn Fn(i64) -> i32 + Send + Sync>,
}

impl Zone {
    /// `offsets` gives the seconds east of UTC at a Unix time in milliseconds.
    #[doc(hidden)]
    pub fn new(name: &str, offsets: impl Fn(i64) -> i32 + Send + Sync + 'static) -> Self {
        Self { name: name.into(), offsets: Arc::new(offsets) }
    }

    /// A zone whose clocks never change.
    pub fn fixed(offset: FixedOffset) -> Self {
        Self::new(&offset.to_string(), move |_| offset.local_minus_utc())
    }

    /// The IANA name, or the offset of a fixed zone.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The offset from UTC at an instant.
    pub fn offset_at(&self, at: DateTime<Utc>) -> FixedOffset {
        FixedOffset::east_opt(self.offset_seconds(at.timestamp_millis())).unwrap_or(Utc.fix())
    }

    /// What the zone's clocks show at an instant.
    pub fn wall_time(&self, at: DateTime<Utc>) -> NaiveDateTime {
        let at = at.timestamp_millis();
        instant(at + self.offset(at)).naive_utc()
    }

    /// The instants that a wall-clock time stands for, earliest first: one, or under `rules` none in a gap and two in a
    /// fold.
    pub fn instants(&self, wall: NaiveDateTime, rules: ClockRules) -> impl Iterator<Item = DateTime<Utc>> + use<> {
        let wall = wall.and_utc().timestamp_millis();
        let (before, after) = (self.offset(wall - REACH), self.offset(wall + REACH));
        let holds = |offset| self.offset(wall - offset) == offset;
        let offsets = match (before == after || holds(before), before != after && holds(after)) {
            (true, true) => [Some(before), (rules.on_fold == OnFold::Twice).then_some(after)],
            (true, false) => [Some(before), None],
            (false, true) => [Some(after), None],
            (false, false) => [(rules.on_gap == OnGap::Shift).then_some(before), None],
        };
        offsets.into_iter().flatten().map(move |offset| instant(wall - offset))
    }

    /// The instants in `(after, until]` at which the offset changes, earliest first. It costs a look at each day.
    pub fn clock_changes(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        let until = until.timestamp_millis();
        (after.timestamp_millis()..until).step_by(REACH as usize).filter_map(move |low| {
            let (high, before) = ((low + REACH).min(until), self.offset(low));
            (self.offset(high) != before).then(|| instant(self.change_between(low, high, before)))
        })
    }

    #[doc(hidden)]
    pub fn offset_seconds(&self, at: i64) -> i32 {
        (self.offsets)(at)
    }

    fn offset(&self, at: i64) -> i64 {
        i64::from(self.offset_seconds(at)) * 1000
    }

    /// The first instant whose offset is no longer `before`. Clocks change on whole seconds.
    fn change_between(&self, low: i64, high: i64, before: i64) -> i64 {
        let (mut low, mut high) = (low.div_euclid(1000), high.div_euclid(1000));
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            if self.offset(middle * 1000) == before {
                low = middle;
            } else {
                high = middle;
            }
        }
        high * 1000
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone").field(&self.name).finish()
    }
}
