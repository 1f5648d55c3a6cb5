//! Each table's records and queries. All SQL that is not a migration stands here.

mod attempts;
mod holidays;
mod instances;
mod keys;
mod ledger;
mod pruning;
mod queues;
mod requests;
mod site;
mod state;
mod triggers;
mod workflows;

pub use attempts::*;
pub use holidays::*;
pub use instances::*;
pub use keys::*;
pub use ledger::*;
pub use pruning::*;
pub use queues::*;
pub use requests::*;
pub use site::*;
pub use state::*;
pub use triggers::*;
pub use workflows::*;

use super::{Record, Table};

/// Every table, with all of its columns.
pub const TABLES: [Table; 17] = [
    SettingRow::TABLE,
    WorkflowRow::TABLE,
    VersionRow::TABLE,
    HolidayRow::TABLE,
    FileRow::TABLE,
    TriggerRow::TABLE,
    LedgerRow::TABLE,
    PrunedRow::TABLE,
    InstanceRow::TABLE,
    SuccessRow::TABLE,
    AttemptRow::TABLE,
    LeaseRow::TABLE,
    StateRow::TABLE,
    StateChangeRow::TABLE,
    KeyRow::TABLE,
    SessionRow::TABLE,
    RequestRow::TABLE,
];
