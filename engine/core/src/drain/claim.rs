//! The transaction that holds the promise: a slot's claim, its ledger row and its instance commit together.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::admission::{Admission, Decision, EarlyGates, Lineage, NewInstance, Refusal};
use crate::base::time::{Millis, Slot, Time};
use crate::catalog::note_stamps;
use crate::model::{Cause, Cursor, Incident, Missed, OnMissed, Passed};
use crate::runner::{self, Changes, Ended, Shared, Starter, Trouble};
use crate::schedule::DueSlot;
use crate::store::{LedgerRow, Outcome, Pause, PrunedRow, TriggerRow, Tx};

/// How long a trigger rests after its plugin has failed.
pub const AFTER_FAULT: Millis = Millis::seconds(60);
/// How long a backlog waits for room.
const AFTER_FULL: Millis = Millis::seconds(5);

pub struct Planned {
    pub trigger: TriggerRow,
    pub plan: Result<ClaimPlan, String>,
    pub now: Time,
}

/// A [`Plan`](crate::model::Plan), with all else that the plugin had to be asked.
pub struct ClaimPlan {
    /// Its missed stretch, in parts around the skipped slots.
    pub passed: Vec<Passed>,
    pub cursor: Cursor,
    pub due: Vec<DueSlot>,
    /// The first slot after these.
    pub next: Option<Time>,
    /// When the process came up, under `run`, on the schedule's clock.
    pub up_since: Option<Slot>,
}

#[derive(Default)]
pub struct Claimed {
    pub ledger: Vec<LedgerRow>,
    /// Each workflow that has a new fault, and the fault.
    pub faults: Vec<(String, String)>,
    /// The new instances that had nothing to run.
    pub ended: Vec<Ended>,
}

impl Claimed {
    pub fn add(&mut self, mut other: Self) {
        self.ledger.append(&mut other.ledger);
        self.faults.append(&mut other.faults);
        self.ended.append(&mut other.ended);
    }
}

pub fn claim(
    tx: &mut Tx<'_>,
    shared: &Shared,
    mut plans: Vec<Planned>,
    gates: EarlyGates,
    starter: &Starter,
) -> Result<Claimed> {
    let revisions = tx.revisions(plans.iter().map(|it| &it.trigger.workflow))?;
    let revisions: HashMap<_, _> = revisions.iter().map(|(workflow, id, number)| ((workflow, id), *number)).collect();
    plans.retain(|Planned { trigger, .. }| revisions.get(&(&trigger.workflow, &trigger.id)) == Some(&trigger.revision));
    if plans.is_empty() || tx.site()?.is_paused() {
        return Ok(Claimed::default());
    }
    let slots = plans.iter().flat_map(|it| it.plan.iter().flat_map(|plan| &plan.due).map(|due| (&it.trigger, due)));
    let mut claims = Claims::open(tx, slots, gates, starter.reserved_by())?;
    let mut triggers = Vec::with_capacity(plans.len());
    let mut faults = Vec::new();
    for Planned { mut trigger, plan, now } in plans {
        let (due_at, fault) = match plan {
            Ok(plan) => match claims.follow(tx, &mut trigger, &plan)? {
                None => (plan.next, None),
                Some(wait) => (Some(now + AFTER_FULL), Some(wait)),
            },
            Err(fault) => (Some(now + AFTER_FAULT), Some(fault)),
        };
        if let (None, Some(new)) = (&trigger.fault, &fault) {
            faults.push((trigger.workflow.clone(), new.clone()));
        }
        triggers.push(TriggerRow { due_at, fault, ..trigger });
    }
    note_stamps(tx, &shared.registry, &triggers)?;
    tx.move_cursors(triggers)?;
    let mut changes = starter.move_on(tx, shared, claims.admission.unstored())?;
    let ledger = claims.store(tx, shared, &mut changes)?;
    let (paused, others): (Vec<_>, Vec<_>) = ledger.iter().partition(|row| row.cause == Cause::Paused);
    let troubles: Vec<_> = others.into_iter().filter_map(trouble).collect();
    let has_troubles = !troubles.is_empty() || !paused.is_empty();
    runner::post_alert_of_pause(tx, paused.into_iter().filter_map(trouble).collect())?;
    runner::post_alerts(tx, troubles)?;
    if runner::post_late_alerts(tx)? || has_troubles {
        runner::deliver(tx, shared)?;
    }
    Ok(Claimed { ledger, faults, ended: changes.stored.ended })
}

