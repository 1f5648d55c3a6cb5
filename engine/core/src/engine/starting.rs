//! Starting instances by hand, by an event, or for a test.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Engine, Work, check_tenant, slots};
use crate::access::Right;
use crate::pace::Shutdown;
use crate::runner::{self, Admission, Lineage, NewInstance, Shared};
use crate::schedule::Schedule;
use crate::source::{Source, digest, nearest};
use crate::store::{Cell, Column, Json, Origin, RequestRow, Tx, WorkflowRow};
use crate::time::{Millis, Time};
use crate::view::{Emitted, InstanceDetail};
use crate::workflow::{Data, Workflow, check_name};
use crate::{Error, Result, catalog, limits};

/// How long an idempotency key is remembered.
const REMEMBERED: Millis = Millis::seconds(24 * 3600);

#[derive(Clone, Debug, Default)]
pub struct StartRequest {
    pub data: Data,
    /// Refuses the start while an instance with equal data is unfinished.
    pub unique: bool,
    /// For a workflow that every tenant shares.
    pub tenant: Option<String>,
    /// A second request with it starts nothing, and gets the first one's answer.
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct TestRequest {
    /// As it was typed. `None` is the next slot.
    pub slot: Option<String>,
    pub data: Data,
}

impl Engine {
    /// Gives the id of the new instance, which is queued.
    pub async fn start(&self, id: &str, request: StartRequest) -> Result<i64> {
        let (id, StartRequest { data, unique, tenant, idempotency_key }) = (id.to_owned(), request);
        check_data(&data)?;
        let tenant = self.starting_tenant(tenant)?;
        let start = self.once(idempotency_key, json!(["start", id, data, unique, tenant]), move |tx, shared| {
            let row = tx.workflow(&id)?;
            let version = tx.version(&id, startable(&row)?)?;
            if let Some(own) = row.tenant.filter(|own| tenant.as_ref().is_some_and(|asked| asked != own)) {
                return Err(Error::Conflict(format!("workflow `{id}` starts only in tenant `{own}`")));
            }
            warn_of_unused(&version.definition.0, &data);
            let new = NewInstance { tenant, unique, ..by_hand(tx, shared, &version.definition.0, data)? };
            admit(tx, shared, &id, new)
        });
        start.await
    }

    /// Starts each workflow that listens for the event and that the caller sees. The instances are queued.
    pub async fn emit(&self, event: &str, request: StartRequest) -> Result<Emitted> {
        let (event, StartRequest { data, tenant, idempotency_key, .. }) = (event.to_owned(), request);
        check_name(&event).map_err(|help| Error::Invalid(format!("`{event}` cannot be an event; {help}")))?;
        check_data(&data)?;
        let tenant = self.starting_tenant(tenant)?;
        let emit = self.once(idempotency_key, json!(["emit", event, data, tenant]), move |tx, shared| {
            runner::emit(tx, shared, &event, &data, tenant.as_deref(), Lineage::default())
        });
        emit.await
    }

