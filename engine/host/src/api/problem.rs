//! Errors, as RFC 9457 has them.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use downbeat_core::Error;
use downbeat_core::source::{Located, Report};
use serde::Serialize;
use utoipa::ToSchema;

use crate::server::{BODY_BYTES, Door, Turned, status_of, told};

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status tells the kinds apart.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// What is wrong, and how to mend it.
    detail: String,
    /// Of a workflow's source.
    findings: Vec<Located>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), detail: detail.into(), findings: Vec::new() }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let reports = if let Error::Files(reports) = &error { &reports[..] } else { &[] };
        Self {
            findings: reports.iter().flat_map(Report::located).collect(),
            ..Self::new(status_of(&error), told(&error))
        }
    }
}

impl From<Turned> for Problem {
    fn from(turned: Turned) -> Self {
        match turned {
            Turned::Unknown => Self::new(StatusCode::UNAUTHORIZED, "this key is not known, or has been revoked"),
            Turned::TooOften => Self::new(StatusCode::TOO_MANY_REQUESTS, "too many wrong keys; try again in a minute"),
            Turned::Failed(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let mut answer = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        answer.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, Door::RETRY_AFTER.into())),
            _ => None,
        });
        answer
    }
}

/// axum refuses a path, a query, a method or a body in plain text.
pub async fn from_plain(answer: Response) -> Response {
    let status = answer.status();
    if !status.is_client_error() || answer.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == MEDIA_TYPE) {
        return answer;
    }
    let said = axum::body::to_bytes(answer.into_body(), BODY_BYTES).await.unwrap_or_default();
    let detail = match status {
        StatusCode::PAYLOAD_TOO_LARGE => format!("a body has at most {} MiB", BODY_BYTES >> 20),
        StatusCode::METHOD_NOT_ALLOWED => "this route does not take that method; `Allow` says which it takes".into(),
        _ => String::from_utf8_lossy(&said).into(),
    };
    Problem::new(status, detail).into_response()
}
