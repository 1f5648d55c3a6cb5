//! The duty of a container's first process, which inherits every orphan and must collect those that exit.
//!
//! The engine runs as its child. In one process, a wait for any child would take the statuses of commands and scripts.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rustix::process::{Pid, WaitOptions, WaitStatus, getpid, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};

use super::signals::StopSignals;

pub fn is_first_process() -> bool {
    getpid().is_init()
}

/// Runs the same command line as a child, passes signals on to it, and ends as it does.
pub fn supervise() -> io::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut stops = StopSignals::listen()?;
        let mut exits = signal(SignalKind::child())?;
        let engine = start_engine()?;
        loop {
            tokio::select! {
                // If it has just exited, the next round finds that.
                stop = stops.next() => kill_process(engine, stop).unwrap_or_default(),
                _ = exits.recv() => {}
            }
            while let Some((child, status)) = wait(WaitOptions::NOHANG)? {
                if child == engine {
                    return Ok(exit_code(status));
                }
            }
        }
    })
}

fn start_engine() -> io::Result<Pid> {
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    // A root with no `/proc` cannot say which file is running.
    let program = std::env::current_exe().unwrap_or_else(|_| name.clone().into());
    // In this group, it would get each Ctrl-C twice: from the terminal, and passed on.
    let child = Command::new(program).arg0(name).args(arguments).process_group(0).spawn()?;
    Ok(Pid::from_child(&child))
}

/// As a shell reports it.
fn exit_code(status: WaitStatus) -> ExitCode {
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
