//! The `rrule_start` start type: an RFC 5545 recurrence rule from a first date, on the schedule's clock.

mod rule;
mod times;
mod words;

use downbeat_plugin_api::chrono::{DateTime, FixedOffset, Timelike, Utc};
use downbeat_plugin_api::{ClockRules, Field, Problem, ScheduledStartType, Settings, WrittenTime, Zone, register};

use rule::{End, Rule};
use times::Times;

struct RruleStart {
    first: WrittenTime,
    rule: Rule,
    times: Times,
    zone: Zone,
    rules: ClockRules,
    /// An `UNTIL` in UTC.
    until: DateTime<Utc>,
}

impl ScheduledStartType for RruleStart {
    const ID: &'static str = "rrule_start";
    const LABEL: &'static str = "Start on a recurrence rule";

    fn fields() -> Vec<Field> {
        vec![
            Field::date_time("first", "First start")
                .required()
                .help("The rule counts from here, and takes from it what it does not say, such as the time of day")
                .example("2026-11-30T18:00"),
            Field::text("rrule", "Recurrence rule")
                .required()
                .help("As in RFC 5545")
                .example("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"),
            Field::on_gap(),
            Field::on_fold(),
        ]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let first = settings.date_time("first")?;
        if first.wall.nanosecond() > 0 {
            return Err(Problem::new("first", "has a fraction of a second").help("a rule counts in whole seconds"));
        }
        let rule = Rule::parse(settings.text("rrule")?, first.wall)?;
        let (zone, rules) = match first.offset {
            Some(offset) => (Zone::fixed(offset), ClockRules::default()),
            None => (settings.zone().clone(), settings.clock_rules(ClockRules::default())),
        };
        let until = if let End::Instant(until) = rule.end { until } else { DateTime::<Utc>::MAX_UTC };
        Ok(Self { times: Times::new(&rule, first.wall)?, first, rule, zone, rules, until })
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.zone.last_slot(&self.times, self.rules, after, until.min(self.until))
    }

    fn next_slot(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.zone.next_slot(&self.times, self.rules, after).filter(|slot| *slot <= self.until)
    }

    fn summary(&self) -> Option<String> {
        Some(format!("{} {}", self.first, self.rule.text))
    }

    fn in_words(&self) -> Option<String> {
        Some(words::describe(&self.rule))
    }

    fn identity(&self) -> Option<String> {
        let Self { first, rule, rules, .. } = self;
        Some(format!("{} {:?} {:?} {:?} {rules:?}", first.wall, first.offset, rule.pattern, rule.end))
    }

    fn fixed_offset(&self) -> Option<FixedOffset> {
        self.first.offset
    }

    fn warnings(&self) -> Vec<Problem> {
        let pattern = &self.rule.pattern;
        let names_no_day = pattern.get_by_weekday().is_empty()
            && pattern.get_by_month_day().is_empty()
            && pattern.get_by_year_day().is_empty()
            && pattern.get_by_set_pos().is_empty();
        if pattern.get_by_week_no().is_empty() || !names_no_day {
            return Vec::new();
        }
        let help = "name the days, as in `BYDAY=MO`; some calendar programs take the weekday of `first` instead";
        vec![Problem::new("rrule", "`BYWEEKNO` with no day is due on all seven days of that week").help(help)]
    }
}

register!(RruleStart);

fn refusal(message: impl Into<String>, help: impl Into<String>) -> Problem {
    Problem::new("rrule", message).help(help)
}
