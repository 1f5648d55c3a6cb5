//! What a save does to the cursor and the anchor.

use super::{daily_at, nov, paris, with_job};
use crate::harness::site::{assert_says, starting};

#[test]
fn a_new_workflow_starts_only_slots_after_its_save() {
    let site = with_job(&daily_at("09:00", "on_missed: all"));
    site.apply("at_the_save.yaml", &daily_at("12:00", ""));
    site.apply("just_after.yaml", &daily_at("12:01", ""));
    assert_eq!(site.drain_at(&nov("09T18:00")), 1);
    assert_eq!(site.started("just_after"), [nov("09T12:01")]);
}

#[test]
fn a_change_to_any_setting_moves_the_cursor_to_the_save() {
    let changes = [
        daily_at("08:00", ""),
        daily_at("09:00", "slot_variable: day"),
        daily_at("09:00", "unique: true"),
        daily_at("09:00", "on_missed: all"),
        daily_at("09:00", "grace: 5h"),
        daily_at("09:00", "timezone: Europe/Berlin"),
        starting("interval_start", "every: 23h"),
    ];
    for changed in changes {
        let site = with_job(&daily_at("09:00", ""));
        site.at(&nov("10T10:00")).apply("job.yaml", &changed);
        assert_eq!((site.drain_at(&nov("10T10:01")), site.drain_at(&nov("11T09:00"))), (0, 1), "{changed}");
        assert_eq!(site.ledger("job"), ["missed changed", "started due"], "{changed}");
    }
}

#[test]
fn any_other_edit_keeps_the_slot_that_was_due() {
    let edits = [
        format!("label: Renamed\n{}", daily_at("09:00", "")),
        daily_at("09:00", "") + "  n_more: {type: passthrough}\n",
        daily_at("09:00", "on_missed: run_once, unique: false, slot_variable: '', on_gap: shift"),
        format!("# A comment\n{}", starting("scheduled_start", r#"repeat: "P1D", first: 2026-01-01T09:00"#)),
    ];
    for edited in edits {
        let site = with_job(&daily_at("09:00", ""));
        site.at(&nov("10T10:00")).apply("job.yaml", &edited);
        assert_eq!(site.drain_at(&nov("10T10:01")), 1, "{edited}");
    }
}

#[test]
fn only_a_change_of_timing_moves_the_anchor() {
    let site = with_job(&starting("interval_start", "every: 1h"));
    let next = || site.rows(&["list"])[0]["next_slot"].clone();
    site.at(&nov("09T12:10")).apply("job.yaml", &starting("interval_start", "every: 60m, unique: true"));
    assert_eq!(next(), nov("09T13:00"));
    site.ok(&["disable", "job"]);
    site.at(&nov("09T14:20")).ok(&["enable", "job"]);
    assert_eq!(next(), nov("09T15:00"));
    site.apply("job.yaml", &starting("interval_start", "every: 2h"));
    assert_eq!(next(), nov("09T16:20"));
    site.at(&nov("09T14:30")).apply("job.yaml", &starting("interval_start", "every: 2h, timezone: Africa/Lagos"));
    assert_eq!(next(), nov("09T16:30"));
}

#[test]
fn new_timing_with_no_slot_ahead_needs_allow_past() {
    let site = paris();
    site.write("job.yaml", starting("scheduled_start", "first: '2026-11-01'"));
    assert_says(&site.refused(&["apply", "job.yaml"]), &["job.yaml", "--allow-past"]);
    assert!(site.rows(&["list"]).is_empty());
    site.ok(&["apply", "job.yaml", "--allow-past"]);
    assert_eq!((site.rows(&["list"]).len(), site.drain_at(&nov("10T00:00"))), (1, 0));
}

#[test]
fn unchanged_timing_saves_after_its_last_slot() {
    let site = with_job(&starting("scheduled_start", "first: '2026-11-10'"));
    assert_eq!(site.drain_at(&nov("11T00:00")), 1);
    site.apply("job.yaml", &format!("label: Done\n{}", starting("scheduled_start", "first: 2026-11-10, unique: true")));
    assert_eq!(site.drain_at(&nov("12T00:00")), 0);
}

#[test]
fn a_file_overrides_disable_only_if_it_says_enabled() {
    let site = with_job(&daily_at("09:00", ""));
    let enabled_after = |top: &str| {
        site.apply("job.yaml", &format!("{top}\n{}", daily_at("09:00", "")));
        site.rows(&["list"])[0]["enabled"].as_bool().unwrap()
    };
    site.ok(&["disable", "job"]);
    assert_eq!(["label: New", "enabled: true", "enabled: false"].map(enabled_after), [false, true, false]);
    assert_eq!(site.drain_at(&nov("10T09:00")), 0);
}

#[test]
fn a_new_site_zone_changes_only_the_schedules_that_follow_it() {
    let site = with_job(&daily_at("09:00", "on_missed: all"));
    site.apply("pinned.yaml", &daily_at("09:00", "timezone: Europe/Paris"));
    site.at(&nov("10T10:00")).ok(&["config", "timezone", "asia/tokyo"]);
    assert_eq!(site.drain_at(&nov("11T02:00")), 2);
    assert_eq!(site.started("job"), ["2026-11-11T09:00:00+09:00"]);
    assert_eq!(site.started("pinned"), [nov("10T09:00")]);
}

#[test]
fn setting_the_same_site_zone_loses_no_slot() {
    let site = with_job(&daily_at("09:00", ""));
    site.at(&nov("10T10:00")).ok(&["config", "timezone", "europe/paris"]);
    assert_eq!(site.drain_at(&nov("10T10:01")), 1);
}

#[test]
fn each_different_source_is_a_version_and_export_gives_the_last() {
    let site = with_job(&daily_at("09:00", ""));
    site.ok(&["apply", "job.yaml"]);
    assert_eq!(site.rows(&["versions", "job"]).len(), 1);
    let source = format!("# Kept as written\nlabel:   Second\n{}", daily_at("09:00", ""));
    site.apply("job.yaml", &source);
    assert_eq!((site.rows(&["versions", "job"]).len(), site.ok(&["export", "job"])), (2, source));
}
