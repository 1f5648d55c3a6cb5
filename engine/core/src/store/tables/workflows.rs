//! Workflows, their versions, and the files that they were applied from.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::base::time::Time;
use crate::base::words::words;
use crate::model::{Alert, Trigger, Workflow};
use crate::source::Attachment;
use crate::store::record::record;
use crate::store::{BATCH, Cell, Column, Counter, Json, Tx, VersionFile};
use crate::{Error, Result};

words! {
    DisabledBy {
        File = "file",
        Operator = "operator",
        /// `pause_after`.
        Failures = "failures",
    }
}

/// A trigger as the list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartText {
    #[serde(rename = "type")]
    pub kind: String,
    pub text: String,
    pub words: Option<String>,
}

record! {
    #[derive(PartialEq)]
    WorkflowRow in "workflows", key 1 {
        id: String,
        /// The latest version.
        saved: i64,
        /// The version in effect.
        published: Option<i64>,
        /// Of the saved version, to tell whether a save changes anything.
        digest: String,
        /// As saved.
        label: Option<String>,
        /// As saved.
        starts: Json<Vec<StartText>>,
        /// As published, or as saved if it never was.
        tenant: Option<String>,
        /// As published, or as saved if it never was.
        tags: Option<Json<Vec<String>>>,
        /// As published.
        concurrency: Option<u32>,
        /// As published. `None` follows the site's.
        alert: Option<Json<Alert>>,
        /// Those that its `runs_on` names, as published.
        labels: Option<Json<Vec<String>>>,
        /// Those that it takes seats in, as published.
        pools: Option<Json<Vec<String>>>,
        /// In a row. Only those of a version with `pause_after` are counted.
        failures: u32,
        disabled_by: Option<DisabledBy>,
        disabled_at: Option<Time>,
        /// When it is enabled again by itself. From then on the row is read as enabled, but keeps this and `disabled_at`
        /// until its triggers have been restarted.
        disabled_until: Option<Time>,
        /// Why it is disabled.
        note: Option<String>,
        /// Its watched file is gone.
        suspended: bool,
        /// The row stays, so that its history can be read and its version numbers never repeat.
        deleted: bool,
        /// The file that it was last applied from. Empty if it never was.
        file: String,
        /// The project that it was last applied under.
        project: Option<String>,
        /// What a search looks in, in lower case.
        search: String,
    }
}

impl WorkflowRow {
    /// Whether its slots start.
    pub fn is_active(&self) -> bool {
        self.disabled_by.is_none() && !self.suspended && !self.deleted
    }

    /// Sorted.
    pub fn tags(&self) -> &[String] {
        self.tags.as_ref().map_or(&[], |tags| &tags.0)
    }

    pub fn take_tags_of(&mut self, workflow: &Workflow) {
        self.tags = if workflow.tags.is_empty() { None } else { Some(Json(workflow.tags.clone())) };
    }

    /// Only later slots will start. `None` if it is held with no end in sight.
    pub fn starts_after(&self, now: Time) -> Option<Time> {
        match self.disabled_until {
            _ if self.suspended || self.deleted => None,
            Some(until) => Some(until.max(now)),
            None if self.disabled_by.is_some() => None,
            None => Some(now),
        }
    }

    /// A disable ends at its time, whether or not a drain has noticed that.
    pub(super) fn seen_at(mut self, now: Time) -> Self {
        if self.disabled_by.is_some() && self.disabled_until.is_some_and(|until| until <= now) {
            self.disabled_by = None;
            self.note = None;
            self.failures = 0;
        }
        self
    }

    /// Takes what the lists show and search from that version.
    pub fn describe(&mut self, workflow: &Workflow) {
        let mut named = vec![self.id.as_str()];
        named.extend(workflow.label.as_deref());
        self.starts.0.clear();
        for Trigger { start, text, words, .. } in &workflow.triggers {
            named.push(text);
            named.extend(words.as_deref());
            self.starts.0.push(StartText { kind: start.kind.clone(), text: text.clone(), words: words.clone() });
        }
        self.search = named.join(" ").to_lowercase();
        self.label.clone_from(&workflow.label);
    }

    /// It stays disabled if it was, but what the old tenant wrote or did is not the new one's to read.
    pub fn move_to_tenant(&mut self, tenant: Option<String>) {
        if self.tenant != tenant {
            self.tenant = tenant;
            self.note = None;
            self.failures = 0;
        }
    }

    /// The version that it starts, if it starts any.
    pub fn active_version(&self) -> Option<i64> {
        self.published.filter(|_| self.is_active())
    }

    pub fn takes_alerts(&self) -> bool {
        self.is_active() && self.published.is_some()
    }
}

record! {
    /// What an admission needs of a workflow.
    GateRow in "workflows", key 1 {
        id: String,
        published: Option<i64>,
        tenant: Option<String>,
        concurrency: Option<u32>,
        alert: Option<Json<Alert>>,
    }
}

