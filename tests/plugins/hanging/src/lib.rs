//! Due each second, but gives no answer while the working folder has a file `hang`.

use std::path::Path;
use std::time::Duration;

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

struct Hanging;

impl ScheduledStartType for Hanging {
    const ID: &'static str = "hanging_start";
    const LABEL: &'static str = "Start until it hangs";

    fn fields() -> Vec<Field> {
        Vec::new()
    }

    fn parse(_: &Settings) -> Result<Self, Problem> {
        Ok(Self)
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        while Path::new("hang").exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        DateTime::from_timestamp(until.timestamp(), 0).filter(|slot| *slot > after)
    }
}

register!(Hanging);
