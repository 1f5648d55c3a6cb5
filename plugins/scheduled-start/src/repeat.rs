//! Reads `repeat`, an ISO 8601 duration.

use downbeat_plugin_api::Problem;

const FORM: &str = "write an ISO 8601 duration, such as `PT15M`, `PT1H`, `P1D`, `P1W`, `P1M` or `P1Y`";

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

/// What is wrong, and how to mend it.
type Refusal = (&'static str, &'static str);

const MALFORMED: Refusal = ("is not a duration", FORM);

impl Repeat {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        Self::read(&tidy(text)).map_err(|(what, help)| Problem::new("repeat", format!("`{text}` {what}")).help(help))
    }

    fn read(text: &str) -> Result<Self, Refusal> {
        if text.starts_with('-') || text.contains("P-") {
            return Err(("is negative", "a schedule runs forward from `first`; take the `-` out"));
        }
        let body = text.strip_prefix('P').filter(|body| !body.is_empty() && !body.ends_with('T')).ok_or(MALFORMED)?;
        let (date, time) = body.split_once('T').unwrap_or((body, ""));
        if date.contains(['H', 'S']) && date.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(("lacks a `T`", "hours, minutes and seconds follow a `T`: `PT1H`, `P1DT12H`"));
        }
        let [years, months, weeks, days] = amounts(date, ['Y', 'M', 'W', 'D'])?;
        let [hours, minutes, millis] = amounts(time, ['H', 'M', 'S'])?;
        let repeat = Self {
            months: years * 12 + months,
            days: weeks * 7 + days,
            millis: (hours * 60 + minutes) * 60_000 + millis,
        };
        match repeat.mean_length() {
            ..1_000 => Err(("is too short", "the shortest is `PT1S`; for a single start, leave `repeat` out")),
            length if length > 10_000 * 12 * MEAN_MONTH => Err(TOO_LONG),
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

const TOO_LONG: Refusal = ("is longer than 10,000 years", "for a single start, leave `repeat` out");

/// The usual spelling: capitals, and no spaces between the parts.
pub fn tidy(text: &str) -> String {
    let mut tidy = String::new();
    for word in text.split_whitespace() {
        // `P1 2D` must not become `P12D`.
        if tidy.ends_with(|c: char| c.is_ascii_digit()) && word.starts_with(|c: char| c.is_ascii_digit()) {
            tidy.push(' ');
        }
        tidy.push_str(word);
    }
    tidy.to_ascii_uppercase()
}

/// The number before each of `units`, which may each appear once, in order. Seconds come back as milliseconds.
fn amounts<const N: usize>(mut text: &str, units: [char; N]) -> Result<[i64; N], Refusal> {
    let mut amounts = [0; N];
    for (amount, unit) in amounts.iter_mut().zip(units) {
        let Some((number, rest)) = text.split_once(unit) else { continue };
        let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, "0"));
        if [whole, fraction].iter().any(|part| part.is_empty() || !part.bytes().all(|b| b.is_ascii_digit())) {
            return Err(MALFORMED);
        }
        let fraction = fraction.trim_end_matches('0');
        let decimals = if unit == 'S' { 3 } else { 0 };
        if fraction.len() > decimals {
            return Err((
                "has a fraction",
                "use a smaller unit, as in `PT90M`; only seconds take up to three decimals",
            ));
        }
        // The bound keeps the sums of amounts from overflowing.
        let bound = if unit == 'S' { 1_000_000_000_000_000 } else { 1_000_000_000_000 };
        *amount = format!("{whole}{fraction:0<decimals$}").parse().ok().filter(|n| *n < bound).ok_or(TOO_LONG)?;
        text = rest;
    }
    if text.is_empty() { Ok(amounts) } else { Err(MALFORMED) }
}
