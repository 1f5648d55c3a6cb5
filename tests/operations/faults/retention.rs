//! A history that passes the site's limit second by second, so that each server that starts has some to prune.

use super::MOST_SKEW;
use super::audit::{instant, second};
use crate::harness::site::{Site, starting, text};

pub const KEPT_SECONDS: i64 = 86_400;
/// The slots that one drain starts are all of one age.
const BETWEEN_DRAINS: usize = 10;

pub struct History {
    first: i64,
    last: i64,
}

impl History {
    /// It must be the first thing in the store, which is pruned in the order of its rows. It leaves the clock held.
    pub fn make(site: &Site, seconds: i64) -> Self {
        let first = chrono::Utc::now().timestamp() - KEPT_SECONDS;
        let last = first + seconds;
        site.at(&instant(first - 1));
        for setting in ["keep_instances", "keep_ledger"] {
            site.ok(&["config", setting, &format!("{KEPT_SECONDS}s")]);
        }
        let rule = format!("first: '{}', rrule: FREQ=SECONDLY;COUNT={}, on_missed: all", instant(first), seconds + 1);
        site.apply("history.yaml", &starting("rrule_start", &rule));
        let drains = (first..last).step_by(BETWEEN_DRAINS).chain([last]);
        assert_eq!(drains.map(|at| site.drain_at(&instant(at))).sum::<u64>(), seconds as u64 + 1);
        Self { first, last }
    }

    /// Only the oldest may be gone, none too soon, and none of those may have started again. Gives what it saw.
    pub fn audit(&self, site: &Site) -> String {
        let instances = site.instances("history");
        let ledger = site.rows(&["slots", "history", "--limit", "0"]);
        // On SQLite, a server prunes by its own clock.
        let limit = chrono::Utc::now().timestamp() - KEPT_SECONDS + MOST_SKEW;
        for rows in [&instances, &ledger] {
            let slots: Vec<_> = rows.iter().rev().map(|row| second(text(&row["slot"]))).collect();
            let oldest = slots.first().copied().unwrap_or(self.last + 1);
            assert_eq!(slots, Vec::from_iter(oldest..=self.last));
            assert!(self.first < oldest && oldest <= limit + 1, "it was pruned up to {}", instant(oldest));
        }
        assert!(instances.iter().all(|instance| second(text(&instance["created_at"])) <= self.last));
        let pruned = (self.first..=self.last).count() - instances.len();
        format!("{pruned} old slots were pruned, and none started again")
    }
}
