//! An occurrence starts at most one instance: its key, its row in the ledger and its instance commit together.
//!
//! It is first *judged*, outside any transaction, since its `when` is a user's code. It is then *taken*, in a write.

use std::collections::HashMap;
use std::sync::Arc;

use downbeat_plugin_api::Zone;
use downbeat_plugin_api::sensor::Occurrence;
use serde_json::Value;

use super::definitions::Definition;
use super::events::{Growth, grow_chain, shard_of_chain};
use super::{Ended, Shared, Starter, Trouble};
use crate::Result;
use crate::admission::{Admission, Decision, Lineage, NewInstance, Refusal};
use crate::base::json::JsonText;
use crate::base::time::Time;
use crate::base::{digest, limits, one_line};
use crate::extend::step::{Scope, SecretValues};
use crate::model::progress::Heritage;
use crate::model::{Cause, Data, Incident, Sensing, Start};
use crate::store::{BATCH, BATCH_BYTES, OccurrenceRow, Origin, Outcome, SensorHead, Shards, Subject, Tx};

/// A start node that has no slots, in the version that is in effect.
pub struct SensorNode {
    pub head: SensorHead,
    pub version: i64,
    pub definition: Arc<Definition>,
    /// Of the workflow's clock.
    pub zone: Zone,
    /// Among the workflow's triggers.
    place: usize,
}

/// An occurrence that has been judged.
pub struct Candidate {
    pub key: String,
    pub tenant: Option<String>,
    pub lineage: Lineage,
    pub heritage: Heritage,
    /// Its start data, or why it starts nothing.
    pub verdict: Result<Data, Refusal>,
    /// Of its data as JSON.
    pub bytes: usize,
}

impl Candidate {
    pub fn is_unfit(&self) -> bool {
        self.verdict.as_ref().is_err_and(|refusal| refusal.cause == Cause::Unfit)
    }
}

impl SensorNode {
    pub fn read(tx: &mut Tx<'_>, shared: &Shared, head: SensorHead, version: i64) -> Result<Option<Self>> {
        let definition = shared.definitions.get(tx, &head.workflow, version)?;
        let site_zone = tx.site()?.settings.timezone.clone();
        let zone = shared.registry.zones.require(definition.workflow.timezone(None).unwrap_or(&site_zone))?;
        let place = definition.workflow.triggers.iter().position(|trigger| trigger.id == head.id);
        Ok(place.map(|place| Self { head, version, definition, zone, place }))
    }

    pub fn shard(&self) -> Shards {
        Shards::of(&self.head.workflow)
    }

    pub fn start(&self) -> &Start {
        &self.definition.workflow.triggers[self.place].start
    }

    pub fn judge(&self, shared: &Shared, occurrence: Occurrence, heritage: Heritage, now: Time) -> Candidate {
        let secrets = &shared.secrets;
        let secrets = if secrets.must_be_read_for(&self.start().when) { secrets.read() } else { secrets.latest() };
        let json = shared.secrets.mask_value(JsonText::from(occurrence.data));
        let unfit = |why: String| Refusal::new(Cause::Unfit, format!("{:.1000}", shared.secrets.mask(&why)));
        let verdict = json.check(limits::DATA_BYTES).map_err(|why| unfit(format!("its start data {why}")));
        let verdict = verdict.and_then(|()| {
            let mut data = if let Value::Object(data) = json.to_value() { data } else { Data::new() };
            if let Some(when) = &self.start().when {
                let holds = self.scope(shared, secrets.clone(), &data, &heritage, now).holds(when);
                if !holds.map_err(|error| unfit(format!("its `when` has an error: {error}")))? {
                    return Err(Refusal::new(Cause::When, ""));
                }
            }
            self.definition.workflow.inputs.fit(&mut data).map_err(|misfit| unfit(misfit.message))?;
            Ok(data)
        });
        let key = stored_key(shared, &occurrence.key);
        Candidate { key, tenant: None, lineage: Lineage::default(), heritage, verdict, bytes: json.as_str().len() }
    }

    fn scope(&self, shared: &Shared, secrets: Arc<SecretValues>, data: &Data, heritage: &Heritage, now: Time) -> Scope {
        let workflow = &self.definition.workflow;
        let mut variables = workflow.variables.clone();
        variables.extend(workflow.inputs.defaults());
        variables.extend(data.clone());
        variables.extend(workflow.constants.clone());
        let inherited = heritage.timezone.as_ref().and_then(|zone| shared.registry.zones.get(zone));
        Scope {
            instance: 0,
            slot: heritage.slot(),
            created_at: now.on(&self.zone),
            zone: inherited.unwrap_or(self.zone.clone()),
            data: Data::new(),
            variables,
            steps: Vec::new(),
            previous: JsonText::from(Value::Null).into(),
            secrets,
            iteration: None,
        }
    }
}

