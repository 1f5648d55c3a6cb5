//! From a template and its values to an answer. Everything that a template prints is escaped.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect, Response};
use chrono::DateTime;
use downbeat_core::Error;
use downbeat_core::access::Right;
use downbeat_core::source::digest;
use downbeat_core::time::{Millis, Slot, Time};
use downbeat_core::zones::Zone;
use minijinja::Environment;
use minijinja::value::{Serde, Value as Shown};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::session::Visitor;
use crate::server::{BODY_BYTES, status_of, told};

macro_rules! templates {
    ($($name:literal),* $(,)?) => { [$((concat!($name, ".html"), include_str!(concat!("templates/", $name, ".html")))),*] };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let all = templates![
        "backfill",
        "base",
        "error",
        "head",
        "instance",
        "instance-rows",
        "instances",
        "ledger-rows",
        "new",
        "parts",
        "preview",
        "settings",
        "sign-in",
        "slots",
        "source",
        "start",
        "status",
        "timeline",
        "versions",
        "workflow",
        "workflows"
    ];
    for (name, text) in all {
        environment.add_template(name, text).expect("the templates are valid");
    }
    environment.add_global("assets", digest(super::ASSETS.map(|(.., text)| text))[..8].to_owned());
    environment.add_filter("pretty", |value: &Shown| format!("{:#}", json!(value)));
    environment.add_function("took", |from: &str, to: &str| Some(rounded(read(to)?.at - read(from)?.at).to_string()));
    environment
});

pub type Page = Result<Response, Trouble>;

/// An answer in place of the page that was asked for.
pub struct Trouble(pub Box<Response>);

impl Trouble {
    pub fn new(status: StatusCode, message: &str) -> Self {
        let values = json!({"title": status.canonical_reason(), "message": message});
        Self(Box::new((status, render("error", values, Vec::new())).into_response()))
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::new(status_of(&error), &told(&error))
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        *self.0
    }
}

pub async fn not_found() -> Trouble {
    Trouble::new(StatusCode::NOT_FOUND, "there is no such page")
}

/// The framework turns down what it cannot read with a line of its own.
pub async fn dress_refusal(answer: Response) -> Response {
    let is_bare = answer.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let message = match answer.status() {
        StatusCode::PAYLOAD_TOO_LARGE if is_bare => format!("a form holds at most {} MiB", BODY_BYTES >> 20),
        status if is_bare && status.is_client_error() => "this address or form cannot be read".into(),
        _ => return answer,
    };
    Trouble::new(answer.status(), &message).into_response()
}

pub fn render(template: &str, values: Value, functions: Vec<(&str, Shown)>) -> Response {
    let values =
        values.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), Shown::from(Serde(value))));
    let context = Shown::from_pairs(values.chain(functions));
    match TEMPLATES.get_template(&format!("{template}.html")).and_then(|template| template.render(context)) {
        Ok(html) => Html(html).into_response(),
        Err(error) => {
            tracing::error!("a page cannot be shown: {error}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

impl Visitor {
    pub async fn page(&self, template: &str, mut values: Value) -> Page {
        let (zone, now, caller) = (self.engine.zone().await?, self.engine.now().await?, self.engine.caller());
        values["visitor"] = json!({
            "role": caller.role,
            "tenant": caller.tenant,
            "csrf": self.csrf,
            "manages": caller.may(Right::Manage),
            "administers": caller.may(Right::Administer),
            "sees_site": caller.may(Right::ReadSite),
        });
        (values["zone"], values["now"]) = (zone.name().into(), json!(now));
        values["paused"] = json!(self.engine.paused().await?);
        let when = Shown::from_function(move |text: &str| shown(text, &zone).map(Shown::from_safe_string));
        let ago = Shown::from_function(move |text: &str| read(text).map(|time| distance(time.at - now)));
        Ok(render(template, values, vec![("when", when), ("ago", ago)]))
    }

    /// The form again, with what was typed and why it was refused.
    pub async fn refused(&self, error: &Error, template: &str, mut values: Value) -> Page {
        values["error"] = told(error).into();
        Ok((status_of(error), self.page(template, values).await?).into_response())
    }
}

fn read(text: &str) -> Option<Slot> {
    let time = DateTime::parse_from_rfc3339(text).ok()?;
    Some(Slot { at: Time(time.timestamp_millis()), offset: time.offset().local_minus_utc() })
}

/// A slot keeps its schedule's clock. Any other time comes in UTC, and is shown on the site's.
fn shown(text: &str, zone: &Zone) -> Option<String> {
    let time = read(text).map(|time| if text.ends_with('Z') { time.at.on(zone) } else { time })?;
    let seconds = if time.at.0 % 60_000 == 0 { "" } else { ":%S" };
    let offset = if time.offset == 0 { "UTC".into() } else { time.local().format("%:z").to_string() };
    let words = time.local().format(&format!("%a %-d %b %Y, %H:%M{seconds}")).to_string();
    Some(format!(r#"<time datetime="{time}">{words} <span class="offset">{offset}</span></time>"#))
}

/// To its two largest units.
fn rounded(Millis(length): Millis) -> Millis {
    let steps = [(86_400_000, 3_600_000), (3_600_000, 60_000), (10_000, 1000)];
    let step = steps.into_iter().find(|(from, _)| length >= *from).map_or(1, |(_, step)| step);
    Millis(length / step * step)
}

fn distance(Millis(ahead): Millis) -> String {
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1000, "second")];
    let Some((length, unit)) = units.into_iter().find(|(length, _)| ahead.abs() >= length * 3 / 2) else {
        return "now".into();
    };
    let counted = crate::cli::counted((ahead.abs() + length / 2) / length, unit);
    if ahead > 0 { format!("in {counted}") } else { format!("{counted} ago") }
}

pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn see(path: &str) -> Page {
    Ok(Redirect::to(path).into_response())
}

pub fn see_workflow(id: &str, rest: &str) -> Page {
    see(&format!("/workflows/{}{rest}", encoded(id)))
}
