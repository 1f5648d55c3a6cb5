//! A change to workflows is worked out in a read, since that asks their plugins. A short write then stores it, unless
//! what it was worked out from has changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::note_stamps;
use super::parts::Parts;
use super::rezoning::Rezoning;
use crate::base::time::Slot;
use crate::extend::Registry;
use crate::model::settings::Versioning;
use crate::model::{Cause, Start};
use crate::source::Content;
use crate::store::{
    AttachedRow, AuditRow, BATCH, Counter, FileRow, LedgerRow, NewVersionRow, SensorRow, Store, TriggerRow, Tx,
    VersionFilesRow, WorkflowRow,
};
use crate::{Error, Result, admission};

const MOST_ATTEMPTS: usize = 20;
/// After this, no further attempt is begun once the second has failed.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

/// An edit, and what its caller answers once it is stored.
pub struct Planned<T> {
    pub edit: Edit,
    pub answer: T,
}

/// What is to be stored.
#[derive(Default, Serialize, Deserialize)]
pub struct Edit {
    /// Edits of other workflows, which stand or fall with it.
    #[serde(skip)]
    parts: Parts,
    pub(super) basis: Basis,
    pub(super) setting: Option<(String, String)>,
    pub(super) rezoning: Option<Rezoning>,
    pub(super) workflows: Vec<WorkflowRow>,
    pub(super) versions: Vec<NewVersionRow>,
    /// The files of versions that are saved again unchanged, since a file can change in a way that its workflow does not.
    pub(super) version_files: Vec<VersionFilesRow>,
    /// The texts of the versions' files, by digest.
    #[serde(skip)]
    pub(super) contents: HashMap<String, Content>,
    /// For each list of holidays that must be kept, by its digest, a start node that has it.
    #[serde(skip)]
    pub(super) calendars: HashMap<String, Start>,
    pub(super) triggers: Vec<TriggerRow>,
    pub(super) removed_triggers: Vec<TriggerRow>,
    /// For each workflow that is published or deleted, all that it has now.
    pub(super) sensors: HashMap<String, Vec<SensorRow>>,
    pub(super) ledger: Vec<LedgerRow>,
    /// The workflows in which nothing changes but that the time of their disable is up.
    pub(super) only_lapsed: BTreeSet<String>,
    /// Each is a workflow and a skipped time that is no longer a slot.
    pub(super) lost_skips: Vec<(String, Slot)>,
    pub(super) files: Vec<FileRow>,
    pub(super) attachments: Vec<AttachedRow>,
    pub(super) forgotten_files: Vec<FileRow>,
    /// For the audit, by workflow.
    pub remarks: HashMap<String, String>,
    pub audit: Vec<AuditRow>,
}

/// What an edit was worked out from.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Basis {
    pub settings: Option<(String, Versioning)>,
    /// The site's number of edits, if any other edit would make this one stale.
    pub edits: Option<i64>,
    /// A workflow that was never saved is at version 0.
    pub workflows: Vec<WorkflowRow>,
    /// The workflow, the id and the revision of each trigger that it changes or removes.
    pub revisions: HashSet<(String, String, i64)>,
}

pub async fn commit<T: Send + 'static>(
    store: &Store,
    registry: &Arc<Registry>,
    plan: impl Fn(&mut Tx<'_>) -> Result<Planned<T>> + Send + Sync + 'static,
) -> Result<T> {
    let plan = Arc::new(plan);
    let mut drain_lock = None;
    let began = Instant::now();
    let mut attempts = 0;
    loop {
        attempts += 1;
        let plan = plan.clone();
        let registry = registry.clone();
        let Planned { mut edit, answer } = store.read(move |tx| plan(tx)).await?;
        if edit.is_empty() {
            return Ok(answer);
        }
        let was_stored = store.write(move |tx| {
            let is_current = edit.is_current(tx)?;
            if is_current {
                edit.store(tx, &registry)?;
            }
            Ok(is_current)
        });
        if was_stored.await? {
            return Ok(answer);
        }
        if attempts == MOST_ATTEMPTS || (attempts > 1 && began.elapsed() > RETRY_TIMEOUT) {
            let advice = "try again, or if their slots keep coming, `downbeat pause` the site meanwhile";
            return Err(Error::Conflict(format!(
                "others kept changing these workflows, so nothing was saved; {advice}"
            )));
        }
        // A cursor that moves every second would otherwise outrun a large edit for ever.
        if drain_lock.is_none() {
            drain_lock = store.lock_drain().await;
        }
    }
}

/// Differs once any workflow has been changed.
pub fn count_edits(tx: &mut Tx<'_>) -> Result<i64> {
    tx.counter(Counter::Edits)
}

impl Basis {
    fn is_current(&self, tx: &mut Tx<'_>) -> Result<bool> {
        let settings = tx.settings()?;
        let edits = count_edits(tx)?;
        if self.settings != Some((settings.timezone, settings.versioning)) || self.edits.is_some_and(|it| it != edits) {
            return Ok(false);
        }
        for rows in self.workflows.chunks(BATCH) {
            let stored = tx.workflows_named(rows.iter().map(|row| &row.id))?;
            if !rows.iter().all(|row| stored.get(&row.id).map_or(row.saved == 0, |stored| stored == row)) {
                return Ok(false);
            }
        }
        if self.revisions.is_empty() {
            return Ok(true);
        }
        let workflows: BTreeSet<_> = self.revisions.iter().map(|(workflow, ..)| workflow).collect();
        Ok(self.revisions.is_subset(&tx.revisions(workflows)?.into_iter().collect()))
    }
}

