//! Tests of the `downbeat` binary from outside. Each module is one subject.

mod architecture;
mod bad_input;
mod cli;
mod docs;
mod live;
mod plugins;
mod server;
mod site;
mod situations;
mod slots;
