//! What scripts keep between instances, and the answer to each change that a step has made.

use serde_json::Value;

use crate::Result;
use crate::base::time::Time;
use crate::extend::step::StateOp;
use crate::store::record::record;
use crate::store::{Cell, Column, Json, Tx};

record! {
    StateRow in "state", key 3 {
        workflow: String,
        tenant: String,
        key: String,
        version: i64,
        updated_at: Time,
        value: Json<Value>,
    }
}

record! {
    StateChangeRow in "state_changes", key 3 {
        instance: i64,
        node: usize,
        name: String,
        /// The operation and its key.
        request: Json<(StateOp, String)>,
        answer: Json<Value>,
    }
}

impl Tx<'_> {
    pub fn state(&mut self, workflow: &str, tenant: &str, key: &str) -> Result<Option<StateRow>> {
        Ok(self
            .select("WHERE workflow = ?1 AND tenant = ?2 AND key = ?3", &[workflow, tenant, key].map(Cell::text))?
            .pop())
    }

    pub fn count_state(&mut self, workflow: &str, tenant: &str) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM state WHERE workflow = ?1 AND tenant = ?2";
        Ok(self.value(sql, &[workflow, tenant].map(Cell::text))?.unwrap_or(0))
    }

    pub fn state_change(&mut self, instance: i64, node: usize, name: &str) -> Result<Option<StateChangeRow>> {
        let parameters = [instance.cell(), node.cell(), Cell::text(name)];
        Ok(self.select("WHERE instance = ?1 AND node = ?2 AND name = ?3", &parameters)?.pop())
    }
}
