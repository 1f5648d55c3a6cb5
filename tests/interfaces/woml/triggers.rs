//! When a WOML workflow starts, and with which payload.

use serde_json::json;

use super::{MANUAL, site, step, workflow};
use crate::harness::site::{Site, assert_says, column, text};

fn echo(triggers: &str) -> String {
    workflow(triggers, &step("echo", "return context.payload;"))
}

/// `nov("09T12:00")` is that day and time in UTC.
fn nov(day_and_time: &str) -> String {
    format!("2026-11-{day_and_time}:00.000Z")
}

/// Saves the workflow at noon on the 9th.
fn saved(triggers: &str) -> Site {
    let site = site();
    site.at(&nov("09T12:00")).apply("w.woml", &echo(triggers));
    site
}

/// Drains, and gives the trigger and the `scheduledAt` of what it started, sorted.
fn drain(site: &Site, now: &str) -> Vec<String> {
    let count = site.drain_at(&nov(now)).try_into().unwrap();
    let instances = site.instances("w").into_iter().take(count);
    let mut started: Vec<_> = instances
        .map(|it| format!("{} {}", text(&it["trigger"]), &text(&it["result"]["scheduledAt"])[8..16]))
        .collect();
    started.sort();
    started
}

#[test]
fn triggers_that_share_an_instant_each_start_it() {
    let site = saved("<interval id='a' every='1h'/><schedule id='b' cron='0,30 * * * *'/><manual id='c'/>");
    assert_eq!(column(&site.rows(&["next", "w", "--count", "4"]), "trigger"), ["b", "a", "b", "b"]);
    assert_eq!(drain(&site, "09T12:30"), ["b 09T12:30"]);
    assert_eq!(drain(&site, "09T13:00"), ["a 09T13:00", "b 09T13:00"]);
    assert!(drain(&site, "09T13:01").is_empty());
}

#[test]
fn an_edit_moves_only_the_trigger_that_it_touches() {
    let interval = |id, every| format!("<interval id='{id}' every='{every}' on-missed='run-once'/>");
    let site = saved(&[interval("kept", "1h"), interval("changed", "1h"), interval("removed", "1h")].concat());
    let edited = [interval("added", "1h"), interval("changed", "2h"), interval("kept", "1h")].concat();
    site.at(&nov("09T13:20")).apply("w.woml", &echo(&edited));
    assert_eq!(drain(&site, "09T13:21"), ["kept 09T13:00"]);
    assert_eq!(drain(&site, "09T15:20"), ["added 09T15:20", "changed 09T15:20", "kept 09T15:00"]);
}

#[test]
fn editing_a_step_keeps_the_anchor_and_the_catch_up() {
    let trigger = "<interval id='tick' every='1h' on-missed='run-once'/>";
    let site = saved(trigger);
    site.at(&nov("09T15:20")).apply("w.woml", &echo(trigger).replace("return", "/* edited */ return"));
    assert_eq!(drain(&site, "09T15:21"), ["tick 09T15:00"]);
    assert_eq!(site.instances("w")[0]["version"], 2);
}

#[test]
fn a_missed_slot_is_skipped_unless_the_trigger_says_run_once() {
    let site =
        saved("<schedule id='plain' cron='0 8 * * *'/><schedule id='late' cron='0 8 * * *' on-missed='run-once'/>");
    assert_eq!(drain(&site, "12T09:00"), ["late 12T08:00"]);
    assert_eq!(drain(&site, "13T08:01"), ["late 13T08:00", "plain 13T08:00"]);
}

#[test]
fn the_zone_is_utc_and_not_the_sites() {
    let site = saved("<schedule id='daily' cron='0 8 * * *'/>");
    site.ok(&["config", "timezone", "Asia/Tokyo"]);
    assert_eq!(site.rows(&["next", "w"])[0]["slot"], "2026-11-10T08:00:00+00:00");
}

#[test]
fn a_gap_is_skipped_and_a_fold_runs_twice_with_a_warning_of_each() {
    let site = saved("<schedule id='nightly' cron='30 2 * * *' timezone='Europe/Berlin'/>");
    assert_says(&site.expect(0, &["check", "w.woml"]).stderr, &["skip 2027-03-28 02:30", "repeat 2027-10-31 02:30"]);
    let after = |time| site.rows(&["next", "w", "--after", time, "--count", "2"]);
    assert_eq!(after("2027-03-27T12:00:00Z")[0]["slot"], "2027-03-29T02:30:00+02:00");
    assert_eq!(
        column(&after("2027-10-30T12:00:00Z"), "slot"),
        ["2027-10-31T02:30:00+02:00", "2027-10-31T02:30:00+01:00"]
    );
}

#[test]
fn the_payload_is_the_two_times_or_the_start_data() {
    let site = saved(&format!("<schedule id='daily' cron='0 8 * * *' timezone='Asia/Tokyo'/>{MANUAL}"));
    site.drain_at("2026-11-09T23:00:01.250Z");
    let times = json!({"scheduledAt": nov("09T23:00"), "triggeredAt": "2026-11-09T23:00:01.250Z"});
    assert_eq!(site.instances("w")[0]["result"], times);

    let data = json!({"steps": [1, null], "two words": {"slot": true}});
    let by_hand = site.json(&["start", "w", "--data", &data.to_string()]);
    assert_eq!((text(&by_hand["trigger"]), &by_hand["result"]), ("byHand", &data));
}

#[test]
fn a_workflow_with_no_manual_trigger_also_starts_by_hand() {
    let site = saved("<interval id='tick' every='1h'/>");
    assert_eq!(site.json(&["start", "w"])["result"], json!({}));
}

#[test]
fn a_rehearsal_takes_the_trigger_that_has_the_slot() {
    let site = saved(
        "<schedule id='west' cron='0 8 * * *' timezone='America/New_York'/>
         <schedule id='east' cron='0 9 * * *' timezone='Asia/Tokyo'/>",
    );
    for (slot, expected) in [
        ("2027-01-05T08:00", ["west", "2027-01-05T08:00:00-05:00"]),
        ("2027-01-05T09:00", ["east", "2027-01-05T09:00:00+09:00"]),
        ("2027-01-05T00:00:00Z", ["east", "2027-01-05T09:00:00+09:00"]),
        ("2027-01-05T10:00", ["west", "2027-01-05T10:00:00-05:00"]),
    ] {
        let instance = site.json(&["test", "w.woml", "--slot", slot]);
        assert_eq!([&instance["trigger"], &instance["slot"]], expected, "{slot}");
    }
}
