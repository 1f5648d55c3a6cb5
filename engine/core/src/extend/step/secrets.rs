//! Secrets come from the engine's environment, and are masked in whatever a step leaves in the store.

use std::collections::BTreeMap;

use super::Mask;
use crate::base::json::JsonText;

#[derive(Default)]
pub struct Secrets {
    values: BTreeMap<String, String>,
    pub(super) mask: Mask,
    /// `PGPASSWORD`, which commands inherit. It is often a common word, such as `postgres`, so masking it in values
    /// would spoil them for later steps. It is masked in output and errors, and in a value only when that is shown.
    pub(crate) password: Mask,
}

impl Secrets {
    /// Environment variables that hold secrets begin with one of these. The later one wins.
    pub const PREFIXES: [&str; 2] = ["WOML_SECRET_", "DOWNBEAT_SECRET_"];

    pub fn from_environment() -> Self {
        let named = |prefix| {
            std::env::vars_os().filter_map(move |(name, value)| {
                Some((name.to_str()?.strip_prefix(prefix)?.into(), value.into_string().ok()?))
            })
        };
        let password = Mask::of(std::env::var("PGPASSWORD").ok().as_deref());
        Self { password, ..Self::new(Self::PREFIXES.into_iter().flat_map(named)) }
    }

    pub fn new(secrets: impl IntoIterator<Item = (String, String)>) -> Self {
        let all: Vec<_> = secrets.into_iter().collect();
        let mask = Mask::of(all.iter().map(|(_, secret)| secret.as_str()));
        Self { values: all.into_iter().collect(), mask, password: Mask::default() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// For text that only people read, such as an error.
    pub fn mask(&self, text: &str) -> String {
        self.password.text(&self.mask.text(text))
    }

    /// For a value that later steps read.
    pub fn mask_value(&self, value: JsonText) -> JsonText {
        self.mask.json(value)
    }
}
