//! The nodes that touch the world. This crate has no stable API: only the `downbeat` binary uses it.

#![doc(hidden)]

use std::sync::Arc;

use downbeat_core::step::StepType;

/// Every step type of this crate.
pub fn all() -> Vec<Arc<dyn StepType>> {
    Vec::new()
}
