//! Whether and when an instance or a task may begin.
//!
//! [`Admission`] is the one way in for an instance, whatever starts it. One that `concurrency`, `overlap` or a backfill
//! holds back awaits its turn. A task then needs a seat, and those who wait for one are served in rotation.

mod data_key;
mod deadlock;
mod gates;
mod pools;
mod request;
mod rotation;
mod seats;
mod turns;

use std::collections::HashMap;

use downbeat_plugin_api::Zone;

pub use deadlock::victim_of_deadlock;
pub use gates::EarlyGates;
pub use pools::{Grants, grant_seats, has_seats_to_grant};
pub use request::{Decision, Lineage, NewInstance, Owner, Refusal, Replacement};
pub use rotation::{Eligible, Outside, Rotation};
pub use seats::Seats;
pub use turns::{Vacancy, readmit, reconsider, vacate};

use crate::base::time::{AT_ONCE, Millis};
use crate::model::progress::{Progress, Status};
use crate::model::{Alert, Cause, DEFAULT_TENANT, Overlap};
use crate::store::{
    BACKLOG, BacklogRow, GateRow, Ids, InstanceRow, Json, Origin, Series, Shards, StatusCounts, Tx, Unfinished,
};
use crate::{Error, Result};
use data_key::DataKeys;

/// A workflow that instances are being admitted to.
struct Gate {
    workflow: GateRow,
    unfinished: Unfinished,
    /// How many of those are not in the store yet.
    unstored: u64,
    /// One of those awaits its turn.
    has_awaiting: bool,
}

/// Admits instances in one transaction, and stores them together.
pub struct Admission {
    max_unfinished: u32,
    site_alert: Alert,
    gates: HashMap<String, Gate>,
    data_keys: DataKeys,
    ids: Ids,
    rows: Vec<InstanceRow>,
    /// The new instances, by workflow and data key.
    admitted: HashMap<(String, String), i64>,
    /// For each workflow and tenant, the latest instance that replaces those before it.
    replacing: HashMap<(String, String), i64>,
}

impl Admission {
    /// A workflow is named once for each instance that it may get, as far as that is known.
    pub fn open(tx: &mut Tx<'_>, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::open_with(tx, workflows, EarlyGates::default())
    }

    pub fn open_with(
        tx: &mut Tx<'_>,
        workflows: impl IntoIterator<Item = impl AsRef<str>>,
        early: EarlyGates,
    ) -> Result<Self> {
        let workflows = Vec::from_iter(workflows);
        let expected = workflows.len();
        let rows = early.or_fresh(tx, &workflows)?;
        let counts = tx.unfinished(rows.iter().map(|row| &row.id))?;
        let gate = |workflow: GateRow| {
            let unfinished = counts.get(&workflow.id).copied().unwrap_or_default();
            (workflow.id.clone(), Gate { workflow, unfinished, unstored: 0, has_awaiting: false })
        };
        let settings = tx.settings()?;
        Ok(Self {
            max_unfinished: settings.max_unfinished,
            site_alert: settings.alert,
            gates: rows.into_iter().map(gate).collect(),
            data_keys: DataKeys::default(),
            ids: Ids::new(Series::Instance, expected),
            rows: Vec::with_capacity(expected),
            admitted: HashMap::with_capacity(expected),
            replacing: HashMap::new(),
        })
    }

