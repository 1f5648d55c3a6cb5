//! Manual versioning, and changes of the mode.

use serde_json::json;

use super::{daily_at, nov, paris, with_job};
use crate::harness::site::Site;

/// Published for 09:00, and saved since for 15:00.
fn with_draft() -> Site {
    let site = with_job(&daily_at("09:00", ""));
    site.ok(&["config", "versioning", "manual"]);
    site.apply("job.yaml", &daily_at("15:00", ""));
    site
}

#[test]
fn a_workflow_that_was_never_published_starts_nothing() {
    let site = paris();
    site.ok(&["config", "versioning", "manual"]);
    site.apply("job.yaml", &daily_at("09:00", ""));
    assert_eq!(site.drain_at(&nov("10T10:00")), 0);
    assert!(site.ok(&["list"]).contains("publish"));
    assert!(site.refused(&["start", "job"]).contains("publish"));
    site.ok(&["publish", "job"]);
    assert_eq!((site.drain_at(&nov("10T10:01")), site.drain_at(&nov("11T09:00"))), (0, 1));
}

#[test]
fn a_draft_is_listed_while_the_published_schedule_runs() {
    let site = with_draft();
    assert_eq!(site.rows(&["list"])[0]["starts"], json!(["Start (scheduled_start: R/2026-01-01T15:00/P1D)"]));
    assert_eq!((site.drain_at(&nov("09T16:00")), site.drain_at(&nov("10T16:00"))), (0, 1));
    assert_eq!(site.started("job"), [nov("10T09:00")]);
}

#[test]
fn publishing_a_new_schedule_starts_only_later_slots() {
    let site = with_draft();
    site.at(&nov("10T16:00")).ok(&["publish", "job"]);
    assert_eq!((site.drain_at(&nov("10T16:01")), site.drain_at(&nov("11T16:00"))), (0, 1));
    assert_eq!(site.started("job"), [nov("11T15:00")]);
}

#[test]
fn publishing_the_same_schedule_keeps_the_slot_that_was_due() {
    let site = with_draft();
    site.at(&nov("10T10:00")).apply("job.yaml", &format!("label: Back to nine\n{}", daily_at("09:00", "")));
    site.ok(&["publish", "job"]);
    assert_eq!(site.drain_at(&nov("10T10:01")), 1);
}

#[test]
fn a_mode_that_brings_in_another_schedule_counts_from_the_next_drain() {
    let site = with_draft();
    site.at(&nov("10T10:00")).ok(&["config", "versioning", "automatic"]);
    assert_eq!((site.drain_at(&nov("10T16:00")), site.drain_at(&nov("11T15:00"))), (0, 1));
    assert_eq!(site.started("job"), [nov("11T15:00")]);
}

#[test]
fn a_mode_that_keeps_the_schedule_loses_no_slot() {
    let site = with_job(&daily_at("09:00", ""));
    for (day, mode) in [("10", "manual"), ("11", "automatic")] {
        site.at(&nov(&format!("{day}T10:00"))).ok(&["config", "versioning", mode]);
        assert_eq!(site.drain_at(&nov(&format!("{day}T10:01"))), 1, "{mode}");
    }
}

#[test]
fn a_draft_s_enabled_acts_when_it_is_published() {
    let site = with_draft();
    let is_enabled = || site.rows(&["list"])[0]["enabled"] == true;
    for enabled in [false, true] {
        site.apply("job.yaml", &format!("enabled: {enabled}\n{}", daily_at("09:00", "")));
        assert_eq!(is_enabled(), !enabled);
        site.ok(&["publish", "job"]);
        assert_eq!(is_enabled(), enabled);
    }
}
