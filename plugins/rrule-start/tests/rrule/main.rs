use downbeat_plugin_api::chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use downbeat_plugin_api::testing::{Error, Setup, Tz, built_library};
use downbeat_rrule_start as _;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn rule(first: &str, rule: &str) -> Setup {
    Setup::linked("rrule_start").unwrap().set("first", first).set("rrule", rule).zone(Tz::Europe__Paris)
}

fn slots(setup: Setup, after: &str, count: usize) -> Vec<String> {
    let slots = setup.parse().unwrap().slots(after.parse().unwrap(), count).unwrap();
    slots.iter().map(|slot| slot.format("%FT%R%:z").to_string()).collect()
}

/// `dateutil_cases.py` made the cases, with python-dateutil 4.0.
#[test]
fn forward_and_back_the_times_are_those_of_dateutil() {
    for case in include_str!("dateutil.tsv").lines() {
        let [first, text, times] = case.splitn(3, '\t').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let time = |text| NaiveDateTime::parse_from_str(text, "%Y%m%d%H%M").unwrap().and_utc();
        let (times, parsed): (Vec<_>, _) =
            (times.split_whitespace().map(time).collect(), rule(first, text).zone(Tz::UTC).parse());
        let Some(last) = times.last() else {
            assert!(parsed.is_err(), "{case}");
            continue;
        };
        let schedule = parsed.unwrap_or_else(|error| panic!("{case}: {error}"));
        assert_eq!(schedule.slots(DateTime::UNIX_EPOCH, 12).unwrap(), times, "{case}");
        let before = |until: DateTime<Utc>| schedule.last_slot(DateTime::UNIX_EPOCH, until).unwrap();
        let back: Vec<_> =
            std::iter::successors(before(*last), |slot| before(*slot - TimeDelta::milliseconds(1))).collect();
        assert!(back.iter().rev().eq(&times), "{case}: {back:?}");
    }
}

#[test]
fn the_usual_business_rules_hold_years_after_their_first_date() {
    let last_working_day = rule("2016-01-29T18:00", "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1");
    assert_eq!(
        slots(last_working_day, "2027-01-01T00:00:00Z", 3),
        ["2027-01-29T18:00+01:00", "2027-02-26T18:00+01:00", "2027-03-31T18:00+02:00"]
    );
    let other_tuesday = rule("2017-01-03 09:00", "rrule:freq=weekly; interval=2; byday=tu;");
    assert_eq!(slots(other_tuesday, "2027-01-01T00:00:00Z", 2), ["2027-01-05T09:00+01:00", "2027-01-19T09:00+01:00"]);
}

/// The 28 years from 2027 have every kind of year before and after every other that it can meet.
#[test]
fn a_week_at_a_years_edge_has_the_days_that_iso_8601_gives_it() {
    let first = NaiveDate::from_ymd_opt(2027, 1, 1).unwrap();
    let weeks_in = |year| NaiveDate::from_ymd_opt(year, 12, 28).unwrap().iso_week().week().cast_signed();
    for number in [1, 2, 52, 53, -1, -2, -52, -53] {
        let is_in_week = |day: &NaiveDate| {
            let week = day.iso_week().week().cast_signed();
            number == week || number == week - weeks_in(day.iso_week().year()) - 1
        };
        let wanted: Vec<_> = first.iter_days().take_while(|day| day.year() < 2056).filter(is_in_week).collect();
        let schedule = rule("2027-01-01", &format!("FREQ=YEARLY;BYWEEKNO={number}")).zone(Tz::UTC).parse().unwrap();
        let slots = schedule.slots(DateTime::UNIX_EPOCH, wanted.len()).unwrap();
        assert_eq!(slots.iter().map(DateTime::date_naive).collect::<Vec<_>>(), wanted, "week {number}");
    }
}

#[test]
fn week_numbers_combine_with_the_other_parts() {
    for (parts, wanted) in [
        ("BYWEEKNO=52;BYDAY=SA", &["2039-01-01", "2039-12-31", "2040-12-29"][..]),
        ("BYWEEKNO=52;BYSETPOS=1", &["2038-12-27", "2039-01-01", "2040-01-01"]),
        ("BYWEEKNO=52;BYYEARDAY=1,-1;COUNT=2", &["2038-12-31", "2039-01-01"]),
        ("BYWEEKNO=1;BYDAY=SU;WKST=SU;INTERVAL=2", &["2040-01-01", "2040-12-30", "2044-01-03"]),
    ] {
        let slots = slots(rule("2038-06-01T09:00", &format!("FREQ=YEARLY;{parts}")), "2027-01-01T00:00:00Z", 3);
        assert_eq!(slots.iter().map(|slot| &slot[..10]).collect::<Vec<_>>(), wanted, "{parts}");
    }
}

