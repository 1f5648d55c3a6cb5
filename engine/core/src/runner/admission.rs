//! The one way in for an instance, whether a slot or a person starts it.

use std::collections::HashMap;

use serde_json::Value;

use crate::source::digest;
use crate::store::{AT_ONCE, InstanceRow, Json, Status, Tx, WorkflowRow};
use crate::time::Slot;
use crate::workflow::{DEFAULT_TENANT, Data, Start};
use crate::{Error, Result};

pub struct NewInstance {
    /// `None` is the workflow's own.
    pub tenant: Option<String>,
    pub trigger: Option<String>,
    /// The slot, or the time of a start by hand, on the schedule's clock.
    pub time: Slot,
    pub is_slot: bool,
    pub data: Data,
    pub unique: bool,
}

impl NewInstance {
    pub fn for_slot(trigger: &str, start: &Start, slot: Slot) -> Self {
        let data = start.slot_variable.iter().map(|name| (name.clone(), slot.to_string().into())).collect();
        Self { tenant: None, trigger: Some(trigger.into()), time: slot, is_slot: true, data, unique: start.unique }
    }
}

pub enum Refusal {
    /// That instance is unfinished, and has equal start data.
    Twin(i64),
    /// The workflow has `max_unfinished` instances, which is this many.
    Full(u32),
}

struct Queue {
    workflow: WorkflowRow,
    held: u64,
    going: u64,
    /// Whether it had unfinished instances before this admission.
    has_stored: bool,
}

pub struct Admission {
    most: u32,
    queues: HashMap<String, Queue>,
    first_id: i64,
    rows: Vec<InstanceRow>,
    /// The new instances, by workflow and data key.
    admitted: HashMap<(String, String), i64>,
}

impl Admission {
    pub fn open(tx: &mut Tx<'_>, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let empty = |(id, workflow)| (id, Queue { workflow, held: 0, going: 0, has_stored: false });
        let mut queues: HashMap<String, _> = tx.workflows_named(workflows)?.into_iter().map(empty).collect();
        for (workflow, is_held, count) in tx.count_unfinished(queues.keys())? {
            queues.entry(workflow).and_modify(|queue| {
                *if is_held { &mut queue.held } else { &mut queue.going } = count;
                queue.has_stored = true;
            });
        }
        let (most, first_id) = (tx.settings()?.max_unfinished, tx.take_numbers("instance", 0)?);
        Ok(Self { most, queues, first_id, rows: Vec::new(), admitted: HashMap::new() })
    }

    /// Gives the id of the new instance, which runs the published version.
    pub fn admit(&mut self, tx: &mut Tx<'_>, workflow: &str, new: NewInstance) -> Result<Result<i64, Refusal>> {
        let found = self.queues.get_mut(workflow).and_then(|queue| Some((queue.workflow.published?, queue)));
        let Some((version, queue)) = found else {
            return Err(Error::Conflict(format!("workflow `{workflow}` was never published; `downbeat publish` it")));
        };
        let tenant = new.tenant.or_else(|| queue.workflow.tenant.clone()).unwrap_or_else(|| DEFAULT_TENANT.into());
        let key = (workflow.to_owned(), data_key(&tenant, &new.data));
        if new.unique {
            let stored = if queue.has_stored { tx.unfinished_twin(workflow, &key.1)? } else { None };
            if let Some(twin) = stored.or_else(|| self.admitted.get(&key).copied()) {
                return Ok(Err(Refusal::Twin(twin)));
            }
        }
        if queue.held + queue.going >= self.most.into() {
            return Ok(Err(Refusal::Full(self.most)));
        }
        let held = queue.workflow.concurrency.is_some_and(|most| queue.held > 0 || queue.going >= most.into());
        *if held { &mut queue.held } else { &mut queue.going } += 1;
        let id = self.first_id + self.rows.len() as i64;
        self.rows.push(InstanceRow {
            id,
            workflow: workflow.into(),
            version,
            tenant,
            trigger: new.trigger,
            slot: new.is_slot.then_some(new.time.at),
            clock_offset: new.time.offset,
            data_key: key.1.clone(),
            created_at: tx.now,
            status: Status::Queued,
            held,
            blocked: false,
            wake_at: (!held).then_some(AT_ONCE),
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

    pub fn store(self, tx: &mut Tx<'_>) -> Result<()> {
        tx.take_numbers("instance", self.rows.len())?;
        tx.insert(&self.rows)
    }
}

/// Lets held instances of these workflows go, as far as each one's `concurrency` has room.
pub fn release_held(tx: &mut Tx<'_>, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let holding = tx.holding(workflows)?;
    if !holding.is_empty() {
        for (id, row) in tx.workflows_named(holding)? {
            tx.release_held(&id, row.concurrency.map_or(usize::MAX, |most| most as usize))?;
        }
    }
    Ok(())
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
