//! The engine behind the `downbeat` binary.
//!
//! This crate has no stable API: only Downbeat's own crates use it. Programs use the command line, and start types
//! use `downbeat-plugin-api`.

#![doc(hidden)]

mod error;
pub mod limits;
pub mod registry;
pub mod settings;
pub mod source;
pub mod step;
pub mod time;
pub mod workflow;
pub mod zones;

pub use error::{Error, Result};

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
