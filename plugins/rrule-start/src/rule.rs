//! Reads a rule, and writes out what it takes from the first date, so that it can be followed from any other.

use std::collections::BTreeMap;

use downbeat_plugin_api::Problem;
use downbeat_plugin_api::chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike, Utc};
use rrule::{Frequency, NWeekday, RRule, Unvalidated};

use crate::refusal;

const LONGEST: usize = 2_000;
/// The last time must be counted out whenever the settings are read.
const MOST_COUNT: u32 = 10_000;
/// The crate works out a whole period at once.
const MOST_IN_A_PERIOD: usize = 10_000;
const FORM: &str = "write it like `FREQ=WEEKLY;INTERVAL=2;BYDAY=TU`";
const PARTS: [&str; 14] = [
    "FREQ",
    "INTERVAL",
    "COUNT",
    "UNTIL",
    "BYMONTH",
    "BYWEEKNO",
    "BYYEARDAY",
    "BYMONTHDAY",
    "BYDAY",
    "BYHOUR",
    "BYMINUTE",
    "BYSECOND",
    "BYSETPOS",
    "WKST",
];

#[derive(Clone, Copy, Debug)]
pub enum End {
    Never,
    Count(u32),
    Wall(NaiveDateTime),
    Instant(DateTime<Utc>),
}

pub struct Rule {
    /// As written, in capitals and without spaces.
    pub text: String,
    /// It has no end, and needs nothing from its first date but the period to begin in.
    pub pattern: RRule<Unvalidated>,
    pub end: End,
}

impl Rule {
    pub fn parse(text: &str, first: NaiveDateTime) -> Result<Self, Problem> {
        if text.len() > LONGEST {
            return Err(refusal(format!("is longer than {LONGEST} bytes"), FORM));
        }
        let text = tidy(text);
        let mut parts = parts(&text)?;
        let end = end(parts.remove("COUNT"), parts.remove("UNTIL"))?;
        if parts.get("FREQ") == Some(&"SECONDLY") && parts.keys().any(|name| name.starts_with("BY")) {
            return Err(refusal("`FREQ=SECONDLY` takes no `BY` parts here", "use `FREQ=MINUTELY` with `BYSECOND`"));
        }
        // The crate reads `0MO` as every Monday.
        let is_zero = |day: &str| day.trim_end_matches(char::is_alphabetic).parse() == Ok(0);
        if parts.get("BYDAY").is_some_and(|days| days.split(',').any(is_zero)) {
            return Err(refusal("a number in `BYDAY` is 0", "count from 1, or from -1 at the end"));
        }
        let rest: Vec<_> = parts.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let pattern = rest.join(";").parse().map_err(unfit)?;
        check(&pattern)?;
        Ok(Self { pattern: written_out(pattern, first), end, text })
    }
}

pub fn unfit(error: rrule::RRuleError) -> Problem {
    let said = error.to_string();
    refusal(said.split_once("error: ").map_or(&*said, |(_, cause)| cause).trim_end_matches('.'), FORM)
}

fn tidy(text: &str) -> String {
    let mut tidy = String::new();
    for word in text.split_whitespace() {
        // `BYHOUR=1 2` must not become `BYHOUR=12`.
        let is_number = |c: char| c.is_ascii_digit();
        tidy.extend((tidy.ends_with(is_number) && word.starts_with(is_number)).then_some(' '));
        tidy += &word.to_ascii_uppercase();
    }
    tidy.trim_start_matches("RRULE:").trim_end_matches(';').into()
}

fn parts(text: &str) -> Result<BTreeMap<&str, &str>, Problem> {
    if text.contains("DTSTART") {
        return Err(refusal("holds `DTSTART`", "write that time in `first`, and its zone in `timezone`"));
    }
    let mut parts = BTreeMap::new();
    for part in text.split(';') {
        let known =
            part.split_once('=').filter(|(name, value)| PARTS.contains(name) && !value.is_empty() && value.is_ascii());
        let Some((name, value)) = known else {
            let help = format!("each part is a name, `=` and a value; the names are `{}`", PARTS.join("`, `"));
            return Err(refusal(format!("`{part}` is not a part of a rule"), help));
        };
        if parts.insert(name, value).is_some() {
            return Err(refusal(format!("has `{name}` twice"), "list its values once, with commas"));
        }
    }
    Ok(parts)
}

