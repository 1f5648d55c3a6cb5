//! Printing.

use rquickjs::function::Func;
use rquickjs::{Object, Result};

use super::value::Bytes;
use crate::script::worker::link;

const PRINT_BYTES: usize = 64 * 1024;

pub fn bind(group: &Object<'_>) -> Result<()> {
    group.set("print", Func::from(print))
}

fn print(stream: String, text: Bytes) {
    let head = format!(r#"{{"kind":"{stream}"}}"#);
    for chunk in text.0.chunks(PRINT_BYTES) {
        link::send(head.as_bytes(), chunk);
    }
}
