//! Has a setting of every kind, and no slot.

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

struct EveryKind;

impl ScheduledStartType for EveryKind {
    const ID: &'static str = "every_kind_start";
    const LABEL: &'static str = "Never start";

    fn fields() -> Vec<Field> {
        vec![
            Field::choice("pattern", "Weeks in each month", &["445", "544", "1.10", "true", "by-month"]).default("445"),
            Field::integer("week", "Week").range(1.0, 53.0).default("1").example("13"),
            Field::number("share", "Share").example("0.5"),
            Field::boolean("strict", "Strict").default("false"),
            Field::list("regions", "Regions").example("north"),
            Field::date_time("since", "Since").example("2027-01-01"),
            Field::text("ledger", "Ledger"),
        ]
    }

    fn parse(_: &Settings) -> Result<Self, Problem> {
        Ok(Self)
    }

    fn last_slot(&self, _: DateTime<Utc>, _: DateTime<Utc>) -> Option<DateTime<Utc>> {
        None
    }
}

register!(EveryKind);