    /// The new instance runs the published version.
    pub fn admit(&mut self, tx: &mut Tx<'_>, workflow: &str, new: NewInstance) -> Result<Decision> {
        tx.locks.require(Shards::of(workflow))?;
        let looks_at_others = matches!(new.overlap, Overlap::Skip | Overlap::QueueOne);
        if looks_at_others && self.gates.get(workflow).is_some_and(|gate| gate.unstored > 0) {
            self.flush(tx)?;
        }
        let Some((version, gate)) = self.gates.get(workflow).and_then(|gate| Some((gate.workflow.published?, gate)))
        else {
            return Err(Error::Conflict(format!("workflow `{workflow}` was never published; `downbeat publish` it")));
        };
        let tenant =
            new.tenant.as_ref().or(gate.workflow.tenant.as_ref()).map_or(DEFAULT_TENANT, String::as_str).to_owned();
        let data_key = self.data_keys.of(&tenant, &new.data);
        if let Some(refusal) = self.refusal(tx, gate, &new, &tenant, &data_key)? {
            return Ok(Decision::Refused(refusal));
        }

        let id = self.ids.take(tx)?;
        let exclusive_run = new.is_exclusive();
        // When in doubt it awaits its turn, and `turns` decides once it is stored.
        let room = if exclusive_run || new.backfill > 0 { Some(1) } else { gate.workflow.concurrency };
        let awaits_turn = room.is_some_and(|room| gate.unfinished.count >= room.into());
        if new.overlap == Overlap::Replace && gate.unfinished.count > 0 {
            self.replacing.insert((workflow.into(), tenant.clone()), id);
        }
        let not_before = if new.delay > Millis(0) { new.time.at + new.delay } else { AT_ONCE };
        let alert = gate.workflow.alert.as_ref().map_or(&self.site_alert, |alert| &alert.0);
        let can_be_late =
            !alert.is_off() && !new.lineage.from_alert && !matches!(new.origin, Origin::Backfill | Origin::Rerun);
        let clock = || new.clock.clone().unwrap_or_else(|| Zone::fixed(*new.time.local().offset()));
        let late_at = if can_be_late { alert.late_time(new.time.at, new.delay, &clock()) } else { None };
        tx.note_tenant(&tenant)?;
        self.admitted.insert((workflow.into(), data_key.clone()), id);
        self.rows.push(InstanceRow {
            id,
            workflow: workflow.into(),
            version,
            tenant,
            trigger: new.trigger,
            slot: new.is_for_slot.then_some(new.time.at),
            clock_offset: new.time.offset,
            previous_slot: new.previous_slot.map(|slot| slot.to_string()),
            origin: new.origin,
            parent: new.lineage.parent,
            owner: new.owner.as_ref().map(|owner| owner.instance),
            item: new.owner.as_ref().map(|_| 0),
            owner_step: new.owner.map(|owner| owner.step),
            root: new.lineage.root,
            depth: new.lineage.depth,
            from_alert: new.lineage.from_alert,
            exclusive_run,
            reserved_by: new.reserved_by,
            backfill: new.backfill,
            not_before,
            data_key,
            created_at: tx.now,
            status: Status::Queued,
            awaits_turn,
            wake_at: (!awaits_turn).then_some(not_before),
            late_at,
            started_at: None,
            ended_at: None,
            error: None,
            progress: Json(Progress::inheriting(new.heritage)),
            data: Json(new.data),
            result_node: None,
            result: None,
        });
        let gate = self.gates.get_mut(workflow).expect("it was found above");
        gate.unfinished.count += 1;
        gate.unstored += 1;
        gate.has_awaiting |= awaits_turn;
        Ok(Decision::Admitted(id))
    }

    /// A backfill's instances cost no slot. At most they make its instance wait, if that is exclusive.
    fn refusal(
        &self,
        tx: &mut Tx<'_>,
        gate: &Gate,
        new: &NewInstance,
        tenant: &str,
        key: &str,
    ) -> Result<Option<Refusal>> {
        let workflow = &gate.workflow.id;
        let has_stored = gate.unfinished.count > gate.unstored;
        if new.unique {
            let mut twin = if has_stored { tx.turns(workflow).live_with_key(key)? } else { None };
            if twin.is_none() && has_stored && !new.is_exclusive() {
                twin = tx.turns(workflow).backfill_under_way_with_key(key)?;
            }
            if let Some(twin) = twin.or_else(|| self.admitted.get(&(workflow.clone(), key.into())).copied()) {
                return Ok(Some(Refusal::new(Cause::Unique, twin)));
            }
        }
        if has_stored && matches!(new.overlap, Overlap::Skip | Overlap::QueueOne) {
            let mut turns = tx.turns(workflow);
            let mut other = if new.overlap == Overlap::Skip { turns.live_under_way(tenant)? } else { None };
            if other.is_none() {
                other = turns.awaiting_live(tenant, 0, 1)?.pop().map(|row| row.id);
            }
            if let Some(other) = other {
                return Ok(Some(Refusal::new(Cause::Overlap, other)));
            }
        }
        let is_full = gate.unfinished.count >= self.max_unfinished.into();
        Ok(is_full.then(|| Refusal::new(Cause::Limit, self.max_unfinished)))
    }

    /// The new instances that are not in the store yet.
    pub fn unstored(&mut self) -> &mut [InstanceRow] {
        &mut self.rows
    }

    fn flush(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        tx.insert(&rows)?;
        tx.change_status_counts(StatusCounts { queued: rows.len() as i64, ..StatusCounts::default() });
        let mut counters = Vec::new();
        let mut with_awaiting = Vec::new();
        for row in &rows {
            let Some(gate) = self.gates.get_mut(&row.workflow).filter(|gate| gate.unstored > 0) else { continue };
            gate.unstored = 0;
            gate.unfinished.has_counter |= gate.has_awaiting || gate.unfinished.count >= BACKLOG;
            if gate.unfinished.has_counter {
                counters.push(BacklogRow { workflow: row.workflow.clone(), unfinished: gate.unfinished.count });
            }
            if std::mem::take(&mut gate.has_awaiting) {
                with_awaiting.push(&row.workflow);
            }
        }
        tx.put(&counters)?;
        reconsider(tx, with_awaiting)
    }

    /// Gives the instances that the caller must cancel.
    pub fn store(mut self, tx: &mut Tx<'_>) -> Result<Vec<Replacement>> {
        self.flush(tx)?;
        self.ids.return_unused(tx)?;
        let mut replacements = Vec::new();
        for ((workflow, tenant), by) in self.replacing {
            let earlier = tx.turns(&workflow).live_before(&tenant, by)?;
            replacements.extend(earlier.into_iter().map(|instance| Replacement { instance, by }));
        }
        Ok(replacements)
    }
}
