//! The versions that instances run, kept parsed. A version never changes, so nothing here goes stale.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::store::{Cell, Column, DefinitionRow, InstanceRow, Json, Tx};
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
        if missing.is_empty() { Ok(()) } else { self.keep(tx.definitions_of(missing)?) }
    }

    /// Fetches what these workflows' next instances will run, so that the turn that meets them need not.
    pub fn foresee(&self, tx: &mut Tx<'_>, workflows: Vec<String>) -> Result<()> {
        let mut rows = tx.published_definitions(workflows)?;
        let mut kept = self.lock();
        kept.make_room();
        rows.retain(|row| !kept.parsed.contains_key(&(row.workflow.clone(), row.number)));
        drop(kept);
        self.keep(rows)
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

    fn keep(&self, rows: Vec<DefinitionRow>) -> Result<()> {
        for row in rows {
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
        if !instances.iter().all(|row| self.has(row)) {
            self.make_room();
        }
        instances.iter().filter(|row| !self.has(row)).map(|row| row.id).collect()
    }

    fn has(&self, row: &InstanceRow) -> bool {
        self.parsed.contains_key(&(row.workflow.clone(), row.version))
    }

    fn make_room(&mut self) {
        if self.bytes > MOST_BYTES {
            *self = Self::default();
        }
    }
}
