//! Text that is valid YAML, but not the YAML that its author meant.

use crate::source::{Findings, Shape, Tree};

/// Web pages and word processors put it where a space was typed.
pub const NO_BREAK_SPACE: char = '\u{a0}';
pub const USE_PLAIN_SPACES: (&str, &str) =
    ("this line has a no-break space, which YAML takes for a letter", "type a plain space in its place");

pub fn find(tree: &Tree, text: &str, findings: &mut Findings) {
    let from = |at: usize| text.get(at..).unwrap_or_default();
    match &tree.shape {
        Shape::Text(value) if from(tree.span.start).starts_with(['“', '‘']) && value.ends_with(['”', '’']) => {
            findings
                .warning(tree.span, "curly quotes are kept as part of the text")
                .help("to quote a value, put `'` or `\"` around it");
        }
        Shape::List(items) => items.iter().for_each(|item| find(item, text, findings)),
        Shape::Map(entries) => {
            for (key, item) in entries {
                if from(key.span.start).starts_with(NO_BREAK_SPACE) {
                    findings.error(key.span, USE_PLAIN_SPACES.0).help(USE_PLAIN_SPACES.1);
                } else if item.shape == Shape::Null && from(key.span.end).trim_start().starts_with([',', '}']) {
                    findings
                        .error(key.span, format!("`{}` is read as a key with no value", key.value))
                        .help("between `{` and `}`, quote a value that holds a comma, and put a space after each `:`");
                }
                find(item, text, findings);
            }
        }
        _ => {}
    }
}
