use std::collections::BTreeSet;

use downbeat_plugin_api::chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use downbeat_plugin_api::testing::{Setup, Tz, built_library, zone};
use downbeat_plugin_api::{ClockRules, OnFold, OnGap};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::in_paris;

/// Wall-clock times at which a clock change begins.
const CHANGES: [(Tz, &str); 7] = [
    (Tz::Europe__Paris, "2027-03-28T02:00:00"),
    (Tz::Europe__Paris, "2027-10-31T02:00:00"),
    (Tz::Pacific__Apia, "2011-12-30T00:00:00"),
    (Tz::Australia__Lord_Howe, "2027-10-03T02:00:00"),
    (Tz::Australia__Lord_Howe, "2027-04-04T01:30:00"),
    (Tz::Antarctica__Troll, "2027-10-31T01:00:00"),
    (Tz::America__Sao_Paulo, "2018-11-04T00:00:00"),
];

fn add_months(wall: NaiveDateTime, months: i64) -> NaiveDateTime {
    let months = wall.year() * 12 + wall.month0() as i32 + months as i32;
    let date = (1..=wall.day()).rev().find_map(|day| NaiveDate::from_ymd_opt(months / 12, months as u32 % 12 + 1, day));
    date.unwrap().and_time(wall.time())
}

fn coming(setup: Setup, after: &str, count: usize) -> Vec<String> {
    setup.parse().unwrap().slots(after.parse().unwrap(), count).unwrap().iter().map(DateTime::to_rfc3339).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn slots_are_those_of_trying_every_k(
        (tz, change) in select(&CHANGES),
        (months, days, minutes) in (select(&[0, 0, 0, 1, 3, 12]), select(&[0i64, 0, 1, 1, 7]), select(&[0, 0, 30, 780, 1500]))
            .prop_filter("a repeat has a length", |repeat| *repeat != (0, 0, 0)),
        (lead, half_hours) in (0..4i64, -2..5i64),
        (skip, twice) in any::<(bool, bool)>(),
        ends in any::<[(Index, bool); 2]>(),
    ) {
        // So that an early term lands on or beside the change.
        let change: NaiveDateTime = change.parse().unwrap();
        let first = add_months(change - TimeDelta::days(lead * days), -lead * months) + TimeDelta::minutes(30 * half_hours);
        let schedule = in_paris(&first.to_string(), &format!("P{months}M{days}DT{minutes}M"))
            .zone(tz)
            .set("on_gap", if skip { "skip" } else { "shift" })
            .set("on_fold", if twice { "twice" } else { "once" })
            .parse()
            .unwrap();
        let rules = ClockRules::new(if skip { OnGap::Skip } else { OnGap::Shift }, if twice { OnFold::Twice } else { OnFold::Once });
        let term = |k| {
            let wall = add_months(first, k * months) + TimeDelta::days(k * days);
            zone(tz).instants(wall, rules).map(move |at| at + TimeDelta::minutes(k * minutes))
        };
        let slots: Vec<DateTime<Utc>> = (0..60).flat_map(term).collect::<BTreeSet<_>>().into_iter().take(30).collect();

        prop_assert_eq!(schedule.slots(DateTime::UNIX_EPOCH, 30).unwrap(), &slots[..]);
        if !slots.is_empty() {
            let [after, until] = ends.map(|(at, before)| *at.get(&slots) - TimeDelta::milliseconds(before.into()));
            let latest = slots.iter().copied().rfind(|slot| after < *slot && *slot <= until);
            prop_assert_eq!(schedule.last_slot(after, until).unwrap(), latest);
        }
    }

    #[test]
    fn the_estimate_of_k_holds_for_millennia(day in 1..=31u32, months in 1..14i64, days in 0..3i64, k in 1..6000i64) {
        let first = NaiveDate::from_ymd_opt(2027, 1, day).unwrap().and_hms_opt(9, 0, 0).unwrap();
        let schedule = in_paris(&format!("{first}Z"), &format!("P{months}M{days}D")).parse().unwrap();
        let slot = |k| (add_months(first, k * months) + TimeDelta::days(k * days)).and_utc();
        let just_before = slot(k) - TimeDelta::milliseconds(1);
        prop_assert_eq!(schedule.last_slot(DateTime::UNIX_EPOCH, slot(k)).unwrap(), Some(slot(k)));
        prop_assert_eq!(schedule.last_slot(DateTime::UNIX_EPOCH, just_before).unwrap(), Some(slot(k - 1)));
        prop_assert_eq!(schedule.slots(just_before, 1).unwrap(), [slot(k)]);
    }
}

#[test]
fn the_laws_hold_linked_and_loaded() {
    let loaded = Setup::loaded(built_library("downbeat-scheduled-start"), "scheduled_start").unwrap();
    for repeat in ["", "PT1S", "PT13H", "P1D", "P1DT1H", "P1M", "P1Y1M1W1DT1H1M1.5S", "P10000Y", "PT87000000H"] {
        for first in ["2026-03-29T02:30", "1970-01-01", "9999-12-31T23:59:59.999-01:00"] {
            in_paris(first, repeat).set("on_gap", "skip").parse().unwrap().check_laws().unwrap();
        }
        let setup = loaded.clone().set("first", "2026-10-25T02:30").set("repeat", repeat).set("on_fold", "twice");
        setup.zone(Tz::Europe__Paris).parse().unwrap().check_laws().unwrap();
    }
}

#[test]
fn a_month_stops_at_its_last_day_and_returns_to_the_31st() {
    let slots = coming(in_paris("2027-01-31T09:00", "P1M"), "2027-02-01T00:00:00Z", 3);
    assert_eq!(slots, ["2027-02-28T09:00:00+01:00", "2027-03-31T09:00:00+02:00", "2027-04-30T09:00:00+02:00"]);
}

#[test]
fn an_offset_is_kept_for_every_slot() {
    let slots = coming(in_paris("2027-03-27T09:00+01:00", "P1D"), "2027-01-01T00:00:00Z", 2);
    assert_eq!(slots, ["2027-03-27T09:00:00+01:00", "2027-03-28T09:00:00+01:00"]);
}

#[test]
fn a_single_start_has_one_slot() {
    assert_eq!(coming(in_paris("2026-12-01", ""), "2026-01-01T00:00:00Z", 5), ["2026-12-01T00:00:00+01:00"]);
}
