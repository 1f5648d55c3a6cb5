//! Pruning by age, and copying a site to a file.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::harness::site::{Site, assert_says, column, eventually, running, starting};

const COUNTS: &str =
    "  n_count: {type: script, config: {code: 'return (context.previous.success?.result ?? 0) + 1'}}\n";

fn keeping(settings: &[(&str, &str)], steps: &str) -> Site {
    let (site, config) =
        (Site::new(), "first: '2026-01-01T09:00', repeat: P1D, timezone: UTC, on_missed: all, until: 2026-11-03");
    site.at("2026-11-01T00:00Z").apply("job.yaml", &(starting("scheduled_start", config) + steps));
    settings.iter().for_each(|(key, length)| drop(site.ok(&["config", key, length])));
    site
}

#[test]
fn old_instances_go_but_never_an_unfinished_one_nor_the_last_success() {
    let site = keeping(&[("keep_instances", "10d")], COUNTS);
    site.apply("parked.yaml", &(starting("start", "") + "  n_hold: {type: wait}\n"));
    site.ok(&["start", "parked"]);
    ["01", "02", "03", "12"].iter().for_each(|day| _ = site.drain_at(&format!("2026-11-{day}T10:00Z")));
    assert_eq!(site.instances("job").len(), 2);
    site.drain_at("2027-11-01T00:00Z");
    assert_eq!(column(&site.rows(&["instances"]), "workflow"), ["parked"]);
    assert_says(&site.ok(&["why", "job"]), &["instance 4, which is no longer kept"]);
    let next = site.json(&["start", "job"]);
    assert_eq!((&next["id"], &next["result"]), (&json!(5), &json!(4)));
}

#[test]
fn an_instance_from_a_clock_that_was_ahead_holds_up_no_pruning() {
    let site = keeping(&[("keep_instances", "10d")], "");
    site.at("2036-11-01T00:00Z").ok(&["start", "job"]);
    site.drain_at("2026-11-04T00:00Z");
    site.drain_at("2026-12-01T00:00Z");
    assert_eq!(column(&site.instances("job"), "origin"), ["hand"]);
}

#[test]
fn old_output_goes_and_a_failed_instance_can_still_be_retried() {
    let uses = "  n_use: {type: command, config: {run: 'test -e mended && echo $WORD', env: {WORD: '{{ steps.n_say.stdout }}'}}}\n";
    let site = keeping(&[("keep_output", "1d")], &(running("n_say", "echo kept") + uses));
    site.drain_at("2026-11-01T09:00Z");
    site.at("2026-11-03T00:00Z").ok(&["drain", "--no-run"]);
    let attempt = &site.json(&["show", "1"])["steps"][0]["attempts"][0];
    assert_eq!((&attempt["stdout"], &attempt["pruned"]), (&json!(""), &json!(true)));
    site.write("mended", "");
    assert_eq!(site.json(&["retry", "1"])["result"]["stdout"], "kept\n");
}

#[test]
fn a_pruned_slot_never_starts_again() {
    let site = keeping(&[("keep_ledger", "30d")], "");
    site.drain_at("2026-11-04T00:00Z");
    site.drain_at("2027-01-01T00:00Z");
    assert!(site.ledger("job").is_empty());
    assert_eq!(site.json(&["why", "job", "2026-11-02"])["verdict"], "pruned");
    assert_says(&site.refused(&["backfill", "job", "--from", "2026-10-30", "--to", "2026-11-01"]), &["was pruned"]);
    site.ok(&["backfill", "job", "--from", "2026-10-30", "--to", "2026-10-31"]);
    // The clock goes back, and the cursor with it, by the way that `status` names.
    site.drain_at("2026-11-01T01:00Z");
    assert_says(&site.expect(1, &["status"]).stdout, &["downbeat enable job"]);
    site.ok(&["disable", "job"]);
    site.ok(&["enable", "job"]);
    assert_eq!(site.drain_at("2026-11-04T00:00Z"), 0);
}

#[test]
fn a_real_site_prunes_by_default_and_a_length_that_may_be_a_slip_is_refused() {
    let site = Site::new();
    assert_says(&site.refused(&["config", "keep_ledger", "6m"]), &["at least an hour"]);
    let settings = site.json(&["config"]);
    assert_eq!(
        ["keep_instances", "keep_output", "keep_ledger"].map(|key| settings[key].clone()),
        ["90d", "30d", "400d"]
    );
}

#[test]
fn a_copy_of_a_running_site_is_whole_and_overwrites_nothing() {
    let site = Site::new();
    site.apply("tick.yaml", &starting("interval_start", "every: 1s"));
    let process = site.spawn(&["run"]);
    process.wait_for_log("tick #1: completed");
    site.ok(&["copy", "--to", "backup.db"]);
    site.write("notes.txt", "not a store");
    assert_says(&site.refused(&["copy", "--to", "backup.db"]), &["already holds a site"]);
    assert_says(&site.refused(&["copy", "--to", "notes.txt"]), &["not a Downbeat store"]);
    let [slots, instances] = ["slots", "instances"].map(|list| site.rows(&["--store", "backup.db", list, "tick"]));
    let started: Vec<_> = slots.into_iter().filter(|row| row["outcome"] == "started").collect();
    assert!(!started.is_empty() && column(&started, "slot") == column(&instances, "slot"));
}

#[test]
fn a_copy_is_private_and_leaves_the_originals_commands_alone() {
    let site = Site::new();
    let step = running("n_work", "touch begun; until [ -e go ]; do sleep 0.05; done");
    site.apply("job.yaml", &(starting("start", "") + &step));
    let mut original = site.spawn(&["start", "job"]);
    eventually("the step runs", || site.path("begun").exists().then_some(()));
    site.ok(&["copy", "--to", "backup.db"]);
    assert_eq!(site.path("backup.db").metadata().unwrap().mode() & 0o777, 0o600);
    assert_says(&site.expect(0, &["--store", "backup.db", "drain"]).stderr, &["interrupted"]);
    site.write("go", "");
    assert!(original.wait().success());
}

#[test]
fn the_success_that_outlasts_pruning_is_that_of_the_latest_slot() {
    let site = keeping(
        &[("keep_instances", "10d")],
        "  n_since: {type: script, config: {code: 'return context.previous.success?.slot'}}\n",
    );
    site.drain_at("2026-11-01T10:00Z");
    site.ok(&["backfill", "job", "--from", "2026-10-01", "--to", "2026-10-01"]);
    site.drain_at("2026-11-02T08:00Z");
    site.ok(&["disable", "job"]);
    site.drain_at("2027-11-01T00:00Z");
    site.ok(&["enable", "job"]);
    assert_eq!(
        (site.instances("job").len(), &site.json(&["start", "job"])["result"]),
        (0, &json!("2026-11-01T09:00:00+00:00"))
    );
}
