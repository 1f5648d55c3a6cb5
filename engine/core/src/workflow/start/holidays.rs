//! The days that an iCalendar file's events cover.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use downbeat_plugin_api::Zone;
use icalendar::parser::{Component, read_calendar_simple, unfold};
use rrule::{Frequency, RRule, Tz, Unvalidated};

use crate::limits;
use crate::schedule::{Day, date_of, day_of};
use crate::source::Attachment;
use crate::time::Millis;

/// Events that repeat without end are followed to the end of this year. It is fixed, so that reading a file again
/// gives the same days.
const LAST_YEAR: i32 = 2100;
/// The parser recurses. A calendar nests three deep.
const DEEPEST: usize = 8;

#[derive(Debug, Default, PartialEq)]
pub struct Holidays {
    /// Both ends included.
    pub days: Vec<(Day, Day)>,
    /// Where an event begins that covers no whole day.
    pub part_days: Vec<Day>,
    /// A day that is described as a mere observance.
    pub observance: Option<Day>,
    /// The last day of the events that do not repeat without end.
    pub last_dated: Option<Day>,
    pub repeats_for_good: bool,
}

impl Holidays {
    /// The last day up to which the file can be taken to be whole. Beside events that repeat without end, dated ones
    /// are the moving feasts, which are listed year by year.
    pub fn last_known(&self) -> Option<Day> {
        let year = self.last_dated.map_or(LAST_YEAR, |last| date_of(last).year());
        if self.repeats_for_good { NaiveDate::from_ymd_opt(year, 12, 31).map(day_of) } else { self.last_dated }
    }
}

/// Many workflows share one file.
#[derive(Default)]
pub struct HolidayCache(Mutex<HashMap<(String, String), Arc<Holidays>>>);

impl HolidayCache {
    /// An error follows the file's name.
    pub(super) fn read(&self, file: &Attachment, text: &str, zone: &Zone) -> Result<Arc<Holidays>, String> {
        let (key, mut known) =
            ((file.digest.clone(), zone.name().into()), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(found) = known.get(&key) {
            return Ok(found.clone());
        }
        if known.len() >= 32 {
            known.clear();
        }
        Ok(known.entry(key).or_insert(Arc::new(read(text, zone)?)).clone())
    }
}

fn read(text: &str, zone: &Zone) -> Result<Holidays, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    check_outline(&text)?;
    // Nothing that is read here depends on letter case, or on the space around a line.
    let lines: String =
        unfold(&text).lines().filter(|it| !it.trim().is_empty()).map(|it| it.trim().to_uppercase() + "\n").collect();
    // The parser takes one calendar, and a file may hold several.
    let mut calendars = Vec::new();
    for calendar in lines.split_inclusive("\nEND:VCALENDAR\n") {
        calendars.extend(read_calendar_simple(calendar).map_err(|error| {
            format!("cannot be read as iCalendar, from `{:.60}` on", error.input.lines().next().unwrap_or_default())
        })?);
    }
    let events = calendars.iter().flat_map(|calendar| &calendar.components).filter(|it| it.name.as_str() == "VEVENT");
    let events: Vec<_> = events.map(|component| Event { component, zone }).collect();
    // An occurrence that was moved or cancelled is an event of its own, which names the one that it stands for.
    let mut replaced = HashSet::new();
    for event in &events {
        let id = event.component.find_prop("RECURRENCE-ID");
        if id.is_some_and(|id| id.params.iter().any(|it| it.key.as_str() == "RANGE")) {
            return Err(event.refuse("that changes all later repeats (`RANGE`), which is not followed"));
        }
        replaced.extend(event.times("RECURRENCE-ID")?.into_iter().map(|at| (event.value("UID"), at.date())));
    }
    let mut holidays = Holidays::default();
    for event in events.iter().filter(|event| event.value("STATUS") != Some("CANCELLED")) {
        let (first, length) = event.span()?;
        let excluded: HashSet<_> = event.times("EXDATE")?.iter().map(NaiveDateTime::date).collect();
        let is_replaced = |at: &NaiveDateTime| {
            event.value("RECURRENCE-ID").is_none() && replaced.contains(&(event.value("UID"), at.date()))
        };
        let (mut starts, known) = ([vec![first], event.times("RDATE")?].concat(), holidays.days.len());
        starts.extend(event.repeats(first)?);
        for start in starts.into_iter().filter(|at| !excluded.contains(&at.date()) && !is_replaced(at)) {
            // Some programs end a whole day at 23:59.
            let end = start.checked_add_signed(length + TimeDelta::minutes(1)).unwrap_or(start);
            let (first, last) =
                (day_of(start.date()) + Day::from(start.time() > NaiveTime::MIN), day_of(end.date()) - 1);
            if first <= last {
                holidays.days.push((first, last))
            } else {
                holidays.part_days.push(day_of(start.date()))
            }
        }
        let last = holidays.days[known..].iter().map(|(_, last)| *last).max();
        if event.values("RRULE").any(|rule| !rule.contains("UNTIL=") && !rule.contains("COUNT=")) {
            holidays.repeats_for_good |= last.is_some();
        } else if event.value("RECURRENCE-ID").is_none() {
            holidays.last_dated = holidays.last_dated.max(last);
        }
        if event.value("DESCRIPTION").is_some_and(|text| text.starts_with("OBSERVANCE")) {
            holidays.observance = holidays.observance.max(last);
        }
        if holidays.days.len() + holidays.part_days.len() > limits::DAYS_OFF {
            return Err(format!("has more than {} events, with their repeats", limits::DAYS_OFF));
        }
    }
    Ok(holidays)
}

