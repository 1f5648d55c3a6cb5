//! The OpenAPI document: what the handlers say of themselves, and what holds for all of them.

use std::sync::Arc;

use downbeat_core::view::Standing;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::problem::{MEDIA_TYPE, Problem};

const ERRORS: [(&str, &str); 8] = [
    ("400", "The request is invalid, whatever the store holds"),
    ("401", "No key, or one that is unknown or revoked"),
    ("403", "The key's role or tenant does not allow this"),
    ("404", "There is no such thing, or it is another tenant's"),
    ("409", "The request conflicts with the present state"),
    ("413", "The body is too large"),
    ("429", "Too many wrong keys came from this address"),
    ("503", "The store cannot be used at the moment"),
];

#[derive(Clone)]
pub struct Document(pub Arc<Value>);

#[derive(OpenApi)]
#[openapi(
    info(title = "Downbeat", description = "Workflows that say for themselves when they start."),
    components(schemas(Problem, Standing))
)]
struct Base;

pub fn complete(handlers: utoipa::openapi::OpenApi) -> Document {
    let mut document = json!(Base::openapi().merge_from(handlers));
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"key": []}]);
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|path| path.values_mut()) {
        let is_open = operation.get("security").is_some();
        for (status, meaning) in ERRORS.into_iter().filter(|(status, _)| !is_open || *status == "503") {
            let content = json!({MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
            operation["responses"][status] = json!({"description": meaning, "content": content});
        }
    }
    Document(Arc::new(document))
}
