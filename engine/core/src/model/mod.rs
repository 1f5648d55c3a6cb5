//! What is stored of workflows, schedules and instances, with the rules that need no store, clock or user's code.

mod alert;
mod cursor;
mod name;
pub(crate) mod progress;
mod role;
pub mod settings;
mod start;
mod workflow;
mod working_days;

pub use alert::{Alert, Incident};
pub use cursor::{Cause, Cursor, Missed, Plan, Policy, Slots, UNTIL_DISABLED};
pub use name::check_name;
pub use role::Role;
pub use start::{EVENT_START, OnMissed, Overlap, PLAIN_START, Start, has_slots};
pub use workflow::{
    Action, Backoff, Condition, DEFAULT_TENANT, Data, Flow, Group, Node, NodeOptions, OnError, Retry, Trigger,
    Visibility, Workflow,
};
pub use working_days::{Day, HolidayFiles, HolidayList, Otherwise, WorkingDays, date_of, day_of};