    /// Remembers the answer with the work, in one transaction. A refusal is not remembered.
    async fn once<T>(&self, key: Option<String>, mut request: Value, work: impl Work<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
    {
        let Some(key) = key else { return self.write(Right::Operate, work).await };
        if !(1..=255).contains(&key.len()) {
            return Err(Error::Invalid("an idempotency key has from 1 to 255 bytes".into()));
        }
        request.sort_all_objects();
        // By tenant and not by key, so that a retry after a key's rotation is still known.
        let key = digest([self.caller.tenant.as_deref().unwrap_or_default(), &key]);
        let once = self.write(Right::Operate, move |tx, shared| {
            let digest = digest([request.to_string()]);
            match tx.request(&key)? {
                Some(earlier) if earlier.digest == digest => Ok(Json::read(Cell::Text(earlier.answer))?.0),
                Some(_) => Err(Error::Conflict("this idempotency key came with another request; use a new one".into())),
                None => {
                    let (answer, expires_at) = (work(tx, shared)?, tx.now + REMEMBERED);
                    tx.put(&[RequestRow { key, digest, answer: json!(answer).to_string(), expires_at }])?;
                    Ok(answer)
                }
            }
        });
        once.await
    }

    /// A caller with a tenant starts everything in it.
    fn starting_tenant(&self, asked: Option<String>) -> Result<Option<String>> {
        asked.as_deref().map(check_tenant).transpose()?;
        match (&self.caller.tenant, asked) {
            (Some(own), Some(asked)) if *own != asked => {
                Err(Error::Forbidden(format!("the key is bound to `{own}`, and starts nothing in another tenant")))
            }
            (own, asked) => Ok(asked.or(own.clone())),
        }
    }

    /// Runs a source once, on a scratch store that has this site's settings.
    pub async fn test(&self, source: Source, request: TestRequest, shutdown: Shutdown) -> Result<InstanceDetail> {
        self.caller.require(Right::Administer)?;
        check_data(&request.data)?;
        let (file, settings) = (self.check_one(source, None).await?, self.settings().await?);
        warn_of_unused(&file.workflow, &request.data);
        let Shared { store, registry, secrets, .. } = &*self.shared;
        let scratch = Self::with(None, registry.clone(), secrets.clone(), store.clock().clone()).await?;
        let start = scratch.write(Right::Administer, move |tx, shared| {
            let entries = settings.entries().into_iter().filter(|(key, _)| !["versioning", "alert"].contains(key));
            entries.into_iter().try_for_each(|(key, value)| tx.set(key, value))?;
            catalog::save(tx, &shared.registry, std::slice::from_ref(&file), false)?;
            let new = rehearsed(tx, shared, &file.workflow, request)?;
            admit(tx, shared, &file.workflow.id, new)
        });
        scratch.run_instance(start.await?, shutdown).await
    }
}

/// The version that a start would run.
pub(super) fn startable(row: &WorkflowRow) -> Result<i64> {
    let id = &row.id;
    let why = match row.published {
        _ if row.disabled_by.is_some() => format!("is disabled; `downbeat enable {id}` first"),
        None => format!("was never published; `downbeat publish {id}` first"),
        Some(version) => return Ok(version),
    };
    Err(Error::Conflict(format!("workflow `{id}` {why}")))
}

pub(super) fn check_data(data: &Data) -> Result<()> {
    let json = limits::to_json(&Value::Object(data.clone()), limits::DATA_BYTES);
    json.map(drop).map_err(|why| Error::Invalid(format!("the data {why}")))
}

/// Start data may hold anything, but these keys were surely meant to have an effect.
fn warn_of_unused(workflow: &Workflow, data: &Data) {
    let variables = || workflow.variables.keys().map(String::as_str).chain(workflow.slot_variables());
    for key in data.keys().take(100) {
        if workflow.constants.contains_key(key) {
            tracing::warn!(workflow = workflow.id, "`{key}` is a constant, so the start data does not replace it");
        } else if let Some(meant) = nearest(key, variables()).filter(|_| variables().all(|name| name != key)) {
            tracing::warn!(workflow = workflow.id, "the start data has `{key}`; did you mean the variable `{meant}`?");
        }
    }
}

fn admit(tx: &mut Tx<'_>, shared: &Shared, workflow: &str, new: NewInstance) -> Result<i64> {
    let mut admission = Admission::open(tx, [workflow])?;
    match admission.admit(tx, workflow, new)? {
        Ok(id) => admission.store(tx, shared).map(|()| id),
        Err(refusal) => Err(Error::Conflict(format!("`{workflow}` was not started: {}", refusal.reason()))),
    }
}

fn by_hand(tx: &mut Tx<'_>, shared: &Shared, workflow: &Workflow, data: Data) -> Result<NewInstance> {
    let (triggers, now) = (tx.triggers_of([&workflow.id])?, tx.now);
    let schedule = triggers.iter().find_map(|trigger| Schedule::of(&shared.registry, trigger).ok());
    let time = match &schedule {
        Some(schedule) => schedule.on_its_clock(now),
        None => now.on(&shared.registry.zones.require(&tx.settings()?.timezone)?),
    };
    let previous_slot = schedule.and_then(|schedule| schedule.before(now).ok()?);
    let trigger = workflow.triggers.iter().find(|trigger| !trigger.start.has_slots()).map(|trigger| trigger.id.clone());
    Ok(NewInstance { trigger, previous_slot, ..NewInstance::new(Origin::Hand, time, data) })
}

/// A start as if for a slot, or by hand if there is none.
fn rehearsed(tx: &mut Tx<'_>, shared: &Shared, workflow: &Workflow, request: TestRequest) -> Result<NewInstance> {
    let site_zone = tx.settings()?.timezone;
    let schedules = slots::schedules(&shared.registry, workflow, &site_zone, tx.now)?;
    let trigger = |id: &str| workflow.triggers.iter().find(|trigger| trigger.id == id);
    let chosen = match (&request.slot, schedules.first()) {
        (None, _) => slots::coming(&schedules, tx.now, 1)?.pop().map(|next| (next.trigger, next.slot)),
        (Some(_), None) => return Err(Error::Invalid("this workflow has no schedule, so it has no slots".into())),
        (Some(text), Some(_)) => {
            let mut readings = Vec::new();
            for entry @ (id, schedule) in &schedules {
                let zone =
                    shared.registry.zones.require(trigger(id).map_or(&site_zone, |it| it.start.zone(&site_zone)))?;
                let at = Time::parse(text, Some(&zone)).map_err(Error::Invalid)?;
                let next = slots::coming(std::slice::from_ref(entry), Time(at.0 - 1), 1)?.pop();
                readings.push((next.is_none_or(|next| next.slot.at != at), (id.clone(), schedule.on_its_clock(at))));
            }
            // The first trigger that has this slot, or else the first of all.
            readings.into_iter().min_by_key(|(lacks_it, _)| *lacks_it).map(|(_, reading)| reading)
        }
    };
    let schedule = |id: &str| schedules.iter().find(|(known, _)| known == id).map(|(_, schedule)| schedule);
    let Some((trigger, schedule, slot)) = chosen.and_then(|(id, slot)| Some((trigger(&id)?, schedule(&id)?, slot)))
    else {
        return by_hand(tx, shared, workflow, request.data);
    };
    let due = schedule.due(&workflow.id, slot).map_err(Error::Conflict)?;
    let mut new = NewInstance { delay: Millis(0), ..NewInstance::for_slot(&trigger.id, &trigger.start, &due) };
    new.data.extend(request.data);
    Ok(new)
}
