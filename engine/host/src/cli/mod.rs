//! The command line: it reads the arguments, asks the engine, and prints the answer.

mod args;
mod commands;
mod output;
mod table;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use downbeat_core::time::Clock;
use downbeat_core::{Engine, Error};

use args::{Cli, Command, Options};
use commands::Session;
use output::Output;
pub use output::{counted, first_few, print_report};

/// Why a command ends with status 1.
enum Failure {
    Engine(Error),
    System(std::io::Error),
    /// Its answer says so.
    Told,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::System(error)
    }
}

type Done<T = ()> = Result<T, Failure>;

pub fn main() -> ExitCode {
    let Cli { options, command } = Cli::parse();
    let is_daemon = matches!(command, Command::Run(_));
    if is_daemon && options.now.is_some() {
        Cli::command()
            .error(ErrorKind::ArgumentConflict, "`run` follows the real clock; use `--now` with `drain`")
            .exit();
    }
    if is_daemon && crate::init::is_first_process() {
        return crate::init::supervise().inspect_err(output::print_error).unwrap_or(ExitCode::FAILURE);
    }
    let clock = options.now.map_or(Clock::machine(), Clock::held);
    crate::log::start(options.json && is_daemon, options.quiet, clock.clone());
    // The store and the steps do their work elsewhere, so more threads would only take memory.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    match runtime.map_err(Failure::from).and_then(|runtime| runtime.block_on(perform(options, command, clock))) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Engine(Error::Files(reports))) => reports.iter().for_each(print_report),
        Err(Failure::Engine(error)) => output::print_error(&error),
        Err(Failure::System(error)) => output::print_error(&error),
        Err(Failure::Told) => {}
    }
    ExitCode::FAILURE
}

async fn perform(options: Options, command: Command, clock: Clock) -> Done {
    let registry = crate::parts::registry(options.plugins.as_deref().filter(|folder| !folder.as_os_str().is_empty()));
    if !matches!(command, Command::Status) {
        registry.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
    }
    let needs_store = match &command {
        Command::Check { .. } | Command::Plugins | Command::Import(_) => false,
        Command::Schema | Command::Completions { .. } | Command::Man => false,
        Command::Next(next) => next.timezone.is_none() || !next.workflow.is_file(),
        _ => true,
    };
    let engine = Engine::open(needs_store.then_some(&*options.store), registry, clock).await?;
    let session =
        Session { engine, store: options.store, output: Output { as_json: options.json, is_quiet: options.quiet } };
    let workflow = command.workflow().map(String::from);
    match session.perform(command).await {
        Err(Failure::Engine(Error::Missing(said))) => Err(Error::Missing(session.explain(said, workflow).await).into()),
        done => done,
    }
}
