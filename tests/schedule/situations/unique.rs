//! One instance at a time.

use serde_json::json;

use super::{PARKS, daily_at, nov, with_job};

#[test]
fn a_slot_is_skipped_until_the_earlier_instance_ends() {
    for ending in ["signal", "cancel"] {
        let site = with_job(&(daily_at("09:00", "unique: true") + PARKS));
        assert_eq!(site.drain_at(&nov("10T09:00")), 1);
        let counts = site.at(&nov("11T09:00")).json(&["drain"]);
        assert_eq!(counts, json!({"started": 0, "skipped": 1, "missed": 0, "failed": 0}));
        site.ok(&[ending, &site.instances("job")[0]["id"].to_string()]);
        assert_eq!((site.drain_at(&nov("11T09:01")), site.drain_at(&nov("12T09:00"))), (0, 1));
        assert_eq!(site.ledger("job"), ["started due", "skipped unique", "started due"]);
    }
}

#[test]
fn with_a_slot_variable_no_slot_is_skipped() {
    let site = with_job(&(daily_at("09:00", "unique: true, slot_variable: day") + PARKS));
    assert_eq!((site.drain_at(&nov("10T09:00")), site.drain_at(&nov("11T09:00"))), (1, 1));
}

#[test]
fn slots_of_one_drain_see_each_other() {
    let site = with_job(&(daily_at("09:00", "unique: true, on_missed: all") + PARKS));
    assert_eq!(site.drain_at(&nov("12T09:00")), 1);
    assert_eq!(site.ledger("job"), ["started due", "skipped unique", "skipped unique"]);
}

#[test]
fn a_start_by_hand_counts_if_its_tenant_and_data_are_equal() {
    let site = with_job(&(daily_at("09:00", "unique: true, slot_variable: day") + PARKS));
    let for_day = |day: &str| json!({"day": nov(day)}).to_string();
    site.ok(&["start", "job", "--data", &for_day("10T09:00"), "--tenant", "acme"]);
    site.ok(&["start", "job", "--data", &for_day("11T09:00")]);
    assert_eq!((site.drain_at(&nov("10T09:00")), site.drain_at(&nov("11T09:00"))), (1, 0));
}

#[test]
fn a_unique_start_by_hand_compares_data_by_value() {
    let site = with_job(&(daily_at("09:00", "") + PARKS));
    site.ok(&["start", "job", "--data", r#"{"a": 1, "b": {"c": 2, "d": 3}}"#]);
    site.refused(&["start", "job", "--unique", "--data", r#"{"b":{"d":3,"c":2},"a":1}"#]);
    site.ok(&["start", "job", "--unique", "--data", r#"{"a": 2, "b": {"c": 2, "d": 3}}"#]);
    assert_eq!(site.instances("job").len(), 2);
}
