//! The `cron_start` start type: a five-field cron expression on the schedule's clock.
//!
//! The `cron` crate does the search. Its syntax and its day rules differ from the usual five-field ones, so
//! expressions are read here and handed to it as plain numbers.

mod days;
mod expression;
mod field;
mod times;
mod warnings;

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{ClockRules, Field, OnFold, OnGap, Problem, ScheduledStartType, Settings, Zone, register};

use expression::Expression;
use times::Times;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Standard,
    Woml,
}

struct CronStart {
    expression: Expression,
    dialect: Dialect,
    times: Times,
    zone: Zone,
    rules: ClockRules,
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
            Field::choice("dialect", "Dialect", &["default", "woml"])
                .default("default")
                .help("`woml` reads the expression as a WOML `<schedule>` does"),
            Field::on_gap(),
            Field::on_fold(),
        ]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let dialect = if settings.text("dialect")? == "woml" { Dialect::Woml } else { Dialect::Standard };
        let expression = Expression::parse(settings.text("cron")?, dialect)?;
        let defaults = if dialect == Dialect::Woml || expression.allows_every_hour() {
            ClockRules::new(OnGap::Skip, OnFold::Twice)
        } else {
            ClockRules::default()
        };
        Ok(Self {
            times: Times::new(&expression.sets),
            expression,
            dialect,
            zone: settings.zone().clone(),
            rules: settings.clock_rules(defaults),
            anchor: settings.anchor(),
        })
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.zone.last_slot(&self.times, self.rules, after, until)
    }

    fn next_slot(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.zone.next_slot(&self.times, self.rules, after)
    }

    fn summary(&self) -> Option<String> {
        Some(self.expression.text.clone())
    }

    fn identity(&self) -> Option<String> {
        Some(format!("{:?} {:?}", self.expression.sets, self.rules))
    }

    fn warnings(&self) -> Vec<Problem> {
        warnings::either_day(self).into_iter().chain(warnings::clock_changes(self)).collect()
    }
}

register!(CronStart);

fn refusal(message: impl Into<String>, help: impl Into<String>) -> Problem {
    Problem::new("cron", message).help(help)
}
