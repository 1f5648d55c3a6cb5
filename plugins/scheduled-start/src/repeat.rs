//! The `repeat` setting: a duration whose months and days are those of the calendar.

use downbeat_plugin_api::{Problem, WrittenDuration};

const DAY: i64 = 86_400_000;

/// A 4,800th of the Gregorian calendar's 400 years, in milliseconds.
const MEAN_MONTH: i64 = 2_629_746_000;

/// The three kinds of time in a duration, none of which is a fixed amount of another.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub months: i64,
    pub days: i64,
    pub millis: i64,
}

impl Repeat {
    pub fn new(written: WrittenDuration) -> Result<Self, Problem> {
        let repeat = Self { months: written.months(), days: written.days(), millis: written.millis() };
        let refuse = |what: &str, help: &str| Err(Problem::new("repeat", format!("`{written}` {what}")).help(help));
        match repeat.mean_length() {
            ..1_000 => refuse("is too short", "the shortest is `PT1S`; for a single start, leave `repeat` out"),
            length if length > 10_000 * 12 * MEAN_MONTH => {
                refuse("is longer than 10,000 years", "for a single start, leave `repeat` out")
            }
            _ => Ok(repeat),
        }
    }

    /// What follows "every".
    pub fn in_words(self) -> String {
        let (weeks, days) = if self.days % 7 == 0 { (self.days / 7, 0) } else { (0, self.days) };
        let (years, months) = if self.months % 12 == 0 { (self.months / 12, 0) } else { (0, self.months) };
        let time = [self.millis / 3_600_000, self.millis / 60_000 % 60, self.millis / 1000 % 60, self.millis % 1000];
        let units = ["year", "month", "week", "day", "hour", "minute", "second", "millisecond"];
        let parts: Vec<_> =
            [years, months, weeks, days].into_iter().chain(time).zip(units).filter(|it| it.0 > 0).collect();
        let counted = |(count, unit): &(i64, &str)| format!("{count} {unit}{}", if *count == 1 { "" } else { "s" });
        match parts[..] {
            [(1, unit)] => unit.into(),
            _ => parts.iter().map(counted).collect::<Vec<_>>().join(" and "),
        }
    }

    pub fn moves_the_date(self) -> bool {
        self.months > 0 || self.days > 0
    }

    /// In milliseconds.
    pub fn mean_length(self) -> i64 {
        self.months.saturating_mul(MEAN_MONTH).saturating_add(self.days.saturating_mul(DAY)).saturating_add(self.millis)
    }
}

/// In ISO 8601's notation. What was written in it keeps its parts, also those that are zero.
pub fn in_iso(text: &str, written: WrittenDuration) -> String {
    if text.starts_with(['P', 'p']) { text.replace(char::is_whitespace, "").to_uppercase() } else { written.to_iso() }
}
