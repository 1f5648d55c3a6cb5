//! Idle workers, and the pace at which there come to be more.
//!
//! A worker runs one script at a time, so that killing it harms no other. Only a few scripts may be in their first
//! moments at once: a burst of short ones takes turns on a few workers, and the pool grows by those that wait or run on.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use super::process::Worker;

/// How long a script that keeps computing holds its turn.
pub const TURN: Duration = Duration::from_millis(25);
const IDLE: Duration = Duration::from_secs(30);

pub struct Pool {
    turns: Semaphore,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// Each with the time to retire it, earliest first.
    workers: VecDeque<(Instant, Worker)>,
    is_watched: bool,
}

impl Pool {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { turns: Semaphore::new(cores + 2), idle: Mutex::default() }
    }

    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }

    /// The worker that was used last, so that the spare ones grow old. It may have died since.
    pub fn take(&self, timezone: &str) -> Option<Worker> {
        let mut idle = self.lock();
        std::iter::from_fn(|| idle.workers.pop_back()).map(|(_, worker)| worker).find(|w| w.timezone == timezone)
    }

    pub fn put_back(self: &Arc<Self>, worker: Worker) {
        let mut idle = self.lock();
        idle.workers.push_back((Instant::now() + IDLE, worker));
        if !std::mem::replace(&mut idle.is_watched, true) {
            tokio::spawn(watch(Arc::downgrade(self)));
        }
    }

    /// Ends the workers whose time has come, and says when the next one's does.
    fn retire(&self) -> Option<Instant> {
        let mut idle = self.lock();
        let now = Instant::now();
        idle.workers.retain(|(until, _)| *until > now);
        idle.is_watched = !idle.workers.is_empty();
        idle.workers.front().map(|(until, _)| *until)
    }

    fn lock(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn watch(pool: Weak<Pool>) {
    while let Some(next) = pool.upgrade().and_then(|pool| pool.retire()) {
        sleep_until(next).await;
    }
}
