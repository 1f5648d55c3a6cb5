//! The engine behind the `downbeat` binary.
//!
//! This crate has no stable API: only Downbeat's own crates use it. Programs use the command line, and start types
//! use `downbeat-plugin-api`.

#![doc(hidden)]

// The layers. Each imports only those before it.
pub mod base;

pub mod source;

mod error;

pub mod model;

pub mod extend;

mod schedule;

pub mod check;

mod store;

mod admission;

mod catalog;

mod runner;

mod drain;

mod sensors;

mod engine;

pub use base::busy::Busy;
pub use base::pace::{Outage, Shutdown};
pub use catalog::{ListedFile, Listing, Synced};
pub use downbeat_plugin_api::sensor::Request as HookRequest;
pub use drain::backfill::{BackfillPlan, BackfillRequest};
pub use engine::{
    Cancel, Copied, DeployRequest, Engine, Hold, ItemQuery, KeyRefusal, KeyRequest, NextRequest, OutputQuery,
    PoolSetting, RerunRequest, Reviewed, Ruling, RunOn, SaveRequest, SeenHold, ServerOptions, Signal, SkipRequest,
    StartRequest, TestRequest, access, view,
};
pub use error::{Error, Result};
pub use runner::{Addressee, Retry};
pub use sensors::{Access, Audience, Delivered, Hook, HookAnswer, Receipt};
pub use store::{AuditQuery, Edges, INTERVALS, InstanceQuery, Items, LedgerQuery, WorkflowQuery, blocking, secret};
