//! Local times in `Date`, around clock changes.

use serde_json::{Value, json};

use crate::harness::scripts::value_of;
use crate::harness::site::Site;

fn value_in(zone: &str, code: &str) -> Value {
    let site = Site::new();
    site.ok(&["config", "timezone", zone]);
    value_of(&site, code)
}

/// The instants are those that Node gives.
#[test]
fn a_local_time_near_a_clock_change_is_the_instant_that_the_standard_names() {
    let cases = [
        ("new Date(2027, 2, 14, 5, 30)", "2027-03-14T09:30"),
        ("new Date(2027, 10, 7, 3, 30)", "2027-11-07T08:30"),
        ("new Date(2027, 2, 14, 2, 30)", "2027-03-14T07:30"),
        ("new Date(2027, 10, 7, 1, 30)", "2027-11-07T05:30"),
        ("new Date('2027-03-14T04:00')", "2027-03-14T08:00"),
        ("new Date(['2027-03-14 04:00'])", "2027-03-14T08:00"),
        ("Date.parse('Sun Mar 14 2027 4:00 AM')", "2027-03-14T08:00"),
        ("Date.parse('Sun, 14 Mar 2027 04:00:00 GMT')", "2027-03-14T04:00"),
        ("Date.parse('3/14/2027 04:00 -0500')", "2027-03-14T09:00"),
        ("Date.parse('2027-03-14T04:00-05:00')", "2027-03-14T09:00"),
        ("Date.parse('2027-03-14')", "2027-03-14T00:00"),
        ("new Date(2027, 2, 14).setHours(6)", "2027-03-14T10:00"),
        ("new Date(2027, 2, 14).setMinutes(360)", "2027-03-14T10:00"),
        ("new Date(2027, 2, 13, 6).setDate(14)", "2027-03-14T10:00"),
        ("new Date(2026, 2, 14, 6).setYear(2027)", "2027-03-14T10:00"),
        ("new Date(NaN).setFullYear(2027, 2, 14)", "2027-03-14T05:00"),
        ("new (class extends Date {})(2027, 2, 14, 6)", "2027-03-14T10:00"),
    ];
    let code = format!(
        "return [{}].map((at) => new Date(at).toISOString().slice(0, 16));",
        cases.map(|(code, _)| code).join(", ")
    );
    assert_eq!(value_in("America/New_York", &code), json!(cases.map(|(_, instant)| instant)));
}

#[test]
fn every_hour_of_a_year_reads_back_as_it_was_given_but_the_skipped_one() {
    let code = "const wrong = [];
        for (let hour = 0; hour < 365 * 24; hour++) {
          const wall = new Date(Date.UTC(2027, 0, 1, hour)).toISOString().slice(0, 16);
          const made = [new Date(2027, 0, 1, hour), new Date(wall)];
          if (made.some((at) => at.getHours() !== hour % 24)) wrong.push(wall);
        }
        return wrong;";
    for (zone, skipped) in [("Europe/Paris", "2027-03-28T02:00"), ("Australia/Sydney", "2027-10-03T02:00")] {
        assert_eq!(value_in(zone, code), json!([skipped]));
    }
}

#[test]
fn a_date_is_otherwise_as_it_was() {
    let code = "class Day extends Date {}
        return [new Date().constructor === Date, new Day(0) instanceof Day, structuredClone(new Date(0)) instanceof Date,
          typeof Date(), Date.name, +new Date(null), +new Date(new Date(1)), +new Date(Object(2)), new Date('soon'),
          new Date(2027, NaN), new Date(NaN).setHours(1), Object.keys(Date.prototype)];";
    let expected = json!([true, true, true, "string", "Date", 0, 1, 2, null, null, null, []]);
    assert_eq!(value_in("Europe/Paris", code), expected);
}
