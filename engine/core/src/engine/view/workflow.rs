use serde::Serialize;
use utoipa::ToSchema;

use crate::base::time::{Slot, Time};
use crate::extend::Registry;
use crate::model::{Condition, Slots, Workflow, has_slots};
use crate::schedule::Schedule;
use crate::store::{DisabledBy, TriggerRow, WorkflowRow};

/// A workflow as it was saved.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct WorkflowView {
    pub id: String,
    pub label: Option<String>,
    pub enabled: bool,
    /// `null` if every tenant shares it.
    pub tenant: Option<String>,
    pub starts: Vec<String>,
    /// The starts in plain words, as far as their types have any.
    pub in_words: Vec<String>,
    /// Of the version in effect.
    pub next_slot: Option<Slot>,
    /// The latest version.
    pub version: i64,
    /// The version in effect.
    pub published: Option<i64>,
    /// Its watched file is gone.
    pub suspended: bool,
    /// The file that it was last applied from.
    pub file: Option<String>,
    /// Why it does not start as `starts` says.
    pub notes: Vec<String>,
}

impl WorkflowView {
    pub(crate) fn new(
        row: WorkflowRow,
        triggers: &[TriggerRow],
        registry: &Registry,
        now: Time,
        is_paused: bool,
    ) -> Self {
        let mut notes = Vec::new();
        notes.extend(row.disabled_by.map(|by| match (by, &row.note) {
            (DisabledBy::Failures, Some(note)) => format!("disabled after {note}"),
            (_, Some(note)) => format!("disabled: {note}"),
            (_, None) => "disabled".into(),
        }));
        notes.extend(row.suspended.then(|| "suspended: its file is gone, or has another id".into()));
        match row.published {
            None if row.deleted => notes.push("deleted".into()),
            None => notes.push(format!("never published, so it starts nothing until `downbeat publish {}`", row.id)),
            Some(published) if published != row.saved => {
                notes.push(format!("version {published} is the published one"))
            }
            Some(_) => {}
        }
        let is_absent = |kind: &&str| has_slots(kind) && registry.plugin(kind).is_none();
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
            notes.push("ended: no slot ahead".into());
        }
        if !slots.is_empty() {
            let has_run_out = triggers.iter().any(|trigger| trigger.has_run_out_of_holidays(now));
            notes.extend(has_run_out.then(|| "its holiday file has run out".into()));
            notes.extend(is_paused.then(|| "the site is paused".into()));
        }
        let mut seen = std::collections::HashSet::new();
        notes.retain(|note: &String| seen.insert(note.clone()));
        Self {
            enabled: row.disabled_by.is_none(),
            id: row.id,
            label: row.label,
            tenant: row.tenant,
            in_words: row.starts.0.iter().filter_map(|start| start.words.clone()).collect(),
            starts: row.starts.0.into_iter().map(|start| start.text).collect(),
            next_slot: slots.into_iter().min_by_key(|slot| slot.at),
            version: row.saved,
            published: row.published,
            suspended: row.suspended,
            file: Some(row.file).filter(|file| !file.is_empty()),
            notes,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct VersionView {
    pub version: i64,
    pub saved_at: Time,
    /// Whether it is the one in effect.
    pub published: bool,
    pub file: String,
}

/// A version's nodes, its start nodes first, each after all that flow into it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Graph {
    /// The format that it is written in.
    pub format: String,
    pub description: Option<String>,
    pub nodes: Vec<NodeView>,
    pub flows: Vec<FlowView>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct NodeView {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub label: Option<String>,
    pub is_start: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FlowView {
    /// Indexes into the nodes.
    pub from: usize,
    pub to: usize,
    pub when: Option<String>,
}

impl From<Workflow> for Graph {
    fn from(Workflow { format, description, triggers, nodes: steps, .. }: Workflow) -> Self {
        let starts = triggers.len();
        let start =
            |it: crate::model::Trigger| NodeView { id: it.id, kind: it.start.kind, label: None, is_start: true };
        let (mut nodes, mut flows): (Vec<_>, _) = (triggers.into_iter().map(start).collect(), Vec::new());
        for step in steps {
            for flow in step.flows {
                let when = flow.when.map(|when| match when {
                    Condition::Expression(text) => text,
                    Condition::Gave(value) => value.to_string(),
                });
                let sources = flow.from.map_or(0..starts, |from| starts + from..starts + from + 1);
                flows.extend(sources.map(|from| FlowView { from, to: nodes.len(), when: when.clone() }));
            }
            nodes.push(NodeView {
                id: step.id,
                kind: step.action.kind().into(),
                label: step.options.label,
                is_start: false,
            });
        }
        Self { format, description, nodes, flows }
    }
}
