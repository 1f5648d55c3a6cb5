//! Holds the promise against one workflow's ledger, its instances, and what its steps wrote to a file.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::DateTime;
use serde_json::Value;

use crate::harness::site::{Site, text};

pub struct Record {
    saved_at: i64,
    ledger: Vec<Value>,
    /// With their steps.
    instances: Vec<Value>,
    /// Each time that a step ran: its slot, its id, its instance, and the true time.
    effects: Vec<(i64, String, i64, i64)>,
}

pub fn second(time: &str) -> i64 {
    DateTime::parse_from_rfc3339(time).unwrap().timestamp()
}

pub fn instant(second: i64) -> String {
    DateTime::from_timestamp(second, 0).unwrap().to_rfc3339()
}

/// The seconds that a row of the ledger covers.
pub fn span(row: &Value) -> RangeInclusive<i64> {
    let last = text(&row["slot"]);
    second(row["from"].as_str().unwrap_or(last))..=second(last)
}

fn attempts(step: &Value) -> &[Value] {
    step["attempts"].as_array().unwrap()
}

impl Record {
    pub fn of(site: &Site, id: &str) -> Self {
        let effect = |line: &str| {
            let [slot, step, instance, at] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            (second(slot), step.into(), instance.parse().unwrap(), at.parse().unwrap())
        };
        Self {
            saved_at: second(text(&site.rows(&["versions", id])[0]["saved_at"])),
            ledger: site.rows(&["slots", id]),
            instances: site.instances(id).iter().map(|it| site.show(&it["id"])).collect(),
            effects: site.read(&format!("{id}.txt")).lines().map(effect).collect(),
        }
    }

    pub fn summary(&self) -> String {
        let all = self.instances.iter().flat_map(|it| it["steps"].as_array().unwrap()).flat_map(attempts);
        let interrupted = all.filter(|attempt| attempt["outcome"] == "interrupted").count();
        let missed = self.ledger.iter().filter(|row| row["outcome"] == "missed").count();
        let (started, effects) = (self.instances.len(), self.effects.len());
        format!("{started} slots started, {missed} stretches missed, {effects} steps ran, {interrupted} interrupted")
    }

    pub fn breaches(&self, starts_all: bool, has_true_clock: bool) -> Vec<String> {
        let (mut breaches, mut by_slot) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        self.instances.iter().for_each(|it| by_slot.entry(second(text(&it["slot"]))).or_default().push(it));
        let ledger: Vec<_> = self.ledger.iter().map(|row| (span(row), row)).collect();
        let latest =
            ledger.iter().map(|(span, _)| *span.end()).chain(self.effects.iter().map(|it| it.0)).max().unwrap();
        for slot in self.saved_at + 1..=latest {
            let mut breach = |what: String| breaches.push(format!("{} {what}", instant(slot)));
            let rows: Vec<_> = ledger.iter().filter(|(span, _)| span.contains(&slot)).map(|(_, row)| *row).collect();
            let effects: Vec<_> = self.effects.iter().filter(|it| it.0 == slot).collect();
            match (&rows[..], by_slot.get(&slot).map_or(&[][..], Vec::as_slice)) {
                (_, several @ [_, _, ..]) => breach(format!("has {} instances", several.len())),
                ([], _) => breach("is not accounted for".into()),
                ([row], []) if row["outcome"] == "missed" && !starts_all && effects.is_empty() => {}
                ([row], [instance]) if row["instance"] == instance["id"] => {
                    if effects.iter().any(|it| it.2 != instance["id"] || (has_true_clock && it.3 < slot)) {
                        breach(format!("ran early, or in another instance: {effects:?}"));
                    }
                    for step in instance["steps"].as_array().unwrap() {
                        let (ran, attempts) = (effects.iter().filter(|it| it.1 == step["id"]).count(), attempts(step));
                        let completed = attempts.iter().position(|attempt| attempt["outcome"] == "completed");
                        if ran > attempts.len() || completed.is_some_and(|at| ran == 0 || at + 1 < attempts.len()) {
                            breach(format!("ran a step {ran} times, which is recorded as {step}"));
                        }
                    }
                }
                (rows, instances) => breach(format!("has the rows {rows:?} and {} instances", instances.len())),
            }
        }
        breaches
    }
}
