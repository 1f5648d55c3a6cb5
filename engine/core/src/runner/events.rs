//! An event starts the workflows that listen for it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::changes::Changes;
use super::instance::Instance;
use super::{Shared, Verdicts};
use crate::admission::{Admission, Decision, Lineage, NewInstance};
use crate::base::limits;
use crate::model::Data;
use crate::model::progress::State;
use crate::store::{ChainRow, Origin, Shards, Subject, Tx, WorkflowRow, sees};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Emitted {
    pub event: String,
    pub started: Vec<Started>,
    /// Those that listen, and were not started.
    pub refused: Vec<Refused>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Started {
    pub workflow: String,
    pub instance: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Refused {
    pub workflow: String,
    pub reason: String,
    /// The data is not what the workflow takes.
    #[serde(skip)]
    pub is_misfit: bool,
}

pub struct Event {
    pub name: String,
    pub data: Data,
    pub verdicts: Verdicts,
    /// With one, it starts that tenant's workflows and the shared ones, all in it. With none, each starts in its own.
    pub tenant: Option<String>,
    pub lineage: Lineage,
    pub reserved_by: Option<String>,
}

/// For an event from outside.
pub fn emit(tx: &mut Tx<'_>, shared: &Shared, event: &Event) -> Result<Emitted> {
    let mut listeners = Vec::new();
    for row in tx.listeners(&event.name)? {
        if tx.reaches(&row.id)? {
            listeners.push(row);
        }
    }
    let mut admission = Admission::open(tx, listeners.iter().map(|row| &row.id))?;
    let emitted = start_listeners(tx, shared, &mut admission, event, &listeners)?;
    // Only slots replace instances.
    admission.store(tx).map(|_| emitted)
}

fn start_listeners(
    tx: &mut Tx<'_>,
    shared: &Shared,
    admission: &mut Admission,
    event: &Event,
    listeners: &[WorkflowRow],
) -> Result<Emitted> {
    let time = tx.now.on(&shared.registry.zones.require(&tx.settings()?.timezone)?);
    let mut emitted = Emitted { event: event.name.clone(), started: Vec::new(), refused: Vec::new() };
    for row in reached(listeners, event.tenant.as_deref()) {
        let workflow = row.id.clone();
        let definition = match shared.definitions.get(tx, &workflow, row.published.unwrap_or(row.saved)) {
            Err(Error::Unreadable(reason)) => {
                emitted.refused.push(Refused { workflow, reason, is_misfit: false });
                continue;
            }
            definition => definition?,
        };
        let Some(trigger) = definition.workflow.listener(&event.name) else { continue };
        if let Some(reason) = event.verdicts.refusal(&trigger.start) {
            emitted.refused.push(Refused { workflow, reason, is_misfit: true });
            continue;
        }
        let mut data = event.data.clone();
        if let Err(misfit) = definition.workflow.inputs.fit(&mut data) {
            emitted.refused.push(Refused { workflow, reason: misfit.message, is_misfit: true });
            continue;
        }
        let new = NewInstance {
            tenant: event.tenant.clone(),
            trigger: Some(trigger.id.clone()),
            unique: trigger.start.unique,
            lineage: event.lineage,
            reserved_by: event.reserved_by.clone(),
            ..NewInstance::new(Origin::Event, time, data)
        };
        match admission.admit(tx, &workflow, new)? {
            Decision::Admitted(instance) => emitted.started.push(Started { workflow, instance }),
            Decision::Refused(refusal) => {
                emitted.refused.push(Refused { workflow, reason: refusal.reason(), is_misfit: false })
            }
        }
    }
    Ok(emitted)
}

fn reached<'a>(listeners: &'a [WorkflowRow], tenant: Option<&'a str>) -> impl Iterator<Item = &'a WorkflowRow> {
    listeners.iter().filter(move |row| sees(tenant, row.tenant.as_deref()))
}

/// The event of an `emit` node, in the inbox. It is stored, so no name may change.
#[derive(Serialize, Deserialize)]
pub struct Emission {
    pub instance: i64,
    pub node: usize,
    pub workflow: String,
    pub event: String,
    /// A JSON object.
    pub data: String,
    #[serde(default)]
    pub verdicts: Verdicts,
    pub tenant: String,
    pub lineage: Lineage,
    pub reserved_by: Option<String>,
}

/// The emissions that one transaction delivers.
#[derive(Default)]
pub struct Delivery {
    emissions: Vec<Emission>,
    /// By event.
    listeners: HashMap<String, Vec<WorkflowRow>>,
    starts: usize,
}

/// What an emission came to.
pub(super) enum Outcome {
    Delivered(Emitted),
    /// It would have made its chain a storm. Only the first of a chain raises an alert.
    CutOff {
        is_first: bool,
    },
}

impl Emission {
    /// What its delivery to these workflows writes.
    pub fn shards(&self, listeners: impl IntoIterator<Item = impl AsRef<str>>) -> Shards {
        Shards::of(&self.workflow) | Shards::of_all(listeners) | shard_of_chain(self.lineage)
    }
}

impl Delivery {
    /// Gives whether it could, which takes the shards of the emitter and of all who hear it.
    pub fn add(&mut self, tx: &mut Tx<'_>, emission: Emission) -> Result<bool> {
        if !self.listeners.contains_key(&emission.event) {
            self.listeners.insert(emission.event.clone(), tx.listeners(&emission.event)?);
        }
        let started: Vec<_> = self.started_by(&emission).collect();
        if !tx.locks.hold_or_leave(emission.shards(&started)) {
            return Ok(false);
        }
        self.starts += started.len();
        self.emissions.push(emission);
        Ok(true)
    }

    fn started_by<'a>(&'a self, emission: &'a Emission) -> impl Iterator<Item = &'a String> {
        reached(&self.listeners[&emission.event], Some(&emission.tenant)).map(|row| &row.id)
    }

    /// How many instances it will start at most.
    pub fn starts(&self) -> usize {
        self.starts
    }

    /// Starts the listeners, and ends each `emit` node with what it started.
    pub fn deliver(self, tx: &mut Tx<'_>, shared: &Shared, changes: &mut Changes) -> Result<()> {
        if self.emissions.is_empty() {
            return Ok(());
        }
        let mut admission = Admission::open(tx, self.emissions.iter().flat_map(|emission| self.started_by(emission)))?;
        let mut outcomes: HashMap<i64, Vec<(&Emission, Outcome)>> = HashMap::new();
        for emission in &self.emissions {
            let outcome = start_unless_storm(tx, shared, &mut admission, emission, &self.listeners[&emission.event])?;
            outcomes.entry(emission.instance).or_default().push((emission, outcome));
        }
        admission.store(tx)?;

        let emitters: Vec<_> = self.emissions.iter().map(|emission| emission.instance).collect();
        for mut instance in Instance::open_all(tx, shared, &emitters)? {
            if instance.row.ended_at.is_some() {
                continue;
            }
            for (emission, outcome) in outcomes.remove(&instance.row.id).unwrap_or_default() {
                let end = match outcome {
                    Outcome::Delivered(emitted) => Ok(json!(emitted).into()),
                    Outcome::CutOff { is_first } => {
                        instance.raises_alert = is_first;
                        Err(format!("`{}` was not emitted: {}", emission.event, storm(emission)))
                    }
                };
                if instance.progress.state(emission.node) == State::Emitting {
                    instance.conclude(emission.node, tx.now, end, changes);
                }
            }
            instance.settle(changes);
            instance.close(changes);
        }
        changes.store(tx, shared)
    }
}

pub(super) fn start_unless_storm(
    tx: &mut Tx<'_>,
    shared: &Shared,
    admission: &mut Admission,
    emission: &Emission,
    listeners: &[WorkflowRow],
) -> Result<Outcome> {
    let starts = reached(listeners, Some(&emission.tenant)).count() as u64;
    if let Growth::CutOff { is_first } = grow_chain(tx, emission.lineage, starts)? {
        if is_first {
            let Emission { workflow, event, .. } = emission;
            let notice =
                format!("a storm of events was cut off where `{workflow}` emits `{event}`: {}", storm(emission));
            tracing::error!("{notice}");
            tx.give_notice(Subject::Storm(workflow), notice)?;
        }
        return Ok(Outcome::CutOff { is_first });
    }
    let event = Event {
        name: emission.event.clone(),
        data: serde_json::from_str(&emission.data).unwrap_or_default(),
        verdicts: emission.verdicts.clone(),
        tenant: Some(emission.tenant.clone()),
        lineage: emission.lineage,
        reserved_by: emission.reserved_by.clone(),
    };
    start_listeners(tx, shared, admission, &event, listeners).map(Outcome::Delivered)
}

pub(super) enum Growth {
    Allowed,
    CutOff { is_first: bool },
}

/// What an instance starts itself is bounded by the number of workflows. What those start can grow without bound.
fn counted_root(lineage: Lineage) -> Option<i64> {
    if lineage.depth > 1 { lineage.root } else { None }
}

/// What [`grow_chain`] writes.
pub(super) fn shard_of_chain(lineage: Lineage) -> Shards {
    counted_root(lineage).map_or(Shards::NONE, ChainRow::shard)
}

/// Counts instances that are about to be set off.
pub(super) fn grow_chain(tx: &mut Tx<'_>, lineage: Lineage, starts: u64) -> Result<Growth> {
    let Some(root) = counted_root(lineage).filter(|_| starts > 0) else { return Ok(Growth::Allowed) };
    let mut chain = tx.chain(root)?;
    if chain.cut_off {
        return Ok(Growth::CutOff { is_first: false });
    }
    chain.started += starts;
    chain.cut_off = chain.started > limits::EVENT_STORM;
    tx.put(std::slice::from_ref(&chain))?;
    Ok(if chain.cut_off { Growth::CutOff { is_first: true } } else { Growth::Allowed })
}

pub(super) fn storm(emission: &Emission) -> String {
    let root = emission.lineage.root.unwrap_or(emission.instance);
    let most = limits::EVENT_STORM;
    format!("the events of instance {root} would lead to more than {most} instances; do they loop?")
}
