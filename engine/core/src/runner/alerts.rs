//! A workflow's alert. It is posted in the transaction that records what it is about, which makes it once for each.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use super::inbox::{self, Message};
use super::instance::set_all_aside;
use crate::Result;
use crate::admission::{Admission, Decision, Lineage, NewInstance};
use crate::base::one_line;
use crate::base::time::Slot;
use crate::model::{DEFAULT_TENANT, Data, Incident};
use crate::store::{DisabledBy, InstanceRow, Origin, Subject, Tx, WorkflowRow};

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

/// An alert in the inbox. It is stored, so no name may change.
#[derive(Serialize, Deserialize)]
pub struct PostedAlert {
    /// The workflow to start.
    target: String,
    /// The workflow and the tenant that it is about.
    workflow: String,
    tenant: String,
    data: Data,
    lineage: Lineage,
}

impl Trouble {
    /// An instance that an alert led to has none, or a broken alert would never end.
    pub fn of(incident: Incident, row: &InstanceRow, reason: String) -> Option<Self> {
        (!row.from_alert).then(|| Self {
            incident,
            workflow: row.workflow.clone(),
            tenant: Some(row.tenant.clone()),
            slot: row.slot.map(|slot| row.on_its_clock(slot)),
            first_slot: None,
            reason,
            lineage: Lineage::after(row),
        })
    }

    fn message(&self, row: &WorkflowRow) -> String {
        let Self { incident, workflow, reason, .. } = self;
        let slots = match (self.first_slot, self.slot) {
            (Some(first), Some(last)) if first != last => format!(" (slots {first} to {last})"),
            (_, Some(slot)) => format!(" (slot {slot})"),
            (_, None) => String::new(),
        };
        let message = match (incident, self.lineage.parent) {
            (Incident::Late, _) => format!("{workflow} is late{slots}: {reason}"),
            (_, Some(instance)) => format!("{workflow} #{instance} {incident}{slots}: {reason}"),
            (_, None) => format!("{workflow} was not started{slots}: {reason}"),
        };
        match (row.disabled_by, &row.note) {
            (Some(DisabledBy::Failures), Some(note)) => format!("{message}; it is disabled after {note}"),
            _ => message,
        }
    }

    fn into_alert(self, row: &WorkflowRow, target: &str) -> PostedAlert {
        let tenant = self.tenant.as_ref().or(row.tenant.as_ref()).map_or(DEFAULT_TENANT, String::as_str);
        let facts = [
            ("event", json!(self.incident)),
            ("workflow", json!(self.workflow)),
            ("label", json!(row.label)),
            ("tenant", json!(tenant)),
            ("instance", json!(self.lineage.parent)),
            ("due_at", json!(self.slot)),
            ("first_due_at", json!(self.first_slot.or(self.slot))),
            ("reason", json!(self.reason)),
            ("message", json!(one_line(&self.message(row)))),
        ];
        PostedAlert {
            target: target.into(),
            tenant: tenant.into(),
            data: facts.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            lineage: Lineage { from_alert: true, ..self.lineage },
            workflow: self.workflow,
        }
    }
}

/// Leaves an alert in the inbox for each trouble that one is set for.
pub fn post_alerts(tx: &mut Tx<'_>, troubles: Vec<Trouble>) -> Result<()> {
    if troubles.is_empty() {
        return Ok(());
    }
    let site_alert = tx.settings()?.alert;
    let rows = tx.workflows_named(troubles.iter().map(|trouble| &trouble.workflow))?;
    let mut messages = Vec::new();
    for trouble in troubles {
        let Some(row) = rows.get(&trouble.workflow) else { continue };
        let alert = row.alert.as_ref().map_or(&site_alert, |alert| &alert.0);
        if alert.on.contains(&trouble.incident) && alert.workflow != row.id {
            messages.push(Message::Alert(trouble.into_alert(row, &alert.workflow)));
        }
    }
    inbox::post(tx, messages)
}

/// For the instances that are still unfinished when their `late_after` is up. Gives whether there were any.
pub fn post_late_alerts(tx: &mut Tx<'_>) -> Result<bool> {
    let late = tx.take_late()?;
    let now = tx.now;
    set_all_aside(tx, &late.unreadable)?;
    let trouble = |row: &InstanceRow| {
        let length = now - row.slot_or_start().at;
        Trouble::of(Incident::Late, row, format!("instance {} is still {} after {length}", row.id, row.status))
    };
    post_alerts(tx, late.rows.iter().filter_map(trouble).collect())?;
    Ok(!late.rows.is_empty())
}

pub fn deliver(tx: &mut Tx<'_>, shared: &Shared, alerts: Vec<PostedAlert>) -> Result<()> {
    if alerts.is_empty() {
        return Ok(());
    }
    let targets = tx.workflows_named(alerts.iter().map(|alert| &alert.target))?;
    let mut admission = Admission::open(tx, targets.keys())?;
    let time = tx.now.on(&shared.registry.zones.require(&tx.settings()?.timezone)?);
    for PostedAlert { target, workflow, tenant, data, lineage } in alerts {
        // `status` names an alert that cannot start at all, for as long as that is so.
        let Some(row) = targets.get(&target).filter(|row| row.takes_alerts()) else {
            tracing::error!(workflow, "its alert, `{target}`, was not started: it is missing, disabled or unpublished");
            continue;
        };
        let tenant = Some(row.tenant.clone().unwrap_or(tenant));
        let new = NewInstance { tenant, lineage, ..NewInstance::new(Origin::Alert, time, data) };
        if let Decision::Refused(refusal) = admission.admit(tx, &target, new)? {
            let reason = refusal.reason();
            tracing::error!(workflow, "its alert, `{target}`, was not started: {reason}");
            tx.give_notice(Subject::Alert(&target), format!("the alert `{target}` was not started: {reason}"))?;
        }
    }
    // Only slots replace instances.
    admission.store(tx).map(drop)
}