fn trouble(row: &LedgerRow) -> Option<Trouble> {
    let incident = match row.outcome {
        Outcome::Failed => Incident::Failed,
        Outcome::Missed if row.cause != Cause::Mode => Incident::Missed,
        _ => return None,
    };
    let workflow = row.workflow.clone();
    let slot = Some(row.last_slot());
    let first_slot = row.first_slot();
    Some(Trouble {
        incident,
        workflow,
        tenant: None,
        slot,
        first_slot,
        reason: row.reason(),
        lineage: Lineage::default(),
    })
}

/// Which slots are spent, among some that were asked about.
pub struct Spent {
    rows: HashSet<(String, String, Time)>,
    /// Nobody can tell any more, so all slots in these spans count as spent.
    pub pruned: HashMap<String, PrunedRow>,
}

impl Spent {
    pub fn among<'a>(tx: &mut Tx<'_>, slots: impl Iterator<Item = (&'a TriggerRow, &'a DueSlot)>) -> Result<Self> {
        let mut asked = Vec::new();
        for (trigger, due) in slots {
            asked.extend(due.moved().chain([&due.slot]).map(|slot| (trigger.workflow.as_str(), slot.at)));
        }
        let latest_pruned = tx.site()?.latest_pruned();
        let old: Vec<_> = asked.iter().filter(|(_, at)| Some(*at) <= latest_pruned).map(|(id, _)| id).collect();
        Ok(Self { pruned: if old.is_empty() { HashMap::new() } else { tx.pruned(old)? }, rows: tx.spent(&asked)? })
    }

    fn has(&self, trigger: &TriggerRow, at: Time) -> bool {
        self.pruned.get(&trigger.workflow).is_some_and(|span| span.meets(at, at))
            || (!self.rows.is_empty() && self.rows.contains(&(trigger.workflow.clone(), trigger.id.clone(), at)))
    }

    /// Whether it is not skipped and has not started, neither here nor where an earlier calendar put it.
    pub fn leaves(&self, trigger: &TriggerRow, due: &DueSlot) -> bool {
        trigger.skip_at(due.slot.at).is_none()
            && !self.has(trigger, due.slot.at)
            && due.sources.iter().any(|source| !self.has(trigger, source.at))
    }
}

/// The slots that one transaction deals with.
pub struct Claims {
    pub spent: Spent,
    admission: Admission,
    reserved_by: Option<String>,
    ledger: Vec<LedgerRow>,
}

