//! The `downbeat` binary.

mod api;
mod cli;
mod crontab;
mod daemon;
mod files;
mod init;
mod log;
mod parts;
mod server;
mod signals;
mod web;

use std::process::ExitCode;

/// With the system's, a fifth of a herd's time goes into allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    downbeat_steps::serve_if_worker();
    cli::main()
}
