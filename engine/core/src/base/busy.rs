//! Notes the work that the loops wait for, so that a watchdog can tell a process that hangs from a database that is away.
//!
//! Only the process's own work is noted. Waiting for a connection, a lock or a commit is not, since a restart would not
//! shorten it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
/// Oldest first.
static UNDER_WAY: Mutex<BTreeMap<u64, Work>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub what: &'static str,
    pub began: Instant,
}

/// The work is under way until this is dropped.
pub struct Busy(u64);

impl Busy {
    pub(crate) fn with(what: &'static str) -> Self {
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        under_way().insert(number, Work { what, began: Instant::now() });
        Self(number)
    }

    /// What this process has been at for the longest.
    pub fn longest() -> Option<Work> {
        under_way().values().next().copied()
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        under_way().remove(&self.0);
    }
}

fn under_way() -> MutexGuard<'static, BTreeMap<u64, Work>> {
    UNDER_WAY.lock().unwrap_or_else(PoisonError::into_inner)
}
