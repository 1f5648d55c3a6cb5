//! Looking at instances, and steering them.

use std::collections::HashMap;

use std::time::Duration;

use super::starting::check_data;
use super::waits::Waits;
use super::{Engine, page};
use crate::engine::access::Right;
use crate::engine::view::{InstanceDetail, InstanceView, Page};
use crate::model::Data;
use crate::model::progress::{State, Status};
use crate::store::{InstanceQuery, InstanceRow};
use crate::{Result, runner};

/// How long the answer to a request's signal waits for the conditions behind the wait.
const EVALUATION_TIMEOUT: Duration = Duration::from_secs(2);

impl Engine {
    /// Newest first.
    pub async fn instances(&self, query: InstanceQuery) -> Result<Page<InstanceView, i64>> {
        let list = self.read(Right::Read, move |tx, shared| {
            query.workflow.as_ref().map(|id| tx.workflow_or_deleted(id)).transpose()?;
            let fetch = |before: Option<_>, limit| {
                tx.instances(&InstanceQuery { before: before.or(query.before), limit, ..query.clone() })
            };
            let Page { mut items, mut next } = page(query.limit, |row: &InstanceRow| row.id, fetch)?;
            let filled = tx.fill_results(&mut items)?;
            if filled < items.len() {
                items.truncate(filled);
                next = items.last().map(|row| row.id);
            }
            let waits = Waits::of(tx, shared, &items)?;
            let view = |row| InstanceView::new(waits.of_instance(&row), row, &shared.secrets.password);
            Ok(Page { items: items.into_iter().map(view).collect(), next })
        });
        list.await
    }

    /// The ids and statuses of each workflow's latest instances, newest first.
    pub async fn latest(&self, workflows: Vec<String>, count: usize) -> Result<HashMap<String, Vec<(i64, Status)>>> {
        self.read(Right::Read, move |tx, _| {
            workflows.into_iter().map(|id| tx.latest_statuses(&id, count).map(|latest| (id, latest))).collect()
        })
        .await
    }

    pub async fn instance(&self, id: i64) -> Result<InstanceDetail> {
        let detail = self.read(Right::Read, move |tx, shared| {
            let row = tx.instance(id)?;
            let definition = shared.definitions.get(tx, &row.workflow, row.version)?;
            let waits = Waits::of(tx, shared, std::slice::from_ref(&row))?;
            InstanceDetail::new(row, &definition.workflow, tx.attempts(id)?, &waits, &shared.secrets.password)
        });
        detail.await
    }

    /// Ends a wait, whose value is then `data`.
    pub async fn signal(&self, id: i64, step: Option<String>, data: Data) -> Result<()> {
        let data = check_data(&data)?;
        let reserved_by = self.reservation();
        let signal = self.write(Right::Operate, move |tx, shared| {
            tx.reserve_instance(id, reserved_by.as_deref())?;
            runner::signal(tx, shared, id, step.as_deref(), data)
        });
        signal.await?;
        if self.member.as_ref().is_some_and(|member| member.identity.row.is_server()) {
            // The signal stands whatever comes of this.
            let _ = tokio::time::timeout(EVALUATION_TIMEOUT, self.decided(id)).await;
        }
        Ok(())
    }

    /// Waits until the instance shows which way its flows go.
    async fn decided(&self, id: i64) -> Result<()> {
        let mut changes = self.changes();
        loop {
            changes.mark_unchanged();
            let progress = self.shared.store.read(move |tx| tx.instance(id)).await?.progress.0;
            if !progress.states().any(|state| matches!(state, State::Undecided | State::Emitting)) {
                return Ok(());
            }
            let _ = changes.changed().await;
        }
    }

    /// The instance ends once its running steps have stopped.
    pub async fn cancel(&self, id: i64) -> Result<()> {
        self.write(Right::Operate, move |tx, shared| runner::cancel(tx, shared, id)).await
    }

    /// Resumes a failed instance at its failed step.
    pub async fn retry(&self, id: i64) -> Result<()> {
        let reserved_by = self.reservation();
        let retry = self.write(Right::Operate, move |tx, shared| {
            tx.reserve_instance(id, reserved_by.as_deref())?;
            runner::retry(tx, shared, id)
        });
        retry.await
    }
}