impl Edit {
    /// The key and the value of the site's setting that it changes.
    pub fn setting(&self) -> Option<&(String, String)> {
        self.setting.as_ref()
    }

    /// No other part may change the same workflow.
    pub fn add_part(&mut self, mut part: Self) -> Result<()> {
        // Many parts share these.
        self.contents.extend(part.contents.drain());
        self.calendars.extend(part.calendars.drain());
        if part.is_empty() { Ok(()) } else { self.parts.push(part) }
    }

    /// Any other edit will make it stale.
    pub fn exclude_others(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        self.basis.edits = Some(count_edits(tx)?);
        Ok(())
    }

    /// Those that its author changes, as they will be.
    pub fn workflows(&self) -> impl Iterator<Item = &WorkflowRow> {
        self.workflows.iter().filter(|row| !self.only_lapsed.contains(&row.id))
    }

    fn is_current(&mut self, tx: &mut Tx<'_>) -> Result<bool> {
        if let Some(rezoning) = &self.rezoning
            && rezoning.before.as_deref() != tx.site()?.rezoned_up_to()
        {
            return Ok(false);
        }
        Ok(self.basis.is_current(tx)? && self.parts.all_bases(|basis| basis.is_current(tx))?)
    }

    /// Versions, triggers and ledger rows change only with their workflow's row.
    fn is_empty(&self) -> bool {
        let has_files = !self.files.is_empty() || !self.attachments.is_empty() || !self.forgotten_files.is_empty();
        self.setting.is_none()
            && self.parts.is_empty()
            && self.rezoning.is_none()
            && self.workflows.is_empty()
            && self.calendars.is_empty()
            && self.version_files.is_empty()
            && !has_files
    }

    fn retagged(&self) -> Vec<&WorkflowRow> {
        let tagged = self.basis.workflows.iter().filter(|row| !row.tags().is_empty());
        let before: HashMap<_, _> = tagged.map(|row| (&row.id, row.tags())).collect();
        self.workflows.iter().filter(|row| row.tags() != before.get(&row.id).copied().unwrap_or_default()).collect()
    }

    /// Without [`commit`], only for an edit that was worked out in the same transaction.
    pub fn store(mut self, tx: &mut Tx<'_>, registry: &Registry) -> Result<()> {
        if let Some((key, value)) = &self.setting {
            tx.set(key, value)?;
        }
        match &self.rezoning {
            Some(Rezoning { after: Some(workflow), changed_at, .. }) => tx.set_rezoned_up_to(workflow, *changed_at)?,
            Some(_) => tx.end_rezoning()?,
            None => {}
        }
        if !self.workflows.is_empty() {
            tx.add_to(Counter::Edits, 1);
        }
        let existing = |rows: &[WorkflowRow]| rows.iter().filter(|row| !row.deleted).count() as i64;
        tx.add_to(Counter::Workflows, existing(&self.workflows) - existing(&self.basis.workflows));
        tx.keep_holidays(self.calendars.values())?;
        self.versions.chunks(BATCH).try_for_each(|rows| tx.insert(rows))?;
        self.version_files.chunks(BATCH).try_for_each(|rows| tx.update(rows))?;
        tx.keep_attachments(std::mem::take(&mut self.contents))?;
        self.retagged().chunks(BATCH).try_for_each(|rows| tx.replace_tags(rows))?;
        self.files.chunks(BATCH).try_for_each(|rows| tx.put(rows))?;
        tx.write_audit(&mut self.audit)?;
        tx.update(&self.attachments)?;
        tx.delete(&self.forgotten_files)?;
        tx.delete(&self.removed_triggers)?;
        self.triggers.chunks_mut(BATCH).try_for_each(|rows| tx.put_triggers(rows))?;
        note_stamps(tx, registry, &self.triggers)?;
        tx.drop_spent_skips(&mut self.ledger)?;
        self.ledger.chunks_mut(BATCH).try_for_each(|rows| tx.write_ledger(rows))?;
        for rows in self.workflows.chunks(BATCH) {
            tx.put(rows)?;
            super::sensors::replace(tx, rows.iter().filter_map(|row| self.sensors.remove_entry(&row.id)).collect())?;
            rows.iter().filter_map(|row| row.tenant.as_deref()).try_for_each(|tenant| tx.note_tenant(tenant))?;
            tx.note_change_of_upstreams(rows.iter().map(|row| &row.id))?;
            // A new version may allow more instances at once.
            admission::reconsider(tx, rows.iter().map(|row| &row.id))?;
        }
        for row in self.ledger.iter().filter(|row| row.cause == Cause::Overtaken) {
            let slot = row.last_slot();
            let reason = row.reason();
            tracing::warn!(workflow = row.workflow, "slot {slot} missed: {reason}; a backfill can start it");
        }
        for (workflow, slot) in &self.lost_skips {
            tracing::warn!(workflow, "{}", lost_skip(*slot));
        }
        self.parts.try_for_each(|part| part.store(tx, registry))
    }
}

pub(super) fn lost_skip(slot: Slot) -> String {
    format!("{slot} is no longer a slot, so its skip is dropped")
}
