//! How text becomes a number. A command's output ends in a line break, which MiniJinja's own filters refuse.

use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind, State, Value, filters};

/// A longer text is not quoted at all, since a part of a secret would not be masked.
const LONGEST_QUOTED: usize = 80;

pub fn int(
    state: &State,
    value: &Value,
    default: Option<Value>,
    base: Option<u32>,
    named: Kwargs,
) -> Result<Value, Error> {
    read("int", value, |value| filters::int(state, value, default, base, named))
}

pub fn float(state: &State, value: &Value, default: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    read("float", value, |value| filters::float(state, value, default, named))
}

fn read(filter: &str, value: &Value, convert: impl FnOnce(&Value) -> Result<Value, Error>) -> Result<Value, Error> {
    let Some(text) = value.as_str().map(str::trim) else { return convert(value) };
    convert(&Value::from(text)).map_err(|error| {
        if error.kind() != ErrorKind::InvalidOperation {
            return error;
        }
        let given = match text.chars().count() {
            0..=LONGEST_QUOTED => serde_json::Value::from(text).to_string(),
            length => format!("a text of {length} characters"),
        };
        Error::new(ErrorKind::InvalidOperation, format!("`{filter}` needs a number, and was given {given}"))
    })
}
