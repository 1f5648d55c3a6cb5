//! When a lease may be taken from its worker.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::store::{AttemptKey, LeaseRow, Presence};
use crate::time::{Millis, Time};

pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// A worker whose heartbeat has stood still for this long, as another saw it, has stalled.
const STALL: Duration = Duration::from_secs(30);
/// For a command that ends too soon to watch a heartbeat, and cannot ask the worker's machine.
const LONG_SILENCE: Millis = Millis::seconds(300);

/// Watches other workers' heartbeats on a steady clock, so that a clock step or a suspend takes no lease away.
#[derive(Clone, Default)]
pub struct Lookout {
    seen: HashMap<AttemptKey, (Time, Instant)>,
    last_look: Option<Instant>,
}

impl Lookout {
    /// Which of the leases, all of other workers, have lapsed.
    pub fn lapsed<'a>(
        &mut self,
        leases: impl Iterator<Item = &'a LeaseRow>,
        presence: impl Fn(&str) -> Presence,
        now: Time,
        steady: Instant,
    ) -> Vec<AttemptKey> {
        // While this worker could not reach the store, the others may not have either.
        let was_away = self.last_look.replace(steady).is_some_and(|last| steady - last > STALL / 2);
        let before = Some(std::mem::take(&mut self.seen)).filter(|_| !was_away).unwrap_or_default();
        let mut presences = HashMap::new();
        let has_lapsed = |lease: &&LeaseRow| {
            let unchanged = before.get(&lease.key()).filter(|(renewed_at, _)| *renewed_at == lease.renewed_at);
            let since = unchanged.map_or(steady, |(_, since)| *since);
            self.seen.insert(lease.key(), (lease.renewed_at, since));
            match *presences.entry(lease.worker.clone()).or_insert_with(|| presence(&lease.worker)) {
                Presence::Gone => true,
                Presence::Unknown if !was_away && now - lease.renewed_at > LONG_SILENCE => true,
                _ => steady - since >= STALL,
            }
        };
        leases.filter(has_lapsed).map(LeaseRow::key).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Looks at each of the seconds, at a lease that was last renewed at `renewed_at(second)`. Gives when it lapsed.
    fn lapses_at(
        presence: Presence,
        seconds: impl IntoIterator<Item = u64>,
        renewed_at: fn(u64) -> u64,
    ) -> Option<u64> {
        let (mut lookout, start) = (Lookout::default(), Instant::now());
        seconds.into_iter().find(|second| {
            let lease = LeaseRow {
                instance: 1,
                node: 0,
                number: 1,
                workflow: "job".into(),
                worker: "other".into(),
                renewed_at: Time(renewed_at(*second) as i64 * 1000),
                stopping: false,
                recovering: false,
                trace: None,
            };
            let (now, steady) = (Time(*second as i64 * 1000), start + Duration::from_secs(*second));
            !lookout.lapsed([&lease].into_iter(), |_| presence, now, steady).is_empty()
        })
    }

    #[test]
    fn a_lease_lapses_when_its_worker_is_gone_or_silent() {
        assert_eq!(lapses_at(Presence::Gone, 0..100, |second| second), Some(0));
        assert_eq!(lapses_at(Presence::Alive, 0..100, |second| second / 5 * 5), None);
        assert_eq!(lapses_at(Presence::Alive, 0..100, |second| second.min(10)), Some(40));
        assert_eq!(lapses_at(Presence::Unknown, [301], |_| 0), Some(301));
        assert_eq!(lapses_at(Presence::Alive, [301], |_| 0), None);
    }

    #[test]
    fn time_in_which_nobody_could_look_does_not_count() {
        assert_eq!(lapses_at(Presence::Alive, (0..5).chain(60..100), |_| 0), Some(90));
    }
}
