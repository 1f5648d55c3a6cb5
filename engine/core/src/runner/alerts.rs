//! Starts a workflow's alert, in the transaction that records what it is about. That makes it once for each.

use serde_json::json;

use super::{Admission, Lineage, NewInstance, Shared};
use crate::Result;
use crate::source::one_line;
use crate::store::{DisabledBy, InstanceRow, Origin, Tx};
use crate::time::Slot;
use crate::workflow::{DEFAULT_TENANT, Incident};

/// Something that an alert may be set for.
pub struct Trouble {
    pub incident: Incident,
    pub workflow: String,
    /// `None` is the workflow's own.
    pub tenant: Option<String>,
    pub slot: Option<Slot>,
    /// Of a missed stretch.
    pub first_slot: Option<Slot>,
    pub reason: String,
    pub lineage: Lineage,
}

impl Trouble {
    /// An instance that an alert led to has none, or a broken alert would never end.
    pub fn of(incident: Incident, row: &InstanceRow, reason: String) -> Option<Self> {
        (!row.hushed).then(|| Self {
            incident,
            workflow: row.workflow.clone(),
            tenant: Some(row.tenant.clone()),
            slot: row.slot.map(|slot| row.on_its_clock(slot)),
            first_slot: None,
            reason,
            lineage: Lineage::after(row),
        })
    }
}

pub fn raise(tx: &mut Tx<'_>, shared: &Shared, troubles: Vec<Trouble>) -> Result<()> {
    if troubles.is_empty() {
        return Ok(());
    }
    let (settings, rows) = (tx.settings()?, tx.workflows_named(troubles.iter().map(|trouble| &trouble.workflow))?);
    let wanted = troubles.into_iter().filter_map(|trouble| {
        let row = rows.get(&trouble.workflow)?;
        let alert = row.alert.as_ref().map_or(&settings.alert, |alert| &alert.0);
        (alert.on.contains(&trouble.incident) && alert.workflow != row.id).then_some((trouble, row, &alert.workflow))
    });
    let wanted: Vec<_> = wanted.collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let targets = tx.workflows_named(wanted.iter().map(|(.., target)| target))?;
    let mut admission = Admission::open(tx, targets.keys())?;
    let time = tx.now.on(&shared.registry.zones.require(&settings.timezone)?);
    for (Trouble { incident, workflow, tenant, slot, first_slot, reason, lineage }, row, target) in wanted {
        let tenant = tenant.or_else(|| row.tenant.clone()).unwrap_or_else(|| DEFAULT_TENANT.into());
        let slots = match (first_slot.filter(|first| Some(*first) != slot), slot) {
            (Some(first), Some(last)) => format!(" (slots {first} to {last})"),
            (_, slot) => slot.map(|slot| format!(" (slot {slot})")).unwrap_or_default(),
        };
        let message = match (incident, lineage.parent) {
            (Incident::Late, _) => format!("{workflow} is late{slots}: {reason}"),
            (_, Some(instance)) => format!("{workflow} #{instance} {incident}{slots}: {reason}"),
            (_, None) => format!("{workflow} was not started{slots}: {reason}"),
        };
        let stop = row.note.as_ref().filter(|_| row.disabled_by == Some(DisabledBy::Failures));
        let message = message + &stop.map(|note| format!("; it is disabled after {note}")).unwrap_or_default();
        let facts = [
            ("event", json!(incident)),
            ("workflow", json!(workflow)),
            ("label", json!(row.label)),
            ("tenant", json!(tenant)),
            ("instance", json!(lineage.parent)),
            ("due_at", json!(slot)),
            ("first_due_at", json!(first_slot.or(slot))),
            ("reason", json!(reason)),
            ("message", json!(one_line(&message))),
        ];
        let refusal = match targets.get(target).filter(|it| it.takes_alerts()) {
            None => Some("it is missing, disabled or unpublished".into()),
            Some(own) => {
                let data = facts.into_iter().map(|(name, value)| (name.into(), value)).collect();
                let (tenant, lineage) = (own.tenant.clone().or(Some(tenant)), Lineage { hushed: true, ..lineage });
                let new = NewInstance { tenant, lineage, ..NewInstance::new(Origin::Alert, time, data) };
                admission.admit(tx, target, new)?.err().map(|refusal| refusal.reason())
            }
        };
        refusal.iter().for_each(|why| tracing::error!(workflow, "its alert, `{target}`, was not started: {why}"));
    }
    admission.store(tx, shared)
}

/// For the instances that are still unfinished when their `late_after` is up.
pub fn raise_late(tx: &mut Tx<'_>, shared: &Shared) -> Result<()> {
    let now = tx.now;
    let late = |row: &InstanceRow| {
        let length = now - row.slot_or_start().at;
        Trouble::of(Incident::Late, row, format!("instance {} is still {} after {length}", row.id, row.status))
    };
    let troubles = tx.take_late()?.iter().filter_map(late).collect();
    raise(tx, shared, troubles)
}
