//! Says once that the store has been locked for long, and once that it is free again.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Writers take turns all the time, so a shorter wait is no news.
pub const LONG_WAIT: Duration = Duration::from_secs(3);
/// After this long, a transaction gives up.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// All of a process's connections to one store share it.
#[derive(Default)]
pub struct Contention {
    /// When the long wait began. It outlasts a transaction that gives up, so that the next one does not say it again.
    since: Mutex<Option<Instant>>,
}

impl Contention {
    /// Notes that a connection has waited in vain since `began`. Gives whether it should go on waiting.
    pub fn keep_waiting(&self, began: Instant, store: &str, holder: &str) -> bool {
        if began.elapsed() >= LONG_WAIT {
            let mut since = self.since();
            if since.is_none() {
                *since = Some(began);
                tracing::warn!("{store} is locked by {holder}; waiting for it");
            }
        }
        began.elapsed() < LOCK_TIMEOUT
    }

    /// Notes that a connection has got the lock.
    pub fn end(&self, store: &str) {
        if let Some(began) = self.since().take() {
            tracing::info!("{store} is free again, after {} seconds", began.elapsed().as_secs());
        }
    }

    /// `None` unless the wait is long.
    pub fn length(&self) -> Option<Duration> {
        self.since().map(|began| began.elapsed())
    }

    fn since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.since.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a transaction gave up.
pub fn timed_out(holder: &str) -> String {
    format!("{holder} has kept it locked for {} seconds", LOCK_TIMEOUT.as_secs())
}
