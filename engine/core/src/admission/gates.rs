//! What an admission must know of its workflows, when that is read before the write.

use crate::Result;
use crate::store::{Counter, GateRow, Tx};

/// Only an edit changes these rows, so they hold until the site has its next one.
#[derive(Default)]
pub struct EarlyGates {
    /// `None` if nothing was read.
    edits: Option<i64>,
    rows: Vec<GateRow>,
}

impl EarlyGates {
    pub fn read(tx: &mut Tx<'_>, workflows: &[String]) -> Result<Self> {
        Ok(Self { edits: Some(tx.counter(Counter::Edits)?), rows: tx.gates(workflows)? })
    }

    pub fn split_off(&mut self, is_taken: impl Fn(&str) -> bool) -> Self {
        Self { edits: self.edits, rows: self.rows.extract_if(.., |row| is_taken(&row.id)).collect() }
    }

    /// `workflows` are among those that it was read for.
    pub(super) fn or_fresh(self, tx: &mut Tx<'_>, workflows: &[impl AsRef<str>]) -> Result<Vec<GateRow>> {
        if self.edits == Some(tx.counter(Counter::Edits)?) { Ok(self.rows) } else { tx.gates(workflows) }
    }
}
