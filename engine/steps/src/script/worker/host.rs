//! The prelude's modules, and the few native functions that they stand on. `prelude/types.d.ts` describes those.

use std::sync::OnceLock;

use rquickjs::{Ctx, Error, Function, Module, Object, Result, TypedArray, Value, WriteOptions};

use super::link;
use crate::http;

const PRINT_BYTES: usize = 64 * 1024;

struct Part {
    name: &'static str,
    source: &'static str,
    /// Parsing costs more than a whole context does, so a worker does it once.
    bytecode: OnceLock<Vec<u8>>,
}

macro_rules! parts {
    ($($name:literal),*) => {
        [$(Part { name: $name, source: include_str!(concat!("../prelude/", $name, ".js")), bytecode: OnceLock::new() }),*]
    };
}

static PARTS: [Part; 6] = parts!["main", "timers", "console", "fetch", "query", "services"];

/// The default export of one of the prelude's modules.
#[allow(unsafe_code)]
pub fn load<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Function<'js>> {
    let part = PARTS.iter().find(|part| part.name == name).ok_or(Error::Unknown)?;
    let module = match part.bytecode.get() {
        // SAFETY: this process wrote the bytecode, and never frees it.
        Some(bytecode) => unsafe { Module::load(ctx.clone(), bytecode)? },
        None => {
            let module = Module::declare(ctx.clone(), format!("downbeat/{name}"), part.source)?;
            let _ = part.bytecode.set(module.write(WriteOptions { strip_source: true, ..WriteOptions::default() })?);
            module
        }
    };
    module.eval()?.0.get("default")
}

pub fn functions<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let send = |head: String, body: Value<'js>| bytes(body).map(|body| link::send(head.as_bytes(), &body));
    let print = |stream: String, text: Value<'js>| {
        let head = format!(r#"{{"kind":"{stream}"}}"#);
        bytes(text).map(|text| text.chunks(PRINT_BYTES).for_each(|chunk| link::send(head.as_bytes(), chunk)))
    };
    let decode = |body: Value<'js>, content_type: String| bytes(body).map(|body| http::decode(&body, &content_type));

    let host = Object::new(ctx.clone())?;
    host.set("send", Function::new(ctx.clone(), send)?)?;
    host.set("print", Function::new(ctx.clone(), print)?)?;
    host.set("decode", Function::new(ctx.clone(), decode)?)?;
    host.set("load", Function::new(ctx.clone(), |ctx: Ctx<'js>, name: String| load(&ctx, &name))?)?;
    Ok(host)
}

/// Of a string, as UTF-8, or of a `Uint8Array`.
#[allow(unsafe_code)]
fn bytes(value: Value<'_>) -> Result<Vec<u8>> {
    if let Some(text) = value.as_string() {
        return text.to_string_lossy().map(String::into_bytes);
    }
    let array = TypedArray::<u8>::from_value(value)?;
    // SAFETY: the bytes are copied before any JavaScript runs again.
    Ok(unsafe { array.as_bytes() }.unwrap_or_default().to_vec())
}
