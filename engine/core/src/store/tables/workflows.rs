//! Workflows, their versions, and the files that they were applied from.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::store::record::{record, words};
use crate::store::tx::Filter;
use crate::store::{Cell, Column, Json, Tx};
use crate::time::Time;
use crate::workflow::Workflow;
use crate::{Error, Result};

words! {
    DisabledBy {
        File = "file",
        Operator = "operator",
    }
}

/// A trigger as the list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartText {
    #[serde(rename = "type")]
    pub kind: String,
    pub text: String,
}

record! {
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
        /// As published.
        concurrency: Option<u32>,
        disabled_by: Option<DisabledBy>,
        /// Its watched file is gone.
        suspended: bool,
        /// The row stays, so that its history can be read and its version numbers never repeat.
        deleted: bool,
        /// The path that it was last saved from.
        file: String,
    }
}

impl WorkflowRow {
    /// Whether its slots start.
    pub fn is_active(&self) -> bool {
        self.disabled_by.is_none() && !self.suspended && !self.deleted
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
        workflow: Option<String>,
        /// Why its present text is not applied.
        problem: Option<String>,
    }
}

/// Which workflows to list, in the order of their ids.
#[derive(Clone, Debug, Default)]
pub struct WorkflowQuery {
    pub after: Option<String>,
    pub limit: usize,
}

impl Tx<'_> {
    /// Deleted ones are included.
    pub fn workflows_named(
        &mut self,
        ids: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<HashMap<String, WorkflowRow>> {
        let rows = self.select::<WorkflowRow>("WHERE id IN [?1]", &[Cell::texts(ids)])?;
        Ok(rows.into_iter().map(|row| (row.id.clone(), row)).collect())
    }

    /// A workflow that exists or once did.
    pub fn workflow_or_deleted(&mut self, id: &str) -> Result<WorkflowRow> {
        let missing = || Error::Missing(format!("there is no workflow `{id}`; `downbeat list` shows those there are"));
        self.workflows_named([id])?.remove(id).filter(|row| self.sees(row.tenant.as_deref())).ok_or_else(missing)
    }

    pub fn workflow(&mut self, id: &str) -> Result<WorkflowRow> {
        let deleted = || Error::Missing(format!("workflow `{id}` is deleted; apply its file to bring it back"));
        Some(self.workflow_or_deleted(id)?).filter(|row| !row.deleted).ok_or_else(deleted)
    }

    pub fn workflows(&mut self, query: &WorkflowQuery) -> Result<Vec<WorkflowRow>> {
        let filter = Filter::default().and("deleted = ?", Some(false)).and("id > ?", query.after.clone());
        let mut filter = filter.and("(tenant IS NULL OR tenant = ?)", self.tenant.clone());
        self.select_some(&filter.clause("id", query.limit), &filter.parameters)
    }

    pub fn count_workflows(&mut self) -> Result<u64> {
        Ok(self.value("SELECT COUNT(*) FROM workflows WHERE deleted = 0", &[])?.unwrap_or(0))
    }

    /// Those whose saved version is not the one in effect.
    pub fn unpublished_workflows(&mut self) -> Result<Vec<WorkflowRow>> {
        self.select("WHERE deleted = 0 AND COALESCE(published, 0) <> saved", &[])
    }

    pub fn suspended_workflows(&mut self) -> Result<Vec<WorkflowRow>> {
        self.select("WHERE suspended = 1 AND deleted = 0 ORDER BY id", &[])
    }

    pub fn version(&mut self, workflow: &str, number: i64) -> Result<VersionRow> {
        let found = self.select("WHERE workflow = ?1 AND number = ?2", &[Cell::text(workflow), number.cell()])?.pop();
        found.ok_or_else(|| Error::Missing(format!("workflow `{workflow}` has no version {number}")))
    }

    /// Newest first.
    pub fn versions(&mut self, workflow: &str) -> Result<Vec<VersionHead>> {
        self.select("WHERE workflow = ?1 ORDER BY number DESC", &[Cell::text(workflow)])
    }

    /// The definitions that these instances run: all of them, unless they are large.
    pub fn definitions_of(&mut self, instances: Vec<i64>) -> Result<Vec<DefinitionRow>> {
        let clause = "WHERE (workflow, number) IN (SELECT workflow, version FROM instances WHERE id IN [?1])";
        self.select_some(clause, &[Cell::Ints(instances)])
    }

    pub fn files(&mut self) -> Result<Vec<FileRow>> {
        self.select("", &[])
    }

    pub fn broken_files(&mut self) -> Result<Vec<FileRow>> {
        self.select("WHERE problem IS NOT NULL ORDER BY path", &[])
    }
}
