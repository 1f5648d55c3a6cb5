//! Questions about a schedule's layers, for `why`, for warnings, and for edits of the working days.

use super::Schedule;
use crate::base::time::{Millis, Slot, Time};
use crate::model::{Slots, day_of};

/// How many slots back an edit of the working days is checked.
const MOST_OVERTAKEN: usize = 100;

impl Schedule {
    /// Whether the plugin has a slot there, and whether that is within the bounds.
    pub fn unlayered(&self, at: Time) -> Result<(bool, bool), String> {
        Ok((self.bounded.inner.has(at)?, self.bounded.has(at)?))
    }

    pub fn next_unlayered(&self, after: Time) -> Result<Option<Slot>, String> {
        self.bounded.inner.next(after)
    }

    /// The latest slot within the bounds, before any move.
    pub fn last_unmoved(&self, until: Time) -> Result<Option<Slot>, String> {
        self.bounded.last(Time(-1), until)
    }

    /// Its slots up to `cursor` that other working days, those of `old`, had put after it. Latest first.
    pub fn overtaken(&self, old: &Self, cursor: Time) -> Result<Vec<Slot>, String> {
        let yesterday = day_of(self.on_its_clock(cursor).local().date_naive()) - 1;
        let calendars = [&self.working_days, &old.working_days].into_iter().flatten();
        let earliest = calendars.map(|days| days.on_or_before(yesterday)).min().unwrap_or(yesterday);
        let after = Time(i64::from(earliest - 1).max(0) * Millis::DAY.0);
        let mut until = cursor;
        let mut overtaken = Vec::new();
        for _ in 0..MOST_OVERTAKEN {
            let Some(slot) = self.last(after, until)? else { break };
            let mut targets = Vec::new();
            for source in self.sources(slot)? {
                if old.bounded.has(source.at)? {
                    targets.extend(old.moved(source));
                }
            }
            if targets.iter().map(|target| target.at).min() > Some(cursor) {
                overtaken.push(slot);
            }
            until = slot.at - Millis(1);
        }
        Ok(overtaken)
    }

    /// The first slot in the coming year that starts only because a clock change shifted it on a day off, and the
    /// slot that it would have been one with.
    pub fn doubled_by_gap(&self, now: Time) -> Result<Option<(Slot, Slot)>, String> {
        if self.calendar().is_none() {
            return Ok(None);
        }
        for change in self.clock.clock_changes(now.utc(), (now + Millis(366 * Millis::DAY.0)).utc()) {
            let before = Time(change.timestamp_millis() - 1);
            let change = Time(change.timestamp_millis());
            let gap = Millis::seconds((change.on(&self.clock).offset - before.on(&self.clock).offset).into());
            let shifted = self.bounded.next(before)?.filter(|slot| slot.at < change + gap);
            let Some(moved) = shifted.and_then(|slot| self.moved(slot).filter(|moved| moved.at != slot.at)) else {
                continue;
            };
            if self.sources(moved)?.len() == 1 && self.has(moved.at - gap)? {
                return Ok(Some((moved, self.on_its_clock(moved.at - gap))));
            }
        }
        Ok(None)
    }
}
