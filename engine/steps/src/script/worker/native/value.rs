//! Text and bytes, as they pass between JavaScript and Rust.

use rquickjs::{Ctx, FromJs, IntoJs, Result, TypedArray, Value};

/// The first byte of a surrogate, in the UTF-8 that QuickJS writes.
const SURROGATE_LEAD: u8 = 0xed;

/// A string in which half of a surrogate pair has become U+FFFD, as the web's standards have it.
pub struct Text(pub String);

/// A `Uint8Array`. A string is taken too, as UTF-8.
pub struct Bytes(pub Vec<u8>);

impl<'js> FromJs<'js> for Text {
    fn from_js(_: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let wtf8 = rquickjs::String::from_value(value)?.to_cstring()?;
        let mut text = String::with_capacity(wtf8.len());
        for chunk in wtf8.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            // Half a pair is three invalid bytes, which a lossy conversion would replace one by one.
            if chunk.invalid().starts_with(&[SURROGATE_LEAD]) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(Self(text))
    }
}

impl<'js> FromJs<'js> for Bytes {
    #[allow(unsafe_code)]
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if value.is_string() {
            return Ok(Self(Text::from_js(ctx, value)?.0.into_bytes()));
        }
        let array = TypedArray::<u8>::from_value(value)?;
        // SAFETY: the bytes are copied before any JavaScript runs again.
        Ok(Self(unsafe { array.as_bytes() }.unwrap_or_default().to_vec()))
    }
}

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        // A copy, since only what QuickJS allocates counts towards the script's memory.
        TypedArray::<u8>::new_copy(ctx.clone(), self.0)?.into_js(ctx)
    }
}
