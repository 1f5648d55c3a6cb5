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

fn decode(body: Bytes, content_type: Text) -> String {
    http::decode_preferring_utf8(&body.0, &content_type.0)
}