fn end(count: Option<&str>, until: Option<&str>) -> Result<End, Problem> {
    let read_until = |text: &str| {
        let plain = text.replace(['-', ':'], "");
        let wall = NaiveDateTime::parse_from_str(plain.trim_end_matches('Z'), "%Y%m%dT%H%M%S").ok();
        let whole_day =
            || NaiveDate::parse_from_str(&plain, "%Y%m%d").ok()?.and_hms_opt(23, 59, 59).filter(|_| plain.len() == 8);
        wall.or_else(whole_day)
            .map(|wall| if plain.ends_with('Z') { End::Instant(wall.and_utc()) } else { End::Wall(wall) })
    };
    match (count, until) {
        (None, None) => Ok(End::Never),
        (Some(_), Some(_)) => Err(refusal("has both `COUNT` and `UNTIL`", "keep one")),
        (Some(count), _) => {
            count.parse().ok().filter(|count| (1..=MOST_COUNT).contains(count)).map(End::Count).ok_or_else(|| {
                refusal(format!("`COUNT` must be a whole number from 1 to {MOST_COUNT}"), "for more, use `UNTIL`")
            })
        }
        (_, Some(until)) => read_until(until).ok_or_else(|| {
            refusal(
                format!("`UNTIL={until}` is not a time"),
                "write `20271231`, `20271231T180000` or `20271231T170000Z`",
            )
        }),
    }
}

/// Refuses what the crate would pass over in silence, read wrongly, or take long for.
fn check(pattern: &RRule<Unvalidated>) -> Result<(), Problem> {
    let (frequency, days) = (pattern.get_freq(), pattern.get_by_weekday());
    let numbered = days.iter().filter(|day| matches!(day, NWeekday::Nth(..))).count();
    let reach = if frequency == Frequency::Yearly && pattern.get_by_month().is_empty() { 53 } else { 5 };
    let days_in_period = match frequency {
        Frequency::Yearly => 366,
        Frequency::Monthly => 31,
        Frequency::Weekly => 7,
        _ => 1,
    };
    let times = [pattern.get_by_hour(), pattern.get_by_minute(), pattern.get_by_second()].map(|set| set.len().max(1));
    let (what, help) = if pattern.get_interval() == 0 {
        ("`INTERVAL` is 0", "write a whole number from 1")
    } else if numbered > 0 && (frequency > Frequency::Monthly || !pattern.get_by_week_no().is_empty()) {
        ("a number in `BYDAY` needs `FREQ=MONTHLY` or `FREQ=YEARLY`, and no `BYWEEKNO`", "take the number out")
    } else if numbered > 0 && numbered < days.len() {
        ("`BYDAY` mixes days with and without a number", "number them all, as in `1MO,2MO,3MO,4MO,5MO,1TU`")
    } else if days.iter().any(|day| matches!(day, NWeekday::Nth(place, _) if place.unsigned_abs() > reach)) {
        ("a number in `BYDAY` is larger than its month or year has weeks", "count from 1, or from -1 at the end")
    } else if frequency == Frequency::Minutely && !pattern.get_by_set_pos().is_empty() {
        ("`FREQ=MINUTELY` takes no `BYSETPOS` here", "name the seconds in `BYSECOND`")
    } else if pattern.get_by_month_day().contains(&0) {
        ("`BYMONTHDAY` has 0", "count from 1, or from -1 at the end")
    } else if frequency < Frequency::Hourly && days_in_period * times.iter().product::<usize>() > MOST_IN_A_PERIOD {
        ("has too many times of day for its `FREQ`", "use a shorter `FREQ`, such as `HOURLY`, with the same `BY` parts")
    } else {
        return Ok(());
    };
    Err(refusal(what, help))
}

fn written_out(mut pattern: RRule<Unvalidated>, first: NaiveDateTime) -> RRule<Unvalidated> {
    let frequency = pattern.get_freq();
    let names_no_day = pattern.get_by_week_no().is_empty()
        && pattern.get_by_year_day().is_empty()
        && pattern.get_by_month_day().is_empty()
        && pattern.get_by_weekday().is_empty();
    if names_no_day && frequency == Frequency::Yearly && pattern.get_by_month().is_empty() {
        pattern = pattern.by_month(&Vec::from_iter((first.month() as u8).try_into()));
    }
    pattern = match frequency {
        Frequency::Yearly | Frequency::Monthly if names_no_day => pattern.by_month_day(vec![first.day() as i8]),
        Frequency::Weekly if names_no_day => pattern.by_weekday(vec![NWeekday::Every(first.weekday())]),
        _ => pattern,
    };
    let or_first = |given: &[u8], unit, own: u32| {
        if given.is_empty() && frequency < unit { vec![own as u8] } else { given.into() }
    };
    let hours = or_first(pattern.get_by_hour(), Frequency::Hourly, first.hour());
    let minutes = or_first(pattern.get_by_minute(), Frequency::Minutely, first.minute());
    let seconds = or_first(pattern.get_by_second(), Frequency::Secondly, first.second());
    pattern.by_hour(hours).by_minute(minutes).by_second(seconds)
}
