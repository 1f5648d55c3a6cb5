//! "Why didn't it run?", answered from the ledger, then the workflow's state, then its schedule.

mod day;
mod occurrences;

use chrono::NaiveDateTime;
use downbeat_plugin_api::{ClockRules, OnFold, OnGap, Zone};

use super::Engine;
use super::backfill::require_own_slots;
use super::waits::Waits;
use crate::base::time::{Millis, Slot, Time, wall_time};
use crate::base::{limits, typed_time};
use crate::engine::access::Right;
use crate::engine::view::{Stretch, Verdict, Why};
use crate::model::progress::Status;
use crate::model::{Cause, Slots, UNTIL_DISABLED};
use crate::runner::Shared;
use crate::schedule::{Absence, DroppedBy, Schedule};
use crate::store::{LedgerQuery, LedgerRow, Outcome, Pause, PrunedRow, TriggerRow, Tx, WorkflowRow};
use crate::{Error, Result};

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
    let row = tx.workflow_or_deleted(id)?;
    let triggers = tx.triggers_of([id])?;
    let parsed = triggers.iter().map(|trigger| Ok((trigger, Schedule::of(&shared.registry, trigger)?)));
    let (schedules, fault) = match parsed.collect::<Result<Vec<_>, String>>() {
        Ok(schedules) => (schedules, None),
        Err(fault) => (Vec::new(), Some(fault)),
    };
    let clock = match schedules.first() {
        Some((_, schedule)) => schedule.clock.clone(),
        None => {
            let site = tx.settings()?.timezone;
            let saved = tx.version(id, row.saved)?.definition.0.triggers;
            shared.registry.zones.require(saved.first().map_or(&site, |it| it.start.zone(&site)))?
        }
    };
    let case = Case { shared, row, schedules, fault, clock, now: tx.now };
    let as_time = typed.map(|text| typed_time::on_latest_day(text, case.clock.wall_time(case.now.utc())));
    if let Some(why) = occurrences::why(tx, &case, typed, as_time.as_deref())? {
        return Ok(why);
    }
    let typed = as_time.as_deref();
    let (at, wall) = case.time(tx, typed)?;
    let (verdict, rest, instance) = case.answer(tx, at)?;
    let before = case.last(Time(at.0 - 1))?;
    let after = case.next(at)?;
    let nearest = match (before, after) {
        _ if verdict != Verdict::NotASlot => String::new(),
        (Some(before), Some(after)) => format!("; the nearest are {before} and {after}"),
        (Some(only), None) | (None, Some(only)) => format!("; the nearest is {only}"),
        (None, None) => String::new(),
    };
    let at = at.on(&case.clock);
    let (verdict, mut sentence) = match wall.filter(|wall| case.is_in_gap(*wall)) {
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
    let mut day = Vec::new();
    let mut uncounted = Vec::new();
    if let Some(date) = typed.filter(|text| typed_time::date(text).is_some()) {
        let summary = day::summarize(tx, &case, date, at.at)?;
        sentence += &summary.sentences;
        day = summary.tallies;
        uncounted = summary.uncounted;
    }
    let stretch = if instance.is_none() { stretch_around(tx, id, at.at)? } else { None };
    Ok(Why { workflow: id.into(), at, verdict, sentence, instance, before, after, stretch, day, uncounted })
}

fn stretch_around(tx: &mut Tx<'_>, workflow: &str, at: Time) -> Result<Option<Stretch>> {
    let rows = tx.ledger_from(workflow, at, 4 * limits::TRIGGERS)?;
    Ok(rows.iter().find_map(|row| {
        let first = row.first_slot().filter(|first| first.at <= at)?;
        Some(Stretch { verdict: missed_verdict(row, false), first, last: row.last_slot() })
    }))
}

/// Of a slot in a missed stretch.
fn missed_verdict(stretch: &LedgerRow, was_paused: bool) -> Verdict {
    match stretch.cause {
        Cause::Disabled => Verdict::Disabled,
        Cause::Paused => Verdict::Paused,
        _ if was_paused => Verdict::Paused,
        _ => Verdict::Missed,
    }
}

