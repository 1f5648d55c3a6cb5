//! Tests of the `downbeat` binary from outside. Each module is one subject.

mod architecture;
mod bad_input;
mod cli;
mod command;
mod docs;
mod examples;
mod flows;
mod live;
mod plugins;
mod progress;
mod recovery;
mod retries;
mod server;
mod readme;
mod site;
mod situations;
mod slots;
mod woml;
