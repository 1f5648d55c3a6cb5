//! The one way in for an instance, whatever starts it.

use std::collections::HashMap;

use serde_json::Value;

use super::{Shared, release_held};
use crate::schedule::{Cause, DueSlot};
use crate::source::digest;
use crate::store::{AT_ONCE, GateRow, InstanceRow, Json, Origin, Status, Tx};
use crate::time::{Millis, Slot};
use crate::workflow::{DEFAULT_TENANT, Data, Overlap, Start};
use crate::{Error, Result};

pub struct NewInstance {
    pub origin: Origin,
    /// `None` is the workflow's own.
    pub tenant: Option<String>,
    pub trigger: Option<String>,
    /// The slot, or else the time of the start, on the schedule's clock.
    pub time: Slot,
    pub previous_slot: Option<Slot>,
    pub data: Data,
    pub unique: bool,
    pub overlap: Overlap,
    /// From `time`.
    pub delay: Millis,
    /// How many of its backfill may be under way at once, or 0.
    pub backfill: u32,
    pub lineage: Lineage,
}

/// The instances that led to one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lineage {
    pub parent: Option<i64>,
    pub depth: u32,
    pub hushed: bool,
}

impl Lineage {
    pub fn after(parent: &InstanceRow) -> Self {
        Self { parent: Some(parent.id), depth: parent.depth + 1, hushed: parent.hushed }
    }
}

impl NewInstance {
    pub fn new(origin: Origin, time: Slot, data: Data) -> Self {
        let (tenant, trigger, previous_slot, unique, overlap, delay, backfill, lineage) = Default::default();
        Self { origin, tenant, trigger, time, previous_slot, data, unique, overlap, delay, backfill, lineage }
    }

    pub fn for_slot(trigger: &str, start: &Start, due: &DueSlot) -> Self {
        let data = start.slot_variable.iter().map(|name| (name.clone(), due.slot.to_string().into())).collect();
        Self {
            trigger: Some(trigger.into()),
            previous_slot: due.previous,
            unique: start.unique,
            overlap: start.overlap,
            delay: due.delay,
            ..Self::new(Origin::Slot, due.slot, data)
        }
    }

    /// A backfill is asked to start every slot, so where a rule would skip one or cancel another, it waits instead.
    pub fn in_backfill(self, at_once: u32) -> Self {
        let is_exclusive = self.overlap != Overlap::Allow || (self.unique && self.data.is_empty());
        let overlap = if is_exclusive && at_once == 1 { Overlap::Queue } else { Overlap::Allow };
        Self { origin: Origin::Backfill, unique: false, overlap, delay: Millis(0), backfill: at_once, ..self }
    }
}

pub struct Refusal {
    pub cause: Cause,
    /// The instance or the limit that stands in the way.
    pub detail: String,
}

impl Refusal {
    fn of<T>(cause: Cause, detail: impl ToString) -> Result<Result<T, Self>> {
        Ok(Err(Self { cause, detail: detail.to_string() }))
    }

    pub fn reason(&self) -> String {
        self.cause.reason(&self.detail)
    }
}

struct Queue {
    workflow: GateRow,
    unfinished: u64,
    /// How many of those are not in the store yet.
    unstored: u64,
}

pub struct Admission {
    most: u32,
    site_late_after: Option<Millis>,
    queues: HashMap<String, Queue>,
    next_id: i64,
    rows: Vec<InstanceRow>,
    /// The new instances, by workflow and data key.
    admitted: HashMap<(String, String), i64>,
    /// For each workflow and tenant, the latest instance that replaces those before it.
    replacing: HashMap<(String, String), i64>,
}

impl Admission {
    pub fn open(tx: &mut Tx<'_>, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let empty = |workflow: GateRow| (workflow.id.clone(), Queue { workflow, unfinished: 0, unstored: 0 });
        let mut queues: HashMap<String, _> = tx.gates(workflows)?.into_iter().map(empty).collect();
        for (workflow, count) in tx.count_unfinished(queues.keys())? {
            queues.entry(workflow).and_modify(|queue| queue.unfinished = count);
        }
        let (settings, next_id) = (tx.settings()?, tx.take_numbers("instance", 0)?);
        let (most, site_late_after) = (settings.max_unfinished, settings.alert.late_after);
        let (rows, admitted, replacing) = Default::default();
        Ok(Self { most, site_late_after, queues, next_id, rows, admitted, replacing })
    }

