//! A running step emits an event or starts a workflow. That is noted in the transaction that does it, so it is done once.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Result;
use crate::admission::{Admission, Lineage};
use crate::base::json::JsonText;
use crate::base::{digest, limits};
use crate::extend::step::services::{
    Begun, ChildEnding, Fault, FaultKind, Listener, Publication, StartRequest, Undelivered,
};
use crate::model::progress::{Heritage, Status};
use crate::model::{Action, Call};
use crate::runner::calls::{self, Child};
use crate::runner::events::{self, Emission, Growth, Outcome};
use crate::runner::instance::Instance;
use crate::runner::leased::LeasedAttempt;
use crate::runner::repair::{self, Retry};
use crate::runner::{Shared, Verdicts};
use crate::store::{Json, LeaseRow, Origin, Shards, StepStartRow, Tx, WorkflowRow, sees};

pub struct Starter {
    shared: Arc<Shared>,
    instance: Arc<Instance>,
    node: usize,
    attempt: u32,
    request: StartRequest,
    data: JsonText,
    digest: String,
}

pub enum Emitted {
    Delivered(Begun<Publication>),
    /// The transaction must commit all the same, since it has noted the storm.
    CutOff(Fault),
    /// Nothing was done, for want of these locks.
    Needs(Shards),
}

impl Starter {
    pub fn new(attempt: &LeasedAttempt, mut request: StartRequest) -> Result<Self, Fault> {
        // Start data is shown to people.
        let data = attempt.reader.shared.secrets.mask_value(request.check()?);
        request.data = serde_json::from_str(data.as_str()).unwrap_or_default();
        // The order of an object's members is no difference.
        let mut sorted = json!(request.data);
        sorted.sort_all_objects();
        let digest = digest([&request.target, &sorted.to_string()]);
        Ok(Self {
            shared: attempt.reader.shared.clone(),
            instance: attempt.reader.instance.clone(),
            node: attempt.node,
            attempt: attempt.lease.number,
            request,
            data,
            digest,
        })
    }

    /// For [`emit`](Self::emit), and before its transaction.
    pub async fn judge(&self) -> Result<Verdicts> {
        Verdicts::on(&self.shared, &self.request.target, || self.data.to_value()).await
    }

    pub fn emit(&self, tx: &mut Tx<'_>, verdicts: Verdicts) -> Result<Emitted, Fault> {
        if let Some(earlier) = self.earlier(tx)? {
            return Ok(Emitted::Delivered(earlier));
        }
        let row = &self.instance.row;
        let emission = Emission {
            instance: row.id,
            node: self.node,
            workflow: row.workflow_id().into(),
            event: self.request.target.clone(),
            data: self.data.as_str().into(),
            verdicts,
            tenant: row.tenant.clone(),
            lineage: Lineage::after(row),
            reserved_by: row.reserved_by.clone(),
        };
        let mut rows = tx.listeners(&emission.event)?;
        rows.retain(|listener| sees(Some(&row.tenant), listener.tenant.as_deref()));
        let shards = emission.shards(rows.iter().map(|row| &row.id));
        if !tx.locks.hold(shards) {
            return Ok(Emitted::Needs(shards));
        }
        let listeners = self.screen(tx, &rows)?;
        rows.retain(|row| listeners.iter().any(|it| it.workflow == row.id && it.objection.is_none()));

        let mut admission = Admission::open(tx, rows.iter().map(|row| &row.id))?;
        let outcome = events::start_unless_storm(tx, &self.shared, &mut admission, &emission, &rows)?;
        admission.store(tx)?;
        let Outcome::Delivered(emitted) = outcome else {
            let message = format!("`{}` was not emitted: {}", emission.event, events::storm(&emission));
            return Ok(Emitted::CutOff(FaultKind::ChainTooLong.because(message)));
        };
        let listeners: Vec<_> = listeners.into_iter().map(|candidate| candidate.with_outcome(&emitted)).collect();
        self.note(tx, Publication { listeners, depth: emission.lineage.depth }).map(Emitted::Delivered)
    }

