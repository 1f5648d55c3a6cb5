//! Tests of the `downbeat` binary from outside. Each module is one subject.

mod architecture;
mod bad_input;
mod cli;
mod command;
mod docs;
mod examples;
mod flows;
mod http;
mod live;
mod plugins;
mod progress;
mod readme;
mod recovery;
mod retries;
mod script;
mod secrets;
mod server;
mod site;
mod situations;
mod slots;
mod state;
mod woml;
