//! `Zone` against a model that resolves each wall-clock time on its own.

use std::collections::BTreeSet;

use downbeat_plugin_api::chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use downbeat_plugin_api::testing::{Tz, zone};
use downbeat_plugin_api::{ClockRules, OnFold, OnGap, WallTimes, Zone};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Zones, each with a year in which its clocks do something awkward.
const AWKWARD: [(Tz, i32); 12] = [
    (Tz::Europe__Paris, 2027),
    (Tz::Europe__Dublin, 2027),
    (Tz::Pacific__Apia, 2011),
    (Tz::Pacific__Kiritimati, 1994),
    // Repeats 23 hours.
    (Tz::Pacific__Kwajalein, 1969),
    (Tz::Australia__Lord_Howe, 2027),
    (Tz::Antarctica__Troll, 2027),
    (Tz::America__St_Johns, 2006),
    (Tz::America__Havana, 2024),
    (Tz::America__Sao_Paulo, 2018),
    (Tz::Africa__Casablanca, 2018),
    // Leaves an offset of -00:44:30.
    (Tz::Africa__Monrovia, 1972),
];

struct Listed(BTreeSet<NaiveDateTime>);

impl WallTimes for Listed {
    fn at_or_before(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        self.0.range(..=wall).next_back().copied()
    }

    fn at_or_after(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        self.0.range(wall..).next().copied()
    }
}

fn changes(zone: &Zone, year: i32) -> Vec<DateTime<Utc>> {
    let new_year = |year| format!("{year}-01-01T00:00:00Z").parse().unwrap();
    zone.clock_changes(new_year(year), new_year(year + 1)).collect()
}

/// Asks chrono-tz, which resolves wall-clock times from its own table of changes.
fn model(tz: Tz, wall: NaiveDateTime, rules: ClockRules) -> Vec<DateTime<Utc>> {
    let found = wall.and_local_timezone(tz).map(|at| at.to_utc());
    match (found.earliest(), found.latest()) {
        (Some(first), Some(second)) if first != second && rules.on_fold == OnFold::Twice => vec![first, second],
        (Some(first), _) => vec![first],
        _ if rules.on_gap == OnGap::Skip => vec![],
        _ => {
            let earlier = TimeDelta::days(2);
            vec![(wall - earlier).and_local_timezone(tz).unwrap().to_utc() + earlier]
        }
    }
}

fn rules() -> impl Strategy<Value = ClockRules> {
    (select(&[OnGap::Shift, OnGap::Skip]), select(&[OnFold::Once, OnFold::Twice]))
        .prop_map(|(on_gap, on_fold)| ClockRules::new(on_gap, on_fold))
}

/// Mostly on a half hour or a millisecond beside it, where the edges are.
fn distance() -> impl Strategy<Value = TimeDelta> {
    let half_hours = prop_oneof![4 => -6..=6i64, 3 => -110..=110i64, 1 => -30_000..=30_000i64];
    let millis = prop_oneof![4 => Just(0), 2 => -1..=1i64, 1 => 0..1_800_000i64];
    (half_hours, millis).prop_map(|(half_hours, millis)| TimeDelta::milliseconds(half_hours * 1_800_000 + millis))
}

fn a_change() -> impl Strategy<Value = (Tz, DateTime<Utc>)> {
    let all = AWKWARD.iter().flat_map(|&(tz, year)| changes(&zone(tz), year).into_iter().map(move |at| (tz, at)));
    select(all.collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_wall_time_stands_for_the_models_instants((tz, change) in a_change(), rules in rules(), distance in distance()) {
        let wall = change.with_timezone(&tz).naive_local() + distance;
        prop_assert_eq!(zone(tz).instants(wall, rules).collect::<Vec<_>>(), model(tz, wall, rules));
    }

    #[test]
    fn searches_find_the_models_slots(
        (tz, change) in a_change(),
        rules in rules(),
        times in prop::collection::vec(distance(), 1..8),
        ends in [distance(), distance()],
        on_a_slot: Index,
    ) {
        let wall = change.with_timezone(&tz).naive_local();
        let times = Listed(times.into_iter().map(|distance| wall + distance).collect());
        let slots: BTreeSet<_> = times.0.iter().flat_map(|wall| model(tz, *wall, rules)).collect();
        let mut ends = ends.map(|distance| change + distance).to_vec();
        ends.extend(slots.iter().nth(on_a_slot.index(slots.len() + 1)));
        let zone = zone(tz);
        for &after in &ends {
            prop_assert_eq!(zone.next_slot(&times, rules, after), slots.iter().copied().find(|slot| *slot > after));
            for &until in &ends {
                let latest = slots.iter().copied().rfind(|slot| after < *slot && *slot <= until);
                prop_assert_eq!(zone.last_slot(&times, rules, after, until), latest);
            }
        }
    }
}

#[test]
fn clock_changes_are_found_to_the_second() {
    let found = |tz, year| changes(&zone(tz), year).iter().map(|at| format!("{at:?}")).collect::<Vec<_>>();
    assert_eq!(found(Tz::Europe__Paris, 2027), ["2027-03-28T01:00:00Z", "2027-10-31T01:00:00Z"]);
    assert_eq!(found(Tz::Africa__Monrovia, 1972), ["1972-01-07T00:44:30Z"]);
    assert!(found(Tz::Asia__Tokyo, 2027).is_empty());
}

#[test]
fn a_clock_change_counts_at_the_end_of_a_span_and_not_at_its_start() {
    let (paris, change) = (zone(Tz::Europe__Paris), "2027-03-28T01:00:00Z".parse().unwrap());
    let hair = TimeDelta::milliseconds(1);
    assert_eq!(paris.clock_changes(change - hair, change).collect::<Vec<_>>(), [change]);
    assert_eq!(paris.clock_changes(change, change + hair).count(), 0);
}
