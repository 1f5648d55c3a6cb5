//! Starts a program in a session of its own. That gives it a process group, and no terminal: in a mere group, a prompt
//! would stop it for good.
//!
//! The standard library can do that only with a fork, which copies the engine's page tables and takes many times as long
//! as a short command runs. So on Linux this calls `posix_spawn`.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitOptions, setsid, waitpid};

/// With the engine's ends of its pipes. Someone must [`wait_for`] it.
pub struct Spawned {
    pub id: Pid,
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Piped,
    Empty,
}

pub fn spawn(command: &mut Command, input: Input) -> io::Result<Spawned> {
    let (their_stdin, stdin) = match input {
        Input::Piped => io::pipe().map(|(reader, writer)| (reader.into(), Some(writer.into())))?,
        Input::Empty => (File::open("/dev/null")?.into(), None),
    };
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = io::pipe()?;
    let id = start(command, [their_stdin, their_stdout.into(), their_stderr.into()])?;
    Ok(Spawned { id, stdin, stdout: stdout.into(), stderr: stderr.into() })
}

/// Blocks until it has exited.
pub fn wait_for(id: Pid) -> io::Result<ExitStatus> {
    let (_, status) = retry_on_intr(|| waitpid(Some(id), WaitOptions::empty()))?.ok_or(Errno::CHILD)?;
    Ok(ExitStatus::from_raw(status.as_raw()))
}

/// `streams` become its input, output and errors.
fn start(command: &mut Command, streams: [OwnedFd; 3]) -> io::Result<Pid> {
    #[cfg(target_os = "linux")]
    if let Some(program) = super::posix_spawn::program_of(command) {
        match super::posix_spawn::start(&program, command, &streams) {
            // Only after a fork does the C library have `sh` run a script in PATH that has no `#!` line.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {}
            started => return started,
        }
    }
    fork(command, streams)
}

#[allow(unsafe_code)]
fn fork(command: &mut Command, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Pid> {
    // SAFETY: `setsid` is one system call, which takes no lock and allocates nothing, so it may follow a fork.
    unsafe {
        command.pre_exec(|| setsid().map(drop).map_err(io::Error::from));
    }
    let child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
    // While the engine has the command's ends open, the pipes never end.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(Pid::from_child(&child?))
}