    /// Gives the id of the new instance, which runs the published version.
    pub fn admit(&mut self, tx: &mut Tx<'_>, workflow: &str, new: NewInstance) -> Result<Result<i64, Refusal>> {
        let looks_at_others = matches!(new.overlap, Overlap::Skip | Overlap::QueueOne);
        if looks_at_others && self.queues.get(workflow).is_some_and(|queue| queue.unstored > 0) {
            self.flush(tx)?;
        }
        let found = self.queues.get_mut(workflow).and_then(|queue| Some((queue.workflow.published?, queue)));
        let Some((version, queue)) = found else {
            return Err(Error::Conflict(format!("workflow `{workflow}` was never published; `downbeat publish` it")));
        };
        let tenant = new.tenant.or_else(|| queue.workflow.tenant.clone()).unwrap_or_else(|| DEFAULT_TENANT.into());
        let (key, has_stored) =
            ((workflow.to_owned(), data_key(&tenant, &new.data)), queue.unfinished > queue.unstored);
        if new.unique {
            let stored = if has_stored { tx.unfinished_twin(workflow, &key.1)? } else { None };
            if let Some(twin) = stored.or_else(|| self.admitted.get(&key).copied()) {
                return Refusal::of(Cause::Unique, twin);
            }
        }
        let in_the_way = match new.overlap {
            Overlap::Skip if has_stored => tx.any_unfinished(workflow, &tenant)?,
            Overlap::QueueOne if has_stored => tx.any_held(workflow, &tenant)?,
            _ => None,
        };
        if let Some(other) = in_the_way {
            return Refusal::of(Cause::Overlap, other);
        }
        if queue.unfinished >= self.most.into() {
            return Refusal::of(Cause::Limit, self.most);
        }
        // When in doubt it is held, and the queue decides once it is stored.
        let alone = matches!(new.overlap, Overlap::Queue | Overlap::QueueOne | Overlap::Replace);
        let room = if alone || new.backfill > 0 { Some(1) } else { queue.workflow.concurrency };
        let (id, held) = (self.next_id, room.is_some_and(|room| queue.unfinished >= room.into()));
        if new.overlap == Overlap::Replace && queue.unfinished > 0 {
            self.replacing.insert((workflow.into(), tenant.clone()), id);
        }
        (self.next_id, queue.unfinished, queue.unstored) = (id + 1, queue.unfinished + 1, queue.unstored + 1);
        let not_before = if new.delay > Millis(0) { new.time.at + new.delay } else { AT_ONCE };
        let late_after = queue.workflow.alert.as_ref().map_or(self.site_late_after, |alert| alert.0.late_after);
        let late_after = late_after.filter(|_| !new.lineage.hushed && new.origin != Origin::Backfill);
        self.rows.push(InstanceRow {
            id,
            workflow: workflow.into(),
            version,
            tenant,
            trigger: new.trigger,
            slot: matches!(new.origin, Origin::Slot | Origin::Backfill).then_some(new.time.at),
            clock_offset: new.time.offset,
            previous_slot: new.previous_slot.map(|slot| slot.to_string()),
            origin: new.origin,
            parent: new.lineage.parent,
            depth: new.lineage.depth,
            hushed: new.lineage.hushed,
            alone,
            backfill: new.backfill,
            not_before,
            data_key: key.1.clone(),
            created_at: tx.now,
            status: Status::Queued,
            held,
            blocked: false,
            wake_at: (!held).then_some(not_before),
            late_at: late_after.map(|late_after| new.time.at + new.delay + late_after),
            started_at: None,
            ended_at: None,
            error: None,
            progress: Json::default(),
            data: Json(new.data),
            result: None,
        });
        self.admitted.insert(key, id);
        Ok(Ok(id))
    }

    fn flush(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        tx.take_numbers("instance", rows.len())?;
        tx.insert(&rows)?;
        for row in &rows {
            self.queues.get_mut(&row.workflow).into_iter().for_each(|queue| queue.unstored = 0);
        }
        release_held(tx, rows.iter().filter(|row| row.held).map(|row| &row.workflow))
    }

    pub fn store(mut self, tx: &mut Tx<'_>, shared: &Shared) -> Result<()> {
        self.flush(tx)?;
        for ((workflow, tenant), newest) in self.replacing {
            let earlier = tx.unfinished_before(&workflow, &tenant, newest)?;
            super::orders::cancel_all(tx, shared, earlier, Some(newest))?;
        }
        Ok(())
    }
}

/// It is stored, so how it is made must never change.
fn data_key(tenant: &str, data: &Data) -> String {
    let mut data = Value::Object(data.clone());
    data.sort_all_objects();
    write_whole_numbers_alike(&mut data);
    digest([tenant, &data.to_string()])
}

fn write_whole_numbers_alike(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(write_whole_numbers_alike),
        Value::Object(map) => map.values_mut().for_each(write_whole_numbers_alike),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 9e15);
            whole.into_iter().for_each(|whole| *value = (whole as i64).into());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_data_has_one_key_however_it_is_written() {
        let key = |tenant, json| data_key(tenant, &serde_json::from_str(json).unwrap());
        let first = key("acme", r#"{"a": [1, {"b": 2, "c": 0.5}], "d": null}"#);
        assert_eq!(first, key("acme", r#"{"d": null, "a": [1.0, {"c": 5e-1, "b": 2}]}"#));
        assert_ne!(first, key("other", r#"{"a": [1, {"b": 2, "c": 0.5}], "d": null}"#));
        assert_ne!(first, key("acme", r#"{"a": [1, {"b": "2", "c": 0.5}], "d": null}"#));
    }
}
