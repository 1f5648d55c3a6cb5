//! Errors, as RFC 9457 has them.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use downbeat_core::Error;
use downbeat_core::source::{Located, Report};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::body::{self, BodyError};
use crate::http::{AuthError, Authenticator, public_message, reports_of, status_of};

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
        let findings = reports_of(&error).iter().flat_map(Report::located).collect();
        Self { findings, ..Self::new(status_of(&error), public_message(&error)) }
    }
}

impl From<AuthError> for Problem {
    fn from(error: AuthError) -> Self {
        Self::new(error.status(), error.message())
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        Self::new(error.status(), error.message())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let mut answer = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            answer.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::TOO_MANY_REQUESTS {
            answer.headers_mut().insert(header::RETRY_AFTER, Authenticator::RETRY_AFTER.into());
        }
        answer
    }
}

/// axum rejects a path, a query or a method in plain text.
pub async fn from_rejection(answer: Response) -> Response {
    let status = answer.status();
    if !status.is_client_error() || answer.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == MEDIA_TYPE) {
        return answer;
    }
    let detail = if status == StatusCode::METHOD_NOT_ALLOWED {
        "this route does not take that method; `Allow` says which it takes".into()
    } else {
        let text = axum::body::to_bytes(answer.into_body(), body::MAX_BYTES).await.unwrap_or_default();
        String::from_utf8_lossy(&text).into_owned()
    };
    Problem::new(status, detail).into_response()
}
