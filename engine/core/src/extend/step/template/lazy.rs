//! A large value as templates see it. Its JSON stays text, and a part is parsed only when it is read.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::bounded;
use crate::base::json::JsonText;

/// A shorter part is parsed each time that it is read, which costs about as much as looking it up.
const SHORT_BYTES: usize = 256;

pub fn from_text(json: &JsonText) -> Value {
    part(json, 0..json.as_str().len())
}

fn part(json: &JsonText, range: Range<usize>) -> Value {
    let text = &json.as_str()[range.clone()];
    if text.len() > SHORT_BYTES && text.starts_with(['[', '{']) {
        let lazy = Lazy { json: json.clone(), range, index: OnceLock::new(), long_parts: Mutex::default() };
        return bounded::of_json_text(&Value::from_object(lazy), text.len());
    }
    bounded::from_json(&serde_json::from_str(text).unwrap_or_default())
}

/// A list or a mapping.
#[derive(Debug)]
struct Lazy {
    json: JsonText,
    range: Range<usize>,
    index: OnceLock<Index>,
    /// By their places.
    long_parts: Mutex<HashMap<usize, Value>>,
}

#[derive(Debug, Default)]
struct Index {
    /// Where each item or member is in the whole text. No value is so long that 32 bits would not do.
    parts: Vec<Range<u32>>,
    /// Of a mapping: from each key to its place among the parts.
    places: Value,
}

impl Lazy {
    fn is_list(&self) -> bool {
        self.json.as_str()[self.range.start..].starts_with('[')
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let whole = self.json.as_str();
            let mut reader = serde_json::Deserializer::from_str(&whole[self.range.clone()]);
            reader.deserialize_any(Indexer { whole }).unwrap_or_default()
        })
    }
}

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.is_list() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let index = self.index();
        let place = if self.is_list() { key.as_usize() } else { index.places.as_object()?.get_value(key)?.as_usize() }?;
        let range = index.parts.get(place).map(|range| range.start as usize..range.end as usize)?;
        if range.len() <= SHORT_BYTES {
            return Some(part(&self.json, range));
        }
        let mut long_parts = self.long_parts.lock().unwrap_or_else(PoisonError::into_inner);
        Some(long_parts.entry(place).or_insert_with(|| part(&self.json, range)).clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let index = self.index();
        match index.places.try_iter() {
            Ok(keys) if !self.is_list() => Enumerator::Values(keys.collect()),
            _ => Enumerator::Seq(index.parts.len()),
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        if self.is_list() { Some(self.index().parts.len()) } else { self.index().places.len() }
    }
}

struct Indexer<'a> {
    whole: &'a str,
}

impl Indexer<'_> {
    fn range_of(&self, part: &RawValue) -> Range<u32> {
        let start = part.get().as_ptr().addr() - self.whole.as_ptr().addr();
        start as u32..(start + part.get().len()) as u32
    }
}

impl<'a> Visitor<'a> for Indexer<'a> {
    type Value = Index;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Index, A::Error> {
        let mut index = Index::default();
        while let Some(item) = items.next_element::<&RawValue>()? {
            index.parts.push(self.range_of(item));
        }
        Ok(index)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Index, A::Error> {
        let mut parts = Vec::new();
        let mut places = Vec::new();
        while let Some((key, member)) = members.next_entry::<String, &RawValue>()? {
            places.push((key, parts.len()));
            parts.push(self.range_of(member));
        }
        Ok(Index { parts, places: Value::from_pairs(places) })
    }
}