/// A key that is too long, or cannot be shown as it is, ends in its digest. So how that is made must never change.
pub fn stored_key(shared: &Shared, key: &str) -> String {
    let shown = shared.secrets.mask_value(JsonText::from(Value::from(key.replace(char::is_control, " ")))).to_value();
    let shown = shown.as_str().unwrap_or_default();
    if shown == key && key.len() <= limits::KEY_BYTES {
        return key.into();
    }
    format!("{}… {}", &shown[..shown.floor_char_boundary(limits::KEY_BYTES - 40)], digest([key]))
}

/// A candidate, and the start node that it is for.
pub struct Offer {
    pub node: Arc<SensorNode>,
    pub candidate: Candidate,
}

/// What [`take`] writes.
pub fn shards_of(offers: &[Offer]) -> Shards {
    let of_offer = |offer: &Offer| offer.node.shard() | shard_of_chain(offer.candidate.lineage);
    offers.iter().fold(Shards::NONE, |shards, offer| shards | of_offer(offer))
}

/// How many of the first of them one transaction takes on.
pub fn batch_length<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> usize {
    let mut bytes = 0;
    let has_room = |offer: &&Offer| {
        let before = bytes;
        bytes += offer.candidate.bytes;
        before < BATCH_BYTES / 4
    };
    offers.into_iter().take(BATCH).take_while(has_room).count()
}

/// What has become of an offer.
#[derive(Clone)]
pub enum Fate {
    /// Its key is now spent.
    Spent(OccurrenceRow),
    /// Its key was spent earlier.
    Repeated(OccurrenceRow),
    /// Its workflow was changed or disabled since it was judged.
    Stale,
    /// Its workflow has no room, for this reason.
    Full(String),
}

#[derive(Default)]
pub struct Taken {
    /// In the order of the offers.
    pub fates: Vec<Fate>,
    pub written: Vec<OccurrenceRow>,
    ended: Vec<Ended>,
}

/// A workflow, a series and a key.
type FullKey = (String, String, String);

struct Taking<'a, 't> {
    tx: &'a mut Tx<'t>,
    admission: Admission,
    reserved_by: Option<String>,
    troubles: Vec<Trouble>,
}

pub fn take(tx: &mut Tx<'_>, shared: &Shared, offers: Vec<Offer>, starter: &Starter) -> Result<Taken> {
    if offers.is_empty() {
        return Ok(Taken::default());
    }
    let workflows = tx.workflows_named(offers.iter().map(|offer| &offer.node.head.workflow))?;
    let mut spent = spent_among(tx, &offers)?;
    let admission = Admission::open(tx, offers.iter().map(|offer| &offer.node.head.workflow))?;
    let mut taking = Taking { tx, admission, reserved_by: starter.reserved_by(), troubles: Vec::new() };
    let mut taken = Taken::default();
    for Offer { node, candidate } in offers {
        let SensorHead { workflow, series, .. } = &node.head;
        let key = (workflow.clone(), series.clone(), candidate.key.clone());
        let fate = if let Some(row) = spent.get(&key) {
            Fate::Repeated(row.clone())
        } else if workflows.get(workflow).and_then(|row| row.active_version()) != Some(node.version) {
            Fate::Stale
        } else {
            let fate = taking.admit(&node, candidate)?;
            if let Fate::Spent(row) = &fate {
                taken.written.push(row.clone());
                spent.insert(key, row.clone());
            }
            fate
        };
        taken.fates.push(fate);
    }

    let Taking { tx, mut admission, troubles, .. } = taking;
    let mut changes = starter.move_on(tx, shared, admission.unstored())?;
    tx.write_occurrences(&mut taken.written)?;
    let replacements = admission.store(tx)?;
    changes.store(tx, shared)?;
    super::replace(tx, shared, replacements)?;
    if !troubles.is_empty() {
        super::post_alerts(tx, troubles)?;
        super::deliver(tx, shared)?;
    }
    Ok(Taken { ended: changes.stored.ended, ..taken })
}

