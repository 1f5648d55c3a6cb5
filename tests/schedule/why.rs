//! `why`: one case for each answer.

use crate::harness::site::{Site, assert_says, starting, text};

fn nightly(more: &str) -> String {
    starting("scheduled_start", &format!("first: '2027-01-01T02:30', repeat: P1D, timezone: Europe/Paris, {more}"))
}

#[track_caller]
fn assert_why(site: &Site, time: &str, verdict: &str, said: &str) {
    let why = site.json(&["why", "job", time]);
    assert!(why["verdict"] == verdict && text(&why["sentence"]).contains(said), "{time}: {why}");
}

#[test]
fn the_ledger_answers_for_what_a_drain_has_met() {
    let site = Site::new();
    site.at("2027-03-01T00:00Z").apply("job.yaml", &(nightly("overlap: skip") + "  n_hold: {type: wait}\n"));
    site.drain_at("2027-03-04T12:00Z");
    site.drain_at("2027-03-05T12:00Z");
    site.at("2027-03-06T12:00Z");
    assert_why(&site, "2027-02-20", "before_save", "2027-03-01T01:00:00+01:00");
    assert_why(&site, "2027-03-02 02:30", "missed", "no drain ran");
    assert_why(&site, "2027-03-02T12:00", "not_a_slot", "2027-03-02T02:30:00+01:00 and 2027-03-03T02:30:00+01:00");
    assert_why(&site, "2027-03-04T01:30Z", "started", "as instance 1, which is waiting");
    assert_why(&site, "2027-03-05", "skipped", "instance 1 is unfinished");
    assert_why(&site, "2027-03-07", "ahead", "still ahead");
    assert_says(&site.ok(&["why", "job"]), &["2027-03-06T02:30:00+01:00 is due, but no drain has run"]);
    site.ok(&["pause", "--note", "upgrade"]);
    assert_why(&site, "2027-03-06", "paused", "(upgrade)");
    site.ok(&["disable", "job", "--note", "audit"]);
    assert_why(&site, "2027-03-07", "disabled", "since 2027-03-06T13:00:00+01:00 (audit)");
    assert_says(&site.ok(&["list"]), &["disabled: audit"]);
    site.at("2027-03-09T12:00Z").ok(&["enable", "job"]);
    assert_why(&site, "2027-03-07", "disabled", "the workflow was disabled");
    assert!(!site.ok(&["list"]).contains("audit"));
}

#[test]
fn the_schedule_answers_for_what_is_no_slot() {
    let site = Site::new();
    for (more, time, verdict, said) in [
        ("on_gap: skip", "2027-03-28T02:30", "clock_change", "skipped 2027-03-28 02:30:00"),
        ("on_gap: skip", "2027-03-28", "clock_change", "skipped 2027-03-28 02:30:00"),
        ("", "2027-03-28T02:30", "ahead", "reads as 2027-03-28T03:30:00+02:00"),
        ("", "2027-10-31T02:30+01:00", "clock_change", "only 2027-10-31T02:30:00+02:00 is a slot"),
        ("working_days: {}", "2027-03-06", "day_off", "`working_days` skips"),
        ("working_days: {except: 2027-03-08, otherwise: next}", "2027-03-06", "moved", "moved to 2027-03-09T02:30"),
        ("until: 2027-04-01", "2027-04-02", "out_of_bounds", "`until`"),
    ] {
        site.at("2027-03-01T00:00Z").apply("job.yaml", &nightly(more));
        assert_why(&site, time, verdict, said);
    }
}

#[test]
fn the_workflow_answers_when_no_schedule_is_in_effect() {
    let site = Site::new();
    site.at("2027-03-01T00:00Z").ok(&["config", "versioning", "manual"]);
    site.apply("job.yaml", &starting("start", ""));
    assert_why(&site, "2027-03-02", "unpublished", "never published");
    site.ok(&["publish", "job"]);
    assert_why(&site, "2027-03-02", "no_schedule", "no schedule");
    site.apply("job.yaml", &nightly(""));
    assert_why(&site, "2027-03-02T02:30", "unpublished", "version 2 is not published");
    site.ok(&["delete", "job"]);
    assert_why(&site, "2027-03-02", "deleted", "deleted");
}

#[test]
fn the_ledger_answers_for_a_timing_that_is_gone() {
    let site = Site::new();
    site.at("2027-03-01T00:00Z").apply("job.yaml", &nightly(""));
    site.drain_at("2027-03-04T12:00Z");
    site.apply("job.yaml", &nightly("").replace("02:30", "07:00"));
    assert_says(&site.ok(&["why", "job"]), &["2027-03-04T02:30:00+01:00 started"]);
    for command in ["list", "delete job"] {
        site.ok(&command.split(' ').collect::<Vec<_>>());
        assert_why(&site, "2027-03-04", "started", "02:30:00+01:00 started as instance 1");
        assert_why(&site, "2027-03-02", "missed", "an earlier timing missed: no drain ran");
    }
}

