//! Linux's `posix_spawnp`, with the flag for a new session.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, c_char, c_int, c_short};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use rustix::process::Pid;

/// `posix_spawnp` searches the engine's PATH, so a command's own is searched here. `None` if that finds nothing.
pub fn program_of(command: &Command) -> Option<PathBuf> {
    let program = command.get_program();
    let own_path = command.get_envs().find(|(name, _)| *name == "PATH");
    let Some((_, folders)) = own_path.filter(|_| !program.as_bytes().contains(&b'/')) else {
        return Some(program.into());
    };
    let start = command.get_current_dir()?;
    let mut files = std::env::split_paths(folders?).map(|folder| start.join(folder).join(program));
    files.find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok())
}

/// It takes the program's name, the arguments, the folder and the changes to the environment from `command`.
pub fn start(program: &Path, command: &Command, streams: &[OwnedFd; 3]) -> io::Result<Pid> {
    let program = c_text(program.as_os_str())?;
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = words.map(c_text).collect::<io::Result<Vec<_>>>()?;
    let variables = environment(command)?;
    let folder = c_text(command.get_current_dir().map_or(".".as_ref(), AsRef::as_ref))?;
    let word_pointers = pointers(&words);
    let variable_pointers = pointers(&variables);

    let mut actions = MaybeUninit::uninit();
    let mut attributes = MaybeUninit::uninit();
    let mut signals = MaybeUninit::uninit();
    let mut id = 0;
    // SAFETY: each of the three is initialised by its own function before its use, and none moves. The texts outlive the
    // call, and each list of them ends in a null pointer.
    unsafe {
        let actions = actions.as_mut_ptr();
        check(libc::posix_spawn_file_actions_init(actions))?;
        let _actions = OnDrop(|| _ = libc::posix_spawn_file_actions_destroy(actions));
        for (stream, number) in streams.iter().zip(0..) {
            check(libc::posix_spawn_file_actions_adddup2(actions, stream.as_raw_fd(), number))?;
        }
        check(libc::posix_spawn_file_actions_addchdir_np(actions, folder.as_ptr()))?;

        let attributes = attributes.as_mut_ptr();
        check(libc::posix_spawnattr_init(attributes))?;
        let _attributes = OnDrop(|| _ = libc::posix_spawnattr_destroy(attributes));
        // Rust programs ignore SIGPIPE, and a command must not inherit that.
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        check(libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr()))?;
        let flags = libc::POSIX_SPAWN_SETSID as c_short | libc::POSIX_SPAWN_SETSIGDEF as c_short;
        check(libc::posix_spawnattr_setflags(attributes, flags))?;

        check(libc::posix_spawnp(
            &mut id,
            program.as_ptr(),
            actions,
            attributes,
            word_pointers.as_ptr(),
            variable_pointers.as_ptr(),
        ))?;
    }
    Pid::from_raw(id).ok_or_else(|| io::Error::other("the system gave no process id"))
}

/// Each as `NAME=value`.
fn environment(command: &Command) -> io::Result<Vec<CString>> {
    let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(name),
        };
    }
    variables.into_iter().map(|(name, value)| c_text(&[name, value].join("=".as_ref()))).collect()
}

fn c_text(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

fn pointers(texts: &[CString]) -> Vec<*mut c_char> {
    texts.iter().map(|text| text.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}

/// These functions return the error's number.
fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