/// An occurrence that was unfit may come again once its workflow is mended, so its row makes way.
fn spent_among(tx: &mut Tx<'_>, offers: &[Offer]) -> Result<HashMap<FullKey, OccurrenceRow>> {
    let mut by_node: HashMap<_, Vec<&Offer>> = HashMap::new();
    for offer in offers {
        by_node.entry((&offer.node.head.workflow, &offer.node.head.id)).or_default().push(offer);
    }
    let mut spent = HashMap::new();
    for offers in by_node.values() {
        let head = &offers[0].node.head;
        let mut rows = tx.occurrences_with_keys(head, offers.iter().map(|offer| &offer.candidate.key))?;
        let is_mended = |row: &mut OccurrenceRow| {
            head.sensing != Sensing::After
                && row.cause == Cause::Unfit
                && offers.iter().any(|offer| offer.candidate.key == row.key && !offer.candidate.is_unfit())
        };
        tx.delete(&rows.extract_if(.., is_mended).collect::<Vec<_>>())?;
        spent.extend(rows.into_iter().map(|row| ((row.workflow.clone(), row.series.clone(), row.key.clone()), row)));
    }
    Ok(spent)
}

impl Taking<'_, '_> {
    fn admit(&mut self, node: &SensorNode, candidate: Candidate) -> Result<Fate> {
        let Candidate { key, tenant, lineage, heritage, mut verdict, .. } = candidate;
        let SensorHead { workflow, id, series, sensing, .. } = &node.head;
        let time = self.tx.now.on(&node.zone);
        let mut raises_alert = !lineage.from_alert;
        if verdict.is_ok()
            && let Growth::CutOff { is_first } = grow_chain(self.tx, lineage, 1)?
        {
            let root = lineage.root.unwrap_or_default();
            let why = format!("instance {root} has led to more than {} others; do they loop?", limits::EVENT_STORM);
            if is_first {
                self.tx.give_notice(Subject::Storm(workflow), format!("a storm was cut off at `{workflow}`: {why}"))?;
            }
            raises_alert &= is_first;
            verdict = Err(Refusal::new(Cause::Unfit, why));
        }
        let decision = match verdict {
            Ok(data) => {
                let new = NewInstance {
                    tenant: tenant.clone(),
                    trigger: Some(id.clone()),
                    clock: Some(node.zone.clone()),
                    unique: node.start().unique,
                    overlap: node.start().overlap,
                    lineage,
                    heritage,
                    reserved_by: self.reserved_by.clone(),
                    ..NewInstance::new(Origin::Occurrence, time, data)
                };
                self.admission.admit(self.tx, workflow, new)?
            }
            Err(refusal) => Decision::Refused(refusal),
        };
        let mut row = OccurrenceRow {
            id: 0,
            workflow: workflow.clone(),
            series: series.clone(),
            key,
            trigger: id.clone(),
            at: time.at,
            clock_offset: time.offset,
            outcome: Outcome::Started,
            cause: Cause::Occurred,
            detail: None,
            instance: None,
        };
        match decision {
            Decision::Admitted(instance) => row.instance = Some(instance),
            // A sender can try again, and a poll can wait. An instance ends only once.
            Decision::Refused(refusal) if refusal.cause == Cause::Limit && *sensing != Sensing::After => {
                return Ok(Fate::Full(refusal.reason()));
            }
            Decision::Refused(Refusal { cause, detail }) => {
                row.outcome =
                    if matches!(cause, Cause::Limit | Cause::Unfit) { Outcome::Failed } else { Outcome::Skipped };
                row.cause = cause;
                row.detail = Some(detail);
            }
        }
        if row.outcome == Outcome::Failed && raises_alert {
            self.troubles.push(Trouble {
                incident: Incident::Failed,
                workflow: workflow.clone(),
                tenant,
                slot: None,
                first_slot: None,
                reason: format!("`{}` could not start it: {}", row.key, row.reason()),
                lineage: Lineage::default(),
            });
        }
        Ok(Fate::Spent(row))
    }
}

impl Taken {
    /// Once it is committed.
    pub fn log(&self, shared: &Shared) {
        for row in &self.written {
            let workflow = row.workflow.as_str();
            let key = &row.key;
            shared.meter.occurrence(row.outcome);
            match row.outcome {
                Outcome::Started => tracing::info!(workflow, instance = row.instance, "`{key}` started"),
                Outcome::Failed => tracing::error!(workflow, "`{key}` failed: {}", one_line(&row.reason())),
                _ => tracing::info!(workflow, "`{key}` skipped: {}", row.reason()),
            }
        }
        for ended in &self.ended {
            ended.log();
            shared.meter.instance_ended(ended.status);
        }
    }
}
