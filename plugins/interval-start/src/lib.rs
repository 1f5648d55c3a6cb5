//! The `interval_start` start type: slot k is the anchor plus k times `every`, from k = 1.

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};

const DAY: i64 = 86_400_000;

/// Each unit's length in milliseconds, and its spellings, the usual one first.
const UNITS: [(i64, &[&str]); 5] = [
    (1, &["ms", "millisecond", "milliseconds"]),
    (1_000, &["s", "sec", "secs", "second", "seconds"]),
    (60_000, &["m", "min", "mins", "minute", "minutes"]),
    (3_600_000, &["h", "hr", "hrs", "hour", "hours"]),
    (DAY, &["d", "day", "days"]),
];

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
        let help = "A whole number of `ms`, `s`, `m`, `h` or `d`, from 1s to 30d";
        vec![Field::text("every", "Every").required().help(help).example("5m")]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let (every, summary) = read_every(settings.text("every")?)?;
        Ok(Self { anchor: settings.anchor().timestamp_millis(), every, summary })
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
        let (length, names) = UNITS.iter().rev().find(|(length, _)| self.every % length == 0)?;
        Some(match (self.every / length, names) {
            (1, [.., one, _]) => format!("Every {one}"),
            (count, _) => format!("Every {count} {}", names.last()?),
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

/// The length in milliseconds, and the usual spelling.
fn read_every(text: &str) -> Result<(i64, String), Problem> {
    const FORM: &str = "write a whole number and one of `ms`, `s`, `m`, `h` or `d`, such as `5m`";
    const CALENDAR: &str = "for weeks, months or years, use `scheduled_start` with a `repeat` such as `P1W` or `P1M`";
    if text.len() > 64 {
        return Err(Problem::new("every", "is longer than 64 bytes").help(FORM));
    }
    let refuse = |what: &str, help: &str| Err(Problem::new("every", format!("`{text}` {what}")).help(help));
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start();
    if digits.is_empty() {
        return refuse("is not an interval", FORM);
    }
    if unit == "M" {
        return refuse("could mean minutes or months", &format!("write `{digits}m` for minutes; {CALENDAR}"));
    }
    let unit = unit.to_ascii_lowercase();
    let Some((length, names)) = UNITS.iter().find(|(_, names)| names.contains(&unit.as_str())) else {
        return match unit.as_str() {
            "" => refuse("has no unit", FORM),
            _ if unit.starts_with(['.', ',']) => refuse("is not a whole number", "use a smaller unit: `1.5h` is `90m`"),
            _ if unit.contains(|c: char| c.is_ascii_digit()) => {
                refuse("has more than one part", "use the smallest unit alone: `1h30m` is `90m`")
            }
            _ => refuse("has an unknown unit", &format!("{FORM}; {CALENDAR}")),
        };
    };
    // Digits fail to parse only by being too many.
    let count = digits.parse().unwrap_or(i64::MAX);
    match count.saturating_mul(*length) {
        ..1_000 => refuse("is too short", "the shortest interval is `1s`"),
        every if every > 30 * DAY => refuse("is too long", &format!("the longest interval is `30d`; {CALENDAR}")),
        every => Ok((every, format!("{count}{}", names[0]))),
    }
}
