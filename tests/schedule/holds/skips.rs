//! Passing over one slot.

use serde_json::json;

use super::{daily, jan, site_with, why};
use crate::harness::served::Served;
use crate::harness::site::{Site, assert_says, column, starting};

#[test]
fn the_next_slot_is_skipped_once_however_often_that_is_asked_and_is_shown_everywhere() {
    let site = site_with(&daily("06:00", "jitter: 5m"));
    assert_eq!(site.json(&["skip", "job", "--note", "stocktaking"])["changed"], true);
    let again = json!({"workflow": "job", "slot": jan("01T06:00"), "skipped": true, "changed": false,
        "note": "stocktaking", "next_slot": jan("02T06:00")});
    assert_eq!(site.json(&["skip", "job"]), again);
    assert_eq!(site.rows(&["list"])[0]["skips"], json!([{"slot": jan("01T06:00"), "note": "stocktaking"}]));
    assert_says(&site.ok(&["list"]), &["skips 2027-01-01T06:00:00+00:00 (stocktaking)"]);
    assert_says(&site.ok(&["status"]), &["job skips 2027-01-01T06:00", "Nothing needs attention"]);
    let next = site.rows(&["next", "job"]);
    assert_eq!([&next[0]["held"], &next[1]["held"]], [&json!("skipped"), &json!(null)]);
    assert_says(&why(&site, "2027-01-01"), &["skipped: ", "will be skipped", "stocktaking"]);

    let counts = site.at(&jan("01T06:00")).json(&["drain"]);
    assert_eq!(counts, json!({"started": 0, "skipped": 1, "missed": 0, "failed": 0}));
    assert_says(&why(&site, "2027-01-01"), &["was skipped", "stocktaking"]);
    assert_eq!(site.drain_at(&jan("02T06:00")), 1);
    assert_eq!(site.ledger("job"), ["skipped by_hand", "started due"]);
    assert_eq!(site.json(&["status"])["holds"], json!([]));
}

#[test]
fn a_skip_is_undone_until_its_slot_has_come() {
    let site = site_with(&daily("06:00", "on_missed: all"));
    for slot in ["06:00", "2027-01-02", "Sun 3 Jan 2027, 06:00"] {
        site.ok(&["skip", "job", "--slot", slot]);
    }
    assert_says(&site.ok(&["skip", "job", "--undo", "--slot", "2027-01-03"]), &["no longer skips 2027-01-03"]);
    site.at(&jan("01T07:00"));
    assert_says(&site.refused(&["skip", "job", "--undo", "--slot", "2027-01-01T06:00"]), &["has passed"]);
    assert_says(&site.ok(&["skip", "job", "--undo"]), &["no longer skips 2027-01-02"]);
    assert_says(&site.refused(&["skip", "job", "--undo"]), &["skips no coming slot"]);
    site.drain_at(&jan("03T07:00"));
    assert_eq!(site.ledger("job"), ["skipped by_hand", "started due", "started due"]);
}

#[test]
fn a_time_that_names_no_one_coming_slot_is_refused() {
    let site = site_with(&starting("interval_start", "every: 6h"));
    for (slot, said) in [
        ("2027-01-02T07:00", "is no coming slot of `job`; the next is 2027-01-02T12:00"),
        ("2027-01-02", "several slots"),
        ("2026-12-31T06:00", "has passed"),
        ("soon", "is not a time"),
    ] {
        assert_says(&site.refused(&["skip", "job", "--slot", slot]), &[said]);
    }
    assert_says(&site.refused(&["skip", "notify"]), &["has no schedule"]);
    site.ok(&["disable", "job"]);
    assert_says(&site.refused(&["skip", "job"]), &["is disabled"]);
    assert_eq!(site.rows(&["list"])[0]["skips"], json!([]));
}

#[test]
fn a_skip_holds_for_each_trigger_that_has_the_slot() {
    let site = site_with(&format!("{}  n_often: {{type: interval_start, config: {{every: 6h}}}}", daily("06:00", "")));
    site.ok(&["skip", "job"]);
    assert_eq!(site.drain_at(&jan("01T06:00")), 0);
    assert_eq!(site.drain_at(&jan("01T12:00")), 1);
    assert_eq!(site.ledger("job"), ["skipped by_hand", "skipped by_hand", "started due"]);
}

