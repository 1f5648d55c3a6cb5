//! `TextEncoder` and `TextDecoder`, on `encoding_rs`.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use rquickjs::function::{Func, MutFn};
use rquickjs::{Ctx, Error, Function, Object, Result};

use super::value::{Bytes, Text};

pub fn bind(group: &Object<'_>) -> Result<()> {
    group.set("encode", Func::from(|text: Bytes| text))?;
    group.set("encodingName", Func::from(encoding_name))?;
    group.set("decoder", Func::from(decoder))
}

fn encoding_name(label: Text) -> Option<String> {
    Encoding::for_label_no_replacement(label.0.as_bytes()).map(|encoding| encoding.name().to_lowercase())
}

/// A function that decodes one stream, chunk by chunk.
fn decoder<'js>(ctx: Ctx<'js>, name: String, options: Object<'js>) -> Result<Function<'js>> {
    let encoding = Encoding::for_label(name.as_bytes()).ok_or(Error::Unknown)?;
    let is_fatal: bool = options.get("fatal")?;
    let keeps_mark: bool = options.get("ignoreBOM")?;
    let start = move || match keeps_mark {
        true => encoding.new_decoder_without_bom_handling(),
        false => encoding.new_decoder_with_bom_removal(),
    };
    let mut decoder = start();
    let decode = move |chunk: Bytes, is_last: bool| {
        let text = match is_fatal {
            true => decode_exactly(&mut decoder, &chunk.0, is_last),
            false => decode_replacing(&mut decoder, &chunk.0, is_last),
        };
        // A decoder that has ended panics if it is used again.
        if is_last || text.is_none() {
            decoder = start();
        }
        text
    };
    Function::new(ctx, MutFn::new(decode))
}

fn decode_exactly(decoder: &mut Decoder, chunk: &[u8], is_last: bool) -> Option<String> {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(chunk.len())?);
    let (result, _) = decoder.decode_to_string_without_replacement(chunk, &mut text, is_last);
    (result == DecoderResult::InputEmpty).then_some(text)
}

fn decode_replacing(decoder: &mut Decoder, chunk: &[u8], is_last: bool) -> Option<String> {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(chunk.len())?);
    // With that much room, it takes the whole chunk.
    let _ = decoder.decode_to_string(chunk, &mut text, is_last);
    Some(text)
}
