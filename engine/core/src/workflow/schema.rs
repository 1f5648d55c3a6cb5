//! A JSON Schema of workflow files, for editors. It knows the shape of a file; `check` knows the rest.

use downbeat_plugin_api::host::{Declared, Kind};
use serde_json::{Value, json};

use super::{Incident, start_fields};
use crate::limits;
use crate::registry::Registry;

/// A mapping with only these keys.
pub fn mapping_schema(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// YAML lets text be written without quotes even if it looks like a number.
pub fn text_schema(description: &str) -> Value {
    json!({"type": ["string", "number", "boolean"], "description": description})
}

pub fn schema(registry: &Registry) -> Value {
    let duration =
        |what: &str| json!({"type": "string", "description": format!("{what}: a duration, such as 30s or 1h30m")});
    let count = |what: &str| json!({"type": "integer", "minimum": 1, "description": what});
    let incident = json!({"enum": Incident::ALL});
    let alert = json!({
        "workflow": text_schema("The workflow to start"),
        "on": {"anyOf": [{"type": "array", "items": incident}, incident]},
        "late_after": duration("How long after its slot an instance may be unfinished"),
    });
    let retry = json!({
        "attempts": {"type": "integer", "minimum": 1, "maximum": limits::ATTEMPTS},
        "delay": duration("The wait before a retry"),
        "backoff": {"enum": ["fixed", "exponential"]},
        "max_delay": duration("The longest wait"),
    });
    let mut node = mapping_schema(
        json!({
            "type": {"enum": registry.node_types()},
            "label": text_schema("A name for people"),
            "config": {"type": ["object", "null"], "description": "The settings of the node's type"},
            "timeout": duration("The longest that one attempt may take"),
            "retry": mapping_schema(retry, &["attempts"]),
        }),
        &["type"],
    );
    node["allOf"] = registry.node_types().into_iter().map(|kind| by_type(kind, config(registry, kind))).collect();
    let flow =
        json!({"from": text_schema("A node"), "to": text_schema("A node"), "when": text_schema("An expression")});
    let mut file = mapping_schema(
        json!({
            "id": text_schema("By default, the file's stem"),
            "label": text_schema("A name for people"),
            "description": text_schema("What it is for"),
            "tenant": text_schema("Without one, every tenant shares it"),
            "enabled": {"type": "boolean"},
            "variables": {"type": "object", "description": "Defaults, which start data replaces"},
            "constants": {"type": "object", "description": "Values that start data cannot replace"},
            "concurrency": count("Instances at once; the rest queue"),
            "timeout": duration("The longest that an instance may take"),
            "alert": {"anyOf": [mapping_schema(alert, &["workflow"]), text_schema("A workflow, or off")]},
            "pause_after": count("Failures in a row that disable the workflow"),
            "nodes": {"type": "object", "minProperties": 1, "additionalProperties": node},
            "flows": {"type": "array", "items": mapping_schema(flow, &["from", "to"])},
        }),
        &["nodes"],
    );
    (file["$schema"], file["title"]) = ("http://json-schema.org/draft-07/schema#".into(), "Downbeat workflow".into());
    file
}

fn by_type(kind: &str, mut config: Value) -> Value {
    let is_required = config["required"].as_array().is_some_and(|names| !names.is_empty());
    config["type"] = if is_required { json!("object") } else { json!(["object", "null"]) };
    let then = json!({"properties": {"config": config}, "required": if is_required { &["config"][..] } else { &[] }});
    json!({"if": {"properties": {"type": {"const": kind}}, "required": ["type"]}, "then": then})
}

fn config(registry: &Registry, kind: &str) -> Value {
    if let Some(step) = registry.step(kind) {
        return step.schema();
    }
    let fields = match kind {
        "wait" => {
            return mapping_schema(json!({"for": text_schema("A duration; without it, it waits for a signal")}), &[]);
        }
        "emit" => {
            let data = json!({"type": ["object", "string"], "description": "Start data; its texts are templates"});
            return mapping_schema(json!({"event": text_schema("The event's name"), "data": data}), &["event"]);
        }
        _ => start_fields(registry, kind),
    };
    let fields = fields.unwrap_or_default().concat();
    let required: Vec<_> = fields.iter().filter(|it| it.required && it.default.is_none()).map(|it| &*it.name).collect();
    let mut config = mapping_schema(json!({}), &required);
    for declared in &fields {
        match declared.name.split_once('.') {
            None => config["properties"][&declared.name] = field(declared),
            Some((outer, inner)) => {
                let outer = &mut config["properties"][outer];
                (outer["type"], outer["additionalProperties"]) = (json!(["object", "boolean"]), false.into());
                outer["properties"][inner] = field(declared);
            }
        }
    }
    config
}

fn field(declared: &Declared) -> Value {
    let mut field = match declared.kind {
        Kind::Integer => json!({"type": "integer"}),
        Kind::Number => json!({"type": "number"}),
        Kind::Boolean => json!({"type": "boolean"}),
        Kind::Choice => {
            let mut words = declared.choices.clone();
            words.extend(declared.choices.iter().filter(|it| it.contains('-')).map(|it| it.replace('-', "_")));
            json!({"enum": words})
        }
        Kind::List => json!({"type": ["array", "string"]}),
        Kind::Text | Kind::DateTime if declared.required => json!({"type": ["string", "number"]}),
        Kind::Text | Kind::DateTime => json!({"type": ["string", "number", "null"]}),
    };
    let (least, most) = declared.range.unzip();
    let facts = [
        ("title", json!(declared.label)),
        ("description", json!(declared.help)),
        ("examples", json!(declared.example.as_ref().filter(|_| declared.kind == Kind::Text).map(|it| [it]))),
        ("minimum", json!(least)),
        ("maximum", json!(most)),
    ];
    facts.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(name, value)| field[name] = value);
    field
}