    /// Finds what keeps each from starting, as far as that is known before its admission.
    fn screen(&self, tx: &mut Tx<'_>, rows: &[WorkflowRow]) -> Result<Vec<Candidate>> {
        let event = &self.request.target;
        let causes = if rows.is_empty() { Vec::new() } else { self.triggers_that_led_here(tx)? };
        let is_too_long = Lineage::after(&self.instance.row).depth >= limits::CHAIN;
        let mut candidates = Vec::new();
        for row in rows {
            let mut candidate = Candidate { workflow: row.id.clone(), trigger: String::new(), objection: None };
            let definition = match self.shared.definitions.get(tx, &row.id, row.published.unwrap_or(row.saved)) {
                Err(crate::Error::Unreadable(reason)) => {
                    candidates.push(Candidate { objection: Some(Undelivered::Refused(reason)), ..candidate });
                    continue;
                }
                definition => definition?,
            };
            let Some(trigger) = definition.workflow.listener(event) else { continue };
            candidate.trigger.clone_from(&trigger.id);
            if causes.contains(&(row.id.clone(), trigger.id.clone())) {
                candidate.objection = Some(Undelivered::Cycle("this trigger has itself led to the event".into()));
            } else if is_too_long {
                let why = format!("it would make a chain of more than {} instances", limits::CHAIN);
                candidate.objection = Some(Undelivered::ChainTooLong(why));
            }
            candidates.push(candidate);
        }
        Ok(candidates)
    }

    /// Each is an event's, with its workflow.
    fn triggers_that_led_here(&self, tx: &mut Tx<'_>) -> Result<Vec<(String, String)>> {
        let mut triggers = Vec::new();
        let mut next = Some(self.instance.row.top());
        for _ in 0..limits::CHAIN {
            let Some(row) = tx.readable_instances(Vec::from_iter(next))?.rows.pop() else { break };
            next = row.parent;
            if let (Origin::Event, Some(trigger)) = (row.origin, row.trigger) {
                triggers.push((row.workflow, trigger));
            }
        }
        Ok(triggers)
    }

    /// What [`start`](Self::start) and [`call`](Self::call) write, beside the caller's own rows.
    pub fn shards_of_child(&self) -> Shards {
        Shards::of(&self.request.target) | events::shard_of_chain(Lineage::after(&self.instance.row))
    }

    pub fn start(self, tx: &mut Tx<'_>) -> Result<Begun<i64>, Fault> {
        let call = Call { workflow: self.request.target.clone(), data: Value::Null, waits: false };
        self.start_once(tx, &call)
    }

    pub fn call(self, tx: &mut Tx<'_>, lease: LeaseRow) -> Result<Begun<i64>, Fault> {
        let call = Call { workflow: self.request.target.clone(), data: Value::Null, waits: true };
        tx.update(&[LeaseRow { awaited_calls: lease.awaited_calls + 1, ..lease }])?;
        let begun = self.start_once(tx, &call)?;
        if begun.is_repeat {
            self.resume_after_repair(tx, begun.started)?;
        }
        Ok(begun)
    }

    /// A step's own `retry` meets its child as that has ended. An operator's goes on to the child, once.
    fn resume_after_repair(&self, tx: &mut Tx<'_>, child: i64) -> Result<()> {
        let Instance { row: caller, progress, .. } = &*self.instance;
        let noted = tx.step_start(caller.id, &self.instance.step_key(self.node), &self.request.name)?;
        let Some(noted) = noted.filter(|noted| noted.attempt != self.attempt && progress.tries(self.node) == 1) else {
            return Ok(());
        };
        tx.update(&[StepStartRow { attempt: self.attempt, ..noted }])?;
        if let Some(child) = tx.some_instances(vec![child])?.pop()
            && matches!(child.status, Status::Failed | Status::Cancelled)
        {
            let seats = progress.seats_over(self.instance.workflow(), caller.id, self.node);
            tx.reserve_instance(child.id, caller.reserved_by.as_deref())?;
            repair::resume(tx, &self.shared, child, &Retry::default(), seats)?;
        }
        Ok(())
    }