/// Finds what the parser would pass over in silence, or describe badly.
fn check_outline(text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err("is empty".into());
    }
    let (mut open, lines) = (Vec::new(), text.lines().collect::<Vec<_>>());
    let is_folded = |number: usize| lines.get(number).is_some_and(|next| next.starts_with([' ', '\t']));
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let line = line.trim_end().to_uppercase();
        match line.split_once(':') {
            _ if open.is_empty() && line != "BEGIN:VCALENDAR" => {
                return Err(format!("is not iCalendar: line {number} should be `BEGIN:VCALENDAR`"));
            }
            Some(("BEGIN", _)) if open.len() == DEEPEST => return Err(format!("nests too deeply at line {number}")),
            Some(("BEGIN", name)) => open.push(name.to_owned()),
            Some(("END", name)) if open.pop().as_deref() != Some(name) => {
                return Err(format!("has an `END` at line {number} that does not match its `BEGIN`"));
            }
            None if !line.starts_with([' ', '\t']) && !is_folded(number) => {
                return Err(format!("has no `:` in line {number}; a line that goes on must begin with a space"));
            }
            _ => {}
        }
    }
    open.pop().map_or(Ok(()), |name| Err(format!("is cut short: `END:{name:.20}` is missing")))
}

struct Event<'a> {
    component: &'a Component<'a>,
    zone: &'a Zone,
}

impl Event<'_> {
    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.component.properties.iter().filter(move |it| it.name.as_str() == name).map(|it| it.val.as_str().trim())
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    fn refuse(&self, what: impl std::fmt::Display) -> String {
        format!("has an event, `{:.60}`, {what}", self.value("SUMMARY").unwrap_or("with no title").to_lowercase())
    }

    /// A time in UTC is read on the schedule's clock, and any other as it is written.
    fn time(&self, text: &str) -> Option<NaiveDateTime> {
        let plain = text.trim().replace(['-', ':'], "");
        let wall = NaiveDateTime::parse_from_str(plain.trim_end_matches('Z'), "%Y%m%dT%H%M%S").ok();
        let wall = wall.map(|wall| if plain.ends_with('Z') { self.zone.wall_time(wall.and_utc()) } else { wall });
        wall.or_else(|| Some(NaiveDate::parse_from_str(&plain, "%Y%m%d").ok()?.and_time(NaiveTime::MIN)))
    }

    fn times(&self, name: &str) -> Result<Vec<NaiveDateTime>, String> {
        let read =
            |text| self.time(text).ok_or_else(|| self.refuse(format!("whose `{name}` is no date: `{text:.40}`")));
        self.values(name).flat_map(|list| list.split(',')).map(read).collect()
    }

    /// When it begins, and how long it lasts.
    fn span(&self) -> Result<(NaiveDateTime, TimeDelta), String> {
        let first = self.times("DTSTART")?.pop().ok_or_else(|| self.refuse("with no `DTSTART`"))?;
        let length = match (self.times("DTEND")?.pop(), self.value("DURATION")) {
            (Some(end), _) => end - first,
            (None, Some(text)) => TimeDelta::milliseconds(Millis::parse(text).map_or(0, |length| length.0)),
            (None, None) => TimeDelta::zero(),
        };
        // A date with no end, or with itself as its end, is one day.
        let is_date = self.value("DTSTART").is_some_and(|text| !text.contains('T'));
        Ok((first, if is_date { length.max(TimeDelta::days(1)) } else { length }))
    }

    fn repeats(&self, first: NaiveDateTime) -> Result<Vec<NaiveDateTime>, String> {
        let Some(rule) = self.value("RRULE") else { return Ok(Vec::new()) };
        let refuse = |why: &dyn std::fmt::Display| self.refuse(format!("whose `RRULE` cannot be followed: {why}"));
        if self.values("RRULE").count() > 1 || !rule.is_ascii() {
            return Err(refuse(&"there must be one, in ASCII"));
        }
        // The library would read `UNTIL` on the machine's clock.
        let parts = rule.split(';').filter(|part| *part != "RSCALE=GREGORIAN");
        let (until, parts): (Vec<_>, Vec<_>) = parts.partition(|part| part.starts_with("UNTIL="));
        let until =
            until.first().map(|it| self.time(&it["UNTIL=".len()..]).ok_or_else(|| refuse(&"`UNTIL` is no date")));
        let (until, rule) =
            (until.transpose()?, parts.join(";").parse::<RRule<Unvalidated>>().map_err(|it| refuse(&it))?);
        if rule.get_freq() > Frequency::Daily
            || [rule.get_by_hour(), rule.get_by_minute(), rule.get_by_second()].iter().any(|it| it.len() > 1)
        {
            return Err(refuse(&"it repeats within a day"));
        }
        let set = rule.build(Tz::UTC.from_utc_datetime(&first)).map_err(|error| refuse(&error))?.limit();
        let is_within =
            |at: &NaiveDateTime| at.year() <= LAST_YEAR && until.is_none_or(|until| at.date() <= until.date());
        let repeats = set.into_iter().map(|at| at.naive_utc()).take_while(is_within);
        Ok(repeats.filter(|at| *at > first && at.year() >= 1970).take(limits::DAYS_OFF + 1).collect())
    }
}

