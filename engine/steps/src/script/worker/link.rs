//! The worker's end of the socket.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use super::memory;
use crate::script::wire::{self, Frame};

static SOCKET: LazyLock<io::Result<File>> = LazyLock::new(|| io::stdin().as_fd().try_clone_to_owned().map(File::from));

/// Passes frames on until the engine is gone. They count as the script's memory until it takes them.
pub fn listen(inbox: &Sender<Frame>) {
    let mut input = io::stdin().lock();
    while let Ok(frame) = read(&mut input) {
        memory::charge(frame.head.len() + frame.body.len());
        let _ = inbox.send(frame);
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

pub fn take(inbox: &Receiver<Frame>, patience: Option<Duration>) -> Option<Frame> {
    let frame = patience.map_or_else(|| inbox.recv().ok(), |patience| inbox.recv_timeout(patience).ok())?;
    memory::release(frame.head.len() + frame.body.len());
    Some(frame)
}

/// Blocks while the engine is behind, which keeps a script from printing faster than it is read.
pub fn send(head: &[u8], body: &[u8]) {
    if !SOCKET.as_ref().is_ok_and(|mut socket| socket.write_all(&wire::encode(head, body)).is_ok()) {
        std::process::exit(1);
    }
}
