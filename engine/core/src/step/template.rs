//! Templates and `when` expressions, on minijinja.

use std::collections::BTreeSet;
use std::io;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, Value, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

use super::Scope;
use super::reads::Reads;
use crate::limits;

/// Instructions that one template may take. A `when` runs inside a transaction, so it must end.
const FUEL: u64 = 1_000_000;

static STRICT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(UndefinedBehavior::Strict));
/// For a trial run with no data, which finds unknown filters before a slot does.
static LENIENT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));
static URL: LazyLock<Environment<'static>> = LazyLock::new(url_environment);

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the default syntax"));
    environment.set_undefined_behavior(undefined);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    // It would print the whole context, secrets included.
    environment.remove_global("debug");
    environment.add_filter("fromjson", from_json);
    environment.set_formatter(|out, _, value| Ok(out.write_str(&to_text(value)?)?));
    environment
}

fn url_environment() -> Environment<'static> {
    let mut environment = environment(UndefinedBehavior::Strict);
    environment.set_formatter(|out, _, value| Ok(out.write_str(&to_url_part(value)?)?));
    // Its result is marked, so that it is not encoded twice.
    environment.add_filter("urlencode", |value: &Value| {
        let encoded = match value.kind() {
            ValueKind::Map | ValueKind::Undefined => minijinja::filters::urlencode(value),
            _ => to_url_part(value),
        };
        encoded.map(Value::from_safe_string)
    });
    environment
}

/// What reads a template's result is a program, so anything but text is written as JSON.
fn to_text(value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::String => value.to_string(),
        _ => to_json(value)?.to_string(),
    })
}

fn to_url_part(value: &Value) -> Result<String, Error> {
    let text = to_text(value)?;
    if value.is_safe() {
        return Ok(text);
    }
    // A colon parts nothing in a path or a query, and `host:port` needs it.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:".contains(&byte);
    Ok(text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect())
}

fn to_json(value: &Value) -> Result<serde_json::Value, Error> {
    serde_json::to_value(value).map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))
}

/// Lets a workflow branch on what a command printed.
fn from_json(text: &Value) -> Result<Value, Error> {
    let refuse = |why: String| Error::new(ErrorKind::InvalidOperation, format!("`fromjson` needs JSON text: {why}"));
    match text.as_str().map(|text| serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}'))) {
        Some(parsed) => parsed.map(|value| Value::from(Serde(&value))).map_err(|error| refuse(error.to_string())),
        None if text.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        None => Err(refuse(format!("it was given a {}", text.kind()))),
    }
}

pub fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|mark| text.contains(mark))
}

/// Why a template cannot run, and how to mend it.
pub struct Mistake {
    pub message: String,
    pub help: String,
}

/// The names that a template reads, each with the attributes that follow it, such as `steps.fetch.stdout`.
pub fn names_in_template(source: &str) -> Result<BTreeSet<String>, Mistake> {
    let help = "to keep `{{`, `{%` or `{#` as text, write it like `{{ '{{' }}`";
    let unreadable = |error| Mistake { message: explain(&error, source), help: help.into() };
    let template = LENIENT.template_from_str(source).map_err(unreadable)?;
    let trial = template.render_captured_to((), Bounded::default()).err();
    names(Reads::of_template(&LENIENT, &template), trial, source)
}

pub fn names_in_expression(source: &str) -> Result<BTreeSet<String>, Mistake> {
    let help = "write it like `steps.check.stdout | trim == 'yes' and not dry_run`";
    let unreadable = |error| Mistake { message: explain(&error, source), help: help.into() };
    let expression = LENIENT.compile_expression(source).map_err(unreadable)?;
    names(Reads::of_expression(&LENIENT, &expression, source), expression.eval(()).err(), source)
}

/// The trial run stops at its first error and takes one way through, so each filter is also tried alone.
fn names(reads: Reads, trial: Option<Error>, source: &str) -> Result<BTreeSet<String>, Mistake> {
    let try_alone = |filter| LENIENT.compile_expression(&format!("none | {filter}")).ok()?.eval(()).err();
    let unknown = |error: &Error| matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest);
    let help = "templates have MiniJinja's built-in filters and tests, and `fromjson`";
    match reads.filters.iter().filter_map(try_alone).chain(trial).find(unknown) {
        Some(error) => Err(Mistake { message: explain(&error, source), help: help.into() }),
        None => Ok(reads.names),
    }
}

/// The steps that an expression reads, or `None` if it could be any.
pub fn steps_read(source: &str) -> Option<BTreeSet<String>> {
    let names = Reads::of_expression(&STRICT, &STRICT.compile_expression(source).ok()?, source).names;
    let paths = names.iter().map(|name| name.split('.')).filter(|path| path.clone().next() == Some("steps"));
    paths.map(|mut path| path.nth(1).map(String::from)).collect()
}

pub fn render(source: &str, scope: &Scope) -> Result<String, String> {
    render_in(&STRICT, source, scope)
}

pub fn render_url(source: &str, scope: &Scope) -> Result<String, String> {
    let base = source.find("}}").filter(|_| source.starts_with("{{")).map_or(0, |at| at + 2);
    Ok(render(&source[..base], scope)? + &render_in(&URL, &source[base..], scope)?)
}