#[test]
fn a_week_number_with_no_day_is_warned_of() {
    let warnings = |text| rule("2027-03-08T09:00", text).parse().unwrap().warnings().unwrap();
    assert!(warnings("FREQ=YEARLY;BYWEEKNO=10")[0].message.contains("all seven days"));
    assert_eq!(warnings("FREQ=YEARLY;BYWEEKNO=10;BYDAY=MO"), []);
    assert_eq!(warnings("FREQ=YEARLY"), []);
}

#[test]
fn clock_changes_follow_the_zone_rules() {
    let daily = || rule("2027-01-01T02:30", "FREQ=DAILY");
    assert_eq!(slots(daily(), "2027-03-27T12:00:00Z", 1), ["2027-03-28T03:30+02:00"]);
    assert_eq!(slots(daily().set("on_gap", "skip"), "2027-03-27T12:00:00Z", 1), ["2027-03-29T02:30+02:00"]);
    assert_eq!(slots(daily(), "2027-10-30T12:00:00Z", 2), ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]);
    assert_eq!(slots(daily().set("on_fold", "twice"), "2027-10-31T00:45:00Z", 1), ["2027-10-31T02:30+01:00"]);
    assert_eq!(
        slots(rule("2027-01-01T09:00+01:00", "FREQ=DAILY"), "2027-07-01T00:00:00Z", 1),
        ["2027-07-01T09:00+01:00"]
    );
}

#[test]
fn until_is_a_day_a_wall_time_or_an_instant() {
    for (until, count) in [("20270103", 3), ("20270103T090000", 3), ("20270103T080000", 2), ("20270103T080000Z", 3)] {
        let setup = rule("2027-01-01T09:00", &format!("FREQ=DAILY;UNTIL={until}"));
        assert_eq!(slots(setup, "2026-01-01T00:00:00Z", 9).len(), count, "{until}");
    }
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_its_cause() {
    for (text, cause) in [
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "names no time"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=MO", "names no time"),
        ("FREQ=HOURLY;BYMINUTE=0;BYSETPOS=2", "names no time"),
        ("FREQ=MINUTELY;INTERVAL=2;BYMINUTE=1", "names no time"),
        ("FREQ=DAILY;UNTIL=20200101", "names no time"),
        ("FREQ=DAILY;COUNT=10001", "from 1 to 10000"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20280101", "both"),
        ("FREQ=WEEKLY;BYDAY=2TU", "needs `FREQ=MONTHLY`"),
        ("FREQ=MONTHLY;BYDAY=9TU", "larger than"),
        ("FREQ=DAILY;INTERVAL=0", "is 0"),
        ("FREQ=DAILY;BYDAYS=MO", "`BYDAYS=MO` is not a part"),
        ("FREQ=DAILY;BYHOUR=1 2", "1 2"),
        ("DTSTART:20270101T090000Z RRULE:FREQ=DAILY", "`first`"),
        ("BYDAY=MO", "FREQ"),
        ("FREQ=MONTHLY;BYDAY=€", "`BYDAY=€` is not a part"),
        ("FREQ=MONTHLY;BYDAY=1TU,-0MO", "`BYDAY` is 0"),
    ] {
        let error = rule("2027-01-01T09:00", text).parse().err().unwrap_or_else(|| panic!("{text} is accepted"));
        assert!(!matches!(error, Error::Broken(_)) && error.to_string().contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_rule_is_said_in_words() {
    for (text, words) in [
        ("FREQ=MINUTELY;BYMONTH=12;BYHOUR=9;BYMINUTE=5", "Every day in December at 09:05"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;COUNT=6", "Every other week on Tuesday at 09:00, 6 times"),
        (
            "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
            "Every month on Monday to Friday at 09:00, but only the last of these",
        ),
        ("FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", "Every year in November on the 4th Thursday at 09:00"),
    ] {
        assert_eq!(rule("2027-01-01T09:00", text).parse().unwrap().in_words().unwrap().unwrap(), words);
    }
}

#[test]
fn the_laws_hold_through_the_library() {
    for text in ["FREQ=HOURLY;INTERVAL=5", "FREQ=MONTHLY;BYDAY=-1SU;BYHOUR=2;BYMINUTE=30", "FREQ=SECONDLY;COUNT=50"] {
        let setup =
            Setup::loaded(built_library("downbeat_rrule_start"), "rrule_start").unwrap().zone(Tz::Europe__Paris);
        setup.set("first", "2026-03-01T09:00").set("rrule", text).parse().unwrap().check_laws().unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_makes_it_panic(
        text in "FREQ=(YEAR|MONTH|WEEK|DAI|HOUR|MINUTE)LY(;(INTERVAL|BYHOUR|BYMONTH|BYSETPOS|BYWEEKNO|BYDAY|UNTIL)=-?[0-9]{0,5}(MO|é)?){0,2}|\\PC{0,30}",
        first in "(1970-01-01|2027-06-15|9999-12-31)T23:59",
    ) {
        let outcome = rule(&first, &text).parse().and_then(|it| it.slots(DateTime::UNIX_EPOCH, 2));
        prop_assert!(!matches!(outcome, Err(Error::Broken(_))), "{outcome:?}");
    }
}
