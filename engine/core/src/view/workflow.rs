use serde::Serialize;

use crate::registry::Registry;
use crate::schedule::{Cause, Schedule, Slots};
use crate::store::{LedgerRow, Outcome, TriggerRow, WorkflowRow};
use crate::time::{Slot, Time};
use crate::workflow::PLAIN_START;

/// A workflow as it was saved.
#[derive(Clone, Debug, Serialize)]
pub struct WorkflowView {
    pub id: String,
    pub label: Option<String>,
    pub enabled: bool,
    /// `null` if every tenant shares it.
    pub tenant: Option<String>,
    pub starts: Vec<String>,
    /// Of the version in effect.
    pub next_slot: Option<Slot>,
    /// The latest version.
    pub version: i64,
    /// The version in effect.
    pub published: Option<i64>,
    /// Its watched file is gone.
    pub suspended: bool,
    /// The path that it was last saved from.
    pub file: String,
    /// Why it does not start as `starts` says.
    pub notes: Vec<String>,
}

impl WorkflowView {
    pub(crate) fn new(row: WorkflowRow, triggers: &[TriggerRow], registry: &Registry, now: Time) -> Self {
        let mut notes = Vec::new();
        notes.extend(row.disabled_by.map(|_| "disabled".into()));
        notes.extend(row.suspended.then(|| "suspended: its file is gone, or has another id".into()));
        match row.published {
            None => notes.push(format!("never published, so it starts nothing until `downbeat publish {}`", row.id)),
            Some(published) if published != row.saved => {
                notes.push(format!("version {published} is the published one"))
            }
            Some(_) => {}
        }
        let is_absent = |kind: &&str| *kind != PLAIN_START && registry.plugin(kind).is_none();
        notes
            .extend(row.starts.0.iter().map(|start| &*start.kind).filter(is_absent).map(|kind| registry.absence(kind)));
        let mut slots = Vec::new();
        for trigger in triggers.iter().filter(|trigger| trigger.active) {
            match Schedule::of(registry, trigger).and_then(|schedule| schedule.next(now)) {
                Ok(slot) => slots.extend(slot),
                Err(fault) => notes.push(fault),
            }
            notes.extend(trigger.fault.clone());
        }
        if notes.is_empty() && slots.is_empty() && !triggers.is_empty() {
            notes.push("no slot ahead".into());
        }
        let mut seen = std::collections::HashSet::new();
        notes.retain(|note: &String| seen.insert(note.clone()));
        Self {
            enabled: row.disabled_by.is_none(),
            id: row.id,
            label: row.label,
            tenant: row.tenant,
            starts: row.starts.0.into_iter().map(|start| start.text).collect(),
            next_slot: slots.into_iter().min_by_key(|slot| slot.at),
            version: row.saved,
            published: row.published,
            suspended: row.suspended,
            file: row.file,
            notes,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct VersionView {
    pub version: i64,
    pub saved_at: Time,
    /// Whether it is the one in effect.
    pub published: bool,
    pub file: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ComingSlot {
    pub trigger: String,
    pub slot: Slot,
}

/// A row of the ledger.
#[derive(Clone, Debug, Serialize)]
pub struct SlotView {
    pub trigger: String,
    /// Of a missed stretch, its last slot.
    pub slot: Slot,
    pub outcome: Outcome,
    pub reason: String,
    /// The reason in one word, for programs.
    pub cause: Cause,
    pub instance: Option<i64>,
    /// The first and the last slot of a missed stretch.
    pub from: Option<Slot>,
    pub to: Option<Slot>,
    /// When the row was written.
    pub at: Time,
}

impl From<LedgerRow> for SlotView {
    fn from(row: LedgerRow) -> Self {
        let (slot, from, reason) = (row.last_slot(), row.first_slot(), row.reason());
        let LedgerRow { trigger, outcome, cause, instance, written_at: at, .. } = row;
        Self { trigger, slot, outcome, reason, cause, instance, from, to: from.map(|_| slot), at }
    }
}
