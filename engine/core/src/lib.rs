//! The engine behind the `downbeat` binary.
//!
//! This crate has no stable API: only Downbeat's own crates use it. Programs use the command line, and start types
//! use `downbeat-plugin-api`.

#![doc(hidden)]

pub mod access;
mod busy;
mod catalog;
mod drain;
mod engine;
mod error;
pub mod limits;
mod meter;
mod pace;
pub mod registry;
mod retention;
mod runner;
mod schedule;
pub mod settings;
pub mod source;
pub mod step;
mod store;
pub mod time;
pub mod tls;
pub mod view;
pub mod workflow;
pub mod zones;

pub use busy::Busy;
pub use catalog::{Listing, Synced};
pub use drain::backfill::{BackfillPlan, BackfillRequest};
pub use engine::{Copied, Engine, KeyRequest, NextRequest, SaveRequest, StartRequest, TestRequest, secret};
pub use error::{Error, Result};
pub use pace::{Outage, Shutdown};
pub use store::{InstanceQuery, LedgerQuery, WorkflowQuery};

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
