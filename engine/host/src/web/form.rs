//! The start settings as a form, made from what the start type declares, and the form back into settings.

use downbeat_core::check::{StartNode, start_fields};
use downbeat_core::extend::{Declared, Kind, Registry};
use downbeat_core::model::{Data, EVENT_START, PLAIN_START};
use downbeat_core::{Error, Result};
use serde_json::{Value, json};

use super::fields::Fields;

/// The shared settings that are shown with a type's own. The others are folded away.
const USUAL: [&str; 3] = ["timezone", "unique", "slot_variable"];
/// Before each setting's name, so that none can be taken for one of the form's own fields.
const PREFIX: &str = "config.";

/// It acts even with nothing in it, so the form shows its usual weekdays.
const WORKING_DAYS: &str = "working_days";
const WEEKDAYS: &str = "working_days.weekdays";

pub fn start_types(registry: &Registry) -> Vec<Value> {
    let plugins = registry.plugins().map(|(id, plugin)| (id, &*plugin.start_type.declaration.label));
    let all = [(PLAIN_START, "Start")].into_iter().chain(plugins).chain([(EVENT_START, "Start on an event")]);
    all.map(|(id, label)| json!({"id": id, "label": label})).collect()
}

/// Who declares a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    StartType,
    /// Every start type has it.
    Engine,
}

pub struct Form {
    /// As saved, but with the chosen type and only the settings that it has.
    node: StartNode,
    own: Vec<Declared>,
    shared: Vec<Declared>,
}

impl Form {
    pub fn new(mut node: StartNode, kind: Option<String>, registry: &Registry) -> Result<Self> {
        node.kind = kind.unwrap_or(node.kind);
        let [own, shared] =
            start_fields(registry, &node.kind).ok_or_else(|| Error::Conflict(registry.absence(&node.kind)))?;
        node.config.retain(|key, _| own.iter().chain(&shared).any(|field| field.name.split('.').next() == Some(key)));
        Ok(Self { node, own, shared })
    }

    fn fields(&self) -> impl Iterator<Item = (&Declared, Owner)> {
        self.own
            .iter()
            .map(|field| (field, Owner::StartType))
            .chain(self.shared.iter().map(|field| (field, Owner::Engine)))
    }

    /// What the field holds when the page is loaded.
    fn saved(&self, field: &Declared, owner: Owner) -> String {
        let written = match field.name.split_once('.') {
            Some((outer, inner)) => self.node.config.get(outer).and_then(|outer| outer.get(inner)),
            None => self.node.config.get(&field.name),
        };
        let item = |item: &Value| match item {
            Value::Object(range) => ["from", "to", "until"]
                .iter()
                .filter_map(|end| range.get(*end)?.as_str())
                .collect::<Vec<_>>()
                .join(".."),
            other => other.as_str().unwrap_or_default().trim().into(),
        };
        let accepted = field.accept(written).ok().flatten();
        match (field.kind, written) {
            (Kind::Boolean, _) => if accepted == Some(true.into()) { "true" } else { "" }.into(),
            (_, None) if field.name == WEEKDAYS && self.node.config.get(WORKING_DAYS).is_some_and(is_on) => {
                "mon-fri".into()
            }
            (_, None) => String::new(),
            (Kind::Choice, _) => accepted.as_ref().map(item).unwrap_or_default(),
            (_, Some(Value::Array(items))) => {
                items.iter().map(item).collect::<Vec<_>>().join(if owner == Owner::StartType { "\n" } else { ", " })
            }
            (_, Some(one)) => item(one),
        }
    }

    /// With the values that were `typed`, or else those that are saved.
    pub fn show(&self, typed: Option<&Fields>) -> Value {
        let field = |(field, owner): (&Declared, Owner)| {
            let is_own = owner == Owner::StartType;
            let name = format!("{PREFIX}{}", field.name);
            let value = typed.map_or_else(|| self.saved(field, owner), |typed| typed.text(&name).into());
            let is_usual = is_own || USUAL.contains(&field.name.as_str());
            json!({"input": name, "value": value, "declared": field, "is_own": is_own, "is_usual": is_usual})
        };
        json!({"type": self.node.kind, "fields": self.fields().map(field).collect::<Vec<_>>()})
    }

    /// A setting whose field was not touched stays as it is written.
    pub fn read(&self, typed: &Fields) -> StartNode {
        let mut node = self.node.clone();
        for (field, owner) in self.fields() {
            let text = typed.text(&format!("{PREFIX}{}", field.name)).trim().replace("\r\n", "\n");
            let is_untouched = text == self.saved(field, owner);
            let value = match field.kind {
                Kind::Boolean if text.is_empty() && field.required && !node.config.contains_key(&field.name) => {
                    Some("false".into())
                }
                _ if is_untouched => continue,
                Kind::Boolean if text.is_empty() && (field.required || field.default.is_some()) => Some("false".into()),
                _ if text.is_empty() => None,
                Kind::List => {
                    let items =
                        text.split(|mark| mark == '\n' || (mark == ',' && owner == Owner::Engine)).map(str::trim);
                    Some(items.filter(|item| !item.is_empty()).collect())
                }
                _ => Some(text.into()),
            };
            set(&mut node.config, &field.name, value);
        }
        // Its last other setting may have been cleared.
        if typed.given(&format!("{PREFIX}{WEEKDAYS}")).is_some() {
            node.config.entry(WORKING_DAYS).or_insert("true".into());
        }
        node
    }
}

fn is_on(setting: &Value) -> bool {
    !setting.as_str().is_some_and(|text| text.eq_ignore_ascii_case("false"))
}

fn set(config: &mut Data, name: &str, value: Option<Value>) {
    let (name, value) = match name.split_once('.') {
        None => (name, value),
        Some((outer, inner)) => {
            let mut nested = config.get(outer).and_then(Value::as_object).cloned().unwrap_or_default();
            set(&mut nested, inner, value);
            (outer, if nested.is_empty() { None } else { Some(nested.into()) })
        }
    };
    if let Some(value) = value {
        config.insert(name.into(), value);
    } else {
        config.shift_remove(name);
    }
}
