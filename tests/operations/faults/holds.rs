//! Skips, disables and pauses that race with the claims of a schedule of a second.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::audit::{second, span};
use crate::harness::site::{Process, Site, eventually, starting, text};

/// Longer than each hold, so that slots start in between.
const BETWEEN_ROUNDS: Duration = Duration::from_secs(4);

pub fn set_up(site: &Site) {
    site.apply("held.yaml", &starting("scheduled_start", "first: '2020-01-01T00:00Z', repeat: PT1S, on_missed: all"));
}

/// What the commands have said that they did. One that failed may have done it or not.
#[derive(Default)]
pub struct Holds {
    /// They run beside the faults, and may wait for the store.
    commands: Vec<Process>,
    last_round: Option<Instant>,
    rounds: usize,
    skipped: Vec<i64>,
    /// The slots of each disable.
    disabled: Vec<RangeInclusive<i64>>,
}

impl Holds {
    pub fn make(&mut self, site: &Site) {
        self.collect();
        if !self.commands.is_empty() || self.last_round.is_some_and(|last| last.elapsed() < BETWEEN_ROUNDS) {
            return;
        }
        self.commands.push(site.spawn(&["--json", "skip", "held"]));
        match self.rounds % 3 {
            1 => self.commands.push(site.spawn(&["--json", "disable", "held", "--until", "3s"])),
            2 => self.commands.push(site.spawn(&["--json", "pause", "--until", "1s"])),
            _ => {}
        }
        self.rounds += 1;
        self.last_round = Some(Instant::now());
    }

    fn collect(&mut self) {
        for command in self.commands.extract_if(.., Process::has_ended) {
            let answer: Value = serde_json::from_str(&command.stdout()).unwrap_or_default();
            self.skipped.extend(answer["slot"].as_str().map(second));
            if let Some(until) = answer["disabled_until"].as_str() {
                self.disabled.push(second(text(&answer["disabled_at"])) + 1..=second(until));
            }
        }
    }

    /// A server whose clock is ahead starts slots before they have come, and so before a disable that covers them.
    pub fn audit(mut self, site: &Site, has_true_clock: bool) -> String {
        self.commands.iter_mut().for_each(|command| _ = command.wait());
        self.collect();
        let last_held = self.disabled.iter().map(|slots| *slots.end()).chain(self.skipped.clone()).max().unwrap();
        let started = eventually("the holds have ended by themselves", || {
            let started: Vec<_> = site.started("held").iter().map(|slot| second(slot)).collect();
            (started.last() > Some(&last_held)).then_some(started)
        });
        let ledger = site.rows(&["slots", "held"]);
        let ledger: Vec<_> = ledger.iter().map(|row| (span(row), text(&row["cause"]))).collect();
        let saved_at = second(text(&site.rows(&["versions", "held"])[0]["saved_at"]));
        for slot in saved_at + 1..=last_held {
            let rows = ledger.iter().filter(|(span, _)| span.contains(&slot));
            let causes: Vec<_> = rows.map(|(_, cause)| *cause).collect();
            let instances = started.iter().filter(|it| **it == slot).count();
            let is_right = match causes[..] {
                _ if self.skipped.contains(&slot) => causes.contains(&"by_hand") && instances == 0,
                ["due"] if has_true_clock => instances == 1 && !self.disabled.iter().any(|it| it.contains(&slot)),
                ["due"] => instances == 1,
                ["disabled" | "by_hand" | "down" | "paused"] => instances == 0,
                [_, _, ..] => !has_true_clock && instances <= 1,
                _ => false,
            };
            assert!(is_right, "the slot {slot} of `held` has the rows {causes:?} and {instances} instances");
        }
        format!("{} skips and {} timed disables held", self.skipped.len(), self.disabled.len())
    }
}
