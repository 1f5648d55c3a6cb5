//! The `downbeat` binary.

mod cli;
mod daemon;
mod files;
mod log;
mod parts;
mod signals;

use std::process::ExitCode;

fn main() -> ExitCode {
    downbeat_steps::serve_if_worker();
    cli::main()
}
