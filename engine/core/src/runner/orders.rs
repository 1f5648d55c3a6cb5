//! What an operator can do to an instance. A worker takes it from there.

use super::changes::Changes;
use super::instance::Instance;
use super::{Shared, inbox};
use crate::admission::{self, Replacement};
use crate::base::json::JsonText;
use crate::base::time::Time;
use crate::model::progress::{State, Status};
use crate::model::{Overlap, Workflow};
use crate::store::{BlankColumn, InstanceRow, Json, ProgressRow, StatusCounts, Subject, Tx};
use crate::{Error, Result};

fn open_unfinished(tx: &mut Tx<'_>, shared: &Shared, id: i64) -> Result<Instance> {
    match tx.instance(id)? {
        row if row.ended_at.is_some() => Err(Error::Conflict(format!("instance {id} has ended: it is {}", row.status))),
        row => Instance::open(tx, shared, row),
    }
}

/// `step` names the wait, which it must if there are several.
pub fn signal(tx: &mut Tx<'_>, shared: &Shared, id: i64, step: Option<&str>, data: JsonText) -> Result<()> {
    super::post_late_alerts(tx)?;
    let mut instance = open_unfinished(tx, shared, id)?;
    let mut changes = Changes::default();
    if instance.row.status != Status::Queued {
        instance.settle(&mut changes);
    }
    let wait = choose_wait(&instance, step).map_err(|why| Error::Conflict(format!("instance {id} {why}")))?;
    instance.conclude(wait.node, wait.since, Ok(data), &mut changes);
    instance.close(&mut changes);
    changes.store(tx, shared)?;
    inbox::deliver(tx, shared)
}

#[derive(Clone, Copy)]
struct Wait {
    node: usize,
    since: Time,
}

fn choose_wait(instance: &Instance, step: Option<&str>) -> Result<Wait, String> {
    let nodes = &instance.workflow().nodes;
    let mut waits = Vec::new();
    for node in 0..nodes.len() {
        if let State::Waiting(since) = instance.progress.state(node)
            && !instance.progress.is_halted()
        {
            waits.push(Wait { node, since });
        }
    }
    let names = waits.iter().map(|wait| format!("`{}`", nodes[wait.node].id)).collect::<Vec<_>>().join(", ");
    match (step, &waits[..]) {
        (_, []) if instance.row.status == Status::Waiting => Err("no longer waits for a signal: its time is up".into()),
        (_, []) => Err(format!("is {}, and waits for no signal", instance.row.status)),
        (None, [only]) => Ok(*only),
        (None, _) => Err(format!("waits at {names}; name one with `--step`")),
        (Some(step), _) => {
            let named = waits.iter().find(|wait| nodes[wait.node].id == step);
            named.copied().ok_or_else(|| format!("waits at {names}, not at `{step}`"))
        }
    }
}

pub fn cancel(tx: &mut Tx<'_>, shared: &Shared, id: i64) -> Result<()> {
    let mut opened = open_unfinished(tx, shared, id);
    // An instance that cannot be read loses only the part that cannot. No tenant's key can tell whose it is.
    for column in [BlankColumn::Progress, BlankColumn::Data] {
        if matches!(opened, Err(Error::Unreadable(_))) && tx.tenant.is_none() {
            tx.blank_out(id, column)?;
            opened = open_unfinished(tx, shared, id);
        }
    }
    let mut instance = opened?;
    let mut changes = Changes::default();
    tx.withdraw_notice(Subject::SetAside(id))?;
    instance.progress.cancel(None);
    instance.close(&mut changes);
    changes.store(tx, shared)
}

/// Cancels the instances that newer ones replace.
pub fn replace(tx: &mut Tx<'_>, shared: &Shared, replacements: Vec<Replacement>) -> Result<()> {
    let mut changes = Changes::default();
    for Replacement { instance, by } in replacements {
        for mut instance in Instance::open_some(tx, shared, &[instance])? {
            instance.progress.cancel(Some(by));
            instance.close(&mut changes);
        }
    }
    changes.store(tx, shared)
}

/// A failed instance joins its workflow's line again, so `concurrency`, `overlap` and `unique` still hold. One that was
/// set aside, and can be read again, goes on where it was.
pub fn retry(tx: &mut Tx<'_>, shared: &Shared, id: i64) -> Result<()> {
    let row = tx.instance(id)?;
    let Instance { row, mut progress, definition, .. } = Instance::open(tx, shared, row)?;
    let was_set_aside = tx.withdraw_notice(Subject::SetAside(id))?;
    if was_set_aside && row.ended_at.is_none() {
        return tx.bring_back(id);
    }
    if row.status != Status::Failed {
        return Err(Error::Conflict(format!("instance {id} is {}; only one that failed can be retried", row.status)));
    }
    if !row.exclusive_run && must_run_alone(tx, shared, &row, &definition.workflow)? {
        tx.make_exclusive(id)?;
    }
    admission::readmit(tx, &row)?;
    progress.resume();
    tx.update(&[ProgressRow {
        id,
        status: Status::Queued,
        awaits_turn: true,
        wake_at: None,
        late_at: None,
        started_at: row.started_at,
        ended_at: None,
        error: None,
        progress: Json(progress),
        result_node: None,
    }])?;
    tx.change_status_counts(StatusCounts { queued: 1, ..StatusCounts::default() })?;
    admission::reconsider(tx, [&row.workflow])
}

/// Whether its own version or the one in effect keeps it from running beside the workflow's other instances.
fn must_run_alone(tx: &mut Tx<'_>, shared: &Shared, row: &InstanceRow, own: &Workflow) -> Result<bool> {
    let published = tx.workflow_or_deleted(&row.workflow)?.published.unwrap_or(row.version);
    let in_effect = shared.definitions.get(tx, &row.workflow, published)?;
    let starts: Vec<_> =
        own.triggers.iter().chain(&in_effect.workflow.triggers).map(|trigger| &trigger.start).collect();
    if starts.iter().any(|start| start.overlap != Overlap::Allow) {
        return Ok(true);
    }
    Ok(starts.iter().any(|start| start.unique) && tx.turns(&row.workflow).live_with_key(&row.data_key)?.is_some())
}
