//! Backfills that race each other, and the claims of a schedule of a second.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::audit::{instant, second};
use super::retention;
use crate::harness::site::{Process, Site, starting};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(5);
/// Long before the workflow was saved.
const PAST: &str = "2021-01-01T00:00:00Z";

pub fn set_up(site: &Site) {
    site.apply(
        "filled.yaml",
        &starting("scheduled_start", "first: '2020-01-01T00:00Z', repeat: PT1S, on_missed: skip"),
    );
}

#[derive(Default)]
pub struct Backfills {
    /// They run beside the faults, each with the slots of `filled` that it covers.
    commands: Vec<(Process, Option<RangeInclusive<i64>>)>,
    last_round: Option<Instant>,
    rounds: i64,
    /// The slots of those that have answered. One that failed may have started some of its own.
    covered: BTreeSet<i64>,
    answers: usize,
}

fn backfill(site: &Site, workflow: &str, slots: &RangeInclusive<i64>) -> Process {
    site.spawn(&["--json", "backfill", workflow, "--from", &instant(*slots.start()), "--to", &instant(*slots.end())])
}

impl Backfills {
    pub fn make(&mut self, site: &Site) {
        self.collect();
        if !self.commands.is_empty() || self.last_round.is_some_and(|last| last.elapsed() < BETWEEN_ROUNDS) {
            return;
        }
        let now = chrono::Utc::now().timestamp();
        let first = second(PAST) + 2 * self.rounds;
        for slots in [first..=first + 2, first..=first + 2, now - 5..=now - 1] {
            self.commands.push((backfill(site, "filled", &slots), Some(slots)));
        }
        // These slots are spent, and are being pruned. Their own audit sees if one starts again.
        let limit = now - retention::KEPT_SECONDS;
        self.commands.push((backfill(site, "history", &(limit - 30..=limit)), None));
        self.rounds += 1;
        self.last_round = Some(Instant::now());
    }

    fn collect(&mut self) {
        for (command, slots) in self.commands.extract_if(.., |(command, _)| command.has_ended()) {
            if let Some(slots) = slots
                && !command.stdout().is_empty()
            {
                self.covered.extend(slots);
                self.answers += 1;
            }
        }
    }

    /// Gives what it saw.
    pub fn audit(mut self, site: &Site) -> String {
        self.commands.iter_mut().for_each(|(command, _)| _ = command.wait());
        self.collect();
        let mut started = BTreeSet::new();
        for slot in site.started("filled") {
            assert!(started.insert(second(&slot)), "{slot} of `filled` has two instances");
        }
        let lost: Vec<_> = self.covered.difference(&started).map(|slot| instant(*slot)).collect();
        assert_eq!(lost, [""; 0], "a backfill has answered, and left these");
        assert!(self.answers > 0);
        format!("{} backfills left each of {} slots started once", self.answers, self.covered.len())
    }
}
