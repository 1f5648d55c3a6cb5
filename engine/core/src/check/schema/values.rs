//! Schemas of single values. `check` reads a value from its spelling, so quotes and letter case make no difference.

use serde_json::{Value, json};

use crate::source::{Findings, yaml};

pub fn text() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

pub fn integer() -> Value {
    json!({"type": ["integer", "string"], "pattern": whole_text("[-+]?[0-9]+")})
}

pub fn number() -> Value {
    json!({"type": ["number", "string"], "pattern": whole_text("[-+]?[0-9.]+([eE][-+]?[0-9]+)?")})
}

pub fn boolean() -> Value {
    json!({"type": ["boolean", "string"], "pattern": any_of(&["true", "false"])})
}

/// An editor offers the words of the `enum`. The pattern has their other spellings.
pub fn choice(words: &[&str]) -> Value {
    let mut schemas = vec![json!({"enum": words}), json!({"type": "string", "pattern": any_of(words)})];
    let bare: Vec<_> = words.iter().filter_map(|word| without_quotes(word)).collect();
    if !bare.is_empty() {
        schemas.push(json!({"enum": bare}));
    }
    json!({"anyOf": schemas})
}

/// What YAML makes of a word such as `544` or `true`, if it is no text.
fn without_quotes(word: &str) -> Option<Value> {
    let value = yaml::parse(word, &mut Findings::default())?.to_json();
    // Other readers of YAML take `007` for a number too.
    let number = || Some(Value::Number(word.parse::<i64>().ok()?.into()));
    if value.is_number() || value.is_boolean() { Some(value) } else { number() }
}

/// A start node's setting that is blank counts as absent.
pub fn or_blank(mut schema: Value) -> Value {
    if let Some(pattern) = schema["pattern"].as_str() {
        schema["pattern"] = format!(r"{pattern}|^\s*$").into();
    } else if let Some(Value::Array(schemas)) = schema.get_mut("anyOf") {
        schemas.push(json!({"type": "string", "pattern": r"^\s*$"}));
    }
    schema
}

pub fn allow_null(schema: &mut Value) {
    if let Some(Value::Array(schemas)) = schema.get_mut("anyOf") {
        schemas.push(json!({"type": "null"}));
    } else if let Some(types) = schema.get_mut("type") {
        let mut all = types.as_array().cloned().unwrap_or_else(|| vec![types.clone()]);
        if !all.contains(&"null".into()) {
            all.push("null".into());
        }
        *types = all.into();
    }
}

/// A pattern for each of the words in any letter case, and with `_` for `-`. JSON Schema has no flag for case.
fn any_of(words: &[&str]) -> String {
    let letter = |letter: char| match letter {
        '-' | '_' => "[-_]".into(),
        _ if r"^$\.*+?()[]{}|/".contains(letter) => format!(r"\{letter}"),
        _ if letter.is_alphabetic() => format!("[{}{}]", letter.to_lowercase(), letter.to_uppercase()),
        _ => letter.to_string(),
    };
    let patterns: Vec<String> = words.iter().map(|word| word.chars().map(letter).collect()).collect();
    whole_text(&patterns.join("|"))
}

fn whole_text(pattern: &str) -> String {
    format!(r"^\s*({pattern})\s*$")
}
