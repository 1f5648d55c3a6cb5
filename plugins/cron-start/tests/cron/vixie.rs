//! The `vixie` dialect, against a model of the daemon, which wakes each minute and looks at the clock.

use downbeat_plugin_api::chrono::{DateTime, Datelike, NaiveDateTime, TimeDelta, Timelike, Utc};
use downbeat_plugin_api::testing::Tz;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::in_paris;

/// A field, and whether it allows a value.
type Field = (&'static str, fn(u32) -> bool);

const MINUTES: [Field; 4] =
    [("30", |it| it == 30), ("*/90", |it| it == 0), ("0,45", |it| it % 45 == 0), ("*/20", |it| it % 20 == 0)];
const HOURS: [Field; 4] = [("2", |it| it == 2), ("*", |_| true), ("0-23", |_| true), ("*/2", |it| it % 2 == 0)];
const DAYS: [Field; 4] =
    [("*", |_| true), ("*/2", |it| it % 2 == 1), ("1-31", |_| true), ("28,31", |it| it == 28 || it == 31)];
const WEEK_DAYS: [Field; 4] =
    [("*", |_| true), ("*/2", |it| it % 2 == 0), ("7", |it| it == 0), ("mon-fri", |it| (1..=5).contains(&it))];

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_slots_are_those_of_the_daemon(
        (minute, hour, day, week_day) in (select(&MINUTES[..]), select(&HOURS[..]), select(&DAYS[..]), select(&WEEK_DAYS[..])),
        from in select(&["2027-03-26T00:00:00Z", "2027-10-29T00:00:00Z"][..]),
    ) {
        let matches = |at: NaiveDateTime| {
            let days = [day.1(at.day()), week_day.1(at.weekday().num_days_from_sunday())];
            let needs_both = day.0.starts_with('*') || week_day.0.starts_with('*');
            minute.1(at.minute()) && hour.1(at.hour()) && if needs_both { days[0] && days[1] } else { days[0] || days[1] }
        };
        let (from, tick) = (from.parse::<DateTime<Utc>>().unwrap(), TimeDelta::minutes(5));
        let wall = |at: DateTime<Utc>| at.with_timezone(&Tz::Europe__Paris).naive_local();
        let (mut seen, mut wanted, until) = (wall(from), Vec::new(), from + TimeDelta::days(4));
        for now in (1..).map(|ticks| from + tick * ticks).take_while(|now| *now <= until) {
            // A job with a fixed time runs for each time that the clock has newly reached or leapt over.
            let mut reached = (1..).map(|ticks| seen + tick * ticks).take_while(|at| *at <= wall(now));
            let is_wild = minute.0.starts_with('*') || hour.0.starts_with('*');
            wanted.extend((if is_wild { matches(wall(now)) } else { reached.any(matches) }).then_some(now));
            seen = seen.max(wall(now));
        }
        let cron = format!("{} {} {} * {}", minute.0, hour.0, day.0, week_day.0);
        let schedule = in_paris(&cron).set("dialect", "vixie").parse().unwrap();
        let forward = schedule.slots(from, wanted.len() + 1).unwrap();
        prop_assert!(forward.iter().take_while(|slot| **slot <= until).eq(&wanted), "{cron}: {forward:?}");
        let last = |until| schedule.last_slot(from, until).unwrap();
        let back: Vec<_> = std::iter::successors(last(until), |slot| last(*slot - TimeDelta::milliseconds(1))).collect();
        prop_assert!(back.iter().rev().eq(&wanted), "{cron}: {back:?}");
    }
}

#[test]
fn the_laws_hold_and_what_crons_differ_on_is_refused() {
    let vixie = |cron| in_paris(cron).set("dialect", "vixie").parse();
    vixie("15,45 2 * * *").unwrap().check_laws().unwrap();
    for cron in ["5/10 * * * *", "0 0 L * *", "0 0 ? * 1", "0 22-2 * * *", "0 0 * * fri-sun"] {
        assert!(vixie(cron).is_err(), "{cron}");
    }
}
