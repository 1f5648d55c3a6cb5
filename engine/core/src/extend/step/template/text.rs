//! How a value becomes text. A program reads the result, so `null` is nothing, and all else but text is JSON.
//! MiniJinja would write Python's `None` and `True`.

use minijinja::value::{Kwargs, StringInput, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

/// Writing JSON costs one unit of fuel for this many bytes, as it does in MiniJinja's `tojson`.
const JSON_BYTES_PER_FUEL: u64 = 4;

pub fn to_text(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Ok(String::new()),
        ValueKind::String => Ok(value.to_string()),
        _ => serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string())),
    }
}

pub fn to_url_part(value: &Value) -> Result<String, Error> {
    let text = to_text(value)?;
    if value.is_safe() {
        return Ok(text);
    }
    // A colon parts nothing in a path or a query, and `host:port` needs it.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:".contains(&byte);
    Ok(text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect())
}

/// What is undefined stays so, for whatever uses it to refuse.
pub fn stringify(state: &State, value: &Value) -> Result<Value, Error> {
    if matches!(value.kind(), ValueKind::String | ValueKind::Undefined) {
        return Ok(value.clone());
    }
    let text = to_text(value)?;
    state.consume_fuel(text.len() as u64 / JSON_BYTES_PER_FUEL)?;
    Ok(text.into())
}

pub fn string(state: &State, value: &Value) -> Result<Value, Error> {
    minijinja::filters::string(state, &stringify(state, value)?)
}

/// A mapping becomes a query, without its members that are `null`.
pub fn urlencode(state: &State, value: &Value) -> Result<String, Error> {
    let encode = |value: &Value| minijinja::filters::urlencode(&stringify(state, value)?);
    if value.kind() != ValueKind::Map {
        return encode(value);
    }
    let mut pairs = Vec::new();
    for key in value.try_iter()? {
        let member = value.get_item(&key)?;
        if !member.is_none() && !member.is_undefined() {
            pairs.push(format!("{}={}", encode(&key)?, encode(&member)?));
        }
    }
    Ok(pairs.join("&"))
}

pub fn join(
    state: &mut State,
    value: &Value,
    joiner: Option<StringInput<'_>>,
    attribute: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let attribute_by_name: Option<&str> = named.get("attribute")?;
    let items = match attribute.or(attribute_by_name) {
        Some(attribute) => {
            let which = Kwargs::from_iter([("attribute", Value::from(attribute))]);
            state.apply_filter("map", &[value.clone(), which.into()])?
        }
        None => value.clone(),
    };
    let texts = match items.as_object().and_then(|items| items.try_iter()) {
        Some(items) => items.map(|item| stringify(state, &item)).collect::<Result<Value, _>>()?,
        None => items,
    };
    let joiner_by_name: Option<Value> = named.get("d")?;
    named.assert_all_used()?;
    let rest = Kwargs::from_iter(joiner_by_name.map(|joiner| ("d", joiner)));
    minijinja::filters::join(state, &texts, joiner, None, rest)
}
