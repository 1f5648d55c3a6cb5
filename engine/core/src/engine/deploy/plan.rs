//! What a deploy would change. It is worked out as the deploy is, and then not stored.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::{DeployRequest, Deployable, Reviewed};
use crate::Result;
use crate::catalog::{Entry, Planned, SaveOutcome, Saved};
use crate::check::Checked;
use crate::engine::access::Right;
use crate::engine::holds::Holds;
use crate::engine::view::{FileDiff, PlannedSave};
use crate::engine::{Engine, slots};
use crate::extend::Registry;
use crate::source::Sources;
use crate::store::{Tx, VersionRow, WorkflowRow};

/// Of each workflow, before and after.
const SLOTS_SHOWN: usize = 3;
/// After this a diff is still right, but longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

impl Engine {
    /// It is refused as [`deploy`](Self::deploy) would be.
    pub async fn plan(&self, sources: Sources, request: DeployRequest) -> Result<Reviewed<PlannedSave>> {
        let Deployable { files, count, reports } = self.deployable(sources, &request).await?;
        let plan = self.read(Right::Plan, move |tx, shared| {
            let mut plan = Vec::with_capacity(count);
            let mut shown = HashSet::new();
            request.plan(tx, shared, &files, |tx, batch, Planned { edit, answer }| {
                let mut planner = Planner {
                    registry: &shared.registry,
                    zone: tx.settings()?.timezone,
                    files: batch.iter().map(|file| (file.workflow.id.as_str(), file)).collect(),
                    rows_after: edit.workflows().map(|row| (row.id.as_str(), row)).collect(),
                    shown: &mut shown,
                };
                let rows = tx.workflows_named(planner.rows_after.keys())?;
                let before = Entry::load(tx, rows.into_values().filter(|row| !row.deleted).collect())?;
                let before: HashMap<_, _> = before.iter().map(|entry| (&entry.row.id, entry)).collect();
                for saved in &answer {
                    plan.push(planner.describe(tx, saved, before.get(&saved.id).copied())?);
                }
                Ok(())
            })?;
            Ok(plan)
        });
        Ok(Reviewed { workflows: plan.await?, reports })
    }
}

/// For one batch.
struct Planner<'a> {
    registry: &'a Registry,
    zone: String,
    files: HashMap<&'a str, &'a Checked>,
    /// Of the workflows that change in any way.
    rows_after: HashMap<&'a str, &'a WorkflowRow>,
    /// The digests of the pairs of texts that have been compared, since many workflows can share one file.
    shown: &'a mut HashSet<(String, String)>,
}

impl Planner<'_> {
    /// `before` is `None` for a workflow that is new, or that does not change.
    fn describe(&mut self, tx: &mut Tx<'_>, saved: &Saved, before: Option<&Entry>) -> Result<PlannedSave> {
        let mut planned =
            PlannedSave { saved: saved.clone(), diffs: Vec::new(), before: Vec::new(), after: Vec::new() };
        let Some(row_after) = self.rows_after.get(saved.id.as_str()).copied() else { return Ok(planned) };
        planned.saved.notes.extend(notes(before.map(|entry| &entry.row), row_after));
        if saved.outcome == SaveOutcome::Unchanged {
            return Ok(planned);
        }
        let file = self.files.get(saved.id.as_str()).copied();
        let latest = before.map(|entry| tx.version(&saved.id, entry.row.saved)).transpose()?;
        planned.diffs = self.diffs(tx, latest.as_ref(), file)?;
        if let Some((old, new)) = latest.as_ref().and_then(|it| Path::new(&it.path).parent()).zip(file)
            && old != new.source.folder()
        {
            let (old, new) = (old.display(), new.source.folder().display());
            planned.saved.notes.push(format!("its relative paths will start in {new}, and no longer in {old}"));
        }
        let stored = before.map_or(&[][..], |entry| &entry.triggers);
        // A start type that is gone has no slots to show, and must not keep its workflow from being mended.
        let in_effect = slots::stored_schedules(self.registry, stored, &self.zone);
        planned.before =
            in_effect.and_then(|schedules| slots::coming(&schedules, tx.now, SLOTS_SHOWN)).unwrap_or_default();
        if let Some(entry) = before {
            Holds::of(tx, &entry.row)?.mark(&mut planned.before, stored);
        }
        if let Some(file) = file {
            let schedules = slots::schedules_if_saved(self.registry, &file.workflow, stored, &self.zone, tx.now)?;
            planned.after = slots::coming(&schedules, tx.now, SLOTS_SHOWN)?;
            // A skip stays if its time is still a slot.
            Holds::of(tx, row_after)?.mark(&mut planned.after, stored);
        }
        Ok(planned)
    }

    /// Of the source, and of each other file that it names before and after.
    fn diffs(&mut self, tx: &mut Tx<'_>, latest: Option<&VersionRow>, file: Option<&Checked>) -> Result<Vec<FileDiff>> {
        let name = match (file, latest) {
            (Some(file), _) => file.source.name.clone(),
            (None, latest) => latest.and_then(|it| Path::new(&it.path).file_name()).unwrap_or_default().into(),
        };
        let old_text = latest.map_or("", |version| &version.source);
        let new_text = file.map_or("", |file| &file.source.text);
        let mut diffs = Vec::new();
        if old_text != new_text {
            diffs.push(FileDiff { file: name.display().to_string(), diff: Some(unified(old_text, new_text)) });
        }
        if let Some((latest, file)) = latest.zip(file) {
            for old in latest.attached.iter().flat_map(|attached| &attached.0) {
                let Some(new) = file.attached.iter().find(|new| new.name == old.name) else { continue };
                if new.content.digest == old.digest {
                    continue;
                }
                let texts = (old.digest.clone(), new.content.digest.clone());
                let diff = if self.shown.insert(texts) {
                    Some(unified(&tx.attachment(&old.digest)?.unwrap_or_default(), &new.content.text))
                } else {
                    None
                };
                diffs.push(FileDiff { file: file.source.beside(Path::new(&new.name)).display().to_string(), diff });
            }
        }
        Ok(diffs)
    }
}

fn unified(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}

/// What changes, and no diff shows.
fn notes(before: Option<&WorkflowRow>, after: &WorkflowRow) -> Vec<String> {
    let mut notes = Vec::new();
    if after.deleted {
        return notes;
    }
    if after.published != Some(after.saved) {
        notes.push(format!("it will not be in effect until `downbeat publish {}`", after.id));
    }
    let was_disabled = before.is_some_and(|row| row.disabled_by.is_some());
    match (was_disabled, after.disabled_by.is_some()) {
        (true, true) => notes.push("it stays disabled, so its slots do not start".into()),
        (false, true) => notes.push("it will be disabled, so its slots will not start".into()),
        (true, false) => notes.push("it is disabled now, and will be enabled".into()),
        (false, false) => {}
    }
    notes
}
