//! The links in the watched folders. No event there tells of a change at their other end, so they are polled.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::fingerprint::Fingerprint;

/// Polling takes at most one part in this many of the time, however many links there are.
const POLLING_SHARE: u32 = 50;

pub struct Links {
    /// What each led to at the last scan.
    targets: Arc<BTreeMap<PathBuf, Option<Fingerprint>>>,
    next_poll: Instant,
}

impl Links {
    pub fn new(targets: BTreeMap<PathBuf, Option<Fingerprint>>) -> Self {
        Self { targets: Arc::new(targets), next_poll: Instant::now() }
    }

    pub async fn have_changed(&mut self) -> bool {
        if self.targets.is_empty() || Instant::now() < self.next_poll {
            return false;
        }
        let targets = self.targets.clone();
        let poll = tokio::task::spawn_blocking(move || {
            let began = Instant::now();
            let have_changed = targets.iter().any(|(link, target)| Fingerprint::of(link) != *target);
            (have_changed, began.elapsed())
        });
        let (have_changed, took) = poll.await.unwrap_or((true, Duration::ZERO));
        self.next_poll = Instant::now() + took * POLLING_SHARE;
        have_changed
    }

    pub fn lead_to_the_same_folders(&self, other: &Self) -> bool {
        self.to_folders().eq(other.to_folders())
    }

    fn to_folders(&self) -> impl Iterator<Item = (&PathBuf, &Option<Fingerprint>)> {
        self.targets.iter().filter(|(_, target)| matches!(target, Some(Fingerprint::Folder { .. })))
    }
}
