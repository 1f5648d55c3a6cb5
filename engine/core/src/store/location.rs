//! Which database the text of `--store` names.

use std::path::Path;
use std::sync::Arc;

use super::database::Database;
use super::postgres::{self, Postgres};
use super::sqlite::Sqlite;
use crate::{Error, Result};

/// It may block, since an address that can be read in two ways is tried.
pub fn database_at(location: Option<&Path>) -> Result<Arc<dyn Database>> {
    let Some(location) = location else { return Ok(Arc::new(Sqlite::memory())) };
    let text = location.to_string_lossy();
    // Docker's `--env-file` keeps the quotes around a value.
    let unquoted = text.trim_start_matches(['"', '\'']);
    let is_quoted = unquoted.len() < text.len();
    if is_keyword_address(if is_quoted { unquoted.trim_end_matches(['"', '\'']) } else { &text }) {
        let file = Sqlite::file(location);
        if location.is_file() && file.exists()? {
            tracing::warn!(
                "`{text}` reads as a PostgreSQL address, but an SQLite file of that name holds a site, so that is used, \
                 and no other machine shares it; write `./{text}` to keep it, or move it with `downbeat copy`"
            );
            return Ok(Arc::new(file));
        }
        if is_quoted {
            return Err(Error::Invalid("the store's address begins with a quote; write it without the quotes".into()));
        }
        return Ok(Arc::new(Postgres::new(&text)?));
    }
    match text.split_once("://").map(|(scheme, _)| scheme.to_lowercase()).as_deref() {
        Some("postgres" | "postgresql") => Ok(Arc::new(Postgres::new(&text)?)),
        // Only the scheme is repeated, since the rest may hold a password.
        Some(scheme) => Err(Error::Invalid(format!(
            "a `{scheme}://` store is not supported; name a file, such as `downbeat.db`, or a `postgres://` address"
        ))),
        // As a file's name, it would be shown in every message.
        None if text.contains("password=") || ["postgres:", "postgresql:"].iter().any(|it| text.starts_with(it)) => {
            Err(Error::Invalid("write the store's address like postgres://user:password@host:5432/database".into()))
        }
        None => Ok(Arc::new(Sqlite::file(location))),
    }
}

/// Whether it is meant like `host=db dbname=site`, even if mistyped. `env=prod/site.db` is a file.
fn is_keyword_address(text: &str) -> bool {
    let Some((key, rest)) = text.split_once('=') else { return false };
    let key = key.trim();
    if key.is_empty() || !key.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_') {
        return false;
    }
    let has_more_keys = rest.contains('=') && rest.contains([' ', '\t', '\n', ';']);
    let looks_like_file = rest.contains('/') || [".db", ".sqlite", ".sqlite3"].iter().any(|end| rest.ends_with(end));
    postgres::is_key(&key.to_lowercase()) || has_more_keys || !looks_like_file
}

#[cfg(test)]
mod tests {
    use super::is_keyword_address;

    #[test]
    fn keys_and_values_are_an_address_and_a_path_is_a_file() {
        for text in ["dbname=site", " host = /run/postgresql", "hots=db", "hots=/tmp user=x", "Server=db;Database=x"] {
            assert!(is_keyword_address(text), "{text}");
        }
        for text in ["site.db", "./host=db", "/srv/host=db/site", "env=prod/year=2027/site", "year=2027.db", "=x"] {
            assert!(!is_keyword_address(text), "{text}");
        }
    }
}
