//! The nodes that touch the world. This crate has no stable API: only the `downbeat` binary uses it.

#![doc(hidden)]

mod command;

use std::sync::Arc;

use downbeat_core::step::StepType;

/// Every step type of this crate.
pub fn all() -> Vec<Arc<dyn StepType>> {
    vec![Arc::new(command::Command)]
}
