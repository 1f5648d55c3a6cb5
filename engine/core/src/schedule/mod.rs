//! When a trigger is due: its slots, which a plugin gives, and its cursor, which says which of them start.

mod bounds;
mod calendar;
mod cursor;
#[cfg(test)]
mod layer_tests;
#[cfg(test)]
mod tests;
mod working_days;

use std::sync::Arc;

use downbeat_plugin_api::Zone;
use downbeat_plugin_api::host::{self, ParseError};

pub use cursor::{Cause, Cursor, Missed, Plan, Policy, Slots, UNTIL_DISABLED};
pub use working_days::{Day, HolidayFiles, HolidayList, Otherwise, WorkingDays, date_of, day_of};

use crate::registry::{Plugin, Registry};
use crate::source::digest;
use crate::store::{AT_ONCE, TriggerRow};
use crate::time::{Millis, Slot, Time};
use crate::workflow::{Data, Start};
use bounds::Bounded;
use calendar::Calendar;

/// How many slots back an edit of the working days is checked.
const MOST_OVERTAKEN: usize = 100;

/// A trigger's slots: the plugin's, within its bounds, on its working days. An error is one line that names the plugin.
pub struct Schedule {
    bounded: Bounded<Plugged>,
    working_days: Option<WorkingDays>,
    jitter: Option<Millis>,
    pub clock: Zone,
}

struct Plugged {
    inner: host::Schedule,
    plugin: Arc<Plugin>,
}

/// A slot, with all that its start needs to know of the schedule.
#[derive(Clone, Debug)]
pub struct DueSlot {
    pub slot: Slot,
    /// The instants that make it a slot: itself, and those that were moved to it.
    pub sources: Vec<Slot>,
    pub previous: Option<Slot>,
    /// Its jitter.
    pub delay: Millis,
}

impl DueSlot {
    pub fn moved(&self) -> impl Iterator<Item = &Slot> {
        self.sources.iter().filter(|source| source.at != self.slot.at)
    }
}

impl Schedule {
    pub fn new(registry: &Registry, start: &Start, zone: &str, anchor: Time) -> Result<Self, String> {
        let kind = &start.kind;
        let plugin = registry.plugin(kind).ok_or_else(|| registry.absence(kind))?;
        let zone = registry.zones.get(zone).ok_or_else(|| format!("the timezone `{zone}` is not known here"))?;
        match values(plugin, start).and_then(|values| plugin.start_type.parse(&values, &zone, anchor.0)) {
            Ok(inner) => Self::layered(inner, plugin, start),
            Err(ParseError::Fault(fault)) => Err(plugin.blame(&fault)),
            Err(ParseError::Problem(problem)) => {
                Err(format!("start type `{kind}` ({}) refuses the stored settings: {problem}", plugin.source()))
            }
        }
    }

    pub fn layered(inner: host::Schedule, plugin: &Arc<Plugin>, start: &Start) -> Result<Self, String> {
        if start.working_days.as_ref().is_some_and(|days| !days.is_whole()) {
            return Err("its holidays are missing from the store; apply its file again".into());
        }
        let clock = inner.clock();
        let from = start.from.as_ref().map(|from| Time::parse(from, Some(&clock))).transpose()?;
        let until = start.until.as_ref().map(|until| Time::parse_end(until, &clock)).transpose()?;
        let bounded = Bounded { inner: Plugged { inner, plugin: plugin.clone() }, from, until };
        Ok(Self { bounded, working_days: start.working_days.clone(), jitter: start.jitter, clock })
    }

    pub fn of(registry: &Registry, trigger: &TriggerRow) -> Result<Self, String> {
        Self::new(registry, &trigger.start.0, &trigger.zone, trigger.anchor)
    }

    /// An instant, on the schedule's clock.
    pub fn on_its_clock(&self, at: Time) -> Slot {
        at.on(&self.clock)
    }

    /// When a drain must next look at a trigger with this cursor. One that meets a fault will report it.
    pub fn due_after(&self, cursor: Cursor) -> Option<Time> {
        match self.next(cursor.at) {
            Ok(next) if !cursor.is_pending => next.map(|slot| slot.at),
            _ => Some(AT_ONCE),
        }
    }

    pub fn due(&self, workflow: &str, slot: Slot) -> Result<DueSlot, String> {
        let delay = match self.jitter {
            Some(most) => {
                jitter(workflow, slot.at, self.next(slot.at)?.map_or(most, |next| most.min(next.at - slot.at)))
            }
            None => Millis(0),
        };
        Ok(DueSlot { slot, sources: self.sources(slot)?, previous: self.before(slot.at)?, delay })
    }

