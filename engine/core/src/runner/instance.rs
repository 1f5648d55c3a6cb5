//! An instance while one transaction moves it on.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::attempt::{End, Finished, Job};
use super::definitions::Definition;
use super::progress::{Progress, State};
use super::streaks::{self, Verdict};
use super::values::Reader;
use super::{Shared, Trouble};
use crate::Result;
use crate::step::StepError;
use crate::store::{
    AT_ONCE, AttemptEnd, AttemptKey, AttemptOutcome, AttemptOutput, AttemptRow, InstanceRow, Json, ProgressRow, Status,
    Tx,
};
use crate::time::{Millis, Time};
use crate::workflow::{Incident, Role, Workflow};

/// What a transaction has to store, gathered so that it goes in batches.
#[derive(Default)]
pub struct Writes {
    instances: Vec<ProgressRow>,
    attempts: Vec<AttemptRow>,
    ends: Vec<AttemptEnd>,
    outputs: Vec<AttemptOutput>,
    /// The workflows that may have room for a held instance.
    freed: Vec<String>,
    troubles: Vec<Trouble>,
    verdicts: Vec<Verdict>,
    /// The running attempts that must stop, each as instance and node.
    pub stops: Vec<(i64, usize)>,
    pub ended: Vec<Ended>,
    /// Left waiting for a seat, or for a retry's delay.
    pub stalled: Vec<i64>,
}

pub struct Ended {
    pub instance: i64,
    pub workflow: String,
    pub status: Status,
    pub error: Option<String>,
    pub took: Millis,
}

impl Writes {
    pub fn store(&mut self, tx: &mut Tx<'_>, shared: &Shared) -> Result<()> {
        tx.update(&std::mem::take(&mut self.instances))?;
        tx.insert(&std::mem::take(&mut self.attempts))?;
        tx.update(&std::mem::take(&mut self.ends))?;
        tx.update(&std::mem::take(&mut self.outputs))?;
        super::release_held(tx, std::mem::take(&mut self.freed))?;
        // First, so that an alert can say that its failure has disabled the workflow.
        streaks::count(tx, shared, std::mem::take(&mut self.verdicts))?;
        super::raise(tx, shared, std::mem::take(&mut self.troubles))
    }
}

pub struct Instance<'a, 't> {
    tx: &'a mut Tx<'t>,
    shared: &'a Shared,
    writes: &'a mut Writes,
    definition: Arc<Definition>,
    known: HashMap<usize, Option<Value>>,
    pub progress: Progress,
    pub row: InstanceRow,
}

impl<'a, 't> Instance<'a, 't> {
    pub fn open(tx: &'a mut Tx<'t>, shared: &'a Shared, writes: &'a mut Writes, mut row: InstanceRow) -> Result<Self> {
        let (definition, progress) = (shared.definitions.get(tx, &row)?, std::mem::take(&mut row.progress.0));
        Ok(Self { tx, shared, writes, definition, known: HashMap::new(), progress, row })
    }

    pub fn workflow(&self) -> &Workflow {
        &self.definition.workflow
    }

    fn parts(&mut self) -> (&mut Progress, &Workflow, Reader<'_, 't>) {
        let Self { tx, shared, writes, definition, known, progress, row } = self;
        let workflow = &definition.workflow;
        (progress, workflow, Reader { tx, shared, workflow, row, known, attempts: &mut writes.attempts })
    }

    pub fn settle(&mut self) -> Result<()> {
        let now = self.tx.now;
        let (progress, workflow, mut reader) = self.parts();
        progress.settle(workflow, &mut reader, now)
    }

    pub fn signal(&mut self, node: usize, since: Time, data: Value) {
        let (progress, workflow, mut reader) = self.parts();
        progress.conclude(workflow, node, &mut reader, since, Ok(data));
    }

    pub fn finish(&mut self, finished: &Finished) {
        let (AttemptKey { instance, node, number }, now) = (finished.key, self.tx.now);
        let workflow = &self.definition.workflow;
        let (outcome, error, value) = match finished.end.clone() {
            End::Completed(value) => (AttemptOutcome::Completed, None, Some(value)),
            End::Interrupted(why) => {
                (AttemptOutcome::Interrupted, Some(StepError::new(format!("interrupted: {why}"))), None)
            }
            End::Failed(error) if self.progress.must_stop(workflow, node) => {
                let stopped = StepError::lasting(format!("stopped: {}", self.progress.stop_reason()));
                (AttemptOutcome::Cancelled, Some(stopped), error.value)
            }
            End::Failed(mut error) => {
                let value = error.value.take();
                (AttemptOutcome::Failed, Some(error), value)
            }
        };
        match &error {
            Some(error) => self.progress.fall_short(workflow, node, error, now),
            None => {
                self.progress.complete(node);
                self.known.insert(node, value.clone());
            }
        }
        let error = error.map(|error| error.message);
        let value = value.map(Json);
        self.writes.ends.push(AttemptEnd { instance, node, number, outcome, ended_at: now, error, value });
        let output = finished.output.clone().map(Json);
        self.writes.outputs.extend(output.map(|output| AttemptOutput { instance, node, number, output }));
    }

