//! From a template and its values to an answer. Everything that a template prints is escaped.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect, Response};
use downbeat_core::Error;
use downbeat_core::access::Right;
use downbeat_core::base::digest;
use minijinja::Environment;
use minijinja::value::{Serde, Value as TemplateValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::session::Visitor;
use super::times;
use crate::http::{public_message, status_of};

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
    environment.add_filter("pretty", |value: &TemplateValue| format!("{:#}", json!(value)));
    environment.add_function("took", |from: &str, to: &str| {
        let length = times::parse(to)?.at - times::parse(from)?.at;
        Some(times::rounded(length).to_string())
    });
    environment
});

pub type Page = Result<Response, ErrorPage>;

/// An answer in place of the page that was asked for.
pub struct ErrorPage(pub Box<Response>);

impl ErrorPage {
    pub fn new(status: StatusCode, message: &str) -> Self {
        let values = json!({"title": status.canonical_reason(), "message": message});
        Self(Box::new((status, render("error", values, Vec::new())).into_response()))
    }
}

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self::new(status_of(&error), &public_message(&error))
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        *self.0
    }
}

pub async fn not_found() -> ErrorPage {
    ErrorPage::new(StatusCode::NOT_FOUND, "there is no such page")
}

/// axum rejects what it cannot read in plain text.
pub async fn rejection_as_page(answer: Response) -> Response {
    let is_plain = answer.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if is_plain && answer.status().is_client_error() {
        return ErrorPage::new(answer.status(), "this address or form cannot be read").into_response();
    }
    answer
}

pub fn render(template: &str, values: Value, functions: Vec<(&str, TemplateValue)>) -> Response {
    let values = values
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), TemplateValue::from(Serde(value))));
    let context = TemplateValue::from_pairs(values.chain(functions));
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
        let zone = self.engine.zone().await?;
        let now = self.engine.now().await?;
        let caller = self.engine.caller();
        values["visitor"] = json!({
            "role": caller.role,
            "tenant": caller.tenant,
            "csrf": self.csrf,
            "manages": caller.may(Right::Manage),
            "administers": caller.may(Right::Administer),
            "sees_site": caller.may(Right::ReadSite),
        });
        values["zone"] = zone.name().into();
        values["now"] = json!(now);
        values["paused"] = json!(self.engine.paused().await?);
        let when = TemplateValue::from_function(move |text: &str| {
            times::as_html(text, &zone).map(TemplateValue::from_safe_string)
        });
        let ago = TemplateValue::from_function(move |text: &str| {
            times::parse(text).map(|time| times::relative(time.at - now))
        });
        Ok(render(template, values, vec![("when", when), ("ago", ago)]))
    }

    /// The form again, with what was typed and why it was refused.
    pub async fn refused(&self, error: &Error, template: &str, mut values: Value) -> Page {
        values["error"] = public_message(error).into();
        Ok((status_of(error), self.page(template, values).await?).into_response())
    }
}

pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn redirect(path: &str) -> Page {
    Ok(Redirect::to(path).into_response())
}

pub fn redirect_to_workflow(id: &str, rest: &str) -> Page {
    redirect(&format!("/workflows/{}{rest}", encoded(id)))
}
