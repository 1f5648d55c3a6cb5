//! Saving: from checked files to versions.

use std::path::Path;

use super::edit::lost_skip;
use super::{Editor, Planned};
use crate::base::digest;
use crate::base::words::words;
use crate::check::Checked;
use crate::extend::Registry;
use crate::model::Workflow;
use crate::model::settings::Versioning;
use crate::schedule::{Difference, difference};
use crate::source::Report;
use crate::store::{AttachedRow, FileRow, Json, NewVersionRow, Tx, VersionFile, VersionFilesRow, WorkflowRow};
use crate::{Error, Result};

words! {
    SaveOutcome {
        Created = "created",
        Updated = "updated",
        Unchanged = "unchanged",
        /// By pruning.
        Deleted = "deleted",
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Saved {
    pub id: String,
    pub version: i64,
    pub outcome: SaveOutcome,
    /// Whether this version is in effect.
    pub published: bool,
    /// What else the save does, and its author may not expect.
    pub notes: Vec<String>,
}

/// Refuses a file that gives a trigger new timing with no slot ahead.
pub fn refuse_past(tx: &mut Tx<'_>, registry: &Registry, checked: &Checked) -> Result<Option<Report>> {
    if checked.ended.is_empty() {
        return Ok(None);
    }
    let id = &checked.workflow.id;
    let zone = tx.settings()?.timezone;
    let mut known = Vec::new();
    if let Some(row) = tx.workflows_named([id])?.remove(id).filter(|row| !row.deleted) {
        for number in row.published.into_iter().chain([row.saved]) {
            known.extend(tx.version(id, number)?.definition.0.triggers);
        }
    }
    let is_new = |id: &str| {
        let mut new = checked.workflow.triggers.iter().filter(|trigger| trigger.id == id);
        new.any(|new| known.iter().all(|old| difference(registry, &old.start, &new.start, &zone) == Difference::Timing))
    };
    Ok(checked.ended.iter().find(|trigger| is_new(&trigger.value)).map(|trigger| {
        let message = format!("`{}` has no slot ahead, so it would never start", trigger.value);
        checked.refuse(
            trigger.span,
            message,
            "choose a later time; `downbeat apply --allow-past` saves it all the same",
        )
    }))
}

/// Refuses an edit of any version but the latest. A workflow that does not exist is at version 0.
pub fn refuse_stale(tx: &mut Tx<'_>, id: &str, base: i64) -> Result<()> {
    let latest = tx.workflows_named([id])?.remove(id).filter(|row| !row.deleted).map_or(0, |row| row.saved);
    let why = match (base, latest) {
        (..0, _) => return Err(Error::Invalid(format!("{base} is not a version; give 0 for a new workflow"))),
        _ if base == latest => return Ok(()),
        (0, _) => "already exists; edit it, or choose another id".into(),
        (_, 0) => format!("does not exist, so it has no version {base} to edit; save it as a new workflow"),
        _ => format!("is at version {latest}, but this edit is based on version {base}; make it again on the latest"),
    };
    Err(Error::Conflict(format!("workflow `{id}` {why}")))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SaveKind<'a> {
    /// A file as it stands. It takes the workflow out of its project.
    Whole,
    /// As `Whole`, but it puts the workflow into the project.
    InProject(&'a str),
    /// An edit of the latest version. It acts on `enabled` only if it changes that.
    Edit,
}

/// For a batch of files, of which no two have one id.
pub fn plan_save(
    tx: &mut Tx<'_>,
    registry: &Registry,
    files: &[&Checked],
    kind: SaveKind<'_>,
) -> Result<Planned<Vec<Saved>>> {
    let mut editor = Editor::new(tx, registry)?;
    let is_automatic = tx.settings()?.versioning == Versioning::Automatic;
    let mut stored = tx.workflows_named(files.iter().map(|file| &file.workflow.id))?;
    let row = |file: &&Checked| stored.remove(&file.workflow.id).unwrap_or_else(|| unsaved(&file.workflow.id));
    let mut entries = editor.load(tx, files.iter().map(row).collect())?;
    let mut saved = Vec::new();
    for (file @ Checked { workflow, source, attached, .. }, entry) in files.iter().copied().zip(&mut entries) {
        let path = source.path.display().to_string();
        let definition = serde_json::to_string(workflow).expect("stored types have text keys");
        let whole = digest([&path, &source.text, &definition]);
        let skips_lost_before = editor.edit.lost_skips.len();
        let outcome = outcome(tx, &entry.row, file, &whole)?;
        let base = if kind == SaveKind::Edit && !entry.row.deleted {
            Some(tx.version(&workflow.id, entry.row.saved)?)
        } else {
            None
        };
        let version_files = json_unless_empty(attached.iter().map(VersionFile::from).collect());
        editor.edit.contents.extend(attached.iter().map(|file| (file.content.digest.clone(), file.content.clone())));
        if outcome != SaveOutcome::Unchanged {
            add_version(&mut entry.row, workflow, whole);
            editor.edit.versions.push(NewVersionRow {
                workflow: workflow.id.clone(),
                number: entry.row.saved,
                saved_at: tx.now,
                path: path.clone(),
                definition,
                source: source.text.clone(),
                attached: version_files,
            });
        } else if version_files.is_some() {
            let row =
                VersionFilesRow { workflow: workflow.id.clone(), number: entry.row.saved, attached: version_files };
            editor.edit.version_files.push(row);
        }
        let is_unpublished = entry.row.published != Some(entry.row.saved);
        // A draft does nothing to the version in effect. Its `enabled` acts when it is published.
        let is_draft = is_unpublished && !is_automatic && entry.row.published.is_some();
        if !is_draft && base.is_none_or(|base| base.definition.0.enabled != workflow.enabled) {
            editor.follow_enabled(entry, workflow.enabled);
        }
        editor.set_suspended(entry, false);
        let project_before = entry.row.project.clone().filter(|_| outcome != SaveOutcome::Created);
        match kind {
            SaveKind::Whole => entry.row.project = None,
            SaveKind::InProject(project) => entry.row.project = Some(project.into()),
            SaveKind::Edit => {}
        }
        if is_automatic && is_unpublished {
            editor.publish(entry, workflow);
        }
        let attached = json_unless_empty(file.attached_on_disk());
        if source.is_file {
            entry.row.file.clone_from(&path);
            let digest = Some(digest([&source.text]));
            editor.edit.files.push(FileRow {
                path,
                digest,
                attached,
                workflow: Some(workflow.id.clone()),
                problem: None,
            });
        } else if !entry.row.file.is_empty() {
            // The file still counts as applied, so it is applied again only once it changes.
            editor.edit.attachments.push(AttachedRow { path: entry.row.file.clone(), attached });
        }
        let lost_skips = &editor.edit.lost_skips[skips_lost_before..];
        let mut notes: Vec<_> = lost_skips.iter().map(|(_, slot)| lost_skip(*slot)).collect();
        if let Some(project) = project_before.filter(|before| entry.row.project.as_ref() != Some(before)) {
            notes.push(format!("it is taken out of the project `{project}`"));
        }
        let version = entry.row.saved;
        saved.push(Saved {
            id: workflow.id.clone(),
            version,
            outcome,
            published: entry.row.published == Some(version),
            notes,
        });
    }
    let starts = files.iter().flat_map(|file| &file.workflow.triggers).map(|trigger| &trigger.start);
    for start in starts {
        if let Some(list) = start.working_days.as_ref().and_then(|days| days.holiday_list.as_ref()) {
            editor.edit.calendars.entry(list.digest.clone()).or_insert_with(|| start.clone());
        }
    }
    Ok(Planned { edit: editor.finish(entries), answer: saved })
}

fn json_unless_empty<T>(items: Vec<T>) -> Option<Json<Vec<T>>> {
    if items.is_empty() { None } else { Some(Json(items)) }
}

/// `digest` is that of the file's path, text and workflow.
fn outcome(tx: &mut Tx<'_>, row: &WorkflowRow, file: &Checked, digest: &str) -> Result<SaveOutcome> {
    if row.deleted {
        return Ok(SaveOutcome::Created);
    }
    let mut is_unchanged = row.digest == digest;
    // A version of format 1 holds its holidays itself, so the same file has another digest there.
    if !is_unchanged && !file.attached.is_empty() {
        let latest = tx.version(&row.id, row.saved)?;
        let is_same_file = file.source.path == Path::new(&latest.path) && file.source.text == latest.source;
        is_unchanged = is_same_file && file.workflow == latest.definition.0;
    }
    Ok(if is_unchanged { SaveOutcome::Unchanged } else { SaveOutcome::Updated })
}

fn add_version(row: &mut WorkflowRow, workflow: &Workflow, digest: String) {
    if row.deleted {
        row.file.clear();
    }
    row.saved += 1;
    row.digest = digest;
    row.deleted = false;
    if row.published.is_none() {
        row.move_to_tenant(workflow.tenant.clone());
        row.take_tags_of(workflow);
    }
    let search = std::mem::take(&mut row.search);
    row.describe(workflow);
    // A draft for another tenant must not be found by the searches of this one.
    if row.tenant != workflow.tenant {
        row.search = search;
    }
}

fn unsaved(id: &str) -> WorkflowRow {
    WorkflowRow {
        id: id.into(),
        saved: 0,
        published: None,
        digest: String::new(),
        label: None,
        starts: Json(Vec::new()),
        tenant: None,
        tags: None,
        concurrency: None,
        alert: None,
        labels: None,
        pools: None,
        failures: 0,
        disabled_by: None,
        disabled_at: None,
        disabled_until: None,
        note: None,
        suspended: false,
        deleted: true,
        file: String::new(),
        project: None,
        search: String::new(),
    }
}
