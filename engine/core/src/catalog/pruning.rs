//! Deletes the workflows of a project that are no longer among its files.

use std::collections::BTreeMap;

use super::{Editor, Planned, SaveOutcome, Saved};
use crate::Result;
use crate::check::Checked;
use crate::extend::Registry;
use crate::store::{BATCH, Tx};

/// The workflows that no file has had so far, each with a file's workflow that still names it.
#[derive(Default)]
pub struct Leftovers(BTreeMap<Box<str>, Option<Box<str>>>);

impl Leftovers {
    pub fn of(tx: &mut Tx<'_>, project: &str) -> Result<Self> {
        Ok(Self(tx.ids_in_project(project)?.into_iter().map(|id| (id.into(), None)).collect()))
    }

    pub fn spare(&mut self, Checked { workflow, alerted, .. }: &Checked) {
        self.0.remove(workflow.id.as_str());
        let named = workflow.named_workflows().into_iter().map(|(_, id)| id);
        for id in named.chain(alerted.iter().map(|id| id.value.as_str())) {
            if let Some(named_by) = self.0.get_mut(id) {
                *named_by = Some(workflow.id.as_str().into());
            }
        }
    }

    /// Plans the deletion of the next batch, if any is left.
    pub fn plan_batch(&mut self, tx: &mut Tx<'_>, registry: &Registry) -> Result<Option<Planned<Vec<Saved>>>> {
        let batch: BTreeMap<_, _> = std::iter::from_fn(|| self.0.pop_first()).take(BATCH).collect();
        if batch.is_empty() {
            return Ok(None);
        }
        let mut editor = Editor::new(tx, registry)?;
        let mut rows = tx.workflows_named(batch.keys())?;
        let mut entries = editor.load(tx, batch.keys().filter_map(|id| rows.remove(&**id)).collect())?;
        let mut deleted = Vec::new();
        for entry in &mut entries {
            let id = entry.row.id.clone();
            let mut notes =
                Vec::from_iter(batch[id.as_str()].as_ref().map(|other| format!("`{other}` still names it")));
            if entry.row.disabled_by.is_some() {
                notes.push("it is disabled, which does not pass to a workflow with another id".into());
            }
            editor.delete(entry);
            deleted.push(Saved {
                id,
                version: entry.row.saved,
                outcome: SaveOutcome::Deleted,
                published: false,
                notes,
            });
        }
        Ok(Some(Planned { edit: editor.finish(entries), answer: deleted }))
    }
}
