//! Instances, and the queues that they stand in.

use serde_json::Value;

use crate::runner::Progress;
use crate::store::record::{record, words};
use crate::store::tx::Filter;
use crate::store::{BATCH, Cell, Column, Json, Tx};
use crate::time::{Slot, Time};
use crate::workflow::Data;
use crate::{Error, Result};

words! {
    Status {
        Queued = "queued",
        Running = "running",
        Waiting = "waiting",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

record! {
    InstanceRow in "instances", key 1 {
        id: i64,
        workflow: String,
        version: i64,
        tenant: String,
        trigger: Option<String>,
        slot: Option<Time>,
        /// Of the schedule's clock, at the slot or else at `created_at`.
        clock_offset: i32,
        /// The same for equal tenants and start data.
        data_key: String,
        created_at: Time,
        status: Status,
        /// It waits for its turn under the workflow's `concurrency`.
        held: bool,
        /// It has a step that waits for a seat under `max_running_steps`.
        blocked: bool,
        /// When a runner must next look at it.
        wake_at: Option<Time>,
        started_at: Option<Time>,
        ended_at: Option<Time>,
        error: Option<String>,
        progress: Json<Progress>,
        data: Json<Data>,
        result: Option<Json<Value>>,
    }
}

record! {
    /// The part of an instance that changes.
    ProgressRow in "instances", key 1 {
        id: i64,
        status: Status,
        held: bool,
        blocked: bool,
        wake_at: Option<Time>,
        started_at: Option<Time>,
        ended_at: Option<Time>,
        error: Option<String>,
        progress: Json<Progress>,
        result: Option<Json<Value>>,
    }
}

impl InstanceRow {
    pub fn on_its_clock(&self, at: Time) -> Slot {
        Slot { at, offset: self.clock_offset }
    }
}

impl From<InstanceRow> for ProgressRow {
    fn from(row: InstanceRow) -> Self {
        let InstanceRow { id, status, held, blocked, wake_at, started_at, ended_at, error, progress, result, .. } = row;
        Self { id, status, held, blocked, wake_at, started_at, ended_at, error, progress, result }
    }
}

/// Which instances to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct InstanceQuery {
    pub workflow: Option<String>,
    pub before: Option<i64>,
    pub limit: usize,
}

impl Tx<'_> {
    pub fn instance(&mut self, id: i64) -> Result<InstanceRow> {
        let missing =
            || Error::Missing(format!("there is no instance {id}; `downbeat instances` shows those there are"));
        let found = self.select::<InstanceRow>("WHERE id = ?1", &[id.cell()])?.pop();
        found.filter(|row| self.sees(Some(&row.tenant))).ok_or_else(missing)
    }

    /// All of them, unless they are large.
    pub fn some_instances(&mut self, ids: Vec<i64>) -> Result<Vec<InstanceRow>> {
        if ids.is_empty() { Ok(Vec::new()) } else { self.select_some("WHERE id IN [?1]", &[Cell::Ints(ids)]) }
    }

    pub fn instances(&mut self, query: &InstanceQuery) -> Result<Vec<InstanceRow>> {
        let filter = Filter::default().and("workflow = ?", query.workflow.clone()).and("id < ?", query.before);
        let mut filter = filter.and("tenant = ?", self.tenant.clone());
        self.select_some(&filter.clause("id DESC", query.limit), &filter.parameters)
    }

    /// For each workflow, how many unfinished instances are held, and how many are not.
    pub fn count_unfinished(
        &mut self,
        workflows: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<(String, bool, u64)>> {
        let sql = "SELECT workflow, held, COUNT(*) FROM instances WHERE ended_at IS NULL AND workflow IN [?1]
                   GROUP BY workflow, held";
        self.query(sql, &[Cell::texts(workflows)])
    }

    pub fn count_unfinished_by_status(&mut self) -> Result<Vec<(Status, u64)>> {
        self.query("SELECT status, COUNT(*) FROM instances WHERE ended_at IS NULL GROUP BY status", &[])
    }

    /// An unfinished instance of the workflow with that key.
    pub fn unfinished_twin(&mut self, workflow: &str, data_key: &str) -> Result<Option<i64>> {
        let sql = "SELECT id FROM instances
                   WHERE ended_at IS NULL AND workflow = ?1 AND held IN (0, 1) AND data_key = ?2 LIMIT 1";
        self.value(sql, &[Cell::text(workflow), Cell::text(data_key)])
    }

    /// Those of the workflows that have a held instance.
    pub fn holding(&mut self, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<String>> {
        let sql = "SELECT id FROM workflows WHERE id IN [?1]
                   AND EXISTS (SELECT 1 FROM instances WHERE held = 1 AND workflow = workflows.id)";
        Ok(self.query(sql, &[Cell::texts(workflows)])?.into_iter().map(|(id,)| id).collect())
    }

    /// Lets the oldest held instances go, until `most` unfinished ones are not held.
    pub fn release_held(&mut self, workflow: &str, most: usize) -> Result<()> {
        let sql = "SELECT COUNT(*) FROM instances WHERE ended_at IS NULL AND workflow = ?1 AND held = 0";
        let room = most.saturating_sub(self.value(sql, &[Cell::text(workflow)])?.unwrap_or(0));
        let sql = "UPDATE instances SET held = 0, wake_at = 0
                   WHERE id IN (SELECT id FROM instances WHERE held = 1 AND workflow = ?1 ORDER BY id LIMIT ?2)";
        self.execute(sql, &[Cell::text(workflow), Cell::count(room)]).map(drop)
    }

    /// A batch of those whose time has come.
    pub fn woken_instances(&mut self) -> Result<Vec<InstanceRow>> {
        self.select_some("WHERE wake_at <= ?1 ORDER BY wake_at, id LIMIT ?2", &[self.now.cell(), Cell::count(BATCH)])
    }

    pub fn next_wake(&mut self) -> Result<Option<Time>> {
        self.value("SELECT MIN(wake_at) FROM instances WHERE wake_at IS NOT NULL", &[])
    }

    /// The workflows after `after` that have a blocked instance, each with its oldest. A long queue costs no more.
    pub fn blocked_workflows(&mut self, after: &str, limit: usize) -> Result<Vec<(String, i64)>> {
        let sql = "WITH RECURSIVE found (name) AS (
                       SELECT MIN(workflow) FROM instances WHERE blocked = 1 AND workflow > ?1
                       UNION ALL
                       SELECT (SELECT MIN(workflow) FROM instances WHERE blocked = 1 AND workflow > name)
                       FROM found WHERE name IS NOT NULL
                   )
                   SELECT name, (SELECT MIN(id) FROM instances WHERE blocked = 1 AND workflow = name)
                   FROM found WHERE name IS NOT NULL LIMIT ?2";
        self.query(sql, &[Cell::text(after), Cell::count(limit)])
    }

    /// Oldest first.
    pub fn blocked_instances(&mut self, workflow: &str, limit: usize) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM instances WHERE blocked = 1 AND workflow = ?1 ORDER BY id LIMIT ?2";
        Ok(self.query(sql, &[Cell::text(workflow), Cell::count(limit)])?.into_iter().map(|(id,)| id).collect())
    }

    /// Those of the instances that wait for a seat or, if `with_delays`, for a retry's delay.
    pub fn still_stalled(&mut self, ids: Vec<i64>, with_delays: bool) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM instances WHERE id IN [?1] AND (blocked = 1 OR (?2 + 0 = 1 AND status = 'running'
                   AND NOT EXISTS (SELECT 1 FROM leases WHERE instance = instances.id)))";
        Ok(self.query(sql, &[Cell::Ints(ids), with_delays.cell()])?.into_iter().map(|(id,)| id).collect())
    }
}
