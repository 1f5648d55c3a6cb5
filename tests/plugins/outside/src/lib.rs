//! Due at midnight UTC, but from February 2027 on it answers with a time past the end of the span.

use downbeat_plugin_api::chrono::{DateTime, Datelike, NaiveTime, TimeDelta, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

struct Outside;

impl ScheduledStartType for Outside {
    const ID: &'static str = "outside_start";
    const LABEL: &'static str = "Start until it overshoots";

    fn fields() -> Vec<Field> {
        Vec::new()
    }

    fn parse(_: &Settings) -> Result<Self, Problem> {
        Ok(Self)
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if (until.year(), until.month()) >= (2027, 2) {
            return Some(until + TimeDelta::hours(1));
        }
        Some(until.date_naive().and_time(NaiveTime::MIN).and_utc()).filter(|slot| *slot > after)
    }
}

register!(Outside);
