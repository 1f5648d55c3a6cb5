//! Runs instances. Steps run under leases, outside any transaction; all else about an instance happens inside one.

mod admission;
mod alerts;
mod attempt;
mod definitions;
mod events;
mod instance;
mod leases;
mod orders;
mod progress;
mod queue;
mod seats;
mod streaks;
mod turn;
mod values;
mod worker;

use std::sync::Arc;

pub use admission::{Admission, Lineage, NewInstance, Refusal};
pub use alerts::{Trouble, raise, raise_late};
pub use definitions::Definitions;
pub use events::{Emitted, emit};
pub use orders::{cancel, retry, signal};
pub use progress::{Progress, State};
pub use queue::release_held;
pub use worker::work;

use crate::meter::Meter;
use crate::registry::Registry;
use crate::step::Secrets;
use crate::store::Store;

/// What all of a process's work on instances has in common.
pub struct Shared {
    pub store: Arc<Store>,
    pub registry: Arc<Registry>,
    pub secrets: Arc<Secrets>,
    pub definitions: Definitions,
    pub meter: Meter,
}

/// Which instances a worker runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    All,
    Only(i64),
}
