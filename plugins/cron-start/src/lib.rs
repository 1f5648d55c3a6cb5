//! The `cron_start` start type: a five-field cron expression on the schedule's clock.
//!
//! The `cron` crate does the search. Its syntax and its day rules differ from the usual five-field ones, so
//! expressions are read here and handed to it as plain numbers.

mod days;
mod expression;
mod field;
mod times;
mod vixie;
mod warnings;
mod words;

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{ClockRules, Field, OnFold, OnGap, Problem, ScheduledStartType, Settings, Zone, register};

use expression::Expression;
use times::Times;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Standard,
    Woml,
    Vixie,
}

struct CronStart {
    expression: Expression,
    dialect: Dialect,
    times: Times,
    zone: Zone,
    rules: ClockRules,
    /// A time in a gap starts at the change, as [`vixie`] says.
    catches_up: bool,
    anchor: DateTime<Utc>,
}

impl ScheduledStartType for CronStart {
    const ID: &'static str = "cron_start";
    const LABEL: &'static str = "Start on a cron expression";

    fn fields() -> Vec<Field> {
        vec![
            Field::text("cron", "Cron expression")
                .required()
                .help("Minute, hour, day of the month, month and day of the week, or a macro such as `@daily`")
                .example("0 9 * * 1"),
            Field::choice("dialect", "Dialect", &["default", "woml", "vixie"])
                .default("default")
                .help("`woml` reads the expression as a WOML `<schedule>` does, and `vixie` as a crontab does"),
            Field::on_gap(),
            Field::on_fold(),
        ]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let dialect = match settings.text("dialect")? {
            "woml" => Dialect::Woml,
            "vixie" => Dialect::Vixie,
            _ => Dialect::Standard,
        };
        let expression = Expression::parse(settings.text("cron")?, dialect)?;
        let follows_elapsed_time = match dialect {
            Dialect::Standard => expression.allows_every_hour(),
            Dialect::Woml => true,
            Dialect::Vixie => expression.has_wild_time,
        };
        let defaults =
            if follows_elapsed_time { ClockRules::new(OnGap::Skip, OnFold::Twice) } else { ClockRules::default() };
        let rules = settings.clock_rules(defaults);
        Ok(Self {
            times: Times::new(&expression.sets),
            expression,
            dialect,
            zone: settings.zone().clone(),
            rules,
            catches_up: dialect == Dialect::Vixie && rules == ClockRules::default() && settings.text("on_gap").is_err(),
            anchor: settings.anchor(),
        })
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if self.catches_up {
            return vixie::last_slot(&self.times, &self.zone, until).filter(|slot| *slot > after);
        }
        self.zone.last_slot(&self.times, self.rules, after, until)
    }

    fn next_slot(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if self.catches_up {
            return vixie::next_slot(&self.times, &self.zone, after);
        }
        self.zone.next_slot(&self.times, self.rules, after)
    }

    fn summary(&self) -> Option<String> {
        Some(self.expression.text.clone())
    }

    fn in_words(&self) -> Option<String> {
        Some(words::describe(&self.expression.sets))
    }

    fn identity(&self) -> Option<String> {
        Some(format!("{:?} {:?} {}", self.expression.sets, self.rules, self.catches_up))
    }

    fn warnings(&self) -> Vec<Problem> {
        let of_days = [warnings::either_day(self), warnings::quartz_weekdays(self)];
        of_days.into_iter().flatten().chain(warnings::clock_changes(self)).collect()
    }
}

register!(CronStart);

fn refusal(message: impl Into<String>, help: impl Into<String>) -> Problem {
    Problem::new("cron", message).help(help)
}
