//! One attempt of a step, from its lease to how it ended. It runs outside any transaction.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::definitions::Definition;
use crate::settings::SiteSettings;
use crate::step::{
    Attempt, Captured, Output, Scope, StateChange, StateEntry, StateRequest, StepCall, StepError, StepType, Warnings,
};
use crate::store::{AttemptKey, AttemptOutput, Json, LeaseRow, StateChangeRow, StateRow, Tx};
use crate::workflow::Action;
use crate::{Error, Result, limits};

/// How often new output is stored, for those who follow it.
const FLUSH: Duration = Duration::from_millis(500);

pub struct Job {
    pub key: AttemptKey,
    pub definition: Arc<Definition>,
    pub scope: Scope,
    pub site: SiteSettings,
    pub tenant: String,
    pub tries: u32,
    pub idempotency_key: String,
}

#[derive(Clone)]
pub enum End {
    Completed(Value),
    Failed(StepError),
    Interrupted(&'static str),
}

#[derive(Clone)]
pub struct Finished {
    pub key: AttemptKey,
    pub end: End,
    /// `None` leaves what is stored.
    pub output: Option<Captured>,
}

pub async fn perform(shared: Arc<Shared>, job: Job, lease: LeaseRow, stop: CancellationToken) -> Finished {
    let (key, definition) = (job.key, job.definition.clone());
    let action = &definition.workflow.nodes[key.node].action;
    let step = shared.registry.step(action.kind());
    if lease.recovering {
        let (workflow, node) = (&lease.workflow, &definition.workflow.nodes[key.node].id);
        tracing::warn!(workflow, instance = key.instance, "step `{node}` was interrupted: its engine died or stalled");
        let trace = lease.trace.as_ref().map(|trace| &trace.0);
        if let Some(step) = step.filter(|_| trace.is_none_or(|trace| trace != crate::store::COPIED)) {
            step.recover(&job.idempotency_key, trace).await;
        }
        return Finished { key, end: End::Interrupted("its engine died or stalled"), output: None };
    }
    let (output, began) = (Output::new(shared.secrets.clone()), Instant::now());
    let end = match (step, action) {
        (Some(step), Action::Step { config, .. }) => {
            let tie = Arc::new(Tie { shared: shared.clone(), lease, tenant: job.tenant.clone() });
            run(step.as_ref(), config.clone(), job, tie, &output, stop).await
        }
        _ => Err(StepError::lasting(format!("this build has no step type `{}`", action.kind()))),
    };
    shared.meter.step_ended(action.kind(), end.is_ok(), began.elapsed());
    let storable = |value| {
        let masked = shared.secrets.mask_value(value);
        limits::to_json(&masked, limits::VALUE_BYTES).map(|_| masked)
    };
    let end = match end.map(storable) {
        Ok(Ok(value)) => End::Completed(value),
        Ok(Err(why)) => End::Failed(StepError::lasting(format!("its value {why}"))),
        Err(error) => {
            let message = shared.secrets.mask(&error.message);
            let value = error.value.and_then(|value| storable(value).ok());
            End::Failed(StepError { message, value, ..error })
        }
    };
    output.finish();
    Finished { key, end, output: Some(output.shown()).filter(|printed| *printed != Captured::default()) }
}

async fn run(
    step: &dyn StepType,
    config: Value,
    job: Job,
    tie: Arc<Tie>,
    output: &Output,
    stop: CancellationToken,
) -> Result<Value, StepError> {
    let node = &job.definition.workflow.nodes[job.key.node];
    let (own_timeout, stop) = (node.options.timeout, stop.child_token());
    let timeout = own_timeout.or_else(|| step.default_timeout(&job.site));
    let (workflow, secrets) = (tie.lease.workflow.clone(), tie.shared.secrets.clone());
    let warnings = Warnings::new(workflow, job.key.instance, node.id.clone(), output.clone(), secrets);
    let call = StepCall {
        node: node.id.clone(),
        config,
        file: job.definition.file.clone(),
        scope: job.scope,
        site: job.site,
        number: job.tries,
        max_attempts: node.options.retry.map_or(1, |retry| retry.attempts),
        idempotency_key: job.idempotency_key,
        output: output.clone(),
        warnings: Arc::new(warnings),
        stop: stop.clone(),
        attempt: tie.clone(),
    };
    let mut timed_out = None;
    let keep_time = async {
        if let Some(timeout) = timeout {
            tokio::time::sleep(timeout.to_std()).await;
            timed_out = Some(timeout).filter(|_| !stop.is_cancelled());
            stop.cancel();
        }
    };
    let end = tokio::select! {
        end = step.run(call) => end,
        ((), never) = async { tokio::join!(keep_time, tie.flush(output)) } => match never {},
    };
    end.map_err(|error| match timed_out {
        Some(timeout) => {
            let retryable = own_timeout.is_some() || error.retryable;
            StepError { message: format!("timed out after {timeout}"), retryable, ..error }
        }
        None => error,
    })
}

/// An attempt's way into the store, for as long as it holds its lease.
struct Tie {
    shared: Arc<Shared>,
    lease: LeaseRow,
    tenant: String,
}

impl Tie {
    async fn under_lease<T: Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&mut Tx<'_>, LeaseRow) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (key, worker, store) = (self.lease.key(), self.lease.worker.clone(), &self.shared.store);
        let work = move |tx: &mut Tx<'_>| match tx.lease(key, &worker)? {
            Some(lease) => work(tx, lease),
            None => Err(Error::Conflict("this attempt has lost its lease".into())),
        };
        if writes { store.write(work).await } else { store.read(work).await }
    }

    async fn flush(&self, output: &Output) -> std::convert::Infallible {
        let mut stored = 0;
        loop {
            tokio::time::sleep(FLUSH).await;
            let printed = output.printed();
            if printed > stored {
                let (AttemptKey { instance, node, number }, output) = (self.lease.key(), Json(output.shown()));
                let write =
                    self.under_lease(true, move |tx, _| tx.update(&[AttemptOutput { instance, node, number, output }]));
                stored = write.await.map_or(stored, |()| printed);
            }
        }
    }
}

