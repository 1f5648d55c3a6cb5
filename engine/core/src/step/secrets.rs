//! Secrets come from the engine's environment, and are masked in whatever a step leaves in the store.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

const MASK: &str = "***";

/// The punctuation that is left as it is by a template's URL, `urlencode`, `encodeURIComponent`, `encodeURI`, and a
/// URL's query and path.
const PLAIN_IN_URLS: [&str; 6] =
    ["-._~:", "-._/", "-._~!*'()", "-._~!*'();/?:@&=+$,#", "-._~!*();/?:@&=+$,%[]\\^`{|}", "-._~!*'();/:@&=+$,%[]|"];
const PLAIN_IN_FORMS: &str = "-._*";

#[derive(Default)]
pub struct Secrets {
    values: BTreeMap<String, String>,
    /// Each secret as it is, and as JSON or a URL would hold it.
    spellings: Vec<String>,
    finder: Option<AhoCorasick>,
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
        Self::new(Self::PREFIXES.into_iter().flat_map(named))
    }

    pub fn new(secrets: impl IntoIterator<Item = (String, String)>) -> Self {
        let all: Vec<_> = secrets.into_iter().collect();
        // A secret read from a file ends in a line break, which a shell drops.
        let secrets = all.iter().map(|(_, secret)| secret.trim()).filter(|secret| !secret.is_empty());
        let mut spellings: Vec<_> = secrets.flat_map(spellings_of).collect();
        spellings.sort_unstable();
        spellings.dedup();
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings);
        let finder = (!spellings.is_empty()).then(|| build().expect("an environment is far below the finder's limits"));
        Self { values: all.into_iter().collect(), spellings, finder }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = String::new();
        self.mask_up_to(text, text.len(), |part| masked.push_str(part));
        masked
    }

    pub fn mask_value(&self, value: Value) -> Value {
        match value {
            _ if self.finder.is_none() => value,
            Value::String(text) => self.mask(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_value(item)).collect(),
            Value::Object(map) => map.into_iter().map(|(key, item)| (self.mask(&key), self.mask_value(item))).collect(),
            other => other,
        }
    }

    /// Masks a stream's text, except for an end that could begin a secret. Gives how much of `text` is dealt with.
    pub(super) fn mask_so_far(&self, text: &str, emit: impl FnMut(&str)) -> usize {
        let longest = self.spellings.iter().map(String::len).max().unwrap_or(0);
        let could_begin = |at: &usize| {
            text.get(*at..).is_some_and(|end| self.spellings.iter().any(|s| s.len() > end.len() && s.starts_with(end)))
        };
        let held = (text.len().saturating_sub(longest)..text.len()).find(could_begin);
        self.mask_up_to(text, held.unwrap_or(text.len()), emit)
    }

    fn mask_up_to(&self, text: &str, end: usize, mut emit: impl FnMut(&str)) -> usize {
        let mut done = 0;
        for found in
            self.finder.iter().flat_map(|finder| finder.find_iter(text)).take_while(|found| found.start() < end)
        {
            emit(&text[done..found.start()]);
            emit(MASK);
            done = found.end();
        }
        emit(&text[done..end.max(done)]);
        end.max(done)
    }
}

fn spellings_of(secret: &str) -> impl Iterator<Item = String> {
    let quoted = |text: &str| {
        let json = Value::from(text).to_string();
        json[1..json.len() - 1].to_owned()
    };
    let encoded = |plain: &str| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || plain.as_bytes().contains(&byte);
        let spell = |byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
        secret.bytes().map(spell).collect::<String>()
    };
    // Quoted twice, it is in a JSON body that was logged as JSON.
    let others = [secret.into(), quoted(secret), quoted(&quoted(secret)), encoded(PLAIN_IN_FORMS).replace("%20", "+")];
    PLAIN_IN_URLS.map(encoded).into_iter().chain(others)
}
