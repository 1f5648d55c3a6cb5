//! One attempt of a step, from its lease to how it ended. It runs outside any transaction.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::leased::LeasedAttempt;
use super::scope::ScopeReader;
use super::task::{AttemptEnding, Job};
use crate::base::json::JsonText;
use crate::base::{digest, limits};
use crate::extend::step::{Output, Secrets, StepCall, StepError, StepType, Warnings};
use crate::model::{Action, Node};
use crate::store::COPIED;

pub struct StepAttempt {
    pub job: Job,
    pub node: usize,
    pub reader: ScopeReader,
    pub output: Output,
}

impl StepAttempt {
    fn node(&self) -> &Node {
        &self.job.instance.workflow().nodes[self.node]
    }

    /// The same on every attempt of this step of this instance.
    fn idempotency_key(&self) -> String {
        let row = &self.job.instance.row;
        // With the time, an instance of a restored backup is not taken for the one that had its id before.
        digest([&self.job.site_uid, &row.id.to_string(), &row.created_at.0.to_string(), &self.node().id])
    }

    pub async fn perform(self) -> AttemptEnding {
        let shared = &self.reader.shared;
        let action = &self.node().action;
        let step = shared.registry.step(action.kind()).map(Arc::as_ref);
        if self.job.lease.recovering {
            return self.recover(step).await;
        }
        let began = Instant::now();
        let result = match (step, action) {
            (Some(step), Action::Step { config, .. }) => self.run(step, config).await,
            _ => Err(StepError::lasting(format!("this build has no step type `{}`", action.kind()))),
        };
        shared.meter.step_ended(action.kind(), result.is_ok(), began.elapsed());
        let mut ending = storable(result, &shared.secrets);
        let printed = self.output.finish();
        if step.is_some_and(StepType::value_has_output) {
            // Later steps must read the output as it was, also where people are shown a mask.
            ending.value_has_output = ending.value.is_some() && printed == self.output.shown();
            if !ending.value_has_output {
                ending.value = ending.value.map(|value| printed.add_to(&value));
            }
        }
        ending
    }

    /// Ends what is left of an attempt that another worker began.
    async fn recover(&self, step: Option<&dyn StepType>) -> AttemptEnding {
        let lease = &self.job.lease;
        let node = &self.node().id;
        let why = "its engine died or stalled";
        tracing::warn!(workflow = lease.workflow, instance = lease.instance, "step `{node}` was interrupted: {why}");
        let trace = lease.trace.as_ref().map(|trace| &trace.0);
        if let Some(step) = step
            && trace.is_none_or(|trace| trace != COPIED)
        {
            step.recover(&self.idempotency_key(), trace).await;
        }
        AttemptEnding::interrupted(why)
    }

    async fn run(&self, step: &dyn StepType, config: &Value) -> Result<JsonText, StepError> {
        let call =
            self.call(step, config).await.map_err(|error| StepError::new(format!("could not begin: {error}")))?;
        let own_timeout = self.node().options.timeout;
        let Some(timeout) = own_timeout.or_else(|| step.default_timeout(&self.job.site)) else {
            return step.run(call).await;
        };
        let stop = call.stop.clone();
        let mut running = step.run(call);
        if let Ok(result) = tokio::time::timeout(timeout.to_std(), &mut running).await {
            return result;
        }
        if stop.is_cancelled() {
            return running.await;
        }
        stop.cancel();
        running.await.map_err(|error| {
            let retryable = own_timeout.is_some() || error.retryable;
            StepError { message: format!("timed out after {timeout}"), retryable, ..error }
        })
    }

    async fn call(&self, step: &dyn StepType, config: &Value) -> crate::Result<StepCall> {
        let reader = &self.reader;
        let node = self.node();
        let lease = &self.job.lease;
        let mut read = reader.read_by(self.node);
        read.retain(|other| reader.has_value(*other));
        let mut scope = reader.scope().await?;
        if !step.fetches_values() {
            scope.steps = reader.named(&read, &reader.values(read.clone()).await?);
        }
        let secrets = reader.shared.secrets.clone();
        let warnings =
            Warnings::new(lease.workflow.clone(), lease.instance, node.id.clone(), self.output.clone(), secrets);
        Ok(StepCall {
            node: node.id.clone(),
            config: config.clone(),
            file: self.job.instance.definition.file.clone(),
            scope,
            earlier_steps: read.iter().map(|other| self.job.instance.workflow().nodes[*other].id.clone()).collect(),
            site: self.job.site.clone(),
            number: self.job.instance.progress.tries(self.node),
            max_attempts: node.options.retry.map_or(1, |retry| retry.attempts),
            idempotency_key: self.idempotency_key(),
            output: self.output.clone(),
            warnings: Arc::new(warnings),
            stop: reader.stop.child_token(),
            attempt: Arc::new(LeasedAttempt { reader: reader.clone(), lease: lease.clone(), node: self.node }),
        })
    }
}

/// Masked, and within the limits.
fn storable(result: Result<JsonText, StepError>, secrets: &Secrets) -> AttemptEnding {
    let fit = |value| {
        let masked = secrets.mask_value(value);
        masked.check(limits::VALUE_BYTES).map(|()| masked)
    };
    match result.map(fit) {
        Ok(Ok(value)) => AttemptEnding { value: Some(value), ..AttemptEnding::default() },
        Ok(Err(why)) => AttemptEnding::failed(StepError::lasting(format!("its value {why}"))),
        Err(mut error) => {
            let value = error.value.take().and_then(|value| fit(value).ok());
            error.message = secrets.mask(&error.message);
            AttemptEnding { value, ..AttemptEnding::failed(error) }
        }
    }
}
