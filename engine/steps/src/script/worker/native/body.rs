//! The body of a request or an answer, as text.

use encoding_rs::UTF_8;
use rquickjs::function::Func;
use rquickjs::{Object, Result};

use super::value::{Bytes, Text};
use crate::http;

pub fn bind(group: &Object<'_>) -> Result<()> {
    group.set("decode", Func::from(decode))?;
    group.set("decodeUtf8", Func::from(|body: Bytes| UTF_8.decode_with_bom_removal(&body.0).0.into_owned()))
}

/// The Fetch standard reads every body as UTF-8. So does this, unless the bytes are plainly something else.
fn decode(body: Bytes, content_type: Text) -> String {
    // UTF-16 and ISO-2022-JP can pass for UTF-8, but for their zeros and escapes.
    let is_utf8 = str::from_utf8(&body.0).is_ok() && !body.0.contains(&0) && !body.0.contains(&0x1b);
    http::decode(&body.0, if is_utf8 { "" } else { &content_type.0 })
}
