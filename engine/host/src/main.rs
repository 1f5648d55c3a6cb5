//! The `downbeat` binary.

mod api;
mod cli;
mod crontab;
mod daemon;
mod files;
mod log;
mod parts;
mod server;
mod signals;
mod web;

use std::process::ExitCode;

fn main() -> ExitCode {
    downbeat_steps::serve_if_worker();
    cli::main()
}
