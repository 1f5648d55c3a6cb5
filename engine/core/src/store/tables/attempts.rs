//! Each attempt of a step, and the leases of those that are running.

use serde_json::Value;

use crate::Result;
use crate::step::Captured;
use crate::store::record::{record, words};
use crate::store::{Cell, Column, Json, Tx};
use crate::time::Time;

words! {
    AttemptOutcome {
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        /// Its engine died or shut down, so nobody knows how far it came.
        Interrupted = "interrupted",
        Cancelled = "cancelled",
    }
}

record! {
    AttemptRow in "attempts", key 3 {
        instance: i64,
        /// An index into the workflow's nodes.
        node: usize,
        number: u32,
        outcome: AttemptOutcome,
        started_at: Time,
        ended_at: Option<Time>,
        /// Its output is no longer kept.
        pruned: bool,
        error: Option<String>,
        value: Option<Json<Value>>,
        output: Option<Json<Captured>>,
    }
}

record! {
    AttemptEnd in "attempts", key 3 {
        instance: i64,
        node: usize,
        number: u32,
        outcome: AttemptOutcome,
        ended_at: Time,
        error: Option<String>,
        value: Option<Json<Value>>,
    }
}

record! {
    AttemptOutput in "attempts", key 3 {
        instance: i64,
        node: usize,
        number: u32,
        output: Json<Captured>,
    }
}

record! {
    /// The right of one worker to say how an attempt ended.
    LeaseRow in "leases", key 2 {
        instance: i64,
        node: usize,
        number: u32,
        workflow: String,
        worker: String,
        /// Moves on with each of the worker's heartbeats.
        renewed_at: Time,
        /// The worker must stop the attempt.
        stopping: bool,
        /// The worker took it over, to end what is left of the attempt.
        recovering: bool,
        trace: Option<Json<Value>>,
    }
}

/// Names one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttemptKey {
    pub instance: i64,
    pub node: usize,
    pub number: u32,
}

impl LeaseRow {
    pub fn key(&self) -> AttemptKey {
        AttemptKey { instance: self.instance, node: self.node, number: self.number }
    }
}

impl Tx<'_> {
    pub fn attempts(&mut self, instance: i64) -> Result<Vec<AttemptRow>> {
        self.select("WHERE instance = ?1 ORDER BY node, number", &[instance.cell()])
    }

    /// What these nodes of an instance gave when they completed.
    pub fn values(&mut self, instance: i64, nodes: &[usize]) -> Result<Vec<(usize, Json<Value>)>> {
        let sql = "SELECT node, value FROM attempts WHERE instance = ?1 AND node IN [?2] AND outcome = 'completed'";
        self.query(sql, &[instance.cell(), Cell::Ints(nodes.iter().map(|node| *node as i64).collect())])
    }

    /// There are never more than `max_running_steps`.
    pub fn leases(&mut self) -> Result<Vec<LeaseRow>> {
        self.select("", &[])
    }

    /// The attempt's lease, if the worker still holds it.
    pub fn lease(&mut self, key: AttemptKey, worker: &str) -> Result<Option<LeaseRow>> {
        let parameters = [key.instance.cell(), key.node.cell(), key.number.cell(), Cell::text(worker)];
        Ok(self.select("WHERE instance = ?1 AND node = ?2 AND number = ?3 AND worker = ?4", &parameters)?.pop())
    }

    pub fn renew_leases(&mut self, worker: &str) -> Result<()> {
        // It must change even if the clock is held or has gone back.
        let sql = "UPDATE leases SET renewed_at = CASE WHEN renewed_at < ?2 THEN ?2 ELSE renewed_at + 1 END
                   WHERE worker = ?1";
        self.execute(sql, &[Cell::text(worker), self.now.cell()]).map(drop)
    }
}
