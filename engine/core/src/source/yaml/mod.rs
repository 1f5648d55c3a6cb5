//! YAML text into a tree, with the parser's errors put into words that say how to mend them.

mod slips;

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Error, Location, NonFiniteFloatPolicy, UserMessageFormatter};

use crate::base::limits;
use crate::source::{Findings, Shape, Span, Spanned, Tree};
use slips::{NO_BREAK_SPACE, USE_PLAIN_SPACES};

pub fn parse(text: &str, findings: &mut Findings) -> Option<Tree> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        reject_unsupported_tags: true,
        budget: serde_saphyr::budget! {
            max_depth: limits::NESTING,
            max_nodes: limits::YAML_VALUES,
            max_total_scalar_bytes: 4 * limits::FILE_BYTES,
            // One anchor with many aliases is how a file shares its defaults.
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_str_with_options::<Placed>(text, options) {
        Ok(root) => {
            let tree = tree(root, text);
            let before = findings.errors();
            slips::find(&tree, text, findings);
            (findings.errors() == before).then_some(tree)
        }
        Err(error) => {
            explain(&error, text, findings);
            None
        }
    }
}

type Placed = serde_saphyr::Spanned<Parsed>;

enum Parsed {
    Single(Value),
    List(Vec<Placed>),
    Map(Vec<(serde_saphyr::Spanned<String>, Placed)>),
}

fn tree(placed: Placed, text: &str) -> Tree {
    let span = span(&placed.defined, text);
    let written = || text.get(span.start..span.end).unwrap_or_default().to_owned();
    let shape = match placed.value {
        Parsed::Single(Value::Null) => Shape::Null,
        // What looks like a number too large to hold, such as the hash `123e4567`, comes as `.inf`.
        Parsed::Single(Value::String(value)) if value.ends_with(".inf") && written().parse::<f64>().is_ok() => {
            Shape::Text(written())
        }
        Parsed::Single(Value::String(value)) => Shape::Text(value),
        Parsed::Single(value) => Shape::Literal(value, written()),
        Parsed::List(items) => Shape::List(items.into_iter().map(|item| tree(item, text)).collect()),
        Parsed::Map(entries) => {
            let key = |key: serde_saphyr::Spanned<String>| Spanned::new(key.value, self::span(&key.defined, text));
            Shape::Map(entries.into_iter().map(|(name, item)| (key(name), tree(item, text))).collect())
        }
    };
    Tree { shape, span }
}

fn span(location: &Location, text: &str) -> Span {
    let span = location.span();
    let by_characters = || text.char_indices().nth(span.offset() as usize).map_or(text.len(), |(at, _)| at);
    let start = span.byte_offset().map_or_else(by_characters, |at| at as usize);
    Span::new(start, start + span.byte_len().unwrap_or(1) as usize)
}

fn explain(error: &Error, text: &str, findings: &mut Findings) {
    use serde_saphyr::MessageFormatter;

    let mut at = error.location().map_or(Span::at(0), |location| span(&location, text));
    let start = text.floor_char_boundary(at.start);
    let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    // The value that the parser stumbled in, which follows the last key before it.
    let before = &line[..line.ceil_char_boundary(start - line_start + 1)];
    let value = line[before.rfind(": ").or_else(|| before.rfind("- ")).map_or(0, |at| at + 2)..].trim();
    let is_indented_by_tab = line[..line.len() - line.trim_start().len()].contains('\t');
    // The parser often stumbles only on the next line.
    let earlier_line = text[..line_start.saturating_sub(1)].rfind('\n').map_or(0, |at| at + 1);
    let odd_space = text[earlier_line..line_start + line.len()].find(NO_BREAK_SPACE).map(|at| earlier_line + at);

    let cause = error.original_error();
    let (message, help) = match cause {
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            (
                "this file is too large or too deep once its aliases are expanded".into(),
                format!("the limits are {} values, 4 MiB of text and {} levels", limits::YAML_VALUES, limits::NESTING),
            )
        }
        Error::DuplicateMappingKey { key, .. } => {
            (format!("duplicate key `{}`", key.as_deref().unwrap_or_default()), "keep one of them, or rename it".into())
        }
        Error::MultipleDocuments { .. } => {
            ("a second document begins here".into(), "give each workflow its own file".into())
        }
        _ if is_indented_by_tab => ("this line is indented with a tab".into(), "YAML indents with spaces only".into()),
        _ if line.starts_with("```") => {
            ("this line is Markdown, not YAML".into(), "remove the lines of backticks".into())
        }
        _ if let Some(space) = odd_space => {
            at = Span::at(space);
            (USE_PLAIN_SPACES.0.into(), USE_PLAIN_SPACES.1.into())
        }
        _ if value.starts_with(['*', '@', '`', '%', '!']) || value.starts_with("{{") => (
            format!("YAML gives a leading `{}` a meaning of its own", &value[..1]),
            format!("quote it: '{}'", up_to_its_end(value).replace('\'', "''")),
        ),
        _ => (
            format!("this is not valid YAML: {}", UserMessageFormatter.format_message(cause)),
            "check the indentation, and quote text that holds `: ` or begins with a symbol".into(),
        ),
    };
    findings.error(at, message).help(help);
}

/// The rest of a line without its comment, the next key, and the brackets that were opened before it.
fn up_to_its_end(value: &str) -> &str {
    let value = value.split(" #").next().unwrap_or(value);
    let mut depth = 0;
    let ends = |(at, c): &(usize, char)| {
        depth += i32::from("{[".contains(*c)) - i32::from("}]".contains(*c));
        let is_key = |rest: &str| rest.split_whitespace().next().is_some_and(|word| word.ends_with(':'));
        depth < 0 || (depth == 0 && *c == ',' && is_key(&value[at + 1..]))
    };
    value[..value.char_indices().find(ends).map_or(value.len(), |(at, _)| at)].trim_end()
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! single {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, value: $type) -> Result<Parsed, E> {
            Ok(Parsed::Single(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a mapping")
    }

    single!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Single(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Parsed, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Parsed, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Parsed, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Parsed::Map)
    }
}
