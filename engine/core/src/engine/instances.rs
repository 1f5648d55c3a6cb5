//! Starting instances by hand, looking at them, and steering them.

use serde_json::Value;

use super::{Engine, check_tenant, page, slots};
use crate::access::Right;
use crate::pace::Shutdown;
use crate::runner::{self, Admission, NewInstance, Refusal, Shared};
use crate::schedule::{Cause, Schedule};
use crate::source::{Source, nearest};
use crate::store::{InstanceQuery, InstanceRow, Tx};
use crate::time::Time;
use crate::view::{InstanceDetail, InstanceView, Page};
use crate::workflow::{Data, Workflow};
use crate::{Error, Result, catalog, limits};

#[derive(Clone, Debug, Default)]
pub struct StartRequest {
    pub data: Data,
    /// Refuses the start while an instance with equal data is unfinished.
    pub unique: bool,
    /// For a workflow that every tenant shares.
    pub tenant: Option<String>,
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
        let (id, StartRequest { data, unique, tenant }) = (id.to_owned(), request);
        check_data(&data)?;
        let tenant = self.starting_tenant(tenant)?;
        let start = self.write(Right::Operate, move |tx, shared| {
            let row = tx.workflow(&id)?;
            let refuse = |why: String| Err(Error::Conflict(format!("workflow `{id}` {why}")));
            let version = match (row.published, &row.tenant, &tenant) {
                _ if row.disabled_by.is_some() => return refuse(format!("is disabled; `downbeat enable {id}` first")),
                (None, ..) => return refuse(format!("was never published; `downbeat publish {id}` first")),
                (_, Some(own), Some(asked)) if own != asked => return refuse(format!("starts only in tenant `{own}`")),
                (Some(published), ..) => tx.version(&id, published)?,
            };
            warn_of_unused(&version.definition.0, &data);
            let new = NewInstance { tenant, unique, ..by_hand(tx, shared, &version.definition.0, data)? };
            admit(tx, &id, new)
        });
        start.await
    }

    /// A caller with a tenant starts everything in it.
    pub(super) fn starting_tenant(&self, asked: Option<String>) -> Result<Option<String>> {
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
            let entries = settings.entries().into_iter().filter(|(key, _)| *key != "versioning");
            entries.into_iter().try_for_each(|(key, value)| tx.set(key, value))?;
            catalog::save(tx, &shared.registry, std::slice::from_ref(&file))?;
            let new = rehearsed(tx, shared, &file.workflow, request)?;
            admit(tx, &file.workflow.id, new)
        });
        scratch.run_instance(start.await?, shutdown).await
    }

    /// Newest first.
    pub async fn instances(&self, query: InstanceQuery) -> Result<Page<InstanceView, i64>> {
        let list = self.read(Right::Read, move |tx, _| {
            query.workflow.as_ref().map(|id| tx.workflow_or_deleted(id)).transpose()?;
            let fetch = |before: Option<_>, limit| {
                tx.instances(&InstanceQuery { before: before.or(query.before), limit, ..query.clone() })
            };
            let Page { items, next } = page(query.limit, |row: &InstanceRow| row.id, fetch)?;
            Ok(Page { items: items.into_iter().map(Into::into).collect(), next })
        });
        list.await
    }

    pub async fn instance(&self, id: i64) -> Result<InstanceDetail> {
        let detail = self.read(Right::Read, move |tx, shared| {
            let row = tx.instance(id)?;
            let definition = shared.definitions.get(tx, &row)?;
            Ok(InstanceDetail::new(row, &definition.workflow, tx.attempts(id)?))
        });
        detail.await
    }

    /// Ends a wait, whose value is then `data`.
    pub async fn signal(&self, id: i64, step: Option<String>, data: Data) -> Result<()> {
        check_data(&data)?;
        self.write(Right::Operate, move |tx, shared| {
            runner::signal(tx, shared, id, step.as_deref(), Value::Object(data))
        })
        .await
    }

    /// The instance ends once its running steps have stopped.
    pub async fn cancel(&self, id: i64) -> Result<()> {
        self.write(Right::Operate, move |tx, shared| runner::cancel(tx, shared, id)).await
    }

    /// Resumes a failed instance at its failed step.
    pub async fn retry(&self, id: i64) -> Result<()> {
        self.write(Right::Operate, move |tx, _| runner::retry(tx, id)).await
    }
}

fn check_data(data: &Data) -> Result<()> {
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

fn admit(tx: &mut Tx<'_>, workflow: &str, new: NewInstance) -> Result<i64> {
    let mut admission = Admission::open(tx, [workflow])?;
    let reason = match admission.admit(tx, workflow, new)? {
        Ok(id) => return admission.store(tx).map(|()| id),
        Err(Refusal::Twin(twin)) => Cause::Unique.reason(&twin.to_string()),
        Err(Refusal::Full(most)) => Cause::Limit.reason(&most.to_string()),
    };
    Err(Error::Conflict(format!("`{workflow}` was not started: {reason}")))
}

fn by_hand(tx: &mut Tx<'_>, shared: &Shared, workflow: &Workflow, data: Data) -> Result<NewInstance> {
    let (zone, registry, now) = (tx.settings()?.timezone, &shared.registry, tx.now);
    let mut starts = workflow.triggers.iter().map(|trigger| &trigger.start);
    let schedule = starts.find_map(|start| Schedule::new(registry, start, start.zone(&zone), now).ok());
    let time = match schedule {
        Some(schedule) => schedule.on_its_clock(now),
        None => now.on(&registry.zones.require(&zone)?),
    };
    let trigger = workflow.triggers.iter().find(|trigger| !trigger.start.has_slots()).map(|trigger| trigger.id.clone());
    Ok(NewInstance { tenant: None, trigger, time, is_slot: false, data, unique: false })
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
    let Some((trigger, slot)) = chosen.and_then(|(id, slot)| Some((trigger(&id)?, slot))) else {
        return by_hand(tx, shared, workflow, request.data);
    };
    let mut new = NewInstance::for_slot(&trigger.id, &trigger.start, slot);
    new.data.extend(request.data);
    Ok(new)
}
