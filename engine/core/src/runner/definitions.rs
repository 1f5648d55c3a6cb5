//! The versions that instances run, kept parsed. A version never changes, so nothing here goes stale.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::store::{Cell, Column, InstanceRow, Json, Tx};
use crate::workflow::Workflow;

/// Of their JSON. Parsed, they take a few times as much.
const MOST_BYTES: usize = 2 * 1024 * 1024;

pub struct Definition {
    pub workflow: Workflow,
    pub file: PathBuf,
}

#[derive(Default)]
pub struct Definitions(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    parsed: HashMap<(String, i64), Arc<Definition>>,
    bytes: usize,
}

impl Definitions {
    /// Fetches in one go what [`get`](Self::get) would fetch one by one.
    pub fn preload(&self, tx: &mut Tx<'_>, instances: &[InstanceRow]) -> Result<()> {
        let missing = self.lock().missing(instances);
        self.load(tx, missing)
    }

    pub fn get(&self, tx: &mut Tx<'_>, instance: &InstanceRow) -> Result<Arc<Definition>> {
        let key = (instance.workflow.clone(), instance.version);
        if let Some(found) = self.lock().parsed.get(&key) {
            return Ok(found.clone());
        }
        let row = tx.version(&instance.workflow, instance.version)?;
        let (bytes, found) =
            (row.source.len(), Arc::new(Definition { workflow: row.definition.0, file: row.path.into() }));
        let mut kept = self.lock();
        kept.make_room();
        kept.bytes += bytes;
        kept.parsed.insert(key, found.clone());
        Ok(found)
    }

    fn load(&self, tx: &mut Tx<'_>, instances: Vec<i64>) -> Result<()> {
        if instances.is_empty() {
            return Ok(());
        }
        for row in tx.definitions_of(instances)? {
            let (bytes, Json(workflow)) = (row.definition.len(), Column::read(Cell::Text(row.definition))?);
            let mut kept = self.lock();
            kept.bytes += bytes;
            kept.parsed.insert((row.workflow, row.number), Arc::new(Definition { workflow, file: row.path.into() }));
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn missing(&mut self, instances: &[InstanceRow]) -> Vec<i64> {
        self.make_room();
        let is_missing = |row: &&InstanceRow| !self.parsed.contains_key(&(row.workflow.clone(), row.version));
        instances.iter().filter(is_missing).map(|row| row.id).collect()
    }

    fn make_room(&mut self) {
        if self.bytes > MOST_BYTES {
            *self = Self::default();
        }
    }
}