#[test]
fn a_moved_slot_is_followed_and_a_pause_is_told_from_downtime() {
    let (site, days) = (Site::new(), "working_days: {except: 2027-04-01, otherwise: next}");
    site.at("2027-03-20T00:00Z").apply("job.yaml", &nightly(days).replace("P1D", "P1M"));
    assert_says(&site.at("2027-04-01T12:00Z").ok(&["why", "job"]), &["moved to 2027-04-02T02:30:00+02:00."]);
    site.drain_at("2027-04-02T12:00Z");
    assert_why(&site, "2027-04-01", "moved", "; that started");
    site.ok(&["pause"]);
    site.at("2027-05-20T00:00Z").ok(&["resume"]);
    site.drain_at("2027-07-20T00:00Z");
    assert_why(&site, "2027-05-03", "paused", "the site was paused");
    assert_why(&site, "2027-06-01", "missed", "no drain ran");
}

#[cfg(feature = "cron")]
#[test]
fn a_skipped_time_leads_to_the_slot_that_cron_starts_at_the_change() {
    let (site, config) = (Site::new(), "cron: '30 2 * * *', dialect: vixie, timezone: Europe/Paris");
    site.at("2027-03-27T12:00Z").apply("job.yaml", &starting("cron_start", config));
    site.drain_at("2027-03-28T12:00Z");
    assert_why(&site, "2027-03-28T02:30", "started", "reads as 2027-03-28T03:00:00+02:00");
}

fn hourly() -> Site {
    let site = Site::new();
    let hours = starting("scheduled_start", "first: '2027-01-01T00:00', repeat: PT1H, timezone: UTC");
    site.at("2026-12-31T23:30Z").apply("job.yaml", &hours);
    site
}

#[test]
fn an_outage_is_not_blamed_on_a_later_disable() {
    let site = hourly();
    site.at("2027-01-01T05:30Z").ok(&["disable", "job"]);
    for command in ["list", "enable job"] {
        site.at("2027-01-01T07:30Z").ok(&command.split(' ').collect::<Vec<_>>());
        assert_why(&site, "2027-01-01T05:00", "missed", "the engine was down");
        assert_why(&site, "2027-01-01T06:00", "disabled", "disabled");
    }
    assert_eq!(site.ledger("job"), ["missed down", "missed disabled"]);
}

#[test]
fn a_date_tells_of_all_its_slots() {
    let site = hourly();
    site.drain_at("2027-01-01T00:00Z");
    site.drain_at("2027-01-01T12:00Z");
    let why = site.at("2027-01-01T13:30Z").json(&["why", "job", "2027-01-01"]);
    let tally =
        |it: &serde_json::Value| format!("{} {} {}", it["count"], text(&it["verdict"]), &text(&it["last"])[11..13]);
    let day: Vec<_> = why["day"].as_array().unwrap().iter().map(tally).collect();
    assert_eq!(day, ["2 started 12", "11 missed 11", "1 due 13", "10 ahead 23"]);
    assert_eq!(why["verdict"], "started");
    let said = ["24 slots: 2 started, 11 missed", "T01:00:00+00:00 was missed", "the engine was down"];
    assert_says(text(&why["sentence"]), &said);
}

#[test]
fn a_stretch_that_an_earlier_timing_missed_is_told_by_its_span_and_not_counted() {
    let site = hourly();
    site.drain_at("2027-01-01T00:00Z");
    site.drain_at("2027-01-01T12:00Z");
    let sixes = starting("scheduled_start", "first: '2027-01-01T00:00', repeat: PT6H, timezone: UTC");
    site.at("2027-01-01T12:30Z").apply("job.yaml", &sixes);
    let why = site.json(&["why", "job", "2027-01-01"]);
    let (first, last) = ("2027-01-01T01:00:00+00:00", "2027-01-01T11:00:00+00:00");
    assert_eq!(why["uncounted"], serde_json::json!([{"verdict": "missed", "first": first, "last": last}]));
    let span = format!("missed its slots from {first} to {last}: no drain ran");
    assert_says(text(&why["sentence"]), &[&span, "Of that day's other slots: 2 started, 1 ahead."]);
}

#[test]
fn the_slots_of_a_renamed_start_are_counted_once() {
    let site = hourly();
    site.drain_at("2027-01-01T00:00Z");
    site.drain_at("2027-01-01T01:00Z");
    let renamed = site.read("job.yaml").replace("n_start", "n_hourly");
    assert_ne!(renamed, site.read("job.yaml"));
    site.at("2027-01-01T01:30Z").apply("job.yaml", &renamed);
    assert_why(&site, "2027-01-01", "started", "24 slots: 2 started, 22 ahead.");
}

#[test]
fn a_missed_stretch_names_a_pause_within_it() {
    let site = hourly();
    site.drain_at("2027-01-01T00:00Z");
    site.at("2027-01-01T01:30Z").ok(&["pause"]);
    site.at("2027-01-01T02:30Z").ok(&["resume"]);
    site.drain_at("2027-01-01T04:00Z");
    let pause = "down, and from 2027-01-01T01:30:00+00:00 to 2027-01-01T02:30:00+00:00 the site was paused";
    assert_says(&site.ok(&["slots", "job"]), &[pause]);
    site.drain_at("2027-01-01T08:00Z");
    assert_why(&site, "2027-01-01T06:00", "missed", "the engine was down.");
}
