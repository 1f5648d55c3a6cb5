//! Suspends the workflows whose files are gone, and resumes those whose files are back.

use std::sync::Arc;

use super::Syncing;
use super::survey::Survey;
use crate::Result;
use crate::catalog::{Editor, Planned, commit};
use crate::store::{BATCH, FileRow, Tx, WorkflowRow, blocking};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Absence {
    Missing,
    /// The file is there, and holds another workflow.
    Repurposed,
    /// The file is there, and holds no workflow.
    Emptied,
}

impl Syncing<'_> {
    pub(super) async fn follow_presence(&mut self, survey: Survey) -> Result<()> {
        let survey = Arc::new(survey);
        for files in survey.repurposed.chunks(BATCH) {
            self.suspend(&survey, files.to_vec(), Absence::Repurposed).await?;
        }
        for files in survey.emptied.chunks(BATCH) {
            self.suspend(&survey, files.to_vec(), Absence::Emptied).await?;
        }
        let mut next = Some(String::new());
        while let Some(after) = next {
            let rows = self.store.read(move |tx| tx.files_after(&after)).await?;
            next = rows.get(BATCH - 1).map(|row| row.path.clone());
            let seen = survey.clone();
            let missing = blocking(move || rows.into_iter().filter(|row| seen.is_missing(row)).collect()).await;
            self.suspend(&survey, missing, Absence::Missing).await?;
        }
        let mut next = Some(String::new());
        while let Some(after) = next {
            let mut ids = self.store.read(move |tx| tx.suspended_after(&after)).await?;
            next = ids.get(BATCH - 1).cloned();
            ids.retain(|id| survey.owners.has(id));
            self.resume(ids).await?;
        }
        Ok(())
    }

    async fn suspend(&mut self, survey: &Arc<Survey>, files: Vec<FileRow>, absence: Absence) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let survey = survey.clone();
        let registry = self.registry.clone();
        let plan = move |tx: &mut Tx<'_>| {
            let mut editor = Editor::new(tx, &registry)?;
            let mut workflows = tx.workflows_named(files.iter().filter_map(|file| file.workflow.as_ref()))?;
            let mut rows = Vec::new();
            for file in &files {
                let is_its_file =
                    |id: &&String| workflows.get(*id).is_some_and(|row| row.file == file.path && !row.deleted);
                let row = file.workflow.as_ref().filter(is_its_file).and_then(|id| workflows.remove(id));
                // The row of a suspended workflow's file stays, so that the same text is not applied again when it is back.
                match (absence, &row, &file.problem) {
                    (Absence::Missing, None, _) | (Absence::Emptied, ..) => {
                        editor.edit.forgotten_files.push(file.clone())
                    }
                    (Absence::Missing, Some(_), Some(_)) => {
                        editor.edit.files.push(FileRow { problem: None, ..file.clone() })
                    }
                    _ => {}
                }
                rows.extend(row.filter(|row| !row.suspended && !survey.owners.has(&row.id)));
            }
            toggle(tx, editor, rows)
        };
        self.synced.suspended.extend(commit(self.store, self.registry, plan).await?);
        Ok(())
    }

    async fn resume(&mut self, ids: Vec<String>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let registry = self.registry.clone();
        let plan = move |tx: &mut Tx<'_>| {
            let editor = Editor::new(tx, &registry)?;
            let mut rows = tx.workflows_named(&ids)?;
            toggle(tx, editor, ids.iter().filter_map(|id| rows.remove(id)).filter(|row| row.suspended).collect())
        };
        self.synced.resumed.extend(commit(self.store, self.registry, plan).await?);
        Ok(())
    }
}

/// Suspends or resumes each, and gives their ids.
fn toggle(tx: &mut Tx<'_>, mut editor: Editor<'_>, rows: Vec<WorkflowRow>) -> Result<Planned<Vec<String>>> {
    let ids = rows.iter().map(|row| row.id.clone()).collect();
    let mut entries = editor.load(tx, rows)?;
    for entry in &mut entries {
        editor.set_suspended(entry, !entry.row.suspended);
    }
    Ok(Planned { edit: editor.finish(entries), answer: ids })
}
