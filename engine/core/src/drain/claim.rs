//! The transaction that holds the promise: a slot's claim, its ledger row and its instance commit together.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::registry::Registry;
use crate::runner::{Admission, NewInstance, Refusal};
use crate::schedule::{Cause, Plan};
use crate::store::{LedgerRow, Outcome, TriggerRow, Tx};
use crate::time::{Millis, Slot, Time};
use crate::workflow::OnMissed;

/// How long a trigger rests after its plugin has failed.
const AFTER_FAULT: Millis = Millis::seconds(60);
/// How long a backlog waits for room.
const AFTER_FULL: Millis = Millis::seconds(5);

pub struct Planned {
    pub trigger: TriggerRow,
    /// The first slot after the plan, and the plan.
    pub plan: Result<(Option<Time>, Plan), String>,
    pub now: Time,
}

#[derive(Default)]
pub struct Claimed {
    pub ledger: Vec<LedgerRow>,
    /// Each workflow that has a new fault, and the fault.
    pub faults: Vec<(String, String)>,
}

pub fn claim(tx: &mut Tx<'_>, registry: &Registry, mut plans: Vec<Planned>) -> Result<Claimed> {
    let revisions = tx.revisions(plans.iter().map(|it| &it.trigger.workflow))?;
    let revisions: HashMap<_, _> = revisions.iter().map(|(workflow, id, number)| ((workflow, id), *number)).collect();
    plans.retain(|Planned { trigger, .. }| revisions.get(&(&trigger.workflow, &trigger.id)) == Some(&trigger.revision));

    let due = |planned: &Planned| planned.plan.as_ref().map_or(Vec::new(), |(_, plan)| plan.due.clone());
    let slots = plans.iter().flat_map(|it| due(it).into_iter().map(|slot| (it.trigger.workflow.as_str(), slot.at)));
    let spent = tx.spent(&slots.collect::<Vec<_>>())?;
    let admission = Admission::open(tx, plans.iter().map(|it| &it.trigger.workflow))?;
    let mut claims = Claims { admission, spent, claimed: Claimed::default() };
    let mut triggers = Vec::new();
    for Planned { mut trigger, plan, now } in plans {
        let (due_at, fault) = match plan {
            Ok((next, plan)) => match claims.follow(tx, &mut trigger, plan)? {
                None => (next, None),
                Some(wait) => (Some(now + AFTER_FULL), Some(wait)),
            },
            Err(fault) => (Some(now + AFTER_FAULT), Some(fault)),
        };
        let new_fault = fault.clone().filter(|_| trigger.fault.is_none());
        claims.claimed.faults.extend(new_fault.map(|fault| (trigger.workflow.clone(), fault)));
        triggers.push(TriggerRow { due_at, fault, ..trigger });
    }
    let Claims { admission, mut claimed, .. } = claims;
    super::note_stamps(tx, registry, &triggers)?;
    tx.move_cursors(triggers)?;
    tx.write_ledger(&mut claimed.ledger)?;
    admission.store(tx)?;
    Ok(claimed)
}

struct Claims {
    admission: Admission,
    spent: HashSet<(String, String, Time)>,
    claimed: Claimed,
}

impl Claims {
    /// Gives why the rest of the plan must wait, if it must.
    fn follow(&mut self, tx: &mut Tx<'_>, trigger: &mut TriggerRow, plan: Plan) -> Result<Option<String>> {
        self.claimed.ledger.extend(plan.missed.map(|missed| LedgerRow::missed(trigger, missed)));
        trigger.move_to(plan.cursor);
        for slot in plan.due {
            // A cursor that was pulled back meets slots again. They have their row.
            if self.spent.is_empty() || !self.spent.contains(&(trigger.workflow.clone(), trigger.id.clone(), slot.at)) {
                let row = self.start(tx, trigger, slot)?;
                // `all` promises every slot, so its backlog waits for room and spends nothing.
                if row.cause == Cause::Limit && trigger.start.0.on_missed == OnMissed::All {
                    return Ok(Some(format!("its backlog waits, because {}", row.reason())));
                }
                self.claimed.ledger.push(row);
            }
            trigger.move_to(plan.cursor.past(slot));
        }
        Ok(None)
    }

    fn start(&mut self, tx: &mut Tx<'_>, trigger: &TriggerRow, slot: Slot) -> Result<LedgerRow> {
        let new = NewInstance::for_slot(&trigger.id, &trigger.start.0, slot);
        let row = |outcome, cause, detail: Option<String>| LedgerRow {
            detail,
            ..LedgerRow::new(trigger, slot, outcome, cause)
        };
        Ok(match self.admission.admit(tx, &trigger.workflow, new)? {
            Ok(instance) => LedgerRow { instance: Some(instance), ..row(Outcome::Started, Cause::Due, None) },
            Err(Refusal::Twin(twin)) => row(Outcome::Skipped, Cause::Unique, Some(twin.to_string())),
            Err(Refusal::Full(most)) => row(Outcome::Failed, Cause::Limit, Some(most.to_string())),
        })
    }
}
