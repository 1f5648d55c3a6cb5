//! Triggers that are saved or due together often have one schedule, and reading it costs more than asking it.

use super::{Schedule, Timing};
use crate::base::time::Time;
use crate::extend::Registry;
use crate::model::Start;

pub struct Schedules<'a> {
    registry: &'a Registry,
    last_read: Option<Read>,
}

struct Read {
    start: Start,
    zone: String,
    anchor: Time,
    schedule: Result<Schedule, String>,
}

impl<'a> Schedules<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, last_read: None }
    }

    pub fn of<'t>(&mut self, timing: impl Into<Timing<'t>>) -> &Result<Schedule, String> {
        let timing = timing.into();
        self.last_read.take_if(|last| timing != Timing { start: &last.start, zone: &last.zone, anchor: last.anchor });
        let read = self.last_read.get_or_insert_with(|| Read {
            start: timing.start.clone(),
            zone: timing.zone.into(),
            anchor: timing.anchor,
            schedule: Schedule::of(self.registry, timing),
        });
        &read.schedule
    }
}
