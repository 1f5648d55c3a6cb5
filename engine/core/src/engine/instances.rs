//! Looking at instances, and steering them.

use std::collections::HashMap;

use serde_json::Value;

use super::starting::check_data;
use super::{Engine, page};
use crate::access::Right;
use crate::store::{InstanceQuery, InstanceRow, Status};
use crate::view::{InstanceDetail, InstanceView, Page};
use crate::workflow::Data;
use crate::{Result, runner};

impl Engine {
    /// Newest first.
    pub async fn instances(&self, query: InstanceQuery) -> Result<Page<InstanceView, i64>> {
        let list = self.read(Right::Read, move |tx, shared| {
            query.workflow.as_ref().map(|id| tx.workflow_or_deleted(id)).transpose()?;
            let fetch = |before: Option<_>, limit| {
                tx.instances(&InstanceQuery { before: before.or(query.before), limit, ..query.clone() })
            };
            let Page { items, next } = page(query.limit, |row: &InstanceRow| row.id, fetch)?;
            let view = |row| InstanceView::new(row, &shared.secrets.password);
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
            let definition = shared.definitions.get(tx, &row)?;
            Ok(InstanceDetail::new(row, &definition.workflow, tx.attempts(id)?, &shared.secrets.password))
        });
        detail.await
    }

    /// Ends a wait, whose value is then `data`.
    pub async fn signal(&self, id: i64, step: Option<String>, data: Data) -> Result<()> {
        check_data(&data)?;
        self.write(Right::Operate, move |tx, shared| {
            runner::signal(tx, shared, id, step.as_deref(), Value::Object(data))
        })
        .await
    }

    /// The instance ends once its running steps have stopped.
    pub async fn cancel(&self, id: i64) -> Result<()> {
        self.write(Right::Operate, move |tx, shared| runner::cancel(tx, shared, id)).await
    }

    /// Resumes a failed instance at its failed step.
    pub async fn retry(&self, id: i64) -> Result<()> {
        self.write(Right::Operate, move |tx, _| runner::retry(tx, id)).await
    }
}