impl Claims {
    pub fn open<'a>(
        tx: &mut Tx<'_>,
        slots: impl Iterator<Item = (&'a TriggerRow, &'a DueSlot)> + Clone,
        gates: EarlyGates,
        reserved_by: Option<String>,
    ) -> Result<Self> {
        let admission = Admission::open_with(tx, slots.clone().map(|(trigger, _)| &trigger.workflow), gates)?;
        Ok(Self { spent: Spent::among(tx, slots)?, admission, reserved_by, ledger: Vec::new() })
    }

    /// Gives why the rest of the plan must wait, if it must.
    fn follow(&mut self, tx: &mut Tx<'_>, trigger: &mut TriggerRow, plan: &ClaimPlan) -> Result<Option<String>> {
        for passed in &plan.passed {
            self.ledger.push(match passed {
                Passed::Missed(missed) => missed_row(tx, trigger, *missed, plan.up_since)?,
                Passed::Skipped(skip) => LedgerRow::skipped(trigger, skip),
            });
        }
        trigger.move_to(plan.cursor);
        for due in &plan.due {
            if self.spent.leaves(trigger, due) {
                match self.admit(tx, trigger, NewInstance::for_slot(&trigger.id, &trigger.start.0, due))? {
                    // `all` promises every slot, so its backlog waits for room and spends nothing.
                    Decision::Refused(refusal)
                        if refusal.cause == Cause::Limit && trigger.start.0.on_missed == OnMissed::All =>
                    {
                        return Ok(Some(format!("its backlog waits, because {}", refusal.reason())));
                    }
                    decision => self.spend(trigger, due, Cause::Due, decision),
                }
            // Otherwise it has its row: a cursor that was pulled back meets slots again, and so does a backfill's.
            } else if !self.spent.has(trigger, due.slot.at) {
                let refusal = match trigger.skip_at(due.slot.at) {
                    Some(skip) => Refusal::new(Cause::ByHand, skip.note.as_deref().unwrap_or_default()),
                    None => Refusal::new(Cause::Spent, named(&due.sources)),
                };
                self.spend(trigger, due, Cause::Due, Decision::Refused(refusal));
            }
            trigger.move_to(plan.cursor.past(due.slot));
        }
        Ok(None)
    }

    pub fn admit(&mut self, tx: &mut Tx<'_>, trigger: &TriggerRow, new: NewInstance) -> Result<Decision> {
        self.admission.admit(tx, &trigger.workflow, NewInstance { reserved_by: self.reserved_by.clone(), ..new })
    }

    /// Spends the slot, and each instant that was moved to it.
    pub fn spend(&mut self, trigger: &TriggerRow, due: &DueSlot, cause: Cause, decision: Decision) {
        let row = |slot, outcome, cause, detail| LedgerRow { detail, ..LedgerRow::new(trigger, slot, outcome, cause) };
        let moved: Vec<_> = due.moved().copied().filter(|source| !self.spent.has(trigger, source.at)).collect();
        let mark = |source: &Slot| row(*source, Outcome::Skipped, Cause::Moved, Some(due.slot.to_string()));
        self.ledger.extend(moved.iter().map(mark));
        // A clock change can push a slot onto a day off, and so onto the instant that a later one is moved from.
        if trigger.start.0.working_days.is_some() {
            let key = |slot: &Slot| (trigger.workflow.clone(), trigger.id.clone(), slot.at);
            self.spent.rows.extend(moved.iter().chain([&due.slot]).map(key));
        }
        self.ledger.push(match decision {
            Decision::Admitted(instance) => {
                let detail = (!moved.is_empty()).then(|| named(&moved));
                LedgerRow { instance: Some(instance), ..row(due.slot, Outcome::Started, cause, detail) }
            }
            Decision::Refused(Refusal { cause: Cause::Limit, detail }) => {
                row(due.slot, Outcome::Failed, Cause::Limit, Some(detail))
            }
            Decision::Refused(Refusal { cause, detail }) => row(due.slot, Outcome::Skipped, cause, Some(detail)),
        });
    }

    /// `changes` are those to the new instances. Gives the ledger rows that people see.
    pub fn store(mut self, tx: &mut Tx<'_>, shared: &Shared, changes: &mut Changes) -> Result<Vec<LedgerRow>> {
        tx.drop_spent_skips(&mut self.ledger)?;
        tx.write_ledger(&mut self.ledger)?;
        let replacements = self.admission.store(tx)?;
        changes.store(tx, shared)?;
        runner::replace(tx, shared, replacements)?;
        self.ledger.retain(|row| row.cause != Cause::Moved);
        Ok(self.ledger)
    }
}

fn missed_row(tx: &mut Tx<'_>, trigger: &TriggerRow, missed: Missed, up_since: Option<Slot>) -> Result<LedgerRow> {
    let pause = tx.site()?.last_pause();
    let is_in_pause = pause.as_ref().is_some_and(|pause| pause.covers(missed.to.at));
    let cause = if is_in_pause && missed.cause != Cause::Mode { Cause::Paused } else { missed.cause };
    let mut row = LedgerRow::missed(trigger, Missed { cause, ..missed });
    if matches!(cause, Cause::Superseded | Cause::Late) {
        let mut why = why_no_drain(missed, up_since);
        if let Some(span) = pause.and_then(|pause| span_within(&pause, missed)) {
            why += &format!(", and {span} the site was paused");
        }
        row.detail = Some(row.detail.map_or(why.clone(), |grace| format!("{grace}: {why}")));
    }
    Ok(row)
}

fn why_no_drain(missed: Missed, up_since: Option<Slot>) -> String {
    match up_since {
        None => "the engine was down".into(),
        Some(up_since) if missed.from.at < up_since.at => format!("the engine was down until {up_since}"),
        Some(_) => {
            "the engine was up, but its machine slept, its store was away, or the workflow's file was gone".into()
        }
    }
}

/// The span of a pause that ended within the stretch, in words.
fn span_within(pause: &Pause, missed: Missed) -> Option<String> {
    let end = pause.to.filter(|end| (missed.from.at.0..=missed.to.at.0).contains(end))?;
    let shown = |at| Slot { at: Time(at), offset: missed.to.offset };
    Some(format!("from {} to {}", shown(pause.from), shown(end)))
}

fn named(slots: &[Slot]) -> String {
    match slots {
        [first, _, _, ..] => format!("{first} and {} more", slots.len() - 1),
        few => few.iter().map(Slot::to_string).collect::<Vec<_>>().join(" and "),
    }
}
