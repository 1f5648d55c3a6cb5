//! Due at midnight UTC, but panics when asked about February 2027 or later, so it can be saved and fail afterwards.

use downbeat_plugin_api::chrono::{DateTime, Datelike, NaiveTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

struct Panicking;

impl ScheduledStartType for Panicking {
    const ID: &'static str = "panicking_start";
    const LABEL: &'static str = "Start until it panics";

    fn fields() -> Vec<Field> {
        vec![Field::boolean("in_parse", "Panic in parse").default("false")]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        assert!(!settings.boolean("in_parse")?, "asked to panic in parse");
        Ok(Self)
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        assert!((until.year(), until.month()) < (2027, 2), "the calendar ran out");
        Some(until.date_naive().and_time(NaiveTime::MIN).and_utc()).filter(|slot| *slot > after)
    }
}

register!(Panicking);
