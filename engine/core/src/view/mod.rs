//! What the engine answers. Programs read these as JSON, so a member may be added, but none renamed or removed.

mod instance;
mod key;
mod workflow;

use serde::Serialize;

pub use crate::catalog::{SaveOutcome, Saved};
pub use crate::drain::Drained;
pub use crate::schedule::Cause;
pub use crate::store::{AttemptOutcome, Outcome, Status};
pub use instance::{AttemptView, InstanceDetail, InstanceView, StepStatus, StepView};
pub use key::{KeyView, NewKey};
pub use workflow::{ComingSlot, SlotView, VersionView, WorkflowView};

use crate::zones::ZoneData;

/// Part of a list.
#[derive(Clone, Debug, Serialize)]
pub struct Page<T, Position> {
    pub items: Vec<T>,
    /// Where the next part begins, if there is one.
    pub next: Option<Position>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PluginView {
    pub id: String,
    pub label: String,
    pub version: String,
    /// `built in`, or the library's file.
    pub source: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Health {
    pub ok: bool,
    /// What needs attention, each with what to do about it.
    pub problems: Vec<String>,
    pub store: String,
    pub store_exists: bool,
    /// The store was created on a held clock, and accepts one.
    pub rehearsal: bool,
    pub timezone: String,
    pub zone_data: ZoneData,
    pub versioning: String,
    pub workflows: u64,
    /// Unfinished instances.
    pub queued: u64,
    pub running: u64,
    pub waiting: u64,
}