#[test]
fn a_skip_outlasts_an_edit_as_long_as_its_time_is_a_slot() {
    let site = site_with(&daily("06:00", ""));
    site.ok(&["skip", "job"]);
    site.apply("job.yaml", &starting("interval_start", "every: 3h").replace("n_start", "n_renamed"));
    assert_eq!([site.drain_at(&jan("01T03:00")), site.drain_at(&jan("01T06:00"))], [1, 0]);

    site.ok(&["skip", "job"]);
    site.write("job.yaml", daily("10:00", ""));
    assert_says(&site.expect(0, &["apply", "job.yaml"]).stderr, &["09:00:00+00:00 is no longer a slot"]);
    assert_eq!(site.rows(&["list"])[0]["skips"], json!([]));
    assert_eq!(site.drain_at(&jan("01T10:00")), 1);
}

#[test]
fn a_skipped_slot_is_cut_out_of_a_missed_stretch_and_no_backfill_starts_it() {
    let site = site_with(&daily("06:00", ""));
    site.ok(&["skip", "job", "--slot", "2027-01-03"]);
    let backfill = ["backfill", "job", "--from", "2027-01-03", "--to", "2027-01-03"];
    assert_eq!(site.at(&jan("05T07:00")).json(&backfill)["spent"], 1, "before any drain");
    site.ok(&["drain"]);
    assert_eq!(site.ledger("job"), ["missed superseded", "skipped by_hand", "missed superseded", "started due"]);
    let slots = ["05T06:00", "04T06:00", "03T06:00", "02T06:00"].map(jan);
    assert_eq!(column(&site.rows(&["slots", "job"]), "slot"), slots);
    assert_eq!(site.json(&backfill)["spent"], 1);
    site.ok(&[&backfill[..], &["--again"]].concat());
    assert_eq!(site.started("job"), ["05T06:00", "03T06:00"].map(jan));
}

#[test]
fn a_skipped_slot_that_no_drain_met_in_time_raises_no_alert() {
    let site = site_with(&daily("06:00", "on_missed: skip"));
    site.ok(&["skip", "job"]);
    site.drain_at(&jan("01T20:00"));
    assert_eq!(site.ledger("job"), ["skipped by_hand"]);
    assert!(site.instances("notify").is_empty());
}

#[test]
fn a_skip_is_recorded_when_its_slot_passes_in_a_disable() {
    let site = site_with(&daily("06:00", ""));
    site.ok(&["skip", "job"]);
    site.ok(&["disable", "job"]);
    site.at(&jan("03T00:00")).ok(&["enable", "job"]);
    assert_eq!(site.ledger("job"), ["skipped by_hand", "missed disabled"]);
}

#[test]
fn a_skip_of_a_slot_that_started_before_the_clock_went_back_is_refused_and_stops_no_drain() {
    let site = site_with(&daily("06:00", ""));
    site.drain_at(&jan("01T06:00"));
    site.drain_at(&jan("01T01:00"));
    assert!(site.refused(&["skip", "job"]).contains("while the clock was ahead"));
    // The command finds no row for the slot, and the drain does.
    site.tamper("UPDATE ledger SET slot = slot - 1");
    site.ok(&["skip", "job"]);
    site.tamper("UPDATE ledger SET slot = slot + 1");
    assert_eq!(site.drain_at(&jan("02T06:00")), 1);
    assert_eq!(site.ledger("job"), ["started due", "started due"]);
}

#[test]
fn a_copy_carries_skips_and_the_ends_of_holds() {
    let site = site_with(&daily("06:00", "on_missed: all"));
    site.ok(&["skip", "job", "--slot", "2027-01-03"]);
    site.ok(&["disable", "job", "--until", "2027-01-02"]);
    site.ok(&["pause", "--until", "2027-01-03"]);
    site.ok(&["copy", "--to", "copy.db"]);
    site.at(&jan("04T07:00")).ok(&["--store", "copy.db", "drain"]);
    let ledger = site.rows(&["--store", "copy.db", "slots", "job"]);
    assert_eq!(column(&ledger, "cause"), ["due", "by_hand", "due", "disabled"]);
}

#[test]
fn a_request_that_comes_twice_skips_one_slot() {
    let served = Served::of(Site::new(), &[]);
    served.site.apply("job.yaml", &starting("interval_start", "every: 1d"));
    let key = served.key("admin");
    let skip = |body| served.call("POST /api/v1/workflows/job/skip", &key, Some(body));
    let first = skip(json!({"note": "mine"})).1;
    assert_eq!(skip(json!({"note": "mine"})).1["slot"], first["slot"]);
    assert_eq!(skip(json!({"slot": first["slot"], "note": "theirs", "only_if_new": true})).0, 409);
    let skips = || served.call("GET /api/v1/workflows/job", &key, None).1["skips"].clone();
    assert_eq!(skips(), json!([{"slot": first["slot"], "note": "mine"}]));
    for changed in [true, false] {
        assert_eq!(skip(json!({"slot": first["slot"], "undo": true})).1["changed"], changed);
    }
    assert_eq!(skips(), json!([]));
}
