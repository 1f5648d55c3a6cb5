//! Reads a `.woml` file into the core's workflow. This crate has no stable API: only the `downbeat` binary uses it.

#![doc(hidden)]
