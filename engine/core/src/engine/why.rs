//! "Why didn't it run?", answered from the ledger, then the workflow's state, then its schedule.

use chrono::{NaiveDateTime, Timelike};
use downbeat_plugin_api::{ClockRules, OnFold, OnGap, Zone};

use super::Engine;
use super::backfill::require_own_slots;
use super::site::paused;
use crate::access::Right;
use crate::runner::Shared;
use crate::schedule::{Cause, Schedule, Slots};
use crate::store::{LedgerRow, Outcome, Status, TriggerRow, Tx, WorkflowRow};
use crate::time::{Millis, Slot, Time, wall_time};
use crate::view::{Verdict, Why};
use crate::{Error, Result, limits};

/// What follows the time in the sentence.
type Answer = (Verdict, String, Option<i64>);

impl Engine {
    /// `time` is as it was typed, on the schedule's clock. `None` is the latest slot.
    pub async fn why(&self, id: &str, time: Option<String>) -> Result<Why> {
        let id = id.to_owned();
        self.read(Right::Read, move |tx, shared| why(tx, shared, &id, time.as_deref())).await
    }
}

fn why(tx: &mut Tx<'_>, shared: &Shared, id: &str, typed: Option<&str>) -> Result<Why> {
    require_own_slots(tx, id)?;
    let (row, triggers) = (tx.workflow_or_deleted(id)?, tx.triggers_of([id])?);
    let parsed = triggers.iter().map(|trigger| Ok((trigger, Schedule::of(&shared.registry, trigger)?)));
    let (schedules, fault) = match parsed.collect::<Result<Vec<_>, String>>() {
        Ok(schedules) => (schedules, None),
        Err(fault) => (Vec::new(), Some(fault)),
    };
    let clock = match schedules.first() {
        Some((_, schedule)) => schedule.clock.clone(),
        None => {
            shared.registry.zones.require(&triggers.first().map_or(tx.settings()?.timezone, |it| it.zone.clone()))?
        }
    };
    let case = Case { row, schedules, fault, clock, now: tx.now };
    let (at, wall) = case.time(typed)?;
    let (verdict, rest, instance) = case.answer(tx, at)?;
    let (before, after) = (case.last(Time(at.0 - 1))?, case.next(at)?);
    let nearest = match (before, after) {
        _ if verdict != Verdict::NotASlot => String::new(),
        (Some(before), Some(after)) => format!("; the nearest are {before} and {after}"),
        (Some(only), None) | (None, Some(only)) => format!("; the nearest is {only}"),
        (None, None) => String::new(),
    };
    let at = at.on(&case.clock);
    let (verdict, sentence) = match wall.filter(|wall| case.is_in_gap(*wall)) {
        Some(wall) if verdict == Verdict::NotASlot => {
            (Verdict::ClockChange, format!("A clock change skipped {wall}, and no slot stands for it{nearest}."))
        }
        Some(wall) => (verdict, format!("A clock change skipped {wall}, which reads as {at}; that {rest}.")),
        None => match case.first_pass(at.at)?.filter(|_| verdict == Verdict::NotASlot) {
            Some(first) => {
                (Verdict::ClockChange, format!("{at} is a time that a clock change repeats; only {first} is a slot."))
            }
            None => (verdict, format!("{at} {rest}{nearest}.")),
        },
    };
    Ok(Why { workflow: id.into(), at, verdict, sentence, instance, before, after })
}

struct Case<'a> {
    row: WorkflowRow,
    schedules: Vec<(&'a TriggerRow, Schedule)>,
    fault: Option<String>,
    clock: Zone,
    now: Time,
}

