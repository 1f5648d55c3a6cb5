//! One event of a calendar: when it begins, how long it lasts, and how it repeats.

use std::fmt::Display;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use downbeat_plugin_api::{Zone, recurrence};
use icalendar::parser::Component;
use rrule::{Frequency, RRule, Unvalidated};

use super::LAST_YEAR;
use crate::base::limits;
use crate::base::time::Millis;

pub struct Event<'a> {
    component: &'a Component<'a>,
    zone: &'a Zone,
    /// It is given in dates, which are the same in every zone.
    is_all_day: bool,
}

impl<'a> Event<'a> {
    pub fn new(component: &'a Component<'a>, zone: &'a Zone) -> Self {
        let mut event = Self { component, zone, is_all_day: false };
        event.is_all_day = event.is_given_in_dates();
        event
    }

    /// Some programs write a date as its midnight, and label that as UTC.
    fn is_given_in_dates(&self) -> bool {
        let Some(start) = self.value("DTSTART") else { return false };
        if !start.contains('T') || self.parameter("DTSTART", "VALUE") == Some("DATE") {
            return true;
        }
        let ends_with_a_day = match (self.value("DTEND"), self.duration()) {
            (Some(end), _) => is_edge_of_day(end),
            (None, length) => length.0 % Millis::DAY.0 == 0,
        };
        written_time(start).is_some_and(|start| start.time() == NaiveTime::MIN) && ends_with_a_day
    }

    /// A property with no value counts as absent.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let named = self.component.properties.iter().filter(move |property| property.name.as_str() == name);
        named.map(|property| property.val.as_str().trim()).filter(|value| !value.is_empty())
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.values(name).next()
    }

    pub fn parameter(&self, property: &str, name: &str) -> Option<&'a str> {
        let parameter = self.component.find_prop(property)?.params.iter().find(|it| it.key.as_str() == name)?;
        Some(parameter.val.as_ref().map_or("", |value| value.as_str()))
    }

    /// Which revision of its `UID` it is.
    pub fn sequence(&self) -> i64 {
        self.value("SEQUENCE").and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub fn refuse(&self, what: impl Display) -> String {
        format!("has an event, `{:.60}`, {what}", self.value("SUMMARY").unwrap_or("with no title").to_lowercase())
    }

    /// A time in UTC is read on the schedule's clock, unless it stands for a date. Any other is read as it is written.
    pub fn time(&self, text: &str) -> Option<NaiveDateTime> {
        let written = written_time(text)?;
        let is_instant = text.ends_with('Z') && !(self.is_all_day && is_edge_of_day(text));
        Some(if is_instant { self.zone.wall_time(written.and_utc()) } else { written })
    }

    pub fn times(&self, name: &str) -> Result<Vec<NaiveDateTime>, String> {
        let read =
            |text| self.time(text).ok_or_else(|| self.refuse(format!("whose `{name}` is no date: `{text:.40}`")));
        let items = self.values(name).flat_map(|list| list.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(read).collect()
    }

    fn duration(&self) -> Millis {
        self.value("DURATION").and_then(Millis::parse).unwrap_or_default()
    }

    /// When it begins, and how long it lasts.
    pub fn span(&self) -> Result<(NaiveDateTime, TimeDelta), String> {
        let first = self.times("DTSTART")?.pop().ok_or_else(|| self.refuse("with no `DTSTART`"))?;
        let length = match self.times("DTEND")?.pop() {
            Some(end) => end - first,
            None => TimeDelta::milliseconds(self.duration().0),
        };
        // A date with no end, or with itself as its end, is one day.
        Ok((first, if self.is_all_day { length.max(TimeDelta::days(1)) } else { length }))
    }

    pub fn repeats_for_good(&self) -> bool {
        self.value("RRULE").is_some_and(|rule| !rule.contains("UNTIL=") && !rule.contains("COUNT="))
    }

    pub fn repeats(&self, first: NaiveDateTime) -> Result<Vec<NaiveDateTime>, String> {
        let Some(rule) = self.value("RRULE") else { return Ok(Vec::new()) };
        let refuse = |why: &dyn Display| self.refuse(format!("whose `RRULE` cannot be followed: {why}"));
        if self.values("RRULE").count() > 1 || !rule.is_ascii() {
            return Err(refuse(&"there must be one, in ASCII"));
        }
        // The library would read `UNTIL` on the machine's clock.
        let parts = rule.split(';').filter(|part| *part != "RSCALE=GREGORIAN");
        let (until, parts): (Vec<_>, Vec<_>) = parts.partition(|part| part.starts_with("UNTIL="));
        let until = match until.first() {
            Some(part) => Some(self.time(&part["UNTIL=".len()..]).ok_or_else(|| refuse(&"`UNTIL` is no date"))?),
            None => None,
        };
        let rule: RRule<Unvalidated> = parts.join(";").parse().map_err(|error| refuse(&error))?;
        if rule.get_freq() > Frequency::Daily
            || [rule.get_by_hour(), rule.get_by_minute(), rule.get_by_second()].iter().any(|it| it.len() > 1)
        {
            return Err(refuse(&"it repeats within a day"));
        }
        let is_within =
            |at: &NaiveDateTime| at.year() <= LAST_YEAR && until.is_none_or(|until| at.date() <= until.date());
        let repeats = recurrence::walk(rule, first).map_err(|error| refuse(&error))?.take_while(is_within);
        Ok(repeats.filter(|at| *at > first && at.year() >= 1970).take(limits::DAYS_OFF + 1).collect())
    }
}

/// A date is its midnight, and a `Z` is passed over.
fn written_time(text: &str) -> Option<NaiveDateTime> {
    let plain = text.trim().replace(['-', ':'], "");
    let time = NaiveDateTime::parse_from_str(plain.trim_end_matches('Z'), "%Y%m%dT%H%M%S").ok();
    time.or_else(|| Some(NaiveDate::parse_from_str(&plain, "%Y%m%d").ok()?.and_time(NaiveTime::MIN)))
}

/// Midnight, or the minute before it.
fn is_edge_of_day(text: &str) -> bool {
    let last_minute = NaiveTime::MIN - TimeDelta::minutes(1);
    written_time(text).is_some_and(|at| at.time() == NaiveTime::MIN || at.time() >= last_minute)
}
