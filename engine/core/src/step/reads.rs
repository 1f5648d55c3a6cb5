//! Finds the names that a template or an expression reads, and the filters that it uses.
//!
//! minijinja's own search misses what is sliced (`name[:10]`), what is looked up (`steps['a-b']`) and what a `set` reads
//! of its own target, and it takes a function for a variable. So it is given a copy that says the same in other words.
//! The copy is never run.

use std::collections::{BTreeSet, HashSet};

use minijinja::{Environment, Expression, Template};

/// Stands for each function that is called, since a variable may have a function's name.
const FUNCTION: &str = "__function";
/// These two make an attribute of a key that has a `-`, or begins with a digit.
const KEY: &str = "__key__";
const DASH: &str = "__dash__";

#[derive(Default)]
pub struct Reads {
    /// Each with the attributes that follow it, such as `steps.fetch.stdout`.
    pub names: BTreeSet<String>,
    pub filters: BTreeSet<String>,
}

impl Reads {
    pub fn of_template(environment: &Environment<'_>, template: &Template<'_, '_>) -> Self {
        let (mut reads, mut copy, mut rest) = (Self::default(), String::new(), template.source());
        while let Some(at) = rest.find('{') {
            copy += &rest[..at];
            rest = match rest[at..].split_at_checked(2) {
                Some((opening @ ("{{" | "{%"), body)) => {
                    let (code, after) = reads.reword(environment, body);
                    let statement = code.trim_matches(['-', '+']).trim();
                    let assignment = statement.strip_prefix("set ").filter(|_| opening == "{%");
                    if let Some((_, value)) = assignment.and_then(|assignment| assignment.split_once('=')) {
                        copy.extend(["{{ (", value, ") }}"]);
                    }
                    let is_raw = opening == "{%" && statement == "raw";
                    let raw = if is_raw { after.find("endraw").unwrap_or_default() } else { 0 };
                    copy.extend([opening, &code, &after[..raw]]);
                    &after[raw..]
                }
                Some(("{#", body)) => body.split_once("#}").map_or("", |(_, after)| after),
                _ => {
                    copy.push('{');
                    &rest[at + 1..]
                }
            };
        }
        copy += rest;
        let reworded = (copy != template.source()).then(|| environment.template_from_str(&copy).ok()).flatten();
        reads.with(reworded.map_or_else(|| template.undeclared_variables(true), |it| it.undeclared_variables(true)))
    }

    pub fn of_expression(environment: &Environment<'_>, expression: &Expression<'_, '_>, source: &str) -> Self {
        let mut reads = Self::default();
        let (copy, _) = reads.reword(environment, source);
        let reworded = (copy != source).then(|| environment.compile_expression(&copy).ok()).flatten();
        reads.with(reworded.map_or_else(|| expression.undeclared_variables(true), |it| it.undeclared_variables(true)))
    }

    fn with(self, names: HashSet<String>) -> Self {
        let variables = names.into_iter().filter(|name| name != FUNCTION);
        Self { names: variables.map(|name| name.replace(KEY, "").replace(DASH, "-")).collect(), ..self }
    }

    /// Copies code up to the end of its tag, and gives the rest too. A slice `[a:]` becomes the lookups `[a][0]`.
    fn reword<'a>(&mut self, environment: &Environment<'_>, code: &'a str) -> (String, &'a str) {
        let (mut copy, mut open, mut quote) = (String::new(), Vec::new(), None);
        let mut characters = code.char_indices();
        while let Some((at, character)) = characters.next() {
            let after = &code[at + character.len_utf8()..];
            match (quote, character) {
                (Some(_), '\\') => {
                    copy.push('\\');
                    copy.extend(characters.next().map(|(_, escaped)| escaped));
                    continue;
                }
                (Some(_), _) => quote = quote.filter(|quote| *quote != character),
                (_, '\'' | '"') => quote = Some(character),
                (_, '}' | '%') if open.is_empty() && after.starts_with('}') => return (copy, &code[at..]),
                (_, ':' | ']') if open.last() == Some(&'[') => {
                    copy.extend(copy.trim_end().ends_with('[').then_some('0'));
                    if character == ':' {
                        copy += "][";
                        continue;
                    }
                    open.pop();
                }
                (_, '[') => match key(after).filter(|_| ["steps", "secrets"].contains(&last_word(&copy).1)) {
                    Some(key) => {
                        copy.extend([".", KEY, &key.replace('-', DASH)]);
                        characters.nth(key.len() + 2);
                        continue;
                    }
                    None => open.push(character),
                },
                (_, '(') => {
                    let (before, word) = last_word(&copy);
                    if environment.globals().any(|(name, _)| name == word) && !before.trim_end().ends_with(['.', '|']) {
                        copy.replace_range(before.len().., FUNCTION);
                    }
                    open.push(character);
                }
                (_, '{') => open.push(character),
                (_, ')' | '}') => drop(open.pop()),
                (_, '|') => self.filters.extend(after.trim_start().split(|c| !is_in_word(c)).next().map(Into::into)),
                _ => {}
            }
            copy.push(character);
        }
        (copy, "")
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// What stands before the word that ends the code, and that word.
fn last_word(code: &str) -> (&str, &str) {
    let code = code.trim_end();
    code.split_at(code.trim_end_matches(is_in_word).len())
}

/// The plain key in code that begins like `'a-b']`.
fn key(code: &str) -> Option<&str> {
    let rest = code.strip_prefix(['\'', '"'])?;
    let (key, after) = rest.split_at(rest.find(|c| !is_in_word(c) && c != '-')?);
    after.strip_prefix(&code[..1])?.starts_with(']').then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_that_is_read_is_found() {
        let environment = Environment::new();
        for (source, expected) in [
            ("{{ day[:10] }} {{ steps.a.stdout[1:n:2] }}", "day n steps.a.stdout"),
            ("{{ (a | trim)[::-1] }} {{ b[:][c[1:]] }} {{ [] + [{'k': {'l': d}}][0:] }}", "a b c d"),
            ("{é it's [a: {# it's {{ b #} {{ ']\\':}}' ~ c[1:] }}{", "c"),
            ("{{ range(2) | join }} {{ dict (a=b) }} {{ namespace }} {{ range.from }}", "b namespace range.from"),
            ("{%- set a = a | trim -%}{% set b = 1 %}{{ a }}{{ b[1:] }}", "a"),
            ("{% for a in b[1:] %}{{ a[1:] }}{{ loop.index }}{% endfor %}", "b"),
            ("{{ steps['1-a'].b[1:] }} {{ secrets[\"C\"] }} {{ steps['d.e'] }}", "secrets.C steps steps.1-a.b"),
            ("{% raw %}{{ a[1:] }}{% endraw %}{{ b[1:] }}", "b"),
        ] {
            let found = Reads::of_template(&environment, &environment.template_from_str(source).unwrap());
            assert_eq!(Vec::from_iter(found.names).join(" "), expected, "{source}");
        }
    }
}
