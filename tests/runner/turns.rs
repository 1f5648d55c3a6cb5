//! How retries, backfills and timers meet `overlap`, a pause and each other.

use crate::harness::site::{Site, assert_says, column, eventually, running, starting, text};

fn hourly(overlap: &str) -> String {
    starting("scheduled_start", &format!("first: '2027-01-01T00:00', repeat: PT1H, timezone: UTC, overlap: {overlap}"))
}

#[test]
fn a_retry_waits_for_the_later_slot_under_each_rule_that_forbids_overlap() {
    for overlap in ["skip", "queue", "queue-one", "replace"] {
        let site = Site::new();
        let source = hourly(overlap) + &running("n_a", "test -e ok") + "  n_hold: {type: wait}\n";
        site.at("2027-01-01T00:30Z").apply("w.yaml", &source);
        site.drain_at("2027-01-01T01:00Z");
        site.write("ok", "");
        site.drain_at("2027-01-01T02:00Z");
        let retried = site.json(&["retry", "1"]);
        assert_eq!(
            [&retried["status"], &retried["waiting_for"]],
            ["queued", "an earlier instance of its workflow to end"]
        );
        assert_says(&site.ok(&["why", "w", "2027-01-01T01:00"]), &["is queued, and waits for"]);
        site.ok(&["signal", "2"]);
        site.ok(&["drain"]);
        assert_eq!(column(&site.instances("w"), "status"), ["completed", "waiting"], "{overlap}");
    }
}

#[test]
fn a_live_slot_waits_only_for_the_backfills_running_instance() {
    let site = Site::new();
    site.at("2027-01-02T00:30Z").apply("w.yaml", &(hourly("skip") + "  n_hold: {type: wait}\n"));
    site.ok(&["backfill", "w", "--from", "2027-01-01T00:00", "--to", "2027-01-01T02:00"]);
    assert_eq!(site.drain_at("2027-01-02T01:00Z"), 1);
    assert_eq!(column(&site.instances("w"), "status"), ["queued", "queued", "queued", "waiting"]);
    site.ok(&["signal", "1"]);
    site.ok(&["drain"]);
    assert_eq!(column(&site.instances("w"), "status"), ["waiting", "queued", "queued", "completed"]);
    assert_eq!(site.instances("w")[1]["waiting_for"], "its turn in the backfill");
}

#[test]
fn timers_apply_in_the_order_of_their_times_however_late_the_drain() {
    for (wait, status) in [("10m", "completed"), ("40m", "failed")] {
        let site = Site::new();
        let source = format!("timeout: 30m\n{}  n_a: {{type: wait, config: {{for: {wait}}}}}\n", starting("start", ""));
        site.at("2027-01-01T00:00Z").apply("w.yaml", &source);
        site.ok(&["start", "w"]);
        site.drain_at("2027-01-01T01:00Z");
        assert_eq!(site.instances("w")[0]["status"], status);
    }
}

#[test]
fn the_workflows_timeout_stops_a_step_during_a_pause() {
    let site = Site::new();
    let pause = format!("\"{}\" pause; sleep 600", env!("CARGO_BIN_EXE_downbeat"));
    site.apply("w.yaml", &format!("timeout: 3s\n{}{}", starting("start", ""), running("n_a", &pause)));
    let server = site.spawn(&["run"]);
    server.wait_for_log("watching");
    site.call(&["start", "w", "--on-server"]);
    let failed = eventually("it has ended", || site.instances("w").pop().filter(|it| it["status"] == "failed"));
    assert_says(text(&failed["error"]), &["timeout of 3s"]);
    assert_says(&site.problems(), &["paused"]);
}
