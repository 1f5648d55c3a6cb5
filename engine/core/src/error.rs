use crate::base::zones::UnknownZone;
use crate::source::Report;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds are kept apart because callers answer each in their own way.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Workflow files with errors.
    #[error("{}", .0.iter().map(|report| report.render(false)).collect::<Vec<_>>().join("\n"))]
    Files(Vec<Report>),
    /// The request is wrong whatever the store holds.
    #[error("{0}")]
    Invalid(String),
    /// The caller may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// It names something that does not exist.
    #[error("{0}")]
    Missing(String),
    /// It does not fit the present state.
    #[error("{0}")]
    Conflict(String),
    /// A row holds what this release cannot read. Trying again does not help.
    #[error("{0}")]
    Unreadable(String),
    /// The store failed, or cannot be used.
    #[error("{0}")]
    Store(String),
}

impl From<UnknownZone> for Error {
    fn from(unknown: UnknownZone) -> Self {
        Self::Invalid(unknown.to_string())
    }
}
