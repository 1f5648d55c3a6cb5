//! The three `on_missed` policies, and what each leaves in the ledger.

use serde_json::json;

use super::{daily_at, nov, with_job};
use crate::harness::site::{starting, text};

#[test]
fn run_once_starts_the_latest_and_notes_the_rest_as_one_stretch() {
    let site = with_job(&daily_at("09:00", ""));
    let counts = site.at(&nov("14T20:00")).json(&["drain"]);
    assert_eq!(counts, json!({"started": 1, "skipped": 0, "missed": 1, "failed": 0}));
    assert_eq!(site.started("job"), [nov("14T09:00")]);
    assert_eq!(site.ledger("job"), ["missed superseded", "started due"]);
    let stretch = &site.rows(&["slots", "job"])[1];
    assert_eq!([text(&stretch["from"]), text(&stretch["to"])], [nov("10T09:00"), nov("13T09:00")]);
    assert!(!text(&stretch["reason"]).is_empty() && stretch["instance"].is_null(), "{stretch}");
}

#[test]
fn ten_years_of_seconds_are_passed_over_in_one_drain() {
    let site = with_job(&starting("interval_start", "every: 1s"));
    assert_eq!(site.drain_at("2036-11-09T12:00:00.900+01:00"), 1);
    assert_eq!(site.started("job"), ["2036-11-09T12:00:00+01:00"]);
    assert_eq!(site.ledger("job"), ["missed superseded", "started due"]);
}

#[test]
fn a_slot_starts_up_to_the_last_millisecond_of_its_grace() {
    for (settings, last) in
        [("on_missed: skip", "09:10"), ("grace: 1h", "10:00"), ("on_missed: all, grace: 2h", "11:00")]
    {
        let site = with_job(&daily_at("09:00", settings));
        assert_eq!(site.drain_at(&nov(&format!("10T{last}"))), 1, "{settings}");
        assert_eq!(site.drain_at(&format!("2026-11-11T{last}:00.001+01:00")), 0, "{settings}");
        assert_eq!(site.drain_at(&nov("12T09:00")), 1, "{settings}");
        assert_eq!(site.ledger("job"), ["started due", "missed late", "started due"], "{settings}");
    }
}

#[test]
fn all_starts_every_slot_within_grace_oldest_first() {
    let site = with_job(&daily_at("09:00", "on_missed: all, grace: 3d"));
    assert_eq!(site.drain_at(&nov("15T10:00")), 3);
    assert_eq!(site.started("job"), ["13T09:00", "14T09:00", "15T09:00"].map(nov));
    assert_eq!(site.ledger("job"), ["missed late", "started due", "started due", "started due"]);
}

#[test]
fn a_long_backlog_starts_whole_and_holds_up_no_other_workflow() {
    let site = with_job(&starting("interval_start", "every: 1s, on_missed: all"));
    site.apply("other.yaml", &daily_at("12:45", ""));
    site.drain_at(&nov("09T12:45"));
    assert_eq!(site.started("other").len(), 1);
    while site.drain_at(&nov("09T12:45")) > 0 {}
    let started = site.started("job");
    assert_eq!(started.len(), 45 * 60);
    assert!(started.is_sorted_by(|earlier, later| earlier < later));
}
