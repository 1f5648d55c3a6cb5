//! Tests of the `downbeat` binary from outside. Each module is one subject.

mod site;