    pub fn before(&self, at: Time) -> Result<Option<Slot>, String> {
        self.last(Time(-1), Time(at.0 - 1))
    }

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
        let (after, mut until) = (Time(i64::from(earliest - 1).max(0) * Millis::DAY.0), cursor);
        let mut overtaken = Vec::new();
        for _ in 0..MOST_OVERTAKEN {
            let Some(slot) = self.last(after, until)? else { break };
            let mut targets = Vec::new();
            for source in self.sources(slot)? {
                targets.extend(old.bounded.has(source.at)?.then(|| old.moved(source)).flatten());
            }
            overtaken.extend((targets.iter().map(|target| target.at).min() > Some(cursor)).then_some(slot));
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
            let (before, change) = (Time(change.timestamp_millis() - 1), Time(change.timestamp_millis()));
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

    fn sources(&self, slot: Slot) -> Result<Vec<Slot>, String> {
        self.calendar().map_or(Ok(vec![slot]), |calendar| calendar.sources(slot))
    }

    /// Where the working days put a slot of the plugin's. `None` if they drop it.
    pub fn moved(&self, slot: Slot) -> Option<Slot> {
        self.calendar().map_or(Some(slot), |calendar| calendar.moved(slot))
    }

    fn calendar(&self) -> Option<Calendar<'_>> {
        self.working_days.as_ref().map(|days| Calendar { inner: &self.bounded, days, clock: &self.clock })
    }
}

/// Triggers that are saved or due together often have one schedule, and reading it costs more than asking it.
pub struct Schedules<'a> {
    registry: &'a Registry,
    last_read: Option<(TriggerRow, Result<Schedule, String>)>,
}

impl<'a> Schedules<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, last_read: None }
    }

    pub fn of(&mut self, trigger: &TriggerRow) -> &Result<Schedule, String> {
        self.last_read.take_if(|(other, _)| !other.has_schedule_of(trigger));
        &self.last_read.get_or_insert_with(|| (trigger.clone(), Schedule::of(self.registry, trigger))).1
    }
}

impl Slots for Schedule {
    fn last(&self, after: Time, until: Time) -> Result<Option<Slot>, String> {
        self.calendar().map_or_else(|| self.bounded.last(after, until), |calendar| calendar.last(after, until))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>, String> {
        self.calendar().map_or_else(|| self.bounded.next(after), |calendar| calendar.next(after))
    }
}

impl Plugged {
    fn answer(&self, slot: Result<Option<i64>, host::Fault>) -> Result<Option<Slot>, String> {
        let slot = slot.map_err(|fault| self.plugin.blame(&fault))?;
        Ok(slot.map(|at| Slot { at: Time(at), offset: self.inner.offset_at(at) }))
    }
}

impl Slots for Plugged {
    fn last(&self, after: Time, until: Time) -> Result<Option<Slot>, String> {
        self.answer(self.inner.last_slot(after.0, until.0))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>, String> {
        self.answer(self.inner.next_slot(after.0))
    }
}

/// Less than `most`. Servers of different releases must agree on it, so how it is made must never change.
fn jitter(workflow: &str, slot: Time, most: Millis) -> Millis {
    let number = i64::from_str_radix(&digest([workflow, &slot.0.to_string()])[..15], 16).unwrap_or(0);
    Millis(number % most.0.max(1))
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
    /// Only in what its holiday files hold.
    Holidays,
    /// Only in settings that leave the timing as it is.
    Settings,
    Timing,
}

pub fn difference(registry: &Registry, old: &Start, new: &Start, site_zone: &str) -> Difference {
    let zone = new.zone(site_zone);
    let is_spelled_otherwise = || {
        let identity =
            |start| Schedule::new(registry, start, zone, Time(0)).ok()?.bounded.inner.inner.describe().ok()?.identity;
        let defaulted = |start| values(registry.plugin(&new.kind)?, start).ok();
        defaulted(old).is_some_and(|old| Some(old) == defaulted(new))
            || identity(old).is_some_and(|old| Some(old) == identity(new))
    };
    let but_for_days = Start { settings: new.settings.clone(), working_days: new.working_days.clone(), ..old.clone() };
    if old.kind != new.kind || old.zone(site_zone) != zone || (old.settings != new.settings && !is_spelled_otherwise())
    {
        Difference::Timing
    } else if but_for_days != *new {
        Difference::Settings
    } else if old.working_days == new.working_days {
        Difference::None
    } else if old.working_days.as_ref().zip(new.working_days.as_ref()).is_some_and(|(old, new)| old.is_written_as(new))
    {
        Difference::Holidays
    } else {
        Difference::Settings
    }
}