#[async_trait]
impl Attempt for Tie {
    async fn leave_trace(&self, trace: Value) -> Result<(), String> {
        let note = |tx: &mut Tx<'_>, lease| tx.update(&[LeaseRow { trace: Some(Json(trace)), ..lease }]);
        match self.under_lease(true, note).await {
            Err(Error::Conflict(lost)) => Err(lost),
            // A store that is away for a moment is no reason to end work that is going well.
            _ => Ok(()),
        }
    }

    async fn state(&self, request: StateRequest) -> Result<Value, String> {
        let (name, tenant) = (request.check()?.map(String::from), self.tenant.clone());
        let answer = self.under_lease(name.is_some(), move |tx, lease| change_state(tx, lease, tenant, name, &request));
        answer.await.map_err(|error| error.to_string())
    }
}

fn change_state(
    tx: &mut Tx<'_>,
    lease: LeaseRow,
    tenant: String,
    name: Option<String>,
    request: &StateRequest,
) -> Result<Value> {
    let LeaseRow { instance, node, workflow, .. } = lease;
    let asked = Json((request.op, request.key.clone()));
    if let Some(earlier) = name.as_ref().map(|name| tx.state_change(instance, node, name)).transpose()?.flatten() {
        let reused = format!("this step has already used the name `{}` for another change of state", earlier.name);
        return if earlier.request == asked { Ok(earlier.answer.0) } else { Err(Error::Conflict(reused)) };
    }
    let stored = tx.state(&workflow, &tenant, &request.key)?;
    let keys = if stored.is_none() && name.is_some() { tx.count_state(&workflow, &tenant)? } else { 0 };
    let entry =
        stored.clone().map(|row| StateEntry { value: row.value.0, version: row.version, updated_at: row.updated_at });
    let (change, answer) = request.apply(entry, keys, tx.now).map_err(Error::Conflict)?;
    match change {
        StateChange::Keep => {}
        StateChange::Remove => tx.delete(stored.as_slice())?,
        StateChange::Put(StateEntry { value, version, updated_at }) => {
            tx.put(&[StateRow {
                workflow,
                tenant,
                key: request.key.clone(),
                version,
                updated_at,
                value: Json(value),
            }])?;
        }
    }
    let remembered =
        name.map(|name| StateChangeRow { instance, node, name, request: asked, answer: Json(answer.clone()) });
    tx.insert(remembered.as_slice()).map(|()| answer)
}
