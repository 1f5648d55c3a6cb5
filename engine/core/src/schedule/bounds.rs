//! `from` and `until`, as a layer over a schedule.

use crate::base::time::{Slot, Time};
use crate::model::Slots;

/// Both bounds are included.
pub struct Bounded<S> {
    pub inner: S,
    pub from: Option<Time>,
    pub until: Option<Time>,
}

impl<S> Bounded<S> {
    fn after(&self, after: Time) -> Time {
        self.from.map_or(after, |from| after.max(Time(from.0 - 1)))
    }
}

impl<S: Slots> Slots for Bounded<S> {
    fn last(&self, after: Time, until: Time) -> Result<Option<Slot>, String> {
        self.inner.last(self.after(after), self.until.map_or(until, |bound| bound.min(until)))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>, String> {
        Ok(self.inner.next(self.after(after))?.filter(|slot| self.until.is_none_or(|until| slot.at <= until)))
    }
}
