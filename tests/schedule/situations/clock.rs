//! Clocks that step, and the rules for holding one.

use super::{daily_at, nov, with_job};
use crate::harness::site::{Site, assert_says, starting};

#[test]
fn a_clock_that_was_ahead_silences_nothing_and_repeats_nothing() {
    let site = with_job(&daily_at("09:00", ""));
    assert_eq!(site.drain_at(&nov("13T09:00")), 1);
    assert_says(&site.at(&nov("09T13:00")).expect(0, &["drain"]).stderr, &["job", "clock"]);
    let started = ["10T09:00", "11T09:00", "12T09:00", "13T09:00", "14T09:00"].map(|time| site.drain_at(&nov(time)));
    assert_eq!(started, [1, 1, 1, 0, 1]);
}

#[test]
fn a_small_step_back_leaves_the_cursor() {
    let site = with_job(&starting("interval_start", "every: 1m"));
    let started = ["09T12:10", "09T12:06", "09T12:08", "09T12:10", "09T12:11"].map(|time| site.drain_at(&nov(time)));
    assert_eq!(started, [1, 0, 0, 0, 1]);
}

#[test]
fn a_clock_earlier_than_the_save_is_reported_with_a_way_out() {
    let site = with_job(&daily_at("09:00", ""));
    assert_eq!((site.drain_at(&nov("02T08:00")), site.drain_at(&nov("02T09:00"))), (0, 0));
    assert_says(&site.expect(1, &["status"]).stdout, &["job", "clock", "enable"]);
    site.ok(&["disable", "job"]);
    site.ok(&["enable", "job"]);
    site.ok(&["status"]);
    assert_eq!(site.drain_at(&nov("03T09:00")), 1);
}

#[test]
fn a_real_store_refuses_a_held_clock() {
    let site = Site::new();
    site.apply("job.yaml", &daily_at("09:00", ""));
    assert_says(&site.refused(&["--now", "2090-01-01T12:00:00Z", "drain"]), &["--now"]);
    assert!(site.ledger("job").is_empty());
}

#[test]
fn a_rehearsal_store_also_accepts_the_real_clock() {
    let site = Site::new();
    site.write("job.yaml", starting("scheduled_start", "first: '2001-01-02', timezone: UTC"));
    site.ok(&["apply", "job.yaml", "--now", "2001-01-01T00:00:00Z"]);
    site.ok(&["drain"]);
    assert_eq!(site.started("job"), ["2001-01-02T00:00:00+00:00"]);
}

#[test]
fn run_refuses_a_held_clock() {
    let site = with_job(&daily_at("09:00", ""));
    assert_says(&site.expect(2, &["run"]).stderr, &["--now"]);
}
