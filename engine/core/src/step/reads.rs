//! Finds the names that a template or an expression reads.
//!
//! minijinja's own search misses what is sliced (`name[:10]`) and what a `set` reads of its own target, and it takes
//! a function for a variable. So it is given a copy that says the same in other words. The copy is never run.

use std::collections::BTreeSet;

use minijinja::{Environment, Expression, Template};

/// Stands for each function that is called, since a variable may have a function's name.
const FUNCTION: &str = "__function";

/// Each name comes with the attributes that follow it, such as `steps.fetch.stdout`.
pub fn of_template(environment: &Environment<'_>, template: &Template<'_, '_>) -> BTreeSet<String> {
    let (mut copy, mut rest) = (String::new(), template.source());
    while let Some(at) = rest.find('{') {
        let (opening, body) = rest[at..].split_at_checked(2).unwrap_or((&rest[at..=at], &rest[at + 1..]));
        copy += &rest[..at];
        rest = match opening {
            "{{" | "{%" => {
                let (code, after) = reword(environment, body);
                let assigned = code.trim_start_matches(['-', '+']).trim_start().strip_prefix("set ");
                if let Some((_, value)) = assigned.filter(|_| opening == "{%").and_then(|it| it.split_once('=')) {
                    copy += &format!("{{{{ ({}) }}}}", value.trim_end_matches(['-', '+']));
                }
                copy.extend([opening, &code]);
                after
            }
            "{#" => body.split_once("#}").map_or("", |(_, after)| after),
            _ => {
                copy.push('{');
                &rest[at + 1..]
            }
        };
    }
    copy += rest;
    let reworded = (copy != template.source()).then(|| environment.template_from_str(&copy).ok()).flatten();
    variables(reworded.map_or_else(|| template.undeclared_variables(true), |copy| copy.undeclared_variables(true)))
}

pub fn of_expression(environment: &Environment<'_>, expression: &Expression<'_, '_>, source: &str) -> BTreeSet<String> {
    let (copy, _) = reword(environment, source);
    let reworded = (copy != source).then(|| environment.compile_expression(&copy).ok()).flatten();
    variables(reworded.map_or_else(|| expression.undeclared_variables(true), |copy| copy.undeclared_variables(true)))
}

fn variables(names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    names.into_iter().filter(|name| name != FUNCTION).collect()
}

/// Copies code up to the end of its tag, and gives the rest too. A slice `[a:]` becomes the lookups `[a][0]`.
fn reword<'a>(environment: &Environment<'_>, code: &'a str) -> (String, &'a str) {
    let (mut copy, mut open, mut quote) = (String::new(), Vec::new(), None);
    let mut characters = code.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => {
                copy.push('\\');
                copy.extend(characters.next().map(|(_, escaped)| escaped));
                continue;
            }
            (Some(_), _) => quote = quote.filter(|quote| *quote != character),
            (_, '\'' | '"') => quote = Some(character),
            (_, '}' | '%') if open.is_empty() && code[at + 1..].starts_with('}') => return (copy, &code[at..]),
            (_, ':' | ']') if open.last() == Some(&'[') => {
                copy.extend(copy.trim_end().ends_with('[').then_some('0'));
                if character == ':' {
                    copy += "][";
                    continue;
                }
                open.pop();
            }
            (_, '(') => {
                let before = copy.trim_end();
                let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
                let is_global = environment.globals().any(|(name, _)| name == &before[start..]);
                if is_global && !before[..start].trim_end().ends_with(['.', '|']) {
                    copy.replace_range(start.., FUNCTION);
                }
                open.push(character);
            }
            (_, '[' | '{') => open.push(character),
            (_, ')' | '}') => drop(open.pop()),
            _ => {}
        }
        copy.push(character);
    }
    (copy, "")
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
            ("{% raw %}{{ a[1:] }}{% endraw %}{{ b[1:] }}", "b"),
        ] {
            let found = of_template(&environment, &environment.template_from_str(source).unwrap());
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{source}");
        }
    }
}
