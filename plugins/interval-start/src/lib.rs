//! The `interval_start` start type: slot k is the anchor plus k times `every`, from k = 1.

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

const DAY: i64 = 86_400_000;

const CALENDAR: &str = "for months, years or more than 30 days, use `scheduled_start` with a `repeat` such as `1mo`";

/// Each unit's length in milliseconds and its name, the longest first.
const UNITS: [(i64, &str); 5] =
    [(DAY, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second"), (1, "millisecond")];

/// Times are in milliseconds.
struct IntervalStart {
    anchor: i64,
    every: i64,
    summary: String,
}

impl ScheduledStartType for IntervalStart {
    const ID: &'static str = "interval_start";
    const LABEL: &'static str = "Start at a fixed interval";

    fn fields() -> Vec<Field> {
        let help = "A duration from 1s to 30d, such as `1h30m`. A day is 24 hours";
        vec![Field::text("every", "Every").required().help(help).example("5m")]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let written = settings.duration("every")?;
        let refuse = |what: &str, help: &str| Err(Problem::new("every", format!("`{written}` {what}")).help(help));
        match written.elapsed_millis() {
            None => refuse("has no fixed length", CALENDAR),
            Some(..1_000) => refuse("is too short", "the shortest interval is `1s`"),
            Some(every) if every > 30 * DAY => {
                refuse("is too long", &format!("the longest interval is `30d`; {CALENDAR}"))
            }
            Some(every) => {
                Ok(Self { anchor: settings.anchor().timestamp_millis(), every, summary: written.to_string() })
            }
        }
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let k = self.intervals_until(until);
        self.slot(k).filter(|slot| k >= 1 && *slot > after)
    }

    fn next_slot(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.slot(self.intervals_until(after).max(0) + 1)
    }

    fn summary(&self) -> Option<String> {
        Some(self.summary.clone())
    }

    fn in_words(&self) -> Option<String> {
        let (length, unit) = UNITS.iter().find(|(length, _)| self.every % length == 0)?;
        Some(match self.every / length {
            1 => format!("Every {unit}"),
            count => format!("Every {count} {unit}s"),
        })
    }

    fn identity(&self) -> Option<String> {
        Some(self.every.to_string())
    }
}

register!(IntervalStart);

impl IntervalStart {
    fn intervals_until(&self, at: DateTime<Utc>) -> i64 {
        (at.timestamp_millis() - self.anchor).div_euclid(self.every)
    }

    fn slot(&self, k: i64) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp_millis(self.anchor + k * self.every)
    }
}
