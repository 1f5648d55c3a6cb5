//! Starts past slots that are not spent. It claims them as a drain does, and leaves the cursor alone. If it is asked
//! to, it runs the spent ones anew.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::claim::{Claims, Spent};
use crate::admission::{Decision, EarlyGates, Lineage, NewInstance};
use crate::base::time::{Millis, Slot, Time};
use crate::base::{digest, limits};
use crate::model::{Cause, DEFAULT_TENANT, Slots};
use crate::runner::{Changes, Shared};
use crate::schedule::{DueSlot, Schedule};
use crate::store::{BATCH, Origin, TriggerRow, Tx};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct BackfillRequest {
    /// As they were typed, on the schedule's clock. Both are included, and `to` with its whole day, minute or second.
    pub from: String,
    pub to: String,
    /// How many instances may be under way at once.
    pub at_once: u32,
    /// Goes ahead even if a slot's work may have been done.
    pub force: bool,
    /// Also runs each spent slot anew, unless an instance is at work on it.
    pub again: bool,
    /// Refuses it unless the span still has the slots that this [`digest`](BackfillPlan::digest) stands for.
    pub plan: Option<String>,
}

/// The slots that a backfill has still to start, oldest first.
#[derive(Clone)]
pub struct BackfillPlan {
    pub(crate) workflow: String,
    at_once: u32,
    force: bool,
    triggers: Arc<[TriggerRow]>,
    slots: VecDeque<PlannedSlot>,
    pub(crate) spent: u64,
    pub(crate) failed: Vec<i64>,
}

#[derive(Clone)]
struct PlannedSlot {
    /// An index into the plan's.
    trigger: usize,
    due: DueSlot,
    /// `None` unless the slot is spent.
    rerun: Option<Rerun>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Rerun {
    /// The slot's latest instance.
    after: Option<i64>,
    is_unfinished: bool,
}

impl Rerun {
    /// For those of the slots that have an instance. They are in order.
    fn of_slots(tx: &mut Tx<'_>, workflow: &str, slots: &[PlannedSlot]) -> Result<HashMap<Time, Self>> {
        let mut found = HashMap::<_, Self>::new();
        let Some((first, last)) = slots.first().zip(slots.last()) else { return Ok(found) };
        let tenant = tx.workflow(workflow)?.tenant.unwrap_or(DEFAULT_TENANT.into());
        for instance in tx.instances_of_slots(workflow, &tenant, &(first.due.slot.at..last.due.slot.at + Millis(1)))? {
            let rerun = found.entry(instance.slot.unwrap_or_default()).or_default();
            rerun.after = rerun.after.max(Some(instance.id));
            rerun.is_unfinished |= !instance.status.has_ended();
        }
        Ok(found)
    }
}

impl BackfillPlan {
    pub fn new(tx: &mut Tx<'_>, shared: &Shared, id: &str, request: &BackfillRequest) -> Result<Self> {
        if !(1..=limits::BACKFILL_AT_ONCE).contains(&request.at_once) {
            return Err(Error::Invalid(format!("a backfill runs from 1 to {} at once", limits::BACKFILL_AT_ONCE)));
        }
        let triggers: Arc<[_]> = tx.triggers_of([id])?.into();
        if triggers.is_empty() {
            return Err(Error::Conflict(format!("workflow `{id}` has no schedule in effect, so it has no slots")));
        }
        let mut found = Vec::new();
        for (index, trigger) in triggers.iter().enumerate() {
            let schedule = Schedule::of(&shared.registry, trigger).map_err(Error::Conflict)?;
            let from = Time::parse(&request.from, Some(&schedule.clock)).map_err(Error::Invalid)?;
            let to = Time::parse_end_of_unit(&request.to, &schedule.clock).map_err(Error::Invalid)?;
            if to < from {
                return Err(Error::Invalid("the span ends before it begins; swap `from` and `to`".into()));
            }
            if !request.force && !request.again {
                refuse_doubt(tx, &triggers, &schedule, from, to)?;
            }
            let mut after = Time(from.0 - 1);
            while let Some(slot) = schedule.next(after).map_err(Error::Conflict)?.filter(|it| it.at <= to.min(tx.now)) {
                if found.len() == limits::COMING_SLOTS {
                    return Err(Error::Invalid(format!(
                        "the span has more than {} slots; take it in parts",
                        found.len()
                    )));
                }
                found.push(PlannedSlot {
                    trigger: index,
                    due: schedule.due(id, slot).map_err(Error::Conflict)?,
                    rerun: None,
                });
                after = slot.at;
            }
        }
        found.sort_by_key(|it| it.due.slot.at);
        let at_once = request.at_once;
        let force = request.force;
        let span = found.first().zip(found.last()).map(|(first, last)| (first.due.slot.at, last.due.slot.at));
        let failed = span
            .filter(|_| !request.again)
            .map(|(from, to)| tx.failed_within(id, from, to))
            .transpose()?
            .unwrap_or_default();
        let mut plan =
            Self { workflow: id.into(), at_once, force, triggers, slots: Default::default(), spent: 0, failed };
        for batch in found.chunks(BATCH) {
            let mut spent = Spent::among(tx, batch.iter().map(|it| (&plan.triggers[it.trigger], &it.due)))?;
            if force {
                spent.pruned.clear();
            }
            let earlier = if request.again { Rerun::of_slots(tx, id, batch)? } else { HashMap::new() };
            for it in batch {
                let rerun = earlier.get(&it.due.slot.at).copied().unwrap_or_default();
                if spent.leaves(&plan.triggers[it.trigger], &it.due) {
                    plan.slots.push_back(it.clone());
                } else if request.again && !rerun.is_unfinished {
                    plan.slots.push_back(PlannedSlot { rerun: Some(rerun), ..it.clone() });
                }
            }
        }
        plan.spent = (found.len() - plan.slots.len()) as u64;
        if request.plan.as_ref().is_some_and(|seen| *seen != plan.digest()) {
            return Err(Error::Conflict(format!(
                "the span's slots are not those that were planned, so nothing was started; it now has {}",
                plan.slots.len()
            )));
        }
        Ok(plan)
    }

