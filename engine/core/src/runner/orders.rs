//! What an operator can do to an instance. A runner takes it from there.

use serde_json::Value;

use super::Shared;
use super::instance::{Instance, Writes};
use super::progress::State;
use crate::store::{AT_ONCE, InstanceRow, ProgressRow, Status, Tx};
use crate::{Error, Result};

fn unfinished(tx: &mut Tx<'_>, id: i64) -> Result<InstanceRow> {
    match tx.instance(id)? {
        row if row.ended_at.is_some() => Err(Error::Conflict(format!("instance {id} has ended: it is {}", row.status))),
        row => Ok(row),
    }
}

fn store(tx: &mut Tx<'_>, shared: &Shared, mut writes: Writes) -> Result<()> {
    writes.store(tx, shared)?;
    if !writes.stops.is_empty() {
        let mut leases = tx.leases()?;
        leases.retain(|lease| writes.stops.contains(&(lease.instance, lease.node)));
        leases.iter_mut().for_each(|lease| lease.stopping = true);
        tx.update(&leases)?;
    }
    Ok(())
}

/// `step` names the wait, which it must if there are several.
pub fn signal(tx: &mut Tx<'_>, shared: &Shared, id: i64, step: Option<&str>, data: Value) -> Result<()> {
    super::raise_late(tx, shared)?;
    let (row, mut writes) = (unfinished(tx, id)?, Writes::default());
    let status = row.status;
    let mut instance = Instance::open(tx, shared, &mut writes, row)?;
    if status != Status::Queued {
        instance.settle()?;
    }
    let waiting = |(node, it): (usize, &crate::workflow::Node)| match instance.progress.state(node) {
        State::Waiting(since) if !instance.progress.is_halted() => Some((it.id.clone(), node, since)),
        _ => None,
    };
    let waits: Vec<_> = instance.workflow().nodes.iter().enumerate().filter_map(waiting).collect();
    let names = waits.iter().map(|(id, ..)| format!("`{id}`")).collect::<Vec<_>>().join(", ");
    let refuse = |why: String| Err(Error::Conflict(format!("instance {id} {why}")));
    let (_, node, since) = match (step, &waits[..]) {
        (_, []) if status == Status::Waiting => return refuse("no longer waits for a signal: its time is up".into()),
        (_, []) => return refuse(format!("is {status}, and waits for no signal")),
        (None, [only]) => only,
        (None, _) => return refuse(format!("waits at {names}; name one with `--step`")),
        (Some(step), _) => match waits.iter().find(|(id, ..)| id == step) {
            Some(named) => named,
            None => return refuse(format!("waits at {names}, not at `{step}`")),
        },
    };
    instance.signal(*node, *since, data);
    instance.settle()?;
    instance.close(false)?;
    store(tx, shared, writes)
}

pub fn cancel(tx: &mut Tx<'_>, shared: &Shared, id: i64) -> Result<()> {
    cancel_all(tx, shared, vec![id], None)
}

pub(super) fn cancel_all(tx: &mut Tx<'_>, shared: &Shared, ids: Vec<i64>, replaced_by: Option<i64>) -> Result<()> {
    let mut writes = Writes::default();
    for id in ids {
        let row = unfinished(tx, id)?;
        let mut instance = Instance::open(tx, shared, &mut writes, row)?;
        instance.progress.cancel(replaced_by);
        instance.close(false)?;
    }
    store(tx, shared, writes)
}

/// It joins its workflow's queue again, so `concurrency` and `overlap` still hold.
pub fn retry(tx: &mut Tx<'_>, id: i64) -> Result<()> {
    let mut row = tx.instance(id)?;
    if row.status != Status::Failed {
        return Err(Error::Conflict(format!("instance {id} is {}; only one that failed can be retried", row.status)));
    }
    row.progress.0.resume();
    let workflow = tx.workflow_or_deleted(&row.workflow)?;
    let held = workflow.concurrency.is_some() || row.alone;
    let wake_at = (!held).then_some(AT_ONCE);
    tx.update(&[ProgressRow { status: Status::Queued, held, wake_at, ended_at: None, error: None, ..row.into() }])?;
    super::release_held(tx, [workflow.id])
}
