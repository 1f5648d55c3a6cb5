//! `backfill`, and what a job sees of the slot and the success before its own.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::site::{Site, assert_says, column, eventually, running, starting};

const WEEK: [&str; 6] = ["backfill", "job", "--from", "2026-11-02", "--to", "2026-11-08"];

fn daily(time: &str, more: &str, steps: &str) -> String {
    starting("scheduled_start", &format!("first: '2026-01-01T{time}', repeat: P1D, timezone: UTC, {more}")) + steps
}

fn saved_on_the_fifth(more: &str, steps: &str) -> Site {
    let site = Site::new();
    site.at("2026-11-05T00:00Z").apply("job.yaml", &daily("09:00", more, steps));
    site
}

fn days(site: &Site) -> String {
    site.started("job").iter().map(|slot| &slot[9..10]).collect()
}

#[test]
fn it_starts_what_is_unspent_oldest_first_and_one_at_a_time() {
    let site = saved_on_the_fifth("unique: true", &running("n_work", "mkdir busy && sleep 0.05 && rmdir busy"));
    site.drain_at("2026-11-06T12:00Z");
    site.at("2026-11-07T12:00Z");
    let planned = site.json(&[&WEEK[..], &["--dry-run"]].concat());
    assert_eq!(
        (planned["slots"].as_array().unwrap().len(), &planned["spent"], days(&site)),
        (5, &json!(1), "6".into())
    );
    site.ok(&WEEK);
    assert_eq!(site.json(&WEEK)["instances"], json!([]));
    assert_eq!([site.drain_at("2026-11-07T12:00Z"), site.drain_at("2026-11-08T12:00Z")], [0, 1]);
    assert_eq!(days(&site), "6234578");
    assert_eq!(column(&site.instances("job"), "status"), ["completed"; 7]);
}

#[test]
fn told_otherwise_it_runs_several_at_once() {
    let site = saved_on_the_fifth(
        "",
        &running("n_meet", "echo >> here; until [ $(wc -l < here) -ge 3 ]; do sleep 0.05; done"),
    );
    assert_says(&site.ok(&[&WEEK[..], &["--at-once", "3"]].concat()), &["3 completed"]);
}

#[test]
fn interrupted_or_raced_it_doubles_nothing() {
    let site = saved_on_the_fifth("", &running("n_work", "touch begun; until [ -e go ]; do sleep 0.05; done"));
    let mut first = site.at("2026-11-09T00:00Z").spawn(&WEEK);
    eventually("a step runs", || site.path("begun").exists().then_some(()));
    first.signal(Signal::INT);
    assert_eq!((first.wait().code(), days(&site)), (Some(1), "2".into()));
    site.write("go", "");
    assert_says(&site.ok(&[&WEEK[..], &["--dry-run"]].concat()), &["`downbeat retry` resumes a failed instance: 1"]);
    let mut racing = [site.spawn(&WEEK), site.spawn(&WEEK)];
    assert!(racing.iter_mut().all(|process| process.wait().success()));
    assert_eq!(days(&site), "2345678");
}

#[test]
fn behind_a_parked_instance_the_rest_queue_and_delay_no_live_slot() {
    let site = saved_on_the_fifth("", "  n_hold: {type: wait}\n");
    assert_says(&site.ok(&WEEK), &["3 unfinished"]);
    site.ok(&["signal", "1"]);
    site.drain_at("2026-11-05T09:00Z");
    assert_eq!(column(&site.instances("job"), "status"), ["waiting", "queued", "waiting", "completed"]);
}

#[test]
fn a_span_in_which_an_earlier_timing_started_slots_needs_force() {
    let site = saved_on_the_fifth("", "");
    site.drain_at("2026-11-05T12:00Z");
    site.apply("job.yaml", &daily("10:00", "", ""));
    assert_says(&site.refused(&WEEK), &["an earlier timing", "2026-11-05T09:00:00+00:00", "--force"]);
    site.ok(&["backfill", "job", "--from", "2026-11-04", "--to", "2026-11-04"]);
    site.ok(&[&WEEK[..], &["--force"]].concat());
    assert_eq!(days(&site), "54235");
    assert_says(
        &site.refused(&["backfill", "job", "--from", "2026-11-04", "--to", "2026-11-01"]),
        &["ends before it begins"],
    );
}

