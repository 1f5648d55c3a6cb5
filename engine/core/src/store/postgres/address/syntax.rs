//! The two ways to write an address: as a URL, and as `key=value` pairs.

use std::str::Chars;

use percent_encoding::percent_decode_str;

use super::options::{Options, is_key};
use super::unreadable;

const ESCAPE_IN_URL: &str = "write `@`, `/`, `?` and `&` in a password as `%40`, `%2F`, `%3F` and `%26`";
const QUOTE_IN_PAIRS: &str = "put a password that has spaces in single quotes";

/// What follows `postgres://`, if it is a URL.
pub fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim().split_once("://")?;
    ["postgres", "postgresql"].iter().any(|known| known.eq_ignore_ascii_case(scheme)).then_some(rest)
}

pub fn parse(text: &str) -> Result<Options, String> {
    after_scheme(text).map_or_else(|| parse_pairs(text), parse_url)
}

fn parse_url(url: &str) -> Result<Options, String> {
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let (credentials, place) = place.split_once('@').unwrap_or(("", place));
    // Part of the password would be taken for the host or the database, and be shown with them.
    if place.contains('@') {
        return Err(unreadable(ESCAPE_IN_URL));
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (servers, database) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).collect::<Result<_, _>>()?;

    let mut options = Options::default();
    let hosts = hosts.join(",");
    let ports = ports.join(",");
    let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    for (key, value) in parts {
        if !value.is_empty() {
            options.set(key, decode(value)?)?;
        }
    }
    // A `?` in a password makes a query of the rest.
    let mut may_be_password = credentials.is_empty() && query.contains('@');
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let key = decode(key)?;
        if pair == "ssl=true" {
            // JDBC's way to say it.
            options.set("sslmode", "require")?;
        } else if may_be_password && !is_key(&key) {
            return Err(unreadable(&format!("its query has a key that is not known; {ESCAPE_IN_URL}")));
        } else if is_key(&key) && !pair.contains('=') {
            return Err(unreadable(&format!("`{key}` has no value")));
        } else {
            options.set(&key, decode(value)?)?;
        }
        may_be_password |= key == "password";
    }
    Ok(options)
}

fn host_and_port(server: &str) -> Result<(&str, &str), String> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(server.split_once(':').unwrap_or((server, ""))) };
    let without_port = bracketed.strip_suffix(']').map(|host| (host, ""));
    bracketed.split_once("]:").or(without_port).ok_or_else(|| unreadable("write an IPv6 host like `[::1]:5432`"))
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| unreadable("a `%` in it does not give UTF-8; write `%` itself as `%25`"))
}

fn parse_pairs(text: &str) -> Result<Options, String> {
    let mut options = Options::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (key, after_key) =
            rest.split_at(rest.find(|it: char| it == '=' || it.is_whitespace()).unwrap_or(rest.len()));
        if options.get("password").is_some() && !is_key(key) {
            return Err(unreadable(&format!("a word after its password is not a key; {QUOTE_IN_PAIRS}")));
        }
        let Some(after_sign) = after_key.trim_start().strip_prefix('=') else {
            return Err(unreadable("a word in it has no `=`; put a value that has spaces in single quotes"));
        };
        let mut letters = after_sign.trim_start().chars();
        let value = take_value(&mut letters);
        options.set(key, value.ok_or_else(|| unreadable("a `'` in it is not closed"))?)?;
        rest = letters.as_str().trim_start();
    }
    Ok(options)
}

/// `None` if a quote is left open.
fn take_value(letters: &mut Chars<'_>) -> Option<String> {
    let is_quoted = letters.as_str().starts_with('\'');
    if is_quoted {
        letters.next();
    }
    let mut value = String::new();
    loop {
        match letters.next() {
            None if is_quoted => return None,
            None => return Some(value),
            Some('\'') if is_quoted => return Some(value),
            Some(letter) if letter.is_whitespace() && !is_quoted => return Some(value),
            Some('\\') => value.extend(letters.next()),
            Some(letter) => value.push(letter),
        }
    }
}
