//! A bounded queue of lines, and the thread that writes them to stderr.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::text::counted;

/// Holds the whole log of 10,000 starts and their ends, also as JSON.
const MAX_QUEUED_BYTES: usize = 8 * 1024 * 1024;
/// Linux keeps a write of this size to a pipe in one piece, so another writer cannot cut into a line.
const BATCH_BYTES: usize = 4096;
/// A few lines wait this long for more. Waking the thread for each line of a herd would cost more than the line does.
const GATHER_TIME: Duration = Duration::from_millis(2);
/// A flush gives up on a reader that takes nothing for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct LogQueue {
    state: Mutex<State>,
    pushed: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct State {
    /// Each is one or more whole lines.
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Once one is dropped, all are until the queue is empty. That leaves one gap in the log, with its notice in it.
    dropped_lines: usize,
    /// The thread is gathering or writing lines, and needs no waking.
    is_writing: bool,
}

impl LogQueue {
    /// The queue and its thread last as long as the process.
    pub fn start() -> io::Result<&'static Self> {
        let queue: &Self = Box::leak(Box::default());
        std::thread::Builder::new().name("log".into()).spawn(|| queue.keep_writing())?;
        Ok(queue)
    }

    pub fn push(&self, lines: &[u8]) {
        let mut state = self.state();
        if state.dropped_lines > 0 || state.bytes >= MAX_QUEUED_BYTES {
            state.dropped_lines += lines.iter().filter(|byte| **byte == b'\n').count();
            return;
        }
        state.bytes += lines.len();
        state.messages.push_back(lines.to_vec());
        if !state.is_writing {
            self.pushed.notify_one();
        }
    }

    pub fn flush(&self) {
        let began = Instant::now();
        let mut state = self.state();
        while (state.is_writing || state.has_work()) && began.elapsed() < FLUSH_TIMEOUT {
            let (woken, wait) = self.written.wait_timeout(state, STALL_TIMEOUT).unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() {
                return;
            }
            state = woken;
        }
    }

    fn keep_writing(&self) {
        loop {
            let woken = self.pushed.wait_while(self.state(), |state| !state.has_work());
            let mut state = woken.unwrap_or_else(PoisonError::into_inner);
            state.is_writing = true;
            if state.bytes < BATCH_BYTES {
                drop(state);
                std::thread::sleep(GATHER_TIME);
                state = self.state();
            }
            if state.messages.is_empty() {
                let dropped = std::mem::take(&mut state.dropped_lines);
                drop(state);
                // It comes back through `push`, in the log's format.
                tracing::warn!("dropped {} of this log, because it was not being read", counted(dropped, "line"));
            } else {
                let batch = state.take_batch();
                drop(state);
                // There is nowhere to tell of a failure.
                let _ = io::stderr().write_all(&batch);
            }
            self.state().is_writing = false;
            self.written.notify_all();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn has_work(&self) -> bool {
        !self.messages.is_empty() || self.dropped_lines > 0
    }

    fn take_batch(&mut self) -> Vec<u8> {
        let mut batch = self.messages.pop_front().unwrap_or_default();
        while let Some(next) = self.messages.pop_front_if(|next| batch.len() + next.len() <= BATCH_BYTES) {
            batch.extend(next);
        }
        self.bytes -= batch.len();
        batch
    }
}