#[cfg(test)]
mod tests {
    use chrono::FixedOffset;

    use super::*;

    fn days(events: &[&str]) -> Result<Vec<String>, String> {
        let events: String = events.iter().map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")).collect();
        let paris = Zone::fixed(FixedOffset::east_opt(3600).unwrap());
        let holidays = read(&format!("BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n"), &paris)?;
        Ok(holidays.days.iter().flat_map(|(first, last)| *first..=*last).map(|day| date_of(day).to_string()).collect())
    }

    #[test]
    fn a_whole_day_is_found_however_it_is_exported() {
        for event in [
            "DTSTART;VALUE=DATE:20270101\nDTEND;VALUE=DATE:20270102",
            "DTSTART;VALUE=DATE:20270101\nDTEND;VALUE=DATE:20270101",
            "dtstart;value=date:20270101",
            "DTSTART:2027-01-01\nDURATION:P1D",
            "SUMMARY;LANGUAGE=fr:Jour de\n  l'an\\, férié\nDTSTART;VALUE=DA\n\tTE:20270101\n",
            "DTSTART;TZID=\"W. Europe Standard Time\":20270101T000000\nDTEND;TZID=\"W. Europe\":20270102T000000",
            "DTSTART:20261231T230000Z\nDTEND:20270101T230000Z",
            "DTSTART:20270101T000000\nDTEND:20270101T235900",
            "DTSTART:20270101\nRRULE:RSCALE=GREGORIAN;FREQ=YEARLY;COUNT=1",
            "DTSTART:20270101\nBEGIN:VALARM\nDURATION:P3D\nEND:VALARM",
        ] {
            assert_eq!(days(&[event]).unwrap(), ["2027-01-01"], "{event}");
        }
        assert!(
            days(&["DTSTART:20270101T090000\nDTEND:20270101T100000", "DTSTART:20270102\nSTATUS:CANCELLED"])
                .unwrap()
                .is_empty()
        );
    }

    #[test]
    fn repeats_are_followed_with_their_exceptions() {
        let yearly = "UID:a\nDTSTART:20261126\nRRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;UNTIL=20301128\nEXDATE:20271125";
        let moved = "UID:a\nRECURRENCE-ID;VALUE=DATE:20281123\nDTSTART:20281124\nDTEND:20281126";
        assert_eq!(
            days(&[yearly, moved]).unwrap(),
            ["2026-11-26", "2029-11-22", "2030-11-28", "2028-11-24", "2028-11-25"]
        );
        assert_eq!(days(&["DTSTART:20980101\nRRULE:FREQ=YEARLY"]).unwrap(), ["2098-01-01", "2099-01-01", "2100-01-01"]);
    }

    #[test]
    fn a_file_that_cannot_be_trusted_is_refused_with_its_cause() {
        for (event, cause) in [
            ("SUMMARY:Easter", "`easter`, with no `DTSTART`"),
            ("DTSTART:01/02/2027", "is no date"),
            ("DTSTART:20270101\nRRULE:FREQ=SECONDLY", "repeats within a day"),
            ("DTSTART:19700101\nRRULE:FREQ=DAILY", "more than 20000 events"),
            ("DTSTART:20270101\nRRULE:FREQ=YEARLY\nRRULE:FREQ=MONTHLY", "there must be one"),
            ("DTSTART:20270101\nRRULE:FREQ=YEARLY;BYDAY=€", "in ASCII"),
            ("DTSTART:20270101\nRECURRENCE-ID;RANGE=THISANDFUTURE:20270102", "all later repeats"),
            ("DTSTART:20270101\nDESCRIPTION:one\ntwo", "no `:` in line 6"),
            ("BEGIN:VALARM", "line 5 that does not match"),
            (&"BEGIN:A\n".repeat(100_000), "nests too deeply"),
        ] {
            let error = days(&[event]).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
