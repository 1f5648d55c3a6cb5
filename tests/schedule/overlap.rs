//! What becomes of a slot while an earlier instance is unfinished.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::site::{Site, assert_says, column, running, starting, text};

fn parking(overlap: &str) -> Site {
    let (site, config) = (Site::new(), format!("every: 1h, on_missed: all, slot_variable: hour, overlap: {overlap}"));
    site.at("2026-11-09T00:00Z").apply("job.yaml", &(starting("interval_start", &config) + "  n_hold: {type: wait}\n"));
    site
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// An event is that many hours passing before a drain, or with 0 a signal to the oldest instance that waits.
    #[test]
    fn each_rule_does_what_its_model_does(
        overlap in prop::sample::select(&["allow", "skip", "queue", "queue-one", "replace"][..]),
        events in prop::collection::vec(0..3_u32, 3..8),
    ) {
        let (site, mut model, mut hour) = (parking(overlap), Vec::new(), 0);
        for hours in events {
            if let Some(oldest) = model.iter().position(|it| *it == "waiting").filter(|_| hours == 0) {
                site.ok(&["signal", &(oldest + 1).to_string()]);
                model[oldest] = "completed";
                model.iter_mut().find(|it| **it == "queued").into_iter().for_each(|next| *next = "waiting");
            }
            for _ in 0..hours {
                match (overlap, model.contains(&"waiting"), model.contains(&"queued")) {
                    ("skip", true, _) | ("queue-one", _, true) => {}
                    ("queue" | "queue-one", true, _) => model.push("queued"),
                    _ => {
                        model.iter_mut().filter(|it| overlap == "replace" && **it == "waiting").for_each(|it| *it = "cancelled");
                        model.push("waiting");
                    }
                }
            }
            hour += hours;
            site.drain_at(&format!("2026-11-09T{hour:02}:00Z"));
            let instances = site.instances("job");
            prop_assert_eq!(&column(&instances, "status").into_iter().rev().collect::<Vec<_>>(), &model);
        }
        let ledger = site.ledger("job");
        prop_assert_eq!(ledger.iter().filter(|row| *row == "skipped overlap").count(), hour as usize - model.len());
    }
}

#[test]
fn another_tenants_instance_is_not_in_the_way() {
    for overlap in ["skip", "queue", "replace"] {
        let site = parking(overlap);
        site.ok(&["start", "job", "--tenant", "acme"]);
        site.drain_at("2026-11-09T01:00Z");
        assert_eq!(column(&site.instances("job"), "status"), ["waiting", "waiting"], "{overlap}");
    }
}

#[test]
fn a_replacement_begins_only_once_the_running_step_has_stopped() {
    let site = Site::new();
    let step = running("n_work", "echo begin >> log; trap \"sleep 0.2; echo end >> log; exit\" TERM; sleep 60 & wait");
    site.apply("job.yaml", &(starting("interval_start", "every: 1s, overlap: replace") + &step));
    let mut process = site.spawn(&["run", "--grace", "1ms"]);
    process.wait_for_log("job #2: cancelled");
    process.stop();
    assert!(
        site.read("log").lines().zip(["begin", "end"].iter().cycle()).all(|(line, wanted)| line == *wanted),
        "{}",
        site.read("log")
    );
    assert_says(text(&site.json(&["show", "1"])["error"]), &["replaced by instance"]);
}