    pub(crate) fn digest(&self) -> String {
        let name = |it: &PlannedSlot| {
            let rerun = it.rerun.map(|rerun| format!(" after {}", rerun.after.unwrap_or(0))).unwrap_or_default();
            format!("{} {}{rerun}", self.triggers[it.trigger].id, it.due.slot.at.0)
        };
        let slots: Vec<_> = self.slots.iter().map(name).collect();
        digest([&self.workflow, &slots.join(",")])
    }

    pub(crate) fn slots_left(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn reruns_left(&self) -> usize {
        self.slots.iter().filter(|it| it.rerun.is_some()).count()
    }

    pub fn is_done(&self) -> bool {
        self.slots.is_empty()
    }

    /// Each with its trigger's id.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (&str, Slot)> {
        self.slots.iter().map(|it| (self.triggers[it.trigger].id.as_str(), it.due.slot))
    }

    /// Takes off its first slots, as many as one transaction should claim.
    pub(crate) fn take(&mut self, most: usize) -> Self {
        let slots = self.slots.drain(..most.min(BATCH).min(self.slots.len())).collect();
        Self { workflow: self.workflow.clone(), triggers: self.triggers.clone(), slots, failed: Vec::new(), ..*self }
    }

    /// Gives the new instances. A slot that was spent or run anew since the plan was made is passed over.
    pub(crate) fn claim(&self, tx: &mut Tx<'_>, shared: &Shared, reserved_by: Option<String>) -> Result<Vec<i64>> {
        let stored = tx.triggers_of([&self.workflow])?;
        let is_same = |(a, b): (&TriggerRow, &TriggerRow)| a.id == b.id && a.has_schedule_of(b);
        if stored.len() != self.triggers.len() || !stored.iter().zip(&*self.triggers).all(is_same) {
            return Err(Error::Conflict(format!("the schedule of `{}` has changed; backfill again", self.workflow)));
        }
        refuse_excess(tx, &self.workflow, self.slots.len())?;
        let slots = Vec::from(self.slots.clone());
        let mut claims = Claims::open(
            tx,
            slots.iter().map(|it| (&self.triggers[it.trigger], &it.due)),
            EarlyGates::default(),
            reserved_by,
        )?;
        if self.force {
            claims.spent.pruned.clear();
        }
        let earlier =
            if self.reruns_left() > 0 { Rerun::of_slots(tx, &self.workflow, &slots)? } else { HashMap::new() };
        let mut started = Vec::new();
        for PlannedSlot { trigger, due, rerun } in &slots {
            let trigger = &self.triggers[*trigger];
            let new = NewInstance::for_slot(&trigger.id, &trigger.start.0, due).in_backfill(self.at_once);
            let new = match rerun {
                None if claims.spent.leaves(trigger, due) => new,
                Some(rerun) if earlier.get(&due.slot.at).copied().unwrap_or_default() == *rerun => NewInstance {
                    origin: Origin::Rerun,
                    lineage: Lineage { parent: rerun.after, ..Lineage::default() },
                    ..new
                },
                _ => continue,
            };
            let decision = claims.admit(tx, trigger, new)?;
            match &decision {
                Decision::Admitted(instance) => started.push(*instance),
                Decision::Refused(refusal) => {
                    let reason = refusal.reason();
                    return Err(Error::Conflict(format!("the backfill stops, because {reason}; run it again later")));
                }
            }
            if rerun.is_none() {
                claims.spend(trigger, due, Cause::Backfill, decision);
            }
        }
        claims.store(tx, shared, &mut Changes::default())?;
        Ok(started)
    }
}

/// Refuses to queue more instances than `max_unfinished` has room for.
pub fn refuse_excess(tx: &mut Tx<'_>, workflow: &str, wanted: usize) -> Result<()> {
    let most = u64::from(tx.settings()?.max_unfinished);
    let unfinished = tx.count_unfinished(workflow)?;
    if wanted as u64 <= most.saturating_sub(unfinished) {
        return Ok(());
    }
    Err(Error::Conflict(format!(
        "the backfill has {wanted} more to queue, but `max_unfinished` is {most} and `{workflow}` has {unfinished} \
         unfinished; take the span in parts, or raise that setting"
    )))
}

/// Refuses a span in which the ledger cannot show that a slot's work is still to be done.
fn refuse_doubt(tx: &mut Tx<'_>, triggers: &[TriggerRow], schedule: &Schedule, from: Time, to: Time) -> Result<()> {
    let id = &triggers[0].workflow;
    let shown = |at| schedule.on_its_clock(at);
    let is_current = |name: &str, anchor| triggers.iter().any(|it| it.id == name && it.anchor == anchor);
    let earlier = tx.timings_within(id, from, to)?.into_iter().find(|(name, anchor, _)| !is_current(name, *anchor));
    let doubt = match (earlier, tx.pruned([id])?.remove(id).filter(|span| span.meets(from, to))) {
        (Some((.., slot)), _) => {
            format!("an earlier timing of `{id}` started slots in this span, such as {}", shown(slot))
        }
        (_, Some(span)) => {
            format!("the ledger of `{id}` was pruned from {} to {}", shown(span.first), shown(span.last))
        }
        _ => return Ok(()),
    };
    Err(Error::Conflict(format!("{doubt}, so work could be done twice; narrow the span, or force it (`--force`)")))
}
