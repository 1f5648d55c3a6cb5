//! Claims the id of a shipped start type. It has no settings and no slots.

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

struct Duplicate;

impl ScheduledStartType for Duplicate {
    const ID: &'static str = "scheduled_start";
    const LABEL: &'static str = "Never start";

    fn fields() -> Vec<Field> {
        Vec::new()
    }

    fn parse(_: &Settings) -> Result<Self, Problem> {
        Ok(Self)
    }

    fn last_slot(&self, _: DateTime<Utc>, _: DateTime<Utc>) -> Option<DateTime<Utc>> {
        None
    }
}

register!(Duplicate);