record! {
    VersionRow in "versions", key 2 {
        workflow: String,
        number: i64,
        saved_at: Time,
        /// Relative paths in its steps start at this file's folder.
        path: String,
        definition: Json<Workflow>,
        source: String,
        /// The other files that it read.
        attached: Option<Json<Vec<VersionFile>>>,
    }
}

record! {
    /// A [`VersionRow`] that is to be stored. Its definition is text, which takes less memory.
    NewVersionRow in "versions", key 2 {
        workflow: String,
        number: i64,
        saved_at: Time,
        path: String,
        definition: String,
        source: String,
        attached: Option<Json<Vec<VersionFile>>>,
    }
}

record! {
    VersionHead in "versions", key 2 {
        workflow: String,
        number: i64,
        saved_at: Time,
        path: String,
    }
}

record! {
    /// The definition is left as text, since its size matters to those who keep it.
    DefinitionRow in "versions", key 2 {
        workflow: String,
        number: i64,
        path: String,
        definition: String,
    }
}

record! {
    FileRow in "files", key 1 {
        path: String,
        /// Of the text that was last applied from it.
        digest: Option<String>,
        /// The other files that went into its workflow's latest version.
        attached: Option<Json<Vec<Attachment>>>,
        workflow: Option<String>,
        /// Why its present text is not applied.
        problem: Option<String>,
    }
}

record! {
    AttachedRow in "files", key 1 {
        path: String,
        attached: Option<Json<Vec<Attachment>>>,
    }
}