fn render_in(environment: &Environment<'static>, source: &str, scope: &Scope) -> Result<String, String> {
    if !is_template(source) {
        return Ok(source.into());
    }
    let template = environment.template_from_str(source).map_err(|error| explain(&error, source))?;
    let read = Reads::of_template(environment, &template).names;
    let (context, mut text) = (context(scope, &read), Bounded::default());
    match template.render_captured_to(context.clone(), &mut text) {
        Ok(_) => String::from_utf8(text.0).map_err(|error| error.to_string()),
        Err(error) if error.kind() == ErrorKind::WriteFailure => {
            Err(format!("a template gave more than {} MiB", limits::VALUE_BYTES >> 20))
        }
        Err(error) => Err(explain_run(&error, source, &read, &context)),
    }
}

/// Stops a template at the limit, before it has filled the memory.
#[derive(Default)]
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > limits::VALUE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn render_value(source: &str, scope: &Scope) -> Result<serde_json::Value, String> {
    let inner = source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
    // A `-` or `+` at the edge controls white space, and is no sign.
    match inner.filter(|inner| !inner.contains("}}") && !inner.starts_with(['-', '+']) && !inner.ends_with(['-', '+']))
    {
        Some(expression) => to_json(&evaluate(expression, scope)?).map_err(|error| explain(&error, expression)),
        None => render(source, scope).map(Into::into),
    }
}

pub fn holds(source: &str, scope: &Scope) -> Result<bool, String> {
    Ok(evaluate(source, scope)?.is_true())
}

/// Whether an expression that [`names_in_expression`] has passed is true for one of these sets of names.
pub fn holds_in_any(source: &str, mut contexts: impl Iterator<Item = serde_json::Value>) -> bool {
    let Ok(expression) = STRICT.compile_expression(source) else { return false };
    contexts.any(|context| expression.eval(Value::from(Serde(&context))).is_ok_and(|value| value.is_true()))
}

fn evaluate(source: &str, scope: &Scope) -> Result<Value, String> {
    let expression = STRICT.compile_expression(source).map_err(|error| explain(&error, source))?;
    let read = Reads::of_expression(&STRICT, &expression, source).names;
    let context = context(scope, &read);
    let defined = |value: Value| if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) };
    expression.eval(context.clone()).and_then(defined).map_err(|error| explain_run(&error, source, &read, &context))
}

/// Holds only what is read, since steps' values can be large.
fn context(scope: &Scope, read: &BTreeSet<String>) -> Value {
    let is_read = |root: &str, name: &str| {
        read.iter().any(|path| path.split('.').next() == Some(root) && path.split('.').nth(1).is_none_or(|n| n == name))
    };
    let steps = scope.steps.iter().filter(|(id, _)| is_read("steps", id));
    let secrets = scope.secrets.iter().filter(|(name, _)| is_read("secrets", name));
    let is_named = |name: &str| read.iter().any(|path| path.split('.').next() == Some(name));
    let variables = scope.variables.iter().filter(|(name, _)| is_named(name));
    let own = [
        ("steps", Value::from_pairs(steps.map(|(id, value)| (id.as_str(), Value::from(Serde(value)))))),
        ("secrets", Value::from_pairs(secrets)),
        ("slot", Value::from(scope.slot_or_start().to_string())),
        ("previous", if is_named("previous") { Value::from(Serde(&scope.previous)) } else { Value::UNDEFINED }),
    ];
    Value::from_pairs(variables.map(|(name, value)| (name.as_str(), Value::from(Serde(value)))).chain(own))
}

fn explain(error: &Error, source: &str) -> String {
    let part = error.range().and_then(|range| source.get(range)).unwrap_or(source).trim();
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => format!("`{part}` has no value"),
        (ErrorKind::UnknownMethod, Some(detail)) => format!("{detail}; use a filter, as in `text | trim`"),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => format!("{kind} in `{part}`"),
    }
}

/// minijinja marks where a missing value was used, such as a filter. The author needs the name that is missing.
fn explain_run(error: &Error, source: &str, read: &BTreeSet<String>, context: &Value) -> String {
    if error.kind() != ErrorKind::UndefinedError {
        return explain(error, source);
    }
    let step_into = |value: Value, name| value.get_attr(name).ok().filter(|value| !value.is_undefined());
    let missing = read.iter().filter(|path| path.split('.').try_fold(context.clone(), step_into).is_none());
    // An earlier one may be guarded by `is defined` or `default`.
    let so_far = error.range().and_then(|range| source.get(..range.end)).unwrap_or(source);
    let so_far = so_far.replace("['", ".").replace("[\"", ".").replace("']", "").replace("\"]", "");
    match missing.filter_map(|path| Some((so_far.rfind(path)?, path))).max() {
        Some((_, path)) => match path.strip_prefix("secrets.") {
            Some(name) => format!("`{path}` is not set; give the engine DOWNBEAT_SECRET_{name}"),
            None => format!("`{path}` has no value"),
        },
        None => explain(error, source),
    }
}