fn explain(absence: &Absence) -> (Verdict, String) {
    match absence {
        Absence::OutOfBounds => (Verdict::OutOfBounds, "is outside the schedule's `from` and `until`".into()),
        Absence::DayOff => (Verdict::DayOff, "is on a day off, which `working_days` skips".into()),
        Absence::Moved { to } => (Verdict::Moved, format!("is on a day off, so its slot is moved to {to}")),
        Absence::Dropped { by, moved_to } => {
            let (verdict, rest) = match by {
                DroppedBy::Except => (Verdict::Excepted, "is at a time that `except` leaves out"),
                DroppedBy::Nth => (Verdict::NotNth, "is on a working day that `nth` does not pick"),
            };
            match moved_to {
                Some(to) => (verdict, format!("is on a day off, and would move to {to}, but that {rest}")),
                None => (verdict, rest.into()),
            }
        }
    }
}

/// What explains a slot that has no ledger row, beside its workflow's own state.
struct Hindrances {
    pruned: Option<PrunedRow>,
    last_pause: Option<Pause>,
}

struct Case<'a> {
    shared: &'a Shared,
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
    fn time(&self, tx: &mut Tx<'_>, typed: Option<&str>) -> Result<(Time, Option<NaiveDateTime>)> {
        let Some(text) = typed else { return Ok((self.latest(tx)?, None)) };
        let at = Time::parse(text, Some(&self.clock)).map_err(Error::Invalid)?;
        let rest_of_unit = Time::parse_end_of_unit(text, &self.clock).map_err(Error::Invalid)?;
        let own = self.next(Time(at.0 - 1))?.filter(|slot| slot.at <= rest_of_unit);
        let unlayered =
            self.each(|schedule| schedule.next_unlayered(Time(at.0 - 1)))?.into_iter().map(|slot| slot.at).min();
        let found = own.map(|slot| slot.at).or(unlayered.filter(|first| *first <= rest_of_unit));
        let ends = tx.ledger_from(&self.row.id, at, 1)?.pop().into_iter().flat_map(|row| [row.first, Some(row.slot)]);
        let found = self.or_recorded(found, ends.flatten().find(|end| (at..=rest_of_unit).contains(end)));

        let is_date = rest_of_unit - at > Millis(59_999);
        match (found, self.usual_time_in_gap(at)?) {
            (None, Some(wall)) if is_date || wall_time(text) == Some(wall) => {
                // A start type may put such a slot at the change itself.
                let at = Time::parse(&wall.to_string(), Some(&self.clock)).map_err(Error::Invalid)?;
                let is_change = |slot: &Slot| slot.offset != Time(slot.at.0 - 1).on(&self.clock).offset;
                let moved = self.last(at)?.filter(|slot| is_change(slot) && slot.local().date_naive() == wall.date());
                Ok((moved.map_or(at, |slot| slot.at), Some(wall)))
            }
            _ => Ok((found.unwrap_or(at), wall_time(text).filter(|_| found.is_none_or(|found| found == at)))),
        }
    }

    /// The latest slot, wherever it was moved.
    fn latest(&self, tx: &mut Tx<'_>) -> Result<Time> {
        let unmoved = self.each(|schedule| schedule.last_unmoved(self.now))?;
        let latest = unmoved.into_iter().chain(self.last(self.now)?).map(|slot| slot.at).max();
        let recorded = tx.ledger(&LedgerQuery { workflow: self.row.id.clone(), before: None, limit: 1 })?.pop();
        let latest = self.or_recorded(latest, recorded.map(|row| row.slot));
        Ok(latest.or(self.next(self.now)?.map(|slot| slot.at)).unwrap_or(self.now))
    }

    /// Before the timing in effect was saved, only the ledger knows what the slots were.
    fn or_recorded(&self, slot: Option<Time>, recorded: Option<Time>) -> Option<Time> {
        let since = self.schedules.iter().map(|(trigger, _)| trigger.anchor).min();
        if slot > since { slot } else { recorded.or(slot) }
    }

    /// The time of day of the slots around it, if a clock change skips that on the day of `at`.
    fn usual_time_in_gap(&self, at: Time) -> Result<Option<NaiveDateTime>> {
        let date = at.on(&self.clock).local().date_naive();
        let around = [self.last(at - Millis::DAY)?, self.next(at + Millis(Millis::DAY.0 / 2))?].into_iter().flatten();
        Ok(around.map(|slot| date.and_time(slot.local().time())).find(|wall| self.is_in_gap(*wall)))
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

    /// Of a slot that was moved, it tells what became of it there too.
    fn answer(&self, tx: &mut Tx<'_>, at: Time) -> Result<Answer> {
        let (verdict, rest, instance) = self.answer_here(tx, at)?;
        if verdict != Verdict::Moved {
            return Ok((verdict, rest, instance));
        }
        let row = tx.ledger_from(&self.row.id, at, 1)?.pop().filter(|row| row.slot == at && row.cause == Cause::Moved);
        let recorded = row.and_then(|row| Time::parse(&row.detail?, None).ok());
        let mut planned = self.schedules.iter().filter_map(|(_, schedule)| schedule.moved(schedule.on_its_clock(at)));
        match recorded.or(planned.next().map(|slot| slot.at)).filter(|to| *to <= self.now) {
            Some(to) => self
                .answer_here(tx, to)
                .map(|(_, there, instance)| (verdict, format!("{rest}; that {there}"), instance)),
            None => Ok((verdict, rest, instance)),
        }
    }

    fn answer_here(&self, tx: &mut Tx<'_>, at: Time) -> Result<Answer> {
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
            // A stretch has one cause, and a pause may have covered only a part of it.
            let was_paused = tx.site()?.last_pause().is_some_and(|pause| pause.covers(at));
            let verdict = missed_verdict(row, was_paused);
            let reason = if verdict == Verdict::Paused { Cause::Paused.reason("") } else { row.reason() };
            return Ok((verdict, format!("was missed: {reason}"), None));
        }
        let is_outdated = |row: &&LedgerRow| self.schedules.iter().all(|(trigger, _)| trigger.anchor != row.anchor);
        let stretch =
            rows.iter().filter(is_outdated).find_map(|row| Some((row.first_slot().filter(|it| it.at <= at)?, row)));
        if let Some((first, row)) = stretch {
            let span = format!("from {first} to {}, whose slots an earlier timing missed", row.last_slot());
            return Ok((Verdict::Missed, format!("is in the stretch {span}: {}", row.reason()), None));
        }
        let (verdict, rest) = match owner {
            Some((trigger, _)) => self.unspent(&self.hindrances(tx)?, trigger, at),
            None => self.no_slot(at)?,
        };
        Ok((verdict, rest, None))
    }

    fn spent(&self, tx: &mut Tx<'_>, row: &LedgerRow) -> Result<Answer> {
        let (verdict, mut rest) = match (row.outcome, row.instance) {
            (_, Some(id)) => {
                let how = match (row.cause, &row.detail) {
                    (Cause::Backfill, _) => " in a backfill".into(),
                    (_, Some(moved)) => format!(", with days off having moved {moved} to it,"),
                    _ => String::new(),
                };
                let fate = self.fate(tx, id)?;
                (Verdict::Started, format!("started{how} as instance {id}, which {fate}"))
            }
            _ if row.cause == Cause::Moved => (
                Verdict::Moved,
                format!("is on a day off, so it was moved to {}", row.detail.as_deref().unwrap_or_default()),
            ),
            (Outcome::Failed, _) => (Verdict::Failed, format!("could not start: {}", row.reason())),
            _ => (Verdict::Skipped, format!("was skipped: {}", row.reason())),
        };
        if let Some(latest) = tx.reruns(&row.workflow, row.slot, row.slot)?.pop() {
            rest += &format!("; it was run anew as instance {}, which {}", latest.id, self.fate(tx, latest.id)?);
        }
        Ok((verdict, rest, row.instance))
    }

    /// As words that follow "which".
    fn fate(&self, tx: &mut Tx<'_>, instance: i64) -> Result<String> {
        Ok(match tx.some_instances(vec![instance])?.pop() {
            None => "is no longer kept".into(),
            Some(it) if !tx.sees(Some(&it.tenant)) => "is another tenant's".into(),
            Some(it) if it.status == Status::Queued && it.not_before > self.now => {
                format!("waits out its jitter until {}", it.not_before.on(&self.clock))
            }
            Some(it) if it.ended_at.is_none() => {
                match Waits::of(tx, self.shared, std::slice::from_ref(&it))?.of_instance(&it) {
                    Some(awaited) => format!("is {}, and waits for {awaited}", it.status),
                    None => format!("is {}", it.status),
                }
            }
            Some(it) => {
                let was = if it.status == Status::Cancelled { "was " } else { "" };
                format!("{was}{}{}", it.status, it.error.map(|error| format!(": {error}")).unwrap_or_default())
            }
        })
    }

    fn hindrances(&self, tx: &mut Tx<'_>) -> Result<Hindrances> {
        Ok(Hindrances { pruned: tx.pruned([&self.row.id])?.remove(&self.row.id), last_pause: tx.site()?.last_pause() })
    }

    /// A slot of the schedule in effect that has no ledger row.
    fn unspent(
        &self,
        Hindrances { pruned, last_pause }: &Hindrances,
        trigger: &TriggerRow,
        at: Time,
    ) -> (Verdict, String) {
        let row = &self.row;
        let shown = |at: Time| at.on(&self.clock);
        let noted = |note: Option<String>| note.map(|note| format!(" ({note})")).unwrap_or_default();
        let until = |end: Option<Time>| end.map(|end| format!(" until {}", shown(end))).unwrap_or_default();
        let is_held = |pause: &&Pause| pause.to.is_none() && pause.until.is_none_or(|until| at < Time(until));
        let pause = last_pause.as_ref().filter(is_held);
        let disabled_at = row.disabled_at.filter(|_| row.disabled_until.is_none_or(|until| at <= until));
        let is_pruned =
            pruned.as_ref().is_some_and(|span| span.meets(at, at) || (trigger.anchor < at && at < span.first));
        let not = if at > self.now { "will not start" } else { "did not start" };
        if let Some(skip) = trigger.skip_at(at) {
            let tense = if at > self.now { "will be" } else { "was" };
            let reason = Cause::ByHand.reason(skip.note.as_deref().unwrap_or_default());
            return (Verdict::Skipped, format!("{tense} skipped: {reason}"));
        }
        match (disabled_at, pause, &trigger.fault) {
            _ if is_pruned => (Verdict::Pruned, "is older than the ledger, which `keep_ledger` has pruned".into()),
            _ if at <= trigger.cursor => {
                // Pruning raises the floor too.
                let since = shown(if pruned.as_ref().is_some_and(|span| span.last == trigger.floor) {
                    trigger.anchor
                } else {
                    trigger.floor
                });
                (
                    Verdict::BeforeSave,
                    format!("is before the schedule was saved, enabled or moved to a new site zone, at {since}; a backfill can start it"),
                )
            }
            // It was due before the disable, so that is not why.
            (Some(since), ..) if at <= since => match last_pause {
                Some(pause) if pause.covers(at) => (Verdict::Paused, format!("was missed: {}", Cause::Paused.reason(""))),
                _ => (Verdict::Missed, format!("was missed: {}", Cause::Down.reason(UNTIL_DISABLED))),
            },
            (Some(_), ..) if row.disabled_by.is_none() => {
                (Verdict::Disabled, format!("was missed: {}", Cause::Disabled.reason("")))
            }
            (Some(since), ..) => {
                let span = format!("since {}{}", shown(since), until(row.disabled_until));
                (Verdict::Disabled, format!("{not}: the workflow is disabled {span}{}", noted(row.note.clone())))
            }
            _ if row.suspended => (Verdict::Suspended, format!("{not} while the workflow's file is gone")),
            (_, Some(pause), _) => {
                let span = format!("since {}{}", shown(Time(pause.from)), until(pause.until.map(Time)));
                (Verdict::Paused, format!("{not} while the site is paused, {span}{}", noted(pause.note.clone())))
            }
            (.., Some(fault)) => (Verdict::Fault, format!("{not} yet: {fault}")),
            _ if at > self.now => (Verdict::Ahead, "is a slot that is still ahead".into()),
            _ => (
                Verdict::Due,
                "is due, but no drain has run since: the engine is down; keep `downbeat run` up, or call `downbeat drain`".into(),
            ),
        }
    }

    fn no_slot(&self, at: Time) -> Result<(Verdict, String)> {
        for (_, schedule) in &self.schedules {
            if let Some(absence) = schedule.absence(at).map_err(Error::Conflict)? {
                return Ok(explain(&absence));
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