impl Tx<'_> {
    /// Deleted ones are included.
    pub fn workflows_named(
        &mut self,
        ids: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<HashMap<String, WorkflowRow>> {
        let rows = self.select::<WorkflowRow>("WHERE id IN [?1]", &[Cell::texts(ids)])?;
        Ok(rows.into_iter().map(|row| (row.id.clone(), row.seen_at(self.now))).collect())
    }

    /// For a walk over all workflows, which one that cannot be read must not stop.
    pub fn readable_workflows(&mut self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<WorkflowRow>> {
        let found = self.select_readable_up_to::<WorkflowRow>(usize::MAX, "WHERE id IN [?1]", &[Cell::texts(ids)])?;
        Ok(found.rows.into_iter().map(|row| row.seen_at(self.now)).collect())
    }

    pub fn gates(&mut self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<GateRow>> {
        self.select("WHERE id IN [?1]", &[Cell::texts(ids)])
    }

    /// A workflow that exists or once did.
    pub fn workflow_or_deleted(&mut self, id: &str) -> Result<WorkflowRow> {
        let missing = || Error::Missing(format!("there is no workflow `{id}`; `downbeat list` shows those there are"));
        let row = self.workflows_named([id])?.remove(id).ok_or_else(missing)?;
        if self.sees(row.tenant.as_deref()) && self.reaches(id)? { Ok(row) } else { Err(missing()) }
    }

    pub fn workflow(&mut self, id: &str) -> Result<WorkflowRow> {
        let deleted = || Error::Missing(format!("workflow `{id}` is deleted; apply its file to bring it back"));
        Some(self.workflow_or_deleted(id)?).filter(|row| !row.deleted).ok_or_else(deleted)
    }

    /// Those that an event starts, whatever their tenant.
    pub fn listeners(&mut self, event: &str) -> Result<Vec<WorkflowRow>> {
        let clause = "WHERE id IN (SELECT workflow FROM sensors WHERE sensing = 'event' AND topic = ?1) ORDER BY id";
        let rows = self.select::<WorkflowRow>(clause, &[Cell::text(event)])?;
        Ok(rows.into_iter().map(|row| row.seen_at(self.now)).filter(WorkflowRow::is_active).collect())
    }

    /// Each alert that a workflow sets for itself, with one workflow that does.
    pub fn alerts(&mut self) -> Result<Vec<(Json<Alert>, String)>> {
        self.query("SELECT alert, MIN(id) FROM workflows WHERE alert IS NOT NULL AND deleted = 0 GROUP BY alert", &[])
    }

    /// Each set of labels that workflows in effect name, with one workflow that does.
    pub fn labels_in_use(&mut self) -> Result<Vec<(Json<Vec<String>>, String)>> {
        let sql = "SELECT labels, MIN(id) FROM workflows
                   WHERE labels IS NOT NULL AND deleted = 0 AND (disabled_by IS NULL OR disabled_until <= ?1)
                   GROUP BY labels";
        self.query(sql, &[self.now.cell()])
    }

    /// Each workflow in effect that takes seats, with its pools.
    pub fn pools_in_use(&mut self) -> Result<Vec<(String, Json<Vec<String>>)>> {
        self.query("SELECT id, pools FROM workflows WHERE pools IS NOT NULL AND deleted = 0 ORDER BY id", &[])
    }

    pub fn ids_in_project(&mut self, project: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM workflows WHERE project IS NOT NULL AND project = ?1 AND deleted = 0 ORDER BY id";
        Ok(self.query(sql, &[Cell::text(project)])?.into_iter().map(|(id,)| id).collect())
    }

    pub fn stopped_by_failures(&mut self) -> Result<Vec<WorkflowRow>> {
        self.select("WHERE disabled_by = 'failures' ORDER BY id", &[])
    }

    pub fn count_workflows(&mut self) -> Result<u64> {
        Ok(self.counter(Counter::Workflows)?.unsigned_abs())
    }

    /// Those whose saved version is not the one in effect.
    pub fn unpublished_workflows(&mut self) -> Result<Vec<WorkflowRow>> {
        self.current_workflows("WHERE deleted = 0 AND COALESCE(published, 0) <> saved", &[])
    }

    pub fn suspended_workflows(&mut self) -> Result<Vec<WorkflowRow>> {
        self.current_workflows("WHERE suspended = 1 AND deleted = 0 ORDER BY id", &[])
    }

    /// The ids of a batch of those.
    pub fn suspended_after(&mut self, id: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM workflows WHERE suspended = 1 AND deleted = 0 AND id > ?1 ORDER BY id LIMIT ?2";
        Ok(self.query(sql, &[Cell::text(id), Cell::count(BATCH)])?.into_iter().map(|(id,)| id).collect())
    }

    /// Those that are disabled until a time in `(after, until]`, the earliest first.
    pub fn disabled_until(&mut self, after: Time, until: Time, limit: usize) -> Result<Vec<WorkflowRow>> {
        let clause = "WHERE disabled_until > ?1 AND disabled_until <= ?2 ORDER BY disabled_until, id LIMIT ?3";
        self.current_workflows(clause, &[after.cell(), until.cell(), Cell::count(limit)])
    }

    pub fn first_end_of_a_disable(&mut self) -> Result<Option<Time>> {
        self.value("SELECT MIN(disabled_until) FROM workflows WHERE disabled_until IS NOT NULL", &[])
    }

    fn current_workflows(&mut self, clause: &str, parameters: &[Cell]) -> Result<Vec<WorkflowRow>> {
        let rows = self.select::<WorkflowRow>(clause, parameters)?;
        Ok(rows.into_iter().map(|row| row.seen_at(self.now)).collect())
    }

    pub fn version(&mut self, workflow: &str, number: i64) -> Result<VersionRow> {
        let found = self.select("WHERE workflow = ?1 AND number = ?2", &[Cell::text(workflow), number.cell()])?.pop();
        let mut version: VersionRow =
            found.ok_or_else(|| Error::Missing(format!("workflow `{workflow}` has no version {number}")))?;
        self.fill_holidays(version.definition.0.triggers.iter_mut().map(|trigger| &mut trigger.start))?;
        Ok(version)
    }

    /// Newest first.
    pub fn versions(&mut self, workflow: &str, before: i64, limit: usize) -> Result<Vec<VersionHead>> {
        let clause = "WHERE workflow = ?1 AND number < ?2 ORDER BY number DESC LIMIT ?3";
        self.select(clause, &[Cell::text(workflow), before.cell(), Cell::count(limit)])
    }

    pub fn definition(&mut self, workflow: &str, number: i64) -> Result<Option<DefinitionRow>> {
        Ok(self.select("WHERE workflow = ?1 AND number = ?2", &[Cell::text(workflow), number.cell()])?.pop())
    }

    /// That version of these workflows: of all of them, unless they are large.
    pub fn definitions_of(&mut self, number: i64, workflows: Vec<&str>) -> Result<Vec<DefinitionRow>> {
        self.select_some("WHERE workflow IN [?1] AND number = ?2", &[Cell::texts(workflows), number.cell()])
    }

    /// The definitions that these workflows have published: all of them, unless they are large.
    pub fn published_definitions(&mut self, workflows: Vec<String>) -> Result<Vec<DefinitionRow>> {
        let clause = "WHERE (workflow, number) IN (SELECT id, published FROM workflows WHERE id IN [?1])";
        self.select_some(clause, &[Cell::Texts(workflows)])
    }

    pub fn files_at(&mut self, paths: &[String]) -> Result<Vec<FileRow>> {
        self.select("WHERE path IN [?1]", &[Cell::texts(paths)])
    }

    /// A batch of them, by path.
    pub fn files_after(&mut self, path: &str) -> Result<Vec<FileRow>> {
        self.select("WHERE path > ?1 ORDER BY path LIMIT ?2", &[Cell::text(path), Cell::count(BATCH)])
    }

    pub fn broken_files(&mut self) -> Result<Vec<FileRow>> {
        self.select("WHERE problem IS NOT NULL ORDER BY path", &[])
    }
}
