//! Instances, and the lists of them.

use std::collections::HashMap;

use serde_json::Value;

use crate::runner::Progress;
use crate::store::record::{record, words};
use crate::store::tx::Filter;
use crate::store::{Cell, Column, Json, Tx};
use crate::time::{Slot, Time};
use crate::workflow::{DEFAULT_TENANT, Data};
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

words! {
    /// What started an instance.
    Origin {
        Slot = "slot",
        Backfill = "backfill",
        Hand = "hand",
        Event = "event",
        Alert = "alert",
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
        /// The schedule's slot before this one, as a template shows it.
        previous_slot: Option<String>,
        origin: Origin,
        /// The instance that emitted its event, or that its alert is about.
        parent: Option<i64>,
        /// How many instances in a row led to it.
        depth: u32,
        /// An alert led to it, so it raises none.
        hushed: bool,
        /// It is held while another of its workflow and tenant is under way.
        alone: bool,
        /// How many of its backfill may be under way at once. 0 if it is of none.
        backfill: u32,
        /// The end of its jitter, or [`AT_ONCE`](super::AT_ONCE).
        not_before: Time,
        /// The same for equal tenants and start data.
        data_key: String,
        created_at: Time,
        status: Status,
        /// It waits for its turn, under `concurrency`, `overlap` or a backfill.
        held: bool,
        /// It has a step that waits for a seat under `max_running_steps`.
        blocked: bool,
        /// When a runner must next look at it.
        wake_at: Option<Time>,
        /// When an alert is due, if it is still unfinished.
        late_at: Option<Time>,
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
        late_at: Option<Time>,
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

    pub fn slot_or_start(&self) -> Slot {
        self.on_its_clock(self.slot.unwrap_or(self.created_at))
    }
}

impl From<InstanceRow> for ProgressRow {
    fn from(row: InstanceRow) -> Self {
        let InstanceRow {
            id,
            status,
            held,
            blocked,
            wake_at,
            late_at,
            started_at,
            ended_at,
            error,
            progress,
            result,
            ..
        } = row;
        Self { id, status, held, blocked, wake_at, late_at, started_at, ended_at, error, progress, result }
    }
}

/// Which instances to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct InstanceQuery {
    pub workflow: Option<String>,
    pub status: Option<Status>,
    pub before: Option<i64>,
    pub limit: usize,
}

impl Tx<'_> {
    pub fn instance(&mut self, id: i64) -> Result<InstanceRow> {
        let missing = || {
            Error::Missing(format!(
                "there is no instance {id}, or no longer; `downbeat instances` shows those there are"
            ))
        };
        let found = self.select::<InstanceRow>("WHERE id = ?1", &[id.cell()])?.pop();
        found.filter(|row| self.sees(Some(&row.tenant))).ok_or_else(missing)
    }

    /// All of them, unless they are large.
    pub fn some_instances(&mut self, ids: Vec<i64>) -> Result<Vec<InstanceRow>> {
        if ids.is_empty() { Ok(Vec::new()) } else { self.select_some("WHERE id IN [?1]", &[Cell::Ints(ids)]) }
    }

    pub fn instances(&mut self, query: &InstanceQuery) -> Result<Vec<InstanceRow>> {
        let filter = Filter::default().and("workflow = ?", query.workflow.clone()).and("id < ?", query.before);
        // A database uses a partial index only if the query repeats its condition.
        let (indexed, order) = match query.status {
            Some(Status::Failed | Status::Cancelled) => (Some("status IN ('failed', 'cancelled')"), "id DESC"),
            Some(Status::Completed) | None => (None, "id DESC"),
            // Few are unfinished, so it is quicker to sort them than to walk the table in order.
            Some(_) => (Some("ended_at IS NULL"), "id + 0 DESC"),
        };
        let mut filter = self.in_tenant(filter).and("status = ?", query.status).also(indexed);
        self.select_some(&filter.clause(order, query.limit), &filter.parameters)
    }

    fn in_tenant(&self, filter: Filter) -> Filter {
        let is_indexed = self.tenant.as_ref().is_some_and(|tenant| tenant != DEFAULT_TENANT);
        filter.and("tenant = ?", self.tenant.clone()).also(is_indexed.then_some("tenant <> 'default'"))
    }

    /// The ids and statuses of a workflow's latest instances, newest first.
    pub fn latest_statuses(&mut self, workflow: &str, limit: usize) -> Result<Vec<(i64, Status)>> {
        let filter = Filter::default().and("workflow = ?", Some(workflow.to_owned()));
        let mut filter = filter.and("tenant = ?", self.tenant.clone());
        self.query(&format!("SELECT id, status FROM instances {}", filter.clause("id DESC", limit)), &filter.parameters)
    }

    pub fn statuses(&mut self, ids: Vec<i64>) -> Result<HashMap<i64, Status>> {
        let sql = "SELECT id, status, tenant FROM instances WHERE id IN [?1]";
        let rows: Vec<(_, _, String)> = self.query(sql, &[Cell::Ints(ids)])?;
        Ok(rows
            .into_iter()
            .filter(|(.., tenant)| self.sees(Some(tenant)))
            .map(|(id, status, _)| (id, status))
            .collect())
    }

    /// The one that completed for the latest slot before this one's.
    pub fn completed_for_earlier_slot(&mut self, row: &InstanceRow) -> Result<Option<InstanceRow>> {
        let clause = "WHERE id = (
                          SELECT instance FROM ledger WHERE workflow = ?1 AND slot < ?2
                          AND (SELECT status FROM instances WHERE id = ledger.instance AND tenant = ?3) = 'completed'
                          ORDER BY slot DESC, id DESC LIMIT 1
                      )";
        Ok(self.select(clause, &[row.workflow.cell(), row.slot_or_start().at.cell(), row.tenant.cell()])?.pop())
    }

    /// The latest that was made before this one and completed, leaving out those of backfills.
    pub fn completed_before(&mut self, row: &InstanceRow) -> Result<Option<InstanceRow>> {
        let clause = "WHERE workflow = ?1 AND id < ?2 AND tenant || '' = ?3 AND status || '' = 'completed'
                      AND backfill = 0 ORDER BY id DESC LIMIT 1";
        Ok(self.select(clause, &[row.workflow.cell(), row.id.cell(), row.tenant.cell()])?.pop())
    }
}