    fn start_once(&self, tx: &mut Tx<'_>, call: &Call) -> Result<Begun<i64>, Fault> {
        if let Some(earlier) = self.earlier(tx)? {
            return Ok(earlier);
        }
        let id = &call.workflow;
        let mut child = Child::find(tx, &self.shared, &self.instance, self.node, call)?;
        let nodes = &child.definition.workflow.nodes;
        if call.waits && nodes.iter().any(|node| matches!(node.action, Action::Approval(_))) {
            let why = "it has an approval, which can take longer than a script may run; use `start`";
            return Err(calls::refusal(id, FaultKind::NeedsApproval, why));
        }
        // Unlike a node, a script can start any number of workflows.
        if let Growth::CutOff { .. } = events::grow_chain(tx, Lineage::after(&self.instance.row), 1)? {
            let why = format!("one instance may lead to no more than {} others", limits::EVENT_STORM);
            return Err(calls::refusal(id, FaultKind::ChainTooLong, &why));
        }
        // With its caller's slot, its payload would have more than the data.
        child.heritage = Heritage { slot: None, timezone: None, ..child.heritage };
        let instance = child.admit(tx, &self.shared, self.request.data.clone())?;
        self.note(tx, instance)
    }

    fn earlier<T: DeserializeOwned>(&self, tx: &mut Tx<'_>) -> Result<Option<Begun<T>>, Fault> {
        let step = self.instance.step_key(self.node);
        let Some(row) = tx.step_start(self.instance.row.id, &step, &self.request.name)? else { return Ok(None) };
        if row.request != self.digest {
            let message = format!("this step has already done `{}` with other data", self.request.name);
            return Err(FaultKind::NameReused.because(message));
        }
        let started =
            serde_json::from_value(row.answer.0).map_err(|error| FaultKind::Unreadable.because(error.to_string()))?;
        Ok(Some(Begun { started, is_repeat: true }))
    }

    fn note<T: Serialize>(&self, tx: &mut Tx<'_>, started: T) -> Result<Begun<T>, Fault> {
        tx.insert(&[StepStartRow {
            instance: self.instance.row.id,
            step: self.instance.step_key(self.node),
            name: self.request.name.clone(),
            attempt: self.attempt,
            request: self.digest.clone(),
            answer: Json(json!(started)),
        }])?;
        Ok(Begun { started, is_repeat: false })
    }
}

/// A workflow that listens for the event.
struct Candidate {
    workflow: String,
    trigger: String,
    objection: Option<Undelivered>,
}

impl Candidate {
    fn with_outcome(self, emitted: &events::Emitted) -> Listener {
        let Self { workflow, trigger, objection } = self;
        let started = emitted.started.iter().find(|started| started.workflow == workflow);
        let refused = emitted.refused.iter().find(|refused| refused.workflow == workflow);
        let instance = match (started, refused) {
            (Some(started), _) => Ok(started.instance),
            (_, Some(refused)) if refused.is_misfit => Err(Undelivered::Misfit(refused.reason.clone())),
            (_, Some(refused)) => Err(Undelivered::Refused(refused.reason.clone())),
            (None, None) => Err(objection.unwrap_or_else(|| Undelivered::Refused("it does not listen".into()))),
        };
        Listener { workflow, trigger, instance }
    }
}

/// `None` while the child goes on.
pub fn ending_of(tx: &mut Tx<'_>, child: i64) -> Result<Option<ChildEnding>> {
    if tx.statuses(vec![child])?.get(&child).is_some_and(|status| !status.has_ended()) {
        return Ok(None);
    }
    let mut rows = tx.some_instances(vec![child])?;
    tx.fill_results(&mut rows)?;
    let Some(row) = rows.pop() else { return Ok(Some(ChildEnding::Fallen("is no longer kept".into()))) };
    Ok(Some(match row.status {
        Status::Completed => ChildEnding::Completed(row.result.unwrap_or(Value::Null.into())),
        Status::Cancelled => ChildEnding::Fallen("was cancelled".into()),
        _ => ChildEnding::Fallen(format!("failed: {}", row.error.unwrap_or_default())),
    }))
}
