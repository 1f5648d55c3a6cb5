use super::{Description, END_OF_TIME, Fault, from_json, unguard};
use crate::Zone;
use crate::abi::ScheduleBox;
use crate::search::instant;

/// A parsed schedule whose answers are checked. Instants are Unix milliseconds.
pub struct Schedule {
    inner: ScheduleBox,
    zone: Zone,
    fixed_offset: Option<i32>,
}

impl Schedule {
    pub(super) fn new(inner: ScheduleBox, zone: &Zone) -> Result<Self, Fault> {
        let fixed_offset = unguard(inner.fixed_offset())?.into_option();
        Ok(Self { inner, zone: zone.clone(), fixed_offset })
    }

    /// The latest slot in `(after, until]`.
    pub fn last_slot(&self, after: i64, until: i64) -> Result<Option<i64>, Fault> {
        let (after, until) = (after.max(-1), until.min(END_OF_TIME));
        if after >= until {
            return Ok(None);
        }
        match unguard(self.inner.last_slot(after, until))?.into_option() {
            Some(slot) if slot <= after || slot > until => Err(Fault(format!(
                "answered outside the span asked for: {:?} is not in ({:?}, {:?}]",
                instant(slot),
                instant(after),
                instant(until)
            ))),
            slot => Ok(slot),
        }
    }

    /// The first slot later than `after`.
    pub fn next_slot(&self, after: i64) -> Result<Option<i64>, Fault> {
        let after = after.clamp(-1, END_OF_TIME);
        match unguard(self.inner.next_slot(after))?.into_option() {
            Some(slot) if slot <= after => {
                Err(Fault(format!("answered outside the span asked for, seeking a slot after {:?}", instant(after))))
            }
            slot => Ok(slot.filter(|slot| *slot <= END_OF_TIME)),
        }
    }

    /// Seconds east of UTC on the schedule's clock.
    pub fn offset_at(&self, at: i64) -> i32 {
        self.fixed_offset.unwrap_or_else(|| self.zone.offset_seconds(at))
    }

    /// The clock that the slots are written on.
    pub fn clock(&self) -> Zone {
        self.fixed_offset.and_then(chrono::FixedOffset::east_opt).map_or_else(|| self.zone.clone(), Zone::fixed)
    }

    pub fn describe(&self) -> Result<Description, Fault> {
        from_json(&unguard(self.inner.describe())?)
    }
}
