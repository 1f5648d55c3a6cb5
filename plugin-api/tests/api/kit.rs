//! The kit must pass a sound start type, and catch each way of breaking a law.

use downbeat_plugin_api::chrono::{DateTime, TimeDelta, Timelike, Utc};
use downbeat_plugin_api::testing::{Error, Setup, Tz};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, Zone, register};

/// Due on the hour, but for its flaw.
struct Hourly {
    flaw: String,
    zone: Zone,
}

fn hour_of(at: DateTime<Utc>) -> DateTime<Utc> {
    DateTime::from_timestamp(at.timestamp().div_euclid(3600) * 3600, 0).unwrap()
}

impl ScheduledStartType for Hourly {
    const ID: &'static str = "hourly_start";
    const LABEL: &'static str = "Start on the hour";

    fn fields() -> Vec<Field> {
        vec![Field::text("flaw", "Flaw").required()]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        match settings.text("flaw")? {
            "refuses" => Err(Problem::new("flaw", "is refused").help("mend it")),
            "panics in parse" => panic!("no schedule"),
            flaw => Ok(Self { flaw: flaw.into(), zone: settings.zone().clone() }),
        }
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let (slot, hour) = (hour_of(until), TimeDelta::hours(1));
        match self.flaw.as_str() {
            "includes the start" => return Some(slot).filter(|slot| *slot >= after),
            "gives up on long spans" if until - after > TimeDelta::days(400) => return None,
            "panics" if until.minute() == 59 => panic!("no slot"),
            _ => {}
        }
        let second_pass = self.zone.wall_time(slot) == self.zone.wall_time(slot - hour);
        Some(if self.flaw == "looks back past a fold" && second_pass { slot - hour } else { slot })
            .filter(|slot| *slot > after)
    }

    fn next_slot(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match self.flaw.as_str() {
            "stands still" => Some(hour_of(after)),
            "leaps" => Some(hour_of(after) + TimeDelta::hours(2)),
            "ends early" => None,
            _ => Some(hour_of(after) + TimeDelta::hours(1)),
        }
    }
}

register!(Hourly);

fn hourly(flaw: &str) -> Setup {
    Setup::linked("hourly_start").unwrap().set("flaw", flaw).zone(Tz::Europe__Paris)
}

#[track_caller]
fn assert_caught(flaw: &str, words: &str) {
    let error = hourly(flaw).parse().and_then(|schedule| schedule.check_laws()).unwrap_err();
    assert!(matches!(&error, Error::Broken(what) if what.contains(words)), "{error}");
}

#[test]
fn a_sound_start_type_passes() {
    hourly("none").parse().unwrap().check_laws().unwrap();
}

#[test]
fn an_answer_outside_the_span_is_caught() {
    assert_caught("includes the start", "outside the span");
    assert_caught("stands still", "outside the span");
}

#[test]
fn walks_that_differ_are_caught() {
    assert_caught("leaps", "walks back another way");
    assert_caught("ends early", "walks back another way");
}

#[test]
fn an_answer_that_depends_on_the_span_is_caught() {
    assert_caught("gives up on long spans", "when a span is split");
}

#[test]
fn a_flaw_that_shows_only_in_a_fold_is_caught() {
    assert_caught("looks back past a fold", "2026-10-25T01:00:00Z");
    hourly("looks back past a fold").zone(Tz::UTC).parse().unwrap().check_laws().unwrap();
}

#[test]
fn a_panic_is_reported_with_its_place() {
    assert_caught("panics", "panicked: no slot at ");
    assert_caught("panics in parse", "panicked: no schedule at ");
}

#[test]
fn settings_are_refused_as_a_host_refuses_them() {
    let refusal = |setup: Setup| match setup.parse() {
        Err(Error::Refused(problem)) => problem.to_string(),
        other => panic!("{other:?}"),
    };
    assert_eq!(refusal(hourly("refuses")), "`flaw`: is refused (mend it)");
    assert_eq!(refusal(hourly("")), "`flaw`: needs a value");
    assert_eq!(refusal(hourly("none").set("flow", 1)), "`flow`: is not one of the start type's own settings");
}

#[test]
fn a_start_type_that_is_not_linked_gets_a_hint() {
    assert!(Setup::linked("daily_start").unwrap_err().to_string().contains("as _;"));
}
