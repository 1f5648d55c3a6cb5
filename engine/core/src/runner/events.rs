//! An event starts the workflows that listen for it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Admission, Lineage, NewInstance, Shared};
use crate::Result;
use crate::store::{Origin, Tx, sees};
use crate::workflow::Data;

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
}

/// With a tenant, it starts that tenant's workflows and the shared ones, all in it. With none, it starts each in its own.
pub fn emit(
    tx: &mut Tx<'_>,
    shared: &Shared,
    event: &str,
    data: &Data,
    tenant: Option<&str>,
    lineage: Lineage,
) -> Result<Emitted> {
    let mut listeners = tx.listeners(event)?;
    listeners.retain(|row| sees(tenant, row.tenant.as_deref()));
    let mut admission = Admission::open(tx, listeners.iter().map(|row| &row.id))?;
    let time = tx.now.on(&shared.registry.zones.require(&tx.settings()?.timezone)?);
    let mut emitted = Emitted { event: event.into(), started: Vec::new(), refused: Vec::new() };
    for row in listeners {
        let version = tx.version(&row.id, row.published.unwrap_or(row.saved))?;
        let Some((trigger, _)) = version.definition.0.listener() else { continue };
        let new = NewInstance {
            tenant: tenant.map(String::from),
            trigger: Some(trigger.id.clone()),
            unique: trigger.start.unique,
            lineage,
            ..NewInstance::new(Origin::Event, time, data.clone())
        };
        match admission.admit(tx, &row.id, new)? {
            Ok(instance) => emitted.started.push(Started { workflow: row.id, instance }),
            Err(refusal) => emitted.refused.push(Refused { workflow: row.id, reason: refusal.reason() }),
        }
    }
    admission.store(tx, shared).map(|()| emitted)
}