impl Case<'_> {
    fn each(&self, ask: impl Fn(&Schedule) -> Result<Option<Slot>, String>) -> Result<Vec<Slot>> {
        let answers = self.schedules.iter().filter_map(|(_, schedule)| ask(schedule).transpose());
        answers.collect::<Result<_, _>>().map_err(Error::Conflict)
    }

    fn last(&self, until: Time) -> Result<Option<Slot>> {
        Ok(self.each(|schedule| schedule.last(Time(-1), until))?.into_iter().max_by_key(|slot| slot.at))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>> {
        Ok(self.each(|schedule| schedule.next(after))?.into_iter().min_by_key(|slot| slot.at))
    }

    /// A date, or a time without its seconds, stands for its first slot if it has one.
    fn time(&self, typed: Option<&str>) -> Result<(Time, Option<NaiveDateTime>)> {
        let Some(text) = typed else {
            return Ok((self.last(self.now)?.or(self.next(self.now)?).map_or(self.now, |slot| slot.at), None));
        };
        let at = Time::parse(text, Some(&self.clock)).map_err(Error::Invalid)?;
        let rest_of_unit = match (Time::parse_end(text, &self.clock).map_err(Error::Invalid)?, wall_time(text)) {
            (end, _) if end > at => end,
            (_, Some(wall)) if wall.second() == 0 && text.matches(':').count() == 1 => at + Millis(59_999),
            _ => at + Millis(if at.0 % 1000 == 0 { 999 } else { 0 }),
        };
        let own = self.next(Time(at.0 - 1))?.filter(|slot| slot.at <= rest_of_unit);
        let unlayered =
            self.each(|schedule| schedule.next_unlayered(Time(at.0 - 1)))?.into_iter().map(|slot| slot.at).min();
        let found = own.map(|slot| slot.at).or(unlayered.filter(|first| *first <= rest_of_unit)).unwrap_or(at);
        Ok((found, wall_time(text).filter(|_| found == at)))
    }

    fn is_in_gap(&self, wall: NaiveDateTime) -> bool {
        self.clock.instants(wall, ClockRules::new(OnGap::Skip, OnFold::Once)).next().is_none()
    }

    /// The slot in the first pass of a repeated time.
    fn first_pass(&self, at: Time) -> Result<Option<Slot>> {
        let first = self.clock.instants(self.clock.wall_time(at.utc()), ClockRules::default()).next();
        let Some(first) = first.map(|first| Time(first.timestamp_millis())).filter(|first| *first < at) else {
            return Ok(None);
        };
        Ok(self.last(first)?.filter(|slot| slot.at == first))
    }

    fn answer(&self, tx: &mut Tx<'_>, at: Time) -> Result<Answer> {
        let rows = tx.ledger_from(&self.row.id, at, 4 * limits::TRIGGERS)?;
        if let Some(row) = rows.iter().find(|row| row.slot == at && row.outcome != Outcome::Missed) {
            return self.spent(tx, row);
        }
        let mut owner = None;
        for entry @ (_, schedule) in &self.schedules {
            owner = owner.or(schedule.has(at).map_err(Error::Conflict)?.then_some(entry));
        }
        let is_its_end = |row: &LedgerRow| row.slot == at || row.first == Some(at);
        let is_inside = |row: &LedgerRow| owner.is_some_and(|(it, _)| it.id == row.trigger && it.anchor == row.anchor);
        let covers =
            |row: &&LedgerRow| row.first.is_some_and(|first| first <= at) && (is_its_end(row) || is_inside(row));
        if let Some(row) = rows.iter().find(covers) {
            let verdict = match row.cause {
                Cause::Disabled => Verdict::Disabled,
                Cause::Paused => Verdict::Paused,
                _ => Verdict::Missed,
            };
            return Ok((verdict, format!("was missed: {}", row.reason()), None));
        }
        let (verdict, rest) = match owner {
            Some((trigger, _)) => self.unspent(tx, trigger, at)?,
            None => self.no_slot(at)?,
        };
        Ok((verdict, rest, None))
    }

    fn spent(&self, tx: &mut Tx<'_>, row: &LedgerRow) -> Result<Answer> {
        let (verdict, rest) = match (row.outcome, row.instance) {
            (_, Some(id)) => {
                let how = match (row.cause, &row.detail) {
                    (Cause::Backfill, _) => " in a backfill".into(),
                    (_, Some(moved)) => format!(", with days off having moved {moved} to it,"),
                    _ => String::new(),
                };
                let fate = match tx.some_instances(vec![id])?.pop() {
                    None => "is no longer kept".into(),
                    Some(it) if it.status == Status::Queued && it.not_before > self.now => {
                        format!("waits out its jitter until {}", it.not_before.on(&self.clock))
                    }
                    Some(it) if it.held => "waits for an earlier one to end".into(),
                    Some(it) if it.ended_at.is_none() => format!("is {}", it.status),
                    Some(it) => {
                        let was = if it.status == Status::Cancelled { "was " } else { "" };
                        format!("{was}{}{}", it.status, it.error.map(|error| format!(": {error}")).unwrap_or_default())
                    }
                };
                (Verdict::Started, format!("started{how} as instance {id}, which {fate}"))
            }
            _ if row.cause == Cause::Moved => (
                Verdict::Moved,
                format!("is on a day off, so it was moved to {}", row.detail.as_deref().unwrap_or_default()),
            ),
            (Outcome::Failed, _) => (Verdict::Failed, format!("could not start: {}", row.reason())),
            _ => (Verdict::Skipped, format!("was skipped: {}", row.reason())),
        };
        Ok((verdict, rest, row.instance))
    }

    /// A slot of the schedule in effect that has no ledger row.
    fn unspent(&self, tx: &mut Tx<'_>, trigger: &TriggerRow, at: Time) -> Result<(Verdict, String)> {
        let (row, shown) = (&self.row, |at: Time| at.on(&self.clock));
        let noted = |note: Option<String>| note.map(|note| format!(" ({note})")).unwrap_or_default();
        let pruned = tx.pruned([&row.id])?.remove(&row.id);
        let is_pruned =
            pruned.as_ref().is_some_and(|span| span.meets(at, at) || (trigger.anchor < at && at < span.first));
        let not = if at > self.now { "will not start" } else { "did not start" };
        Ok(match (row.disabled_at, paused(tx)?, &trigger.fault) {
            _ if is_pruned => (Verdict::Pruned, "is older than the ledger, which `keep_ledger` has pruned".into()),
            _ if at <= trigger.cursor => {
                // Pruning raises the floor too.
                let since = shown(if pruned.is_some_and(|span| span.last == trigger.floor) {
                    trigger.anchor
                } else {
                    trigger.floor
                });
                (
                    Verdict::BeforeSave,
                    format!("is before the schedule was saved or enabled, at {since}; a backfill can start it"),
                )
            }
            (Some(since), ..) => (
                Verdict::Disabled,
                format!("{not}: the workflow is disabled since {}{}", shown(since), noted(row.note.clone())),
            ),
            _ if row.suspended => (Verdict::Suspended, format!("{not} while the workflow's file is gone")),
            (_, Some(pause), _) => (
                Verdict::Paused,
                format!("{not} while the site is paused, since {}{}", shown(pause.since), noted(pause.note)),
            ),
            (.., Some(fault)) => (Verdict::Fault, format!("{not} yet: {fault}")),
            _ if at > self.now => (Verdict::Ahead, "is a slot that is still ahead".into()),
            _ => (
                Verdict::Due,
                "is due, but no drain has run since; keep `downbeat run` up, or call `downbeat drain`".into(),
            ),
        })
    }

    fn no_slot(&self, at: Time) -> Result<(Verdict, String)> {
        for (_, schedule) in &self.schedules {
            match (schedule.unlayered(at).map_err(Error::Conflict)?, schedule.moved(schedule.on_its_clock(at))) {
                ((false, _), _) => {}
                ((_, false), _) => {
                    return Ok((Verdict::OutOfBounds, "is outside the schedule's `from` and `until`".into()));
                }
                (_, Some(to)) => return Ok((Verdict::Moved, format!("is on a day off, so its slot is moved to {to}"))),
                (_, None) => return Ok((Verdict::DayOff, "is on a day off, which `working_days` skips".into())),
            }
        }
        let (WorkflowRow { id, saved, .. }, not) = (&self.row, "did not start:");
        Ok(match (self.row.published, &self.fault) {
            _ if self.row.deleted => (Verdict::Deleted, format!("{not} the workflow is deleted")),
            (None, _) => {
                (Verdict::Unpublished, format!("{not} the workflow was never published; `downbeat publish {id}`"))
            }
            (_, Some(fault)) => (Verdict::Fault, format!("{not} {fault}")),
            (Some(published), _) if published != *saved => (
                Verdict::Unpublished,
                format!("is no slot of version {published}, and version {saved} is not published"),
            ),
            _ if self.schedules.is_empty() => {
                (Verdict::NoSchedule, "is not a slot: the workflow has no schedule".into())
            }
            _ => (Verdict::NotASlot, "is not a slot".into()),
        })
    }
}
