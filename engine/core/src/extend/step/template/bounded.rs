//! Lists and mappings that know how deep and how large they are.
//!
//! A loop can nest a list in itself, or double it at each turn, for very little fuel. Writing, comparing or dropping
//! such a value would overflow the stack or fill the memory.

use std::sync::Arc;

use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr, Serde};
use minijinja::{Error, ErrorKind, State, Value};

use crate::base::limits;

/// What any value counts for, beside its text.
const BYTES_PER_ITEM: usize = 8;
/// `serde_json` reads nothing deeper.
const JSON_DEPTH: usize = 128;
const ITEMS_PER_FUEL: usize = 8;

#[derive(Clone, Copy, Debug)]
struct Extent {
    depth: usize,
    /// A part that occurs twice counts twice, since it would be written twice.
    bytes: usize,
}

impl Extent {
    const EMPTY: Self = Self { depth: 1, bytes: BYTES_PER_ITEM };

    fn add(&mut self, item: &Value) {
        let flat = || Self { depth: 0, bytes: BYTES_PER_ITEM + item.as_bytes().map_or(0, <[u8]>::len) };
        let item = item.downcast_object_ref::<Measured>().map_or_else(flat, |item| item.extent);
        self.depth = self.depth.max(item.depth + 1);
        self.bytes = self.bytes.saturating_add(item.bytes);
    }

    fn check(self) -> Result<(), Error> {
        let excess = if self.depth > limits::TEMPLATE_NESTING {
            format!("is nested more than {} levels deep", limits::TEMPLATE_NESTING)
        } else if self.bytes > limits::TEMPLATE_VALUE_BYTES {
            format!("is larger than {} MiB", limits::TEMPLATE_VALUE_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidOperation, format!("a value in a template {excess}")))
    }
}

/// It never changes, and each list or mapping in it is measured too.
#[derive(Debug)]
struct Measured {
    contents: DynObject,
    extent: Extent,
}

impl Object for Measured {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.contents.repr()
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.contents.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.contents.enumerate()
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        self.contents.enumerator_len()
    }
}

fn measured(contents: &Value, extent: Extent) -> Value {
    let contents = contents.as_object().expect("a list or a mapping is an object").clone();
    Value::from_object(Measured { contents, extent })
}

/// JSON has passed the limits of its own kind already.
pub fn from_json(json: &serde_json::Value) -> Value {
    let mut extent = Extent::EMPTY;
    let mut counted = |item: Value| {
        extent.add(&item);
        item
    };
    let contents = match json {
        serde_json::Value::Array(items) => items.iter().map(|item| counted(from_json(item))).collect(),
        serde_json::Value::Object(members) => Value::from_pairs(
            members.iter().map(|(key, item)| (counted(key.as_str().into()), counted(from_json(item)))),
        ),
        scalar => return Value::from(Serde(scalar)),
    };
    measured(&contents, extent)
}

/// For a list or a mapping that reads that many bytes of JSON. Reading it to measure it would defeat its purpose.
pub fn of_json_text(contents: &Value, bytes: usize) -> Value {
    measured(contents, Extent { depth: JSON_DEPTH, bytes })
}

/// Gives an equal value that is within the limits. What is lazy or can change is copied, since either can hide a chain.
pub fn bound(state: &State, value: &Value) -> Result<Value, Error> {
    let is_measured = value.downcast_object_ref::<Measured>().is_some();
    let Some(object) = value.as_object().filter(|object| !is_measured && object.repr() != ObjectRepr::Plain) else {
        return Ok(value.clone());
    };
    let mut extent = Extent::EMPTY;
    let mut count = 0;
    let mut counted = |item: Value| {
        count += 1;
        if count % ITEMS_PER_FUEL == 0 {
            state.consume_fuel(1)?;
        }
        let item = bound(state, &item)?;
        extent.add(&item);
        extent.check().map(|()| item)
    };
    let copy = if object.repr() == ObjectRepr::Map {
        let pairs = object.try_iter_pairs().into_iter().flatten();
        let pairs = pairs.map(|(key, item)| Ok((counted(key)?, counted(item)?)));
        Value::from_pairs(pairs.collect::<Result<Vec<_>, Error>>()?)
    } else {
        value.try_iter()?.map(counted).collect::<Result<Value, _>>()?
    };
    // A group of `groupby` is a list that has attributes too, which a copy would lose.
    let is_group = object.repr() == ObjectRepr::Seq && object.get_value_by_str("grouper").is_some();
    Ok(measured(if is_group { value } else { &copy }, extent))
}
