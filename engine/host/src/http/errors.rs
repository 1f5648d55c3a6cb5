//! The engine's errors, as a client may see them.

use axum::http::StatusCode;
use downbeat_core::Error;
use downbeat_core::source::Report;

pub fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Files(_) | Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::Missing(_) => StatusCode::NOT_FOUND,
        Error::Conflict(_) | Error::Unreadable(_) => StatusCode::CONFLICT,
        Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// What the store said names its file or its server, so that goes to the log only.
pub fn public_message(error: &Error) -> String {
    match error {
        Error::Store(message) => {
            tracing::error!("a request failed: {message}");
            "the store cannot be used at the moment; the server's log says why".into()
        }
        Error::Files(reports) => reports.iter().map(|report| report.summary()).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    }
}

/// Empty unless the error is about a workflow's source.
pub fn reports_of(error: &Error) -> &[Report] {
    match error {
        Error::Files(reports) => reports,
        _ => &[],
    }
}
