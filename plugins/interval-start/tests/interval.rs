use downbeat_interval_start as _;
use downbeat_plugin_api::chrono::{DateTime, TimeDelta, Utc};
use downbeat_plugin_api::testing::{Error, Setup, Tz, built_library};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn every(text: &str) -> Setup {
    Setup::linked("interval_start").unwrap().set("every", text).zone(Tz::Europe__Paris)
}

fn at(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn slots_are_those_of_adding_the_interval_over_and_over(
        anchor in 100_000_000_000..4_000_000_000_000i64,
        length in 1_000..=2_592_000_000i64,
        ends in [(-3..20i64, -1..=1i64), (-3..20i64, -1..=1i64)],
    ) {
        let schedule = every(&format!("{length}ms")).anchor(at(anchor)).parse().unwrap();
        let step = |slot: &DateTime<Utc>| Some(*slot + TimeDelta::milliseconds(length));
        let slots = || std::iter::successors(Some(at(anchor)), step).skip(1);
        let [after, until] = ends.map(|(k, beside)| at(anchor + k * length + beside));

        let latest = slots().take_while(|slot| *slot <= until).filter(|slot| *slot > after).last();
        prop_assert_eq!(schedule.last_slot(after, until).unwrap(), latest);
        let coming: Vec<_> = slots().filter(|slot| *slot > after).take(3).collect();
        prop_assert_eq!(schedule.slots(after, 3).unwrap(), coming);
    }

    #[test]
    fn no_text_makes_it_panic(text in "[0-9]{0,22} ?[a-zA-Z0-9.é-]{0,3}|\\PC{0,70}") {
        let outcome = every(&text).parse();
        prop_assert!(!matches!(outcome, Err(Error::Broken(_))), "{outcome:?}");
    }
}

#[test]
fn the_laws_hold_linked_and_loaded() {
    let loaded = Setup::loaded(built_library("downbeat-interval-start"), "interval_start").unwrap();
    for text in ["1s", "1500ms", "13h", "30d"] {
        every(text).parse().unwrap().check_laws().unwrap();
        loaded.clone().set("every", text).parse().unwrap().check_laws().unwrap();
    }
}

#[test]
fn spellings_of_one_length_are_one_schedule() {
    let identity = |text| every(text).parse().unwrap().identity().unwrap();
    for text in ["60m", "3600s", "3600000ms", "1H", "1 hour", "060 min", "PT1H", "59m 60s"] {
        assert_eq!(identity(text), identity("1h"), "{text}");
    }
    assert_ne!(identity("61m"), identity("1h"));
}

#[test]
fn the_summary_keeps_the_unit_that_was_written() {
    let summary = |text| every(text).parse().unwrap().summary().unwrap().unwrap();
    assert_eq!(["5m", "60 Minutes", "1D"].map(summary), ["5m", "60m", "1d"]);
    assert_eq!(["1h 30m", "1.5h", "PT5M", "P1W"].map(summary), ["1h30m", "1h30m", "5m", "1w"]);
}

#[test]
fn a_refusal_says_how_to_mend_it() {
    for (text, words) in [
        ("", "`every: '5m'`"),
        ("5", "has no unit"),
        ("-5m", "is negative"),
        ("0s", "the shortest interval is `1s`"),
        ("999ms", "the shortest interval is `1s`"),
        ("2592000001ms", "the longest interval is `30d`"),
        ("99999999999999999999d", "is too long"),
        ("5w", "`scheduled_start`"),
        ("1mo", "no fixed length"),
        ("P1M", "no fixed length"),
        ("5M", "minutes or months"),
        ("1.5d", "use a smaller unit"),
        ("30m1h", "largest first"),
        ("1.0.5h", "not a duration"),
        ("3,600s", "decimal mark"),
        (&"1".repeat(65), "longer than 64 bytes"),
    ] {
        let error = every(text).parse().unwrap_err();
        assert!(matches!(&error, Error::Refused(problem) if problem.field == "every"), "{text}: {error}");
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
}