    /// Begins an attempt of a step that is ready.
    pub fn begin(&mut self, node: usize) -> AttemptKey {
        let (instance, number) = (self.row.id, self.progress.begin(node));
        self.writes.attempts.push(AttemptRow {
            instance,
            node,
            number,
            outcome: AttemptOutcome::Running,
            started_at: self.tx.now,
            ended_at: None,
            pruned: false,
            error: None,
            value: None,
            output: None,
        });
        AttemptKey { instance, node, number }
    }

    /// All that a worker needs for an attempt that has begun.
    pub fn job(&mut self, key: AttemptKey) -> Result<Job> {
        let (site, created_at) = (self.tx.site()?, self.row.created_at.0.to_string());
        // With the time, an instance of a restored backup is not taken for the one that had its id before.
        let parts = [site.uid(), &key.instance.to_string(), &created_at, &self.definition.workflow.nodes[key.node].id];
        Ok(Job {
            key,
            idempotency_key: crate::source::digest(parts),
            site: site.settings.clone(),
            tenant: self.row.tenant.clone(),
            tries: self.progress.tries(key.node),
            definition: self.definition.clone(),
            scope: self.parts().2.scope_of(key.node)?,
        })
    }

    /// `has_tried_seats` says that the steps that are still ready found no seat.
    pub fn close(mut self, has_tried_seats: bool) -> Result<()> {
        let (definition, now) = (self.definition.clone(), self.tx.now);
        let workflow = &definition.workflow;
        let (status, error) = self.progress.sum_up(workflow, now);
        let has_ended = matches!(status, Status::Completed | Status::Failed | Status::Cancelled);
        let result = if status == Status::Completed { self.result()? } else { None };
        let Self { writes, progress, mut row, .. } = self;

        let running: Vec<_> =
            (0..workflow.nodes.len()).filter(|node| progress.state(*node) == State::Running).collect();
        let stopping = running.iter().filter(|node| progress.must_stop(workflow, **node));
        writes.stops.extend(stopping.map(|node| (row.id, *node)));
        let is_ready = !progress.ready(workflow).is_empty();
        row.blocked = is_ready && has_tried_seats;
        row.wake_at = if is_ready && !has_tried_seats { Some(AT_ONCE) } else { progress.wake_at(workflow) };
        writes.stalled.extend((row.blocked || (status == Status::Running && running.is_empty())).then_some(row.id));
        if !matches!(status, Status::Queued | Status::Cancelled) {
            row.started_at.get_or_insert(now);
        }
        if has_ended {
            (row.ended_at, row.wake_at, row.late_at, row.held) = (Some(now), None, None, false);
            let has_failed = status == Status::Failed;
            let failure = error.clone().filter(|_| has_failed);
            writes.troubles.extend(failure.and_then(|error| Trouble::of(Incident::Failed, &row, error)));
            let counts = status != Status::Cancelled && row.backfill == 0;
            writes.verdicts.extend(workflow.pause_after.filter(|_| counts).map(|pause_after| {
                let (workflow, tenant) = (row.workflow.clone(), row.tenant.clone());
                Verdict { workflow, tenant, instance: row.id, has_failed, pause_after }
            }));
            let (workflow, took) = (row.workflow.clone(), now - row.started_at.unwrap_or(now));
            writes.freed.push(workflow.clone());
            writes.ended.push(Ended { instance: row.id, workflow, status, error: error.clone(), took });
        }
        writes.instances.push(InstanceRow { status, error, result, progress: Json(progress), ..row }.into());
        Ok(())
    }

    /// The last value on the main route.
    fn result(&mut self) -> Result<Option<Json<Value>>> {
        let (progress, workflow, mut reader) = self.parts();
        for (node, _) in workflow.nodes.iter().enumerate().rev().filter(|(_, node)| node.options.role == Role::Main) {
            if progress.state(node) == State::Completed
                && let Some(value) = reader.value(node)?
            {
                return Ok(Some(Json(value.clone())));
            }
        }
        Ok(None)
    }
}
