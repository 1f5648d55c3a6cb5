//! Signing in and out, and the guards against requests that another site makes a browser send.

use axum::Extension;
use axum::extract::{FromRequest, FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::CookieJar;
use downbeat_core::Engine;
use downbeat_core::base::digest;
use serde_json::json;

use super::fields::Fields;
use super::page::{ErrorPage, Page, encoded, render};
use crate::http::{App, AuthError, Peer};

const COOKIE: &str = "downbeat_session";

/// Someone who has signed in.
pub struct Visitor {
    pub engine: Engine,
    /// What each of this session's forms must carry.
    pub csrf: String,
    token: String,
}

impl FromRequestParts<App> for Visitor {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ErrorPage> {
        let token = CookieJar::from_headers(&parts.headers).get(COOKIE).map(|cookie| cookie.value().to_owned());
        if let Some(token) = token
            && let Some(engine) = app.engine.with_session(&token).await?
        {
            return Ok(Self { engine, csrf: digest(["csrf", &token]), token });
        }
        if parts.method != Method::GET {
            let message = "you are signed out; sign in in another tab, then load the form again";
            return Err(ErrorPage::new(StatusCode::UNAUTHORIZED, message));
        }
        let wanted = parts.uri.path_and_query().map_or("/", |it| it.as_str());
        let to = if wanted == "/" { "/sign-in".into() } else { format!("/sign-in?next={}", encoded(wanted)) };
        Err(ErrorPage(Box::new(Redirect::to(&to).into_response())))
    }
}

/// A form that one of this session's own pages has sent.
pub struct Posted(pub Visitor, pub Fields);

impl FromRequest<App> for Posted {
    type Rejection = ErrorPage;

    async fn from_request(request: Request, app: &App) -> Result<Self, ErrorPage> {
        let (mut parts, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut parts, app).await?;
        let fields = Fields::from_request(Request::from_parts(parts, body), app).await?;
        // Digests are compared, so that the time taken gives nothing away.
        if digest([fields.text("csrf")]) != digest([&visitor.csrf]) {
            return Err(ErrorPage::new(
                StatusCode::FORBIDDEN,
                "this form is from another session; load its page again",
            ));
        }
        Ok(Self(visitor, fields))
    }
}

/// It also covers the sign-in form, which has no session to tie a token to.
pub async fn refuse_other_sites(request: Request, next: Next) -> Response {
    if request.method().is_safe() || is_same_origin(request.headers()) {
        return next.run(request).await;
    }
    ErrorPage::new(StatusCode::FORBIDDEN, "this form was sent from another site").into_response()
}

fn is_same_origin(headers: &HeaderMap) -> bool {
    let value_of = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    match (value_of("sec-fetch-site"), value_of("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|it| it.1) == value_of("x-forwarded-host").or(value_of("host"))
        }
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
        Some(token) => {
            begin_session_or_refuse(app.authenticator.by_invitation(&token, peer).await, &query, &headers).await
        }
        None => render("sign-in", json!({"next": query.text("next")}), Vec::new()),
    }
}

pub async fn sign_in(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    form: Fields,
) -> Response {
    begin_session_or_refuse(app.authenticator.by_key(form.text("key").trim(), peer).await, &form, &headers).await
}

async fn begin_session_or_refuse(caller: Result<Engine, AuthError>, fields: &Fields, headers: &HeaderMap) -> Response {
    let token = match caller {
        Ok(caller) => caller.begin_session().await.map_err(AuthError::Engine),
        Err(error) => Err(error),
    };
    let next = fields.text("next");
    match token {
        Ok(token) => {
            let next = if is_local_path(next) { next } else { "/" };
            (cookie(&token, Engine::SESSION.0 / 1000, headers), Redirect::to(next)).into_response()
        }
        Err(error) => {
            let message = match error {
                AuthError::UnknownKey if fields.has("token") => "this link is used up or too old".into(),
                _ => error.message(),
            };
            (error.status(), render("sign-in", json!({"next": next, "error": message}), Vec::new())).into_response()
        }
    }
}

/// Anything else could lead to another site.
fn is_local_path(path: &str) -> bool {
    path.starts_with('/') && !path.starts_with("//") && path.bytes().all(|it| it.is_ascii_graphic() && it != b'\\')
}

fn cookie(token: &str, seconds: i64, headers: &HeaderMap) -> [(header::HeaderName, String); 1] {
    let value_of = |name: &str| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let is_secure = value_of("x-forwarded-proto").starts_with(b"https") || value_of("origin").starts_with(b"https:");
    let secure = if is_secure { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{COOKIE}={token}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}"))]
}

pub async fn sign_out(headers: HeaderMap, Posted(visitor, _): Posted) -> Page {
    visitor.engine.end_session(&visitor.token).await?;
    Ok((cookie("", 0, &headers), Redirect::to("/sign-in")).into_response())
}
