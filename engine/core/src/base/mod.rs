//! What every other layer uses, and what knows nothing of workflows.

mod binary;
pub mod busy;
mod digest;
pub mod json;
pub mod json_schema;
pub mod limits;
pub mod pace;
pub mod places;
pub mod rate;
pub mod shift;
mod text;
pub mod time;
pub mod tls;
pub mod typed_time;
pub(crate) mod words;
pub(crate) mod writer;
pub mod zones;

pub use binary::this_binary;
pub use digest::digest;
pub use text::one_line;

/// For property tests, which must do the same on every run.
#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
