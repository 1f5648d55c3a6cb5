//! When a trigger is due: its slots, which a plugin gives, and its cursor, which says which of them start.

mod cursor;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use downbeat_plugin_api::host::{self, ParseError};

pub use cursor::{Cause, Cursor, Missed, Plan, Policy, Slots};

use crate::registry::{Plugin, Registry};
use crate::store::{AT_ONCE, TriggerRow};
use crate::time::{Slot, Time};
use crate::workflow::{Data, Start};

/// A trigger's slots. An error is one line that names the plugin.
pub struct Schedule {
    inner: host::Schedule,
    plugin: Arc<Plugin>,
}

impl Schedule {
    pub fn new(registry: &Registry, start: &Start, zone: &str, anchor: Time) -> Result<Self, String> {
        let kind = &start.kind;
        let plugin = registry.plugin(kind).ok_or_else(|| registry.absence(kind))?;
        let zone = registry.zones.get(zone).ok_or_else(|| format!("the timezone `{zone}` is not known here"))?;
        match values(plugin, start).and_then(|values| plugin.start_type.parse(&values, &zone, anchor.0)) {
            Ok(inner) => Ok(Self { inner, plugin: plugin.clone() }),
            Err(ParseError::Fault(fault)) => Err(plugin.blame(&fault)),
            Err(ParseError::Problem(problem)) => {
                Err(format!("start type `{kind}` ({}) refuses the stored settings: {problem}", plugin.source()))
            }
        }
    }

    pub fn of(registry: &Registry, trigger: &TriggerRow) -> Result<Self, String> {
        Self::new(registry, &trigger.start.0, &trigger.zone, trigger.anchor)
    }

    /// An instant, on the schedule's clock.
    pub fn on_its_clock(&self, at: Time) -> Slot {
        Slot { at, offset: self.inner.offset_at(at.0) }
    }

    /// When a drain must next look at a trigger with this cursor. One that meets a fault will report it.
    pub fn due_after(&self, cursor: Cursor) -> Option<Time> {
        match self.next(cursor.at) {
            Ok(next) if !cursor.is_pending => next.map(|slot| slot.at),
            _ => Some(AT_ONCE),
        }
    }

    fn answer(&self, slot: Result<Option<i64>, host::Fault>) -> Result<Option<Slot>, String> {
        Ok(slot.map_err(|fault| self.plugin.blame(&fault))?.map(|at| self.on_its_clock(Time(at))))
    }
}

impl Slots for Schedule {
    fn last(&self, after: Time, until: Time) -> Result<Option<Slot>, String> {
        self.answer(self.inner.last_slot(after.0, until.0))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>, String> {
        self.answer(self.inner.next_slot(after.0))
    }
}

/// The settings with their defaults, which a later version of the plugin may have added to.
fn values(plugin: &Plugin, start: &Start) -> Result<Data, ParseError> {
    let mut values = Data::new();
    for field in &plugin.start_type.declaration.fields {
        let value = field.accept(start.settings.get(&field.name)).map_err(ParseError::Problem)?;
        values.extend(value.map(|value| (field.name.clone(), value)));
    }
    Ok(values)
}

/// How two start nodes differ, once they are parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    None,
    /// Only in settings that leave the slots as they are.
    Settings,
    Timing,
}

pub fn difference(registry: &Registry, old: &Start, new: &Start, site_zone: &str) -> Difference {
    let zone = new.zone(site_zone);
    let is_spelled_otherwise = || {
        let identity = |start| Schedule::new(registry, start, zone, Time(0)).ok()?.inner.describe().ok()?.identity;
        let defaulted = |start| values(registry.plugin(&new.kind)?, start).ok();
        defaulted(old).is_some_and(|old| Some(old) == defaulted(new))
            || identity(old).is_some_and(|old| Some(old) == identity(new))
    };
    if old.kind != new.kind || old.zone(site_zone) != zone || (old.settings != new.settings && !is_spelled_otherwise())
    {
        Difference::Timing
    } else if (Start { settings: new.settings.clone(), ..old.clone() }) == *new {
        Difference::None
    } else {
        Difference::Settings
    }
}
