//! The worker's end of the socket.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use super::memory;
use crate::script::wire::{self, Frame};

static SOCKET: LazyLock<io::Result<File>> = LazyLock::new(|| io::stdin().as_fd().try_clone_to_owned().map(File::from));

/// Steps' values come apart from the other frames, since a script waits for one in the middle of a statement.
static STEP_VALUES: LazyLock<(Sender<Frame>, Mutex<Receiver<Frame>>)> = LazyLock::new(|| {
    let (sender, receiver) = channel();
    (sender, Mutex::new(receiver))
});

/// Passes frames on until the engine is gone. They count as the script's memory until it takes them.
pub fn listen(inbox: &Sender<Frame>) {
    let mut input = io::stdin().lock();
    while let Ok(frame) = read(&mut input) {
        memory::charge(frame.head.len() + frame.body.len());
        let _ = if frame.head.is_empty() { STEP_VALUES.0.send(frame) } else { inbox.send(frame) };
    }
}

fn read(input: &mut impl Read) -> io::Result<Frame> {
    let mut prefix = [0; wire::PREFIX_BYTES];
    input.read_exact(&mut prefix)?;
    let (head, body) = wire::lengths(prefix);
    let mut frame = Frame { head: vec![0; head], body: vec![0; body] };
    input.read_exact(&mut frame.head)?;
    input.read_exact(&mut frame.body)?;
    Ok(frame)
}

pub fn take(inbox: &Receiver<Frame>, timeout: Option<Duration>) -> Option<Frame> {
    let frame = timeout.map_or_else(|| inbox.recv().ok(), |timeout| inbox.recv_timeout(timeout).ok())?;
    memory::release(frame.head.len() + frame.body.len());
    Some(frame)
}

/// As JSON.
pub fn step_value(step: &str) -> Vec<u8> {
    send(serde_json::json!({"kind": "stepValue", "step": step}).to_string().as_bytes(), &[]);
    let answers = STEP_VALUES.1.lock().unwrap_or_else(PoisonError::into_inner);
    take(&answers, None).map(|frame| frame.body).unwrap_or_default()
}

/// Blocks while the engine is behind, which keeps a script from printing faster than it is read.
pub fn send(head: &[u8], body: &[u8]) {
    if !SOCKET.as_ref().is_ok_and(|mut socket| socket.write_all(&wire::encode(head, body)).is_ok()) {
        std::process::exit(1);
    }
}
