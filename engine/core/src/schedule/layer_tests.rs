//! Bounds, working days and jitter, together and across clock changes, against a model that looks at every slot.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime};
use downbeat_plugin_api::ClockRules;
use proptest::prelude::*;

use super::due::jitter;
use super::*;
use crate::base::zones::Zones;
use crate::model::{Otherwise, day_of};

const MINUTE: i64 = 60_000;

/// Each has a clock change that day: plain ones, at midnight, of half an hour, and of a whole day.
const CHANGES: [(&str, &str); 9] = [
    ("Europe/Paris", "2027-03-28"),
    ("Europe/Paris", "2027-10-31"),
    ("Asia/Jerusalem", "2027-03-26"),
    ("America/Santiago", "2025-09-07"),
    ("America/Santiago", "2025-04-06"),
    ("America/Nuuk", "2025-03-29"),
    ("Africa/Cairo", "2025-10-30"),
    ("Australia/Lord_Howe", "2027-04-04"),
    ("Pacific/Apia", "2011-12-30"),
];

fn instant(zone: &Zone, wall: NaiveDateTime) -> i64 {
    zone.instants(wall, ClockRules::default()).next().unwrap().timestamp_millis()
}

/// Minutes from the change's midnight. Many lie in the hours of the night, where clocks change.
fn minutes() -> impl Strategy<Value = i64> {
    (-9..9_i64, prop_oneof![3 => -4..10_i64, 1 => 0..48_i64]).prop_map(|(day, half_hours)| day * 1440 + half_hours * 30)
}

proptest! {
    #![proptest_config(crate::base::seeded(600))]

    #[test]
    fn the_layers_give_the_models_slots(
        (zone, date) in prop::sample::select(&CHANGES[..]),
        slots in prop::collection::btree_set(minutes(), 0..40),
        (from, until) in (prop::option::of(minutes()), prop::option::of(minutes())),
        weekdays in 1..128_u8,
        off in prop::collection::vec((-9..9_i32, 0..3_i32), 0..4),
        otherwise in prop::sample::select(&[Otherwise::Skip, Otherwise::Next, Otherwise::Previous][..]),
        spans in prop::collection::vec((minutes(), minutes(), -1..=1_i64), 8),
    ) {
        static ZONES: std::sync::LazyLock<Zones> = std::sync::LazyLock::new(Zones::newest);
        let (clock, date) = (ZONES.get(zone).unwrap(), date.parse::<NaiveDate>().unwrap());
        let at = |minutes: i64| instant(&clock, date.into()) + minutes * MINUTE;
        let off: Vec<_> = off.iter().map(|(first, more)| (day_of(date) + first, day_of(date) + first + more)).collect();
        let is_working = |date: &NaiveDate| {
            weekdays >> date.weekday().num_days_from_monday() & 1 == 1
                && !off.iter().any(|(first, last)| (*first..=*last).contains(&day_of(*date)))
        };
        let mut model: BTreeMap<i64, Vec<i64>> = BTreeMap::new();
        for slot in slots.iter().filter(|it| from.is_none_or(|from| from <= **it) && until.is_none_or(|until| **it <= until)) {
            let wall = clock.wall_time(Time(at(*slot)).utc());
            let date = match otherwise {
                _ if is_working(&wall.date()) => Some(wall.date()),
                Otherwise::Skip => None,
                Otherwise::Next => (1..).map(|days| wall.date() + Days::new(days)).find(is_working),
                Otherwise::Previous => (1..).map(|days| wall.date() - Days::new(days)).find(is_working),
            };
            let lands = date.map(|date| if date == wall.date() { at(*slot) } else { instant(&clock, date.and_time(wall.time())) });
            lands.into_iter().for_each(|lands| model.entry(lands).or_default().push(at(*slot)));
        }

        let inner: BTreeSet<_> = slots.iter().map(|minutes| at(*minutes)).collect();
        let bounded = Bounded { inner, from: from.map(at).map(Time), until: until.map(at).map(Time) };
        let days = WorkingDays::new(weekdays, off.clone(), otherwise);
        let calendar = Calendar { inner: &bounded, days: &days, clock: &clock };
        let forward = std::iter::successors(calendar.next(Time(0)).unwrap(), |slot| calendar.next(slot.at).unwrap());
        let sources = |slot| calendar.sources(slot).unwrap().iter().map(|source| source.at.0).collect();
        prop_assert_eq!(&forward.map(|slot| (slot.at.0, sources(slot))).collect::<BTreeMap<_, Vec<_>>>(), &model);

        let last = |after, until| calendar.last(Time(after), Time(until)).unwrap().map(|slot| slot.at.0);
        let back: Vec<_> = std::iter::successors(last(0, at(100 * 1440)), |slot| last(0, slot - 1)).collect();
        prop_assert_eq!(back, model.keys().rev().copied().collect::<Vec<_>>());
        prop_assert_eq!([last(0, i64::MIN), last(i64::MIN, i64::MAX)], [None, model.keys().last().copied()]);
        for (after, until) in spans.iter().map(|(after, until, nudge)| (at(*after) + nudge, at(*until) - nudge)) {
            prop_assert_eq!(last(after, until), model.keys().copied().rfind(|slot| after < *slot && *slot <= until));
            let next = calendar.next(Time(after)).unwrap().map(|slot| slot.at.0);
            prop_assert_eq!(next, model.keys().copied().find(|slot| *slot > after));
        }
    }
}

#[test]
fn jitter_is_fixed_and_spread() {
    let five_minutes = Millis(5 * MINUTE);
    let minute = |number: i32| jitter(&format!("job{number}"), Time(0), five_minutes).0 / MINUTE;
    for wanted in 0..5 {
        assert!((150..250).contains(&(0..1000).filter(|number| minute(*number) == wanted).count()));
    }
    assert_eq!(jitter("report", Time(1_798_783_200_000), five_minutes), Millis(169_341));
}
