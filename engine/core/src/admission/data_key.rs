//! What `unique` compares.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::base::digest;
use crate::model::Data;

/// Most slots have no start data, and so one key for all of a tenant's.
#[derive(Default)]
pub struct DataKeys {
    /// By tenant.
    of_no_data: BTreeMap<String, String>,
}

impl DataKeys {
    pub fn of(&mut self, tenant: &str, data: &Data) -> String {
        if !data.is_empty() {
            return data_key(tenant, data);
        }
        self.of_no_data.entry(tenant.into()).or_insert_with(|| data_key(tenant, data)).clone()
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
            if let Some(whole) = whole {
                *value = (whole as i64).into();
            }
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
