//! Signing in and out, and the guards against requests that another site makes a browser send.

use std::collections::HashMap;

use axum::extract::{FromRequest, FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use axum_extra::extract::CookieJar;
use downbeat_core::source::digest;
use downbeat_core::{Engine, Error};
use serde_json::json;

use super::page::{Page, Trouble, encoded, render};
use crate::server::{App, Peer, Turned, status_of, told};

const COOKIE: &str = "downbeat_session";

/// Someone who has signed in.
pub struct Visitor {
    pub engine: Engine,
    /// What each of this session's forms must carry.
    pub csrf: String,
    token: String,
}

/// What a form or a query holds.
#[derive(Default, serde::Deserialize, serde::Serialize)]
#[serde(transparent)]
pub struct Fields(pub HashMap<String, String>);

impl Fields {
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// A field that was left blank counts as absent.
    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty()).map(String::from)
    }

    pub fn has(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    /// A number, or one of some words.
    pub fn value<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let read =
            |text: String| serde_json::from_value(text.parse::<i64>().map_or_else(|_| json!(text), |it| json!(it)));
        self.given(name).map(read).transpose().map_err(|error| Error::Invalid(format!("`{name}`: {error}")))
    }
}

impl FromRequestParts<App> for Visitor {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Trouble> {
        let token = CookieJar::from_headers(&parts.headers).get(COOKIE).map(|cookie| cookie.value().to_owned());
        if let Some(token) = token
            && let Some(engine) = app.engine.with_session(&token).await?
        {
            return Ok(Self { engine, csrf: digest(["csrf", &token]), token });
        }
        if parts.method != Method::GET {
            let message = "you are signed out; sign in in another tab, then load the form again";
            return Err(Trouble::new(StatusCode::UNAUTHORIZED, message));
        }
        let wanted = parts.uri.path_and_query().map_or("/", |it| it.as_str());
        let to = if wanted == "/" { "/sign-in".into() } else { format!("/sign-in?next={}", encoded(wanted)) };
        Err(Trouble(Box::new(Redirect::to(&to).into_response())))
    }
}

/// A form that one of this session's own pages has sent.
pub struct Posted(pub Visitor, pub Fields);

impl FromRequest<App> for Posted {
    type Rejection = Trouble;

    async fn from_request(request: Request, app: &App) -> Result<Self, Trouble> {
        let (mut parts, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut parts, app).await?;
        let form = Form::<Fields>::from_request(Request::from_parts(parts, body), app).await;
        let Form(fields) = form.map_err(|refusal| Trouble::new(refusal.status(), &refusal.body_text()))?;
        // Digests are compared, so that the time taken gives nothing away.
        if digest([fields.text("csrf")]) != digest([&visitor.csrf]) {
            return Err(Trouble::new(StatusCode::FORBIDDEN, "this form is from another session; load its page again"));
        }
        Ok(Self(visitor, fields))
    }
}

/// It also covers the sign-in form, which has no session to tie a token to.
pub async fn refuse_other_sites(request: Request, next: Next) -> Response {
    if request.method().is_safe() || is_from_here(request.headers()) {
        return next.run(request).await;
    }
    Trouble::new(StatusCode::FORBIDDEN, "this form was sent from another site").into_response()
}

fn is_from_here(headers: &HeaderMap) -> bool {
    let said = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    match (said("sec-fetch-site"), said("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|it| it.1) == said("x-forwarded-host").or(said("host")),
        (None, None) => true,
    }
}

pub async fn sign_in_page(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Query(query): Query<Fields>,
) -> Response {
    match query.given("token") {
        Some(token) => enter(app.door.by_invitation(&token, peer).await, &query, &headers).await,
        None => render("sign-in", json!({"next": query.text("next")}), Vec::new()),
    }
}

pub async fn sign_in(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    enter(app.door.by_key(form.text("key").trim(), peer).await, &form, &headers).await
}

async fn enter(caller: Result<Engine, Turned>, fields: &Fields, headers: &HeaderMap) -> Response {
    let token = async { caller?.begin_session().await.map_err(Turned::Failed) };
    let (status, error) = match token.await {
        Ok(token) => {
            // Anything else could lead to another site.
            let is_here = |path: &&str| {
                path.starts_with('/')
                    && !path.starts_with("//")
                    && path.bytes().all(|it| it.is_ascii_graphic() && it != b'\\')
            };
            let next = Some(fields.text("next")).filter(is_here).unwrap_or("/");
            return (cookie(&token, Engine::SESSION.0 / 1000, headers), Redirect::to(next)).into_response();
        }
        Err(Turned::Unknown) if fields.has("token") => {
            (StatusCode::UNAUTHORIZED, "this link is used up or too old".into())
        }
        Err(Turned::Unknown) => (StatusCode::UNAUTHORIZED, "this key is not known, or has been revoked".into()),
        Err(Turned::TooOften) => (StatusCode::TOO_MANY_REQUESTS, "too many wrong keys; try again in a minute".into()),
        Err(Turned::Failed(error)) => (status_of(&error), told(&error)),
    };
    (status, render("sign-in", json!({"next": fields.text("next"), "error": error}), Vec::new())).into_response()
}

fn cookie(token: &str, seconds: i64, headers: &HeaderMap) -> [(header::HeaderName, String); 1] {
    let said = |name: &str| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let is_secure = said("x-forwarded-proto").starts_with(b"https") || said("origin").starts_with(b"https:");
    let secure = if is_secure { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{COOKIE}={token}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}"))]
}

pub async fn sign_out(headers: HeaderMap, Posted(visitor, _): Posted) -> Page {
    visitor.engine.end_session(&visitor.token).await?;
    Ok((cookie("", 0, &headers), Redirect::to("/sign-in")).into_response())
}
