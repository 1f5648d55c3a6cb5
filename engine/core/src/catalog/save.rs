//! Saving: from checked files to versions.

use std::collections::HashMap;

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{Editor, Entry};
use crate::registry::Registry;
use crate::schedule::{Difference, difference};
use crate::settings::Versioning;
use crate::source::{Report, Source, digest};
use crate::store::record::words;
use crate::store::{DisabledBy, FileRow, Json, StartText, Tx, VersionRow, WorkflowRow};
use crate::time::Time;
use crate::workflow::{Checked, Trigger, Workflow, check};
use crate::{Error, Result};

/// Fewer files are checked on one thread.
const WORTH_THREADS: usize = 100;

words! {
    SaveOutcome {
        Created = "created",
        Updated = "updated",
        Unchanged = "unchanged",
    }
}

#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Saved {
    pub id: String,
    pub version: i64,
    pub outcome: SaveOutcome,
    /// Whether this version is in effect.
    pub published: bool,
}

/// Checks each file, and that no two have one id.
pub fn check_all(
    sources: impl Iterator<Item = Result<Source, Report>> + Send,
    registry: &Registry,
    site_zone: &str,
    now: Time,
) -> Result<Vec<Result<Checked, Report>>> {
    let (zone, mut seen) = (registry.zones.require(site_zone)?, HashMap::new());
    let check_one =
        |(place, source): (usize, Result<_, _>)| (place, source.and_then(|it| check(it, registry, &zone, now)));
    let mut all: Vec<_> = match sources.size_hint().0 {
        ..WORTH_THREADS => sources.enumerate().map(check_one).collect(),
        _ => sources.enumerate().par_bridge().map(check_one).collect(),
    };
    all.sort_by_cached_key(|(place, _)| *place);
    let claim_id = |(_, checked): (_, Result<Checked, Report>)| {
        let checked = checked?;
        match seen.insert(checked.workflow.id.clone(), checked.source.name.clone()) {
            Some(other) => Err(taken(&checked, other.display())),
            None => Ok(checked),
        }
    };
    Ok(all.into_iter().map(claim_id).collect())
}

pub(super) fn taken(checked: &Checked, by: impl std::fmt::Display) -> Report {
    let message = format!("the id `{}` is also that of {by}", checked.workflow.id);
    checked.refuse(checked.id_span, message, "give one of them another `id`")
}

/// Refuses a file that gives a trigger new timing with no slot ahead.
pub fn refuse_past(tx: &mut Tx<'_>, registry: &Registry, checked: &Checked) -> Result<Option<Report>> {
    if checked.ended.is_empty() {
        return Ok(None);
    }
    let (id, zone) = (&checked.workflow.id, tx.settings()?.timezone);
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

/// No two of the files have one id. An edit of the latest version acts on `enabled` only if it changes it.
pub fn save(tx: &mut Tx<'_>, registry: &Registry, files: &[Checked], is_edit: bool) -> Result<Vec<Saved>> {
    let (mut editor, is_automatic) = (Editor::new(tx, registry)?, tx.settings()?.versioning == Versioning::Automatic);
    let mut stored = tx.workflows_named(files.iter().map(|file| &file.workflow.id))?;
    let row = |file: &Checked| stored.remove(&file.workflow.id).unwrap_or_else(|| unsaved(&file.workflow.id));
    let mut entries = Entry::load(tx, files.iter().map(row).collect())?;
    let (mut versions, mut applied, mut saved) = (Vec::new(), Vec::new(), Vec::new());
    for (Checked { workflow, source, attached, .. }, entry) in files.iter().zip(&mut entries) {
        let path = source.path.display().to_string();
        let whole = digest([&path, &source.text, &serde_json::to_string(workflow).unwrap_or_default()]);
        let outcome = match &entry.row {
            row if row.deleted => SaveOutcome::Created,
            row if row.digest == whole => SaveOutcome::Unchanged,
            _ => SaveOutcome::Updated,
        };
        let base = (is_edit && !entry.row.deleted).then(|| tx.version(&workflow.id, entry.row.saved)).transpose()?;
        if outcome != SaveOutcome::Unchanged {
            describe(&mut entry.row, workflow, whole);
            versions.push(VersionRow {
                workflow: workflow.id.clone(),
                number: entry.row.saved,
                saved_at: tx.now,
                path: path.clone(),
                definition: Json(workflow.clone()),
                source: source.text.clone(),
            });
        }
        let disabled_by = match (workflow.enabled, entry.row.disabled_by) {
            (enabled, by) if base.is_some_and(|base| base.definition.0.enabled == enabled) => by,
            (Some(true), _) => None,
            (_, by @ Some(DisabledBy::Operator | DisabledBy::Failures)) => by,
            (enabled, _) => enabled.map(|_| DisabledBy::File),
        };
        editor.set_disabled(entry, disabled_by, None);
        editor.set_suspended(entry, false);
        if is_automatic && entry.row.published != Some(entry.row.saved) {
            editor.publish(entry, workflow);
        }
        let (id, version) = (workflow.id.clone(), entry.row.saved);
        // After an edit in the browser the file still counts as applied, so it is applied again only once it changes.
        if source.is_file {
            entry.row.file.clone_from(&path);
            let (digest, attached) =
                (Some(digest([&source.text])), (!attached.is_empty()).then(|| Json(attached.clone())));
            applied.push(FileRow { path, digest, attached, workflow: Some(id.clone()), problem: None });
        }
        saved.push(Saved { id, version, outcome, published: entry.row.published == Some(version) });
    }
    tx.insert(&versions)?;
    tx.put(&applied)?;
    editor.store(tx, entries)?;
    Ok(saved)
}

fn describe(row: &mut WorkflowRow, workflow: &Workflow, digest: String) {
    let text = |it: &Trigger| StartText { kind: it.start.kind.clone(), text: it.text.clone(), words: it.words.clone() };
    let starts: Vec<_> = workflow.triggers.iter().map(text).collect();
    let named = [&row.id]
        .into_iter()
        .chain(&workflow.label)
        .chain(starts.iter().flat_map(|start| [&start.text].into_iter().chain(&start.words)));
    row.search = named.map(|text| text.to_lowercase()).collect::<Vec<_>>().join(" ");
    if row.deleted {
        row.file.clear();
    }
    (row.saved, row.digest, row.deleted) = (row.saved + 1, digest, false);
    (row.label, row.starts) = (workflow.label.clone(), Json(starts));
    if row.published.is_none() {
        row.tenant.clone_from(&workflow.tenant);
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
        concurrency: None,
        event: None,
        alert: None,
        failures: 0,
        disabled_by: None,
        disabled_at: None,
        note: None,
        suspended: false,
        deleted: true,
        file: String::new(),
        search: String::new(),
    }
}
