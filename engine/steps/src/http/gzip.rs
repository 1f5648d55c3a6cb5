//! Undoes `Content-Encoding: gzip`. reqwest's own decoder stops after the first member.

use std::io::{self, Read};

use flate2::bufread::GzDecoder;
use reqwest::header::{CONTENT_ENCODING, HeaderMap};

/// The first bytes of a member.
const MAGIC: [u8; 2] = [0x1f, 0x8b];

pub fn is_declared(headers: &HeaderMap) -> bool {
    let encoding = headers.get(CONTENT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    ["gzip", "x-gzip"].iter().any(|name| encoding.eq_ignore_ascii_case(name))
}

/// A declared encoding that leaves the body packed.
pub fn other_encoding(headers: &HeaderMap) -> Option<&str> {
    let encoding = headers.get(CONTENT_ENCODING)?.to_str().ok()?;
    let is_plain = encoding.is_empty() || encoding.eq_ignore_ascii_case("identity");
    (!is_plain && !is_declared(headers)).then_some(encoding)
}

/// Gives no more than `most` bytes. Padding after the last member is passed over, as `gzip -d` does.
pub fn unpack(mut packed: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    // The answer to a HEAD names an encoding, and has no body.
    let mut has_member = !packed.is_empty();
    while has_member && body.len() < most {
        let room = most - body.len();
        GzDecoder::new(&mut packed).take(room as u64).read_to_end(&mut body)?;
        has_member = packed.starts_with(&MAGIC);
    }
    Ok(body)
}
