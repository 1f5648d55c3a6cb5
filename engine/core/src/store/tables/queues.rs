//! The queues that unfinished instances stand in.

use crate::Result;
use crate::store::record::record;
use crate::store::{BATCH, Cell, Column, InstanceRow, Status, Tx};
use crate::time::Time;

record! {
    /// What decides whether a held instance may go.
    HeldRow in "instances", key 1 {
        id: i64,
        tenant: String,
        alone: bool,
        backfill: u32,
    }
}

impl Tx<'_> {
    pub fn count_unfinished(
        &mut self,
        workflows: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT workflow, COUNT(*) FROM instances WHERE ended_at IS NULL AND workflow IN [?1]
                   GROUP BY workflow";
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

    /// An unfinished instance of the workflow and tenant.
    pub fn any_unfinished(&mut self, workflow: &str, tenant: &str) -> Result<Option<i64>> {
        let sql = "SELECT id FROM instances WHERE ended_at IS NULL AND workflow = ?1 AND tenant || '' = ?2
                   ORDER BY held LIMIT 1";
        self.value(sql, &[workflow, tenant].map(Cell::text))
    }

    /// A held instance of the workflow and tenant that is of no backfill.
    pub fn any_held(&mut self, workflow: &str, tenant: &str) -> Result<Option<i64>> {
        let sql = "SELECT id FROM instances WHERE held = 1 AND workflow = ?1 AND backfill = 0 AND tenant || '' = ?2
                   LIMIT 1";
        self.value(sql, &[workflow, tenant].map(Cell::text))
    }

    /// The unfinished instances of this one's workflow and tenant that came before it, except those of backfills.
    pub fn unfinished_before(&mut self, workflow: &str, tenant: &str, id: i64) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM instances
                   WHERE ended_at IS NULL AND workflow = ?1 AND tenant || '' = ?2 AND id + 0 < ?3 AND backfill = 0";
        let rows = self.query(sql, &[Cell::text(workflow), Cell::text(tenant), id.cell()])?;
        Ok(rows.into_iter().map(|(id,)| id).collect())
    }

    /// How many of a workflow's unfinished instances are not held, by tenant and `backfill`.
    pub fn count_under_way(&mut self, workflow: &str) -> Result<Vec<(String, u32, u64)>> {
        let sql = "SELECT tenant, backfill, COUNT(*) FROM instances
                   WHERE ended_at IS NULL AND workflow = ?1 AND held = 0 GROUP BY tenant, backfill";
        self.query(sql, &[Cell::text(workflow)])
    }

    /// The front of a workflow's queue of held instances: those of backfills, or the others.
    pub fn held(&mut self, workflow: &str, of_backfills: bool, limit: usize) -> Result<Vec<HeldRow>> {
        let test = if of_backfills { ">" } else { "=" };
        let clause = format!("WHERE held = 1 AND workflow = ?1 AND backfill {test} 0 ORDER BY backfill, id LIMIT ?2");
        self.select(&clause, &[Cell::text(workflow), Cell::count(limit)])
    }

    pub fn release(&mut self, ids: Vec<i64>) -> Result<()> {
        let sql = "UPDATE instances SET held = 0, wake_at = not_before WHERE id IN [?1]";
        if ids.is_empty() { Ok(()) } else { self.execute(sql, &[Cell::Ints(ids)]).map(drop) }
    }

    /// A batch of those whose alert is due. They are given only once.
    pub fn take_late(&mut self) -> Result<Vec<InstanceRow>> {
        let clause = "WHERE late_at <= ?1 ORDER BY late_at, id LIMIT ?2";
        let late = self.select_some::<InstanceRow>(clause, &[self.now.cell(), Cell::count(BATCH)])?;
        if !late.is_empty() {
            let ids = Cell::Ints(late.iter().map(|row| row.id).collect());
            self.execute("UPDATE instances SET late_at = NULL WHERE id IN [?1]", &[ids])?;
        }
        Ok(late)
    }

    pub fn next_late(&mut self) -> Result<Option<Time>> {
        self.value("SELECT MIN(late_at) FROM instances WHERE late_at IS NOT NULL", &[])
    }

    /// Those that an instance has set off, and that could run now.
    pub fn woken_children(&mut self, parent: i64) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM instances WHERE wake_at <= ?1 AND parent = ?2 ORDER BY wake_at, id";
        Ok(self.query(sql, &[self.now.cell(), parent.cell()])?.into_iter().map(|(id,)| id).collect())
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