#[test]
fn templates_and_scripts_see_the_previous_slot_and_success() {
    let steps = "  n_say:\n    type: command\n    config:\n      run: 'echo \"$SINCE\" >> since; ! rm fail'\n      \
                 env: {SINCE: '{{ previous.slot }} {{ previous.success.slot if previous.success }}'}\n  \
                 n_count: {type: script, config: {code: 'return (context.previous.success?.result ?? 0) + 1'}}\n";
    let site = saved_on_the_fifth("from: 2026-11-02", steps);
    site.ok(&["backfill", "job", "--from", "2026-11-01", "--to", "2026-11-03"]);
    site.write("fail", "");
    site.drain_at("2026-11-05T09:00Z");
    site.drain_at("2026-11-06T09:00Z");
    let since = site.read("since").replace("2026-11-0", "").replace("T09:00:00+00:00", "");
    assert_eq!(since.lines().collect::<Vec<_>>(), [" ", "2 2", "4 3", "5 3"]);
    assert_eq!(site.instances("job")[0]["result"], 3);
    site.write("typo.yaml", daily("09:00", "", &steps.replace("previous.slot", "previous.slots")));
    assert_says(&site.refused(&["check", "typo.yaml"]), &["`previous` has no `slots`"]);
}

#[test]
fn a_backfill_of_older_slots_does_not_move_the_previous_success_back() {
    let since =
        "  n_since: {type: script, config: {code: 'return context.previous.success?.slot.slice(8, 10) ?? 0'}}\n";
    let site = saved_on_the_fifth("", since);
    site.drain_at("2026-11-05T09:00Z");
    site.ok(&["backfill", "job", "--from", "2026-11-01", "--to", "2026-11-02"]);
    site.drain_at("2026-11-06T09:00Z");
    let results: Vec<_> = site.instances("job").iter().rev().map(|it| it["result"].clone()).collect();
    assert_eq!(json!(results), json!([0, 0, "01", "05"]));
}

#[test]
fn its_failures_do_not_disable_the_live_schedule() {
    let site = Site::new();
    site.at("2026-11-05T00:00Z")
        .apply("job.yaml", &format!("pause_after: 1\n{}", daily("09:00", "", &running("n_work", "false"))));
    assert_says(&site.expect(1, &WEEK).stdout, &["0 completed, 3 failed", "failed instance: 1, 2, 3"]);
    assert_eq!(site.drain_at("2026-11-05T09:00Z"), 1);
    assert_says(&site.refused(&[&WEEK[..], &["--dry-run"]].concat()), &["disabled"]);
}

#[test]
fn a_time_as_its_end_includes_that_whole_second_or_minute() {
    let site = Site::new().with_env("TZ", "UTC");
    site.at("2027-01-01T00:00:00.341Z").apply("job.yaml", &starting("interval_start", "every: 10s"));
    let count = |to| {
        let plan = site.json(&["backfill", "job", "--from", "2027-01-01T00:00:10", "--to", to, "--dry-run"]);
        plan["slots"].as_array().unwrap().len()
    };
    site.at("2027-01-01T01:00Z");
    assert_eq!(["2027-01-01T00:00:30", "2027-01-01T00:00:30.340", "2027-01-01T01:00+01:00"].map(count), [3, 2, 5]);
}

#[test]
fn a_missed_stretch_says_how_much_of_it_was_backfilled() {
    let site = saved_on_the_fifth("", "");
    site.drain_at("2026-11-08T12:00Z");
    for (to, count, said) in [("2026-11-06", 2, "has since started 2 of them"), ("2026-11-07", 3, "started all 3")] {
        site.ok(&["backfill", "job", "--from", "2026-11-05", "--to", to]);
        let stretch = site.rows(&["slots", "job"]).into_iter().find(|row| row["outcome"] == "missed").unwrap();
        assert!(stretch["backfilled"] == count && stretch["reason"].as_str().unwrap().ends_with(said), "{stretch}");
    }
}

#[test]
fn more_slots_than_max_unfinished_allows_are_refused_with_the_true_counts() {
    let site = saved_on_the_fifth("", "  n_hold: {type: wait}\n");
    site.at("2026-11-09T00:00Z").ok(&["config", "max_unfinished", "3"]);
    assert_says(&site.refused(&WEEK), &["6 more to queue", "`max_unfinished` is 3 and `job` has 1 unfinished"]);
    assert_eq!(days(&site), "2");
}
