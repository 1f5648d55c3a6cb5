//! Each table's records and queries. All SQL that is not a migration stands here.

mod attempts;
mod instances;
mod keys;
mod ledger;
mod site;
mod state;
mod triggers;
mod workflows;

pub use attempts::*;
pub use instances::*;
pub use keys::*;
pub use ledger::*;
pub use site::*;
pub use state::*;
pub use triggers::*;
pub use workflows::*;
