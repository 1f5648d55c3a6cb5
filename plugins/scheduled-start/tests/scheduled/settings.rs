use downbeat_plugin_api::testing::{Error, Setup};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::in_paris;

fn identity(setup: Setup) -> String {
    setup.parse().unwrap().identity().unwrap().unwrap()
}

#[track_caller]
fn assert_refused(setup: Setup, field: &str, words: &str) {
    let error = setup.parse().unwrap_err();
    assert!(matches!(&error, Error::Refused(problem) if problem.field == field), "{setup:?}: {error}");
    assert!(error.to_string().contains(words), "{setup:?}: {error}");
}

#[test]
fn the_summary_is_in_iso_notation_however_it_was_typed() {
    for (first, repeat, summary) in [
        ("2026-11-09T09:00", "P1W", "R/2026-11-09T09:00/P1W"),
        ("2026-11-09 9:00:00", "p1d t12h", "R/2026-11-09T09:00/P1DT12H"),
        ("2026-11-09", "P1M", "R/2026-11-09/P1M"),
        ("2026-11-09", "1 month", "R/2026-11-09/P1M"),
        ("2026-11-09", "1d12h", "R/2026-11-09/P1DT12H"),
        ("2026-12-01T08:00", "", "2026-12-01T08:00"),
        ("2026/12/1  08:00:30", "", "2026-12-01T08:00:30"),
        ("2026-12-01t08:00:00.250000z", "", "2026-12-01T08:00:00.250Z"),
        ("2026-12-01 08:00 UTC", "", "2026-12-01T08:00Z"),
        ("2026-12-01T08:00 -0330", "", "2026-12-01T08:00-03:30"),
        ("2026-12-01T08:00+01", "", "2026-12-01T08:00+01:00"),
    ] {
        assert_eq!(in_paris(first, repeat).parse().unwrap().summary().unwrap().unwrap(), summary);
    }
}

#[test]
fn spellings_of_one_schedule_have_one_identity() {
    let of = |first, repeat| identity(in_paris(first, repeat));
    assert_eq!(of("2026-11-09", "P1W"), of("2026-11-09 00:00:00", "p7d"));
    for (short, iso) in [("1d", "P1D"), ("24h", "PT24H"), ("2w", "P14D"), ("1y 6mo", "P18M"), ("5m", "P0.0DT5.0M0S")] {
        assert_eq!(of("2026-11-09", short), of("2026-11-09", iso), "{short}");
    }
    assert_eq!(of("2026-11-09", "P1Y"), of("2026-11-09", "P12M"));
    assert_eq!(of("2026-11-09", "PT1.5S"), of("2026-11-09", "P0DT0M1,500S"));
    assert_eq!(of("2026-11-09", "PT1H"), identity(in_paris("2026-11-09", "PT60M").set("on_gap", "shift")));
}

#[test]
fn different_schedules_have_different_identities() {
    let daily = || in_paris("2026-11-09T09:00", "P1D");
    for other in [
        daily().set("repeat", "PT24H"),
        daily().set("repeat", ""),
        daily().set("first", "2026-11-09T09:01"),
        daily().set("first", "2026-11-09T09:00+01:00"),
        daily().set("on_gap", "skip"),
        daily().set("on_fold", "twice"),
    ] {
        assert_ne!(identity(other), identity(daily()));
    }
}

#[test]
fn a_refused_first_says_how_to_mend_it() {
    for (first, words) in [
        ("", "`first: '2026-11-09T09:00'`"),
        ("tomorrow", "write `2026-11-09T09:00`"),
        ("2027-01-01T", "write `2026-11-09T09:00`"),
        ("01/02/2027", "which part is the day"),
        ("2027-02-30T09:00", "the calendar does not have"),
        ("2027-01-01T24:00", "the next day's 00:00"),
        ("2027-01-01T23:59:60", "clocks do not show"),
        ("2027-01-01T09:00:00.0001", "finer than a millisecond"),
        ("2027-01-01 9:00 pm", "12-hour clock"),
        ("2027-01-01 09:00 CET", "`timezone`"),
        ("2027-01-01T09:00+24:00", "-23:59 to +23:59"),
        ("1969-12-31", "1970 to 9999"),
        ("10000-01-01", "1970 to 9999"),
        (&"1".repeat(65), "longer than 64 bytes"),
    ] {
        assert_refused(in_paris(first, "P1D"), "first", words);
    }
}

#[test]
fn a_refused_repeat_says_how_to_mend_it() {
    for (repeat, words) in [
        ("weekly", "`P1W`"),
        ("5", "`PT15M`"),
        ("1M", "minutes or months"),
        ("P", "not a duration"),
        ("P1DT", "not a duration"),
        ("P1D1M", "not a duration"),
        ("P1D1D", "not a duration"),
        ("P1 2D", "not a duration"),
        ("P1H", "`PT1H`"),
        ("P0D", "leave `repeat` out"),
        ("PT0.999S", "the shortest is `PT1S`"),
        ("-P1D", "is negative"),
        ("P0.5M", "use a smaller unit"),
        ("P10001Y", "10,000 years"),
        ("P99999999999999999999Y", "10,000 years"),
    ] {
        assert_refused(in_paris("2027-01-01", repeat), "repeat", words);
    }
}

#[test]
fn a_rule_that_hits_every_slot_through_first_gets_a_warning() {
    let warned = |first, repeat| {
        let schedule = in_paris(first, repeat).set("on_gap", "skip").set("on_fold", "twice").parse().unwrap();
        schedule.warnings().unwrap().into_iter().map(|problem| problem.field).collect::<String>()
    };
    assert_eq!(warned("2027-03-28T02:30", "PT1H"), "on_gap");
    assert_eq!(warned("2027-10-31T02:30", "PT5H"), "on_fold");
    assert_eq!(warned("2027-03-28T02:30", "P1D"), "");
    assert_eq!(warned("2027-03-28T03:30", "PT1H"), "");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_text_makes_it_panic(
        first in "2027-01-01([T ][0-9]{1,2}:[0-9]{2}(:[0-9.]{0,13})?[Z+é-]?[0-9:é]{0,5})?|[0-9/T-]{0,14}|\\PC{0,9}",
        repeat in "P([0-9]{1,16}[YMWD]){0,3}(T([0-9.]{1,16}[HMS]){1,3})?|\\PC{0,9}",
    ) {
        for setup in [in_paris(&first, "P1D"), in_paris("2027-01-01", &repeat)] {
            let outcome = setup.parse().and_then(|schedule| schedule.slots(Default::default(), 2));
            prop_assert!(!matches!(outcome, Err(Error::Broken(_))), "{outcome:?}");
        }
    }
}
