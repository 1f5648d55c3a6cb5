//! `alert`, `pause_after`, and pausing the site.

use serde_json::{Value, json};

use crate::harness::site::{Site, assert_says, column, running, starting, text};

fn site_with(top: &str, steps: &str) -> Site {
    let site = Site::new();
    site.at("2026-11-09T00:00Z").apply("notify.yaml", &starting("start", ""));
    site.apply("job.yaml", &format!("{top}\n{}{steps}", starting("interval_start", "every: 1h, timezone: UTC")));
    site
}

/// Oldest first.
fn alerts(site: &Site) -> Vec<Value> {
    site.instances("notify").iter().rev().map(|instance| instance["data"].clone()).collect()
}

#[test]
fn each_failure_and_each_missed_stretch_raises_one_alert_with_the_facts() {
    let site = site_with("alert: {workflow: notify, on: [failed, missed]}", &running("n_work", "exit 3"));
    site.drain_at("2026-11-09T03:00Z");
    site.drain_at("2026-11-09T03:30Z");
    let [missed, failed] = &alerts(&site)[..] else { panic!("{:?}", alerts(&site)) };
    assert_eq!(
        [&missed["event"], &missed["first_due_at"], &missed["due_at"]],
        ["missed", "2026-11-09T01:00:00+00:00", "2026-11-09T02:00:00+00:00"]
    );
    assert_eq!(
        [&failed["event"], &failed["workflow"], &failed["instance"]],
        [&json!("failed"), &json!("job"), &json!(1)]
    );
    assert_says(text(&failed["message"]), &["job #1 failed (slot 2026-11-09T03:00:00+00:00)", "n_work"]);
    assert_says(text(&missed["message"]), &["(slots 2026-11-09T01:00:00+00:00 to 2026-11-09T02:00:00+00:00)"]);
}

#[test]
fn an_instance_that_starts_or_ends_too_late_raises_one_alert() {
    let site = site_with("alert: {workflow: notify, on: late, late_after: 20m}", "  n_hold: {type: wait}\n");
    let count_at = |time: &str| {
        site.drain_at(&format!("2026-11-09T{time}Z"));
        alerts(&site).len()
    };
    assert_eq!(["01:00", "01:19", "01:20", "01:50", "02:45"].map(count_at), [0, 0, 1, 1, 2]);
    count_at("03:00");
    site.ok(&["signal", &site.instances("job")[0]["id"].to_string()]);
    assert_eq!(count_at("03:30"), 2);
}

#[test]
fn the_sites_alert_covers_those_that_set_none_and_cannot_set_off_itself() {
    let (site, fails) = (site_with("", &running("n_work", "false")), running("n_work", "false"));
    site.apply("quiet.yaml", &format!("alert: off\n{}{fails}", starting("start", "")));
    site.apply("relay.yaml", &(starting("event_start", "event: page") + &fails));
    site.apply(
        "notify.yaml",
        &format!("{}  n_page: {{type: emit, config: {{event: page}}}}\n{fails}", starting("start", "")),
    );
    site.ok(&["config", "alert", "notify"]);
    site.expect(1, &["start", "quiet"]);
    site.drain_at("2026-11-09T01:00Z");
    assert_eq!(column(&site.rows(&["instances"]), "workflow"), ["relay", "notify", "job", "quiet"]);

    site.ok(&["disable", "notify"]);
    assert_says(&site.expect(1, &["status"]).stdout, &["the alert of the site cannot start"]);
    assert_says(&site.refused(&["config", "alert", "{workflow: notify, on: [lost]}"]), &["`late`"]);
    site.write("notify.yaml", format!("alert: notify\n{}", starting("start", "")));
    assert_says(&site.refused(&["check", "notify.yaml"]), &["its own alert"]);
}

#[test]
fn failures_in_a_row_disable_a_workflow_and_the_list_says_why() {
    let site = site_with("pause_after: 2", &running("n_work", "rm works"));
    let run = |hour| site.drain_at(&format!("2026-11-09T0{hour}:00Z"));
    run(1);
    site.write("works", "");
    site.ok(&["start", "job"]);
    site.expect(1, &["start", "job", "--tenant", "acme"]);
    assert_eq!([2, 3, 4].map(run), [1, 1, 0]);
    site.ok(&["apply", "job.yaml"]);
    assert_says(&site.ok(&["list"]), &["disabled after 2 failures in a row, the last being instance 5"]);
    site.ok(&["enable", "job"]);
    assert_eq!([5, 6, 7].map(run), [1, 1, 0]);
}

#[test]
fn the_alert_of_the_failure_that_disables_a_workflow_says_so() {
    let site = site_with("alert: notify\npause_after: 2", &running("n_work", "false"));
    ["01", "02"].iter().for_each(|hour| _ = site.drain_at(&format!("2026-11-09T{hour}:00Z")));
    let says_so = |alert: &Value| text(&alert["message"]).contains("it is disabled after 2 failures");
    assert_eq!(alerts(&site).iter().map(says_so).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_paused_site_starts_nothing_and_its_slots_then_follow_on_missed() {
    let site = site_with("", "");
    site.apply("all.yaml", &starting("interval_start", "every: 1h, on_missed: all"));
    site.ok(&["pause", "--note", "upgrade"]);
    assert_eq!(site.drain_at("2026-11-09T03:00Z"), 0);
    assert_eq!(site.json(&["start", "notify"])["status"], "queued");
    assert_says(&site.expect(1, &["status"]).stdout, &["paused since", "upgrade"]);
    assert_says(&site.ok(&["list"]), &["the site is paused"]);
    site.ok(&["resume"]);
    assert_eq!(site.drain_at("2026-11-09T03:01Z"), 4);
    assert_eq!(site.ledger("job"), ["missed paused", "started due"]);
    assert_eq!(site.json(&["show", "1"])["status"], "completed");
}
