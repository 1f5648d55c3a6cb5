//! What is old enough to go, and what is kept of it.

use std::collections::HashMap;

use serde_json::Value;

use crate::Result;
use crate::store::record::record;
use crate::store::{Cell, Column, InstanceRow, Json, LedgerRow, Tx};
use crate::time::Time;

record! {
    /// The span of a workflow's spent slots whose ledger rows are gone.
    PrunedRow in "pruned", key 1 {
        workflow: String,
        first: Time,
        last: Time,
    }
}

record! {
    /// The latest completed instance among those that are gone.
    SuccessRow in "successes", key 2 {
        workflow: String,
        tenant: String,
        instance: i64,
        slot: String,
        result: Option<Json<Value>>,
    }
}

record! {
    /// An instance's age.
    AgeRow in "instances", key 1 {
        id: i64,
        created_at: Time,
        ended_at: Option<Time>,
    }
}

record! {
    AttemptName in "attempts", key 3 {
        instance: i64,
        node: usize,
        number: u32,
    }
}

impl PrunedRow {
    pub fn meets(&self, from: Time, to: Time) -> bool {
        self.first <= to && from <= self.last
    }
}

impl SuccessRow {
    /// The later success has the greater one.
    pub fn rank(&self) -> (Time, i64) {
        (Time::parse(&self.slot, None).unwrap_or(Time(0)), self.instance)
    }
}

impl From<InstanceRow> for SuccessRow {
    fn from(row: InstanceRow) -> Self {
        let slot = row.slot_or_start().to_string();
        Self { workflow: row.workflow, tenant: row.tenant, instance: row.id, slot, result: row.result }
    }
}

impl Tx<'_> {
    pub fn pruned(
        &mut self,
        workflows: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<HashMap<String, PrunedRow>> {
        let rows = self.select::<PrunedRow>("WHERE workflow IN [?1]", &[Cell::texts(workflows)])?;
        Ok(rows.into_iter().map(|row| (row.workflow.clone(), row)).collect())
    }

    pub fn pruned_success(&mut self, workflow: &str, tenant: &str) -> Result<Option<SuccessRow>> {
        Ok(self.select("WHERE workflow = ?1 AND tenant = ?2", &[workflow, tenant].map(Cell::text))?.pop())
    }

    /// Without their results.
    pub fn pruned_successes(&mut self, workflows: Vec<&str>) -> Result<Vec<SuccessRow>> {
        let sql = "SELECT workflow, tenant, instance, slot, CAST(NULL AS TEXT) FROM successes WHERE workflow IN [?1]";
        self.query(sql, &[Cell::texts(workflows)])
    }

    /// Oldest first.
    pub fn ages_after(&mut self, id: i64, limit: usize) -> Result<Vec<AgeRow>> {
        self.select("WHERE id > ?1 ORDER BY id LIMIT ?2", &[id.cell(), Cell::count(limit)])
    }

    /// With all that belongs to them.
    pub fn delete_instances(&mut self, ids: Vec<i64>) -> Result<()> {
        let ids = [Cell::Ints(ids)];
        self.execute("DELETE FROM attempts WHERE instance IN [?1]", &ids)?;
        self.execute("DELETE FROM state_changes WHERE instance IN [?1]", &ids)?;
        self.execute("DELETE FROM instances WHERE id IN [?1]", &ids).map(drop)
    }

    /// Instances that ended before that time and still have output.
    pub fn with_old_output(&mut self, before: Time, limit: usize) -> Result<Vec<i64>> {
        let clause = "WHERE pruned = 0 AND started_at < ?1
                      AND (SELECT ended_at FROM instances WHERE id = attempts.instance) < ?1
                      ORDER BY started_at LIMIT ?2";
        let attempts = self.select::<AttemptName>(clause, &[before.cell(), Cell::count(limit)])?;
        Ok(attempts.into_iter().map(|attempt| attempt.instance).collect())
    }

    /// A failed instance keeps its steps' values, since `retry` needs them.
    pub fn delete_output(&mut self, instances: Vec<i64>) -> Result<()> {
        let sql = "UPDATE attempts SET pruned = 1, output = NULL, value = CASE
                       WHEN (SELECT status FROM instances WHERE id = attempts.instance) = 'failed' THEN value
                   END WHERE instance IN [?1]";
        self.execute(sql, &[Cell::Ints(instances)]).map(drop)
    }

    /// In the order in which they were written.
    pub fn ledger_after(&mut self, id: i64, limit: usize) -> Result<Vec<LedgerRow>> {
        self.select("WHERE id > ?1 ORDER BY id LIMIT ?2", &[id.cell(), Cell::count(limit)])
    }
}
