//! The one reader of durations, for start types and for the engine.

use std::fmt;

use jiff::Span;

use crate::Problem;

const DAY: i64 = 86_400_000;

/// A refusal quotes no text that is longer.
const LONGEST_QUOTED: usize = 64;

const FORM: &str = "write each number with its unit, largest first, such as `5m`, `1h30m` or `2d`, \
                    or ISO 8601, such as `PT15M` or `P1W`";

struct Refusal {
    what: &'static str,
    help: &'static str,
}

const MALFORMED: Refusal = Refusal { what: "is not a duration", help: FORM };
const NO_UNIT: Refusal = Refusal { what: "has no unit", help: FORM };
const NEGATIVE: Refusal = Refusal { what: "is negative", help: "take out the `-`, or the `ago`" };
const TOO_LONG: Refusal = Refusal { what: "is too long", help: "no duration can be longer than 10,000 years" };
const TOO_FINE: Refusal = Refusal { what: "is finer than a millisecond", help: "round it to whole milliseconds" };
const MINUTES_OR_MONTHS: Refusal =
    Refusal { what: "could mean minutes or months", help: "write `m` for minutes, and `mo` for months" };
const LACKS_T: Refusal =
    Refusal { what: "lacks a `T`", help: "hours, minutes and seconds follow a `T`: `PT1H`, `P1DT12H`" };
const FRACTION: Refusal = Refusal {
    what: "has a fraction",
    help: "use a smaller unit, as in `36h`; only the last part can have a fraction, and only from hours down",
};

/// A duration as a user wrote it, such as `1h30m`, `10 minutes` or `P1W`. It is shown in the short form, with the
/// units that were written.
///
/// It has three parts, since none is a fixed amount of another: months differ in length, and so do days when the clocks
/// change.
#[derive(Clone, Copy, Debug)]
pub struct WrittenDuration {
    span: Span,
}

impl WrittenDuration {
    #[doc(hidden)]
    pub fn parse(field: &str, text: &str) -> Result<Self, Problem> {
        Self::read(text.trim()).map_err(|Refusal { what, help }| {
            if text.len() > LONGEST_QUOTED {
                return Problem::new(field, format!("is longer than {LONGEST_QUOTED} bytes")).help(FORM);
            }
            Problem::new(field, format!("`{text}` {what}")).help(help)
        })
    }

    /// A comma is a decimal mark, which whoever writes `3,600s` does not expect.
    #[doc(hidden)]
    pub fn comma_problem(field: &str, text: &str) -> Option<Problem> {
        let groups_thousands = |(before, after): (&str, &str)| {
            before.ends_with(|c: char| c.is_ascii_digit())
                && after.chars().take_while(char::is_ascii_digit).count() == 3
        };
        let mut commas = text.match_indices(',').map(|(at, _)| (&text[..at], &text[at + 1..]));
        if is_iso(text.trim()) || !commas.any(groups_thousands) {
            return None;
        }
        let problem = Problem::new(field, format!("the comma in `{text:.LONGEST_QUOTED$}` is a decimal mark"));
        Some(problem.help("leave it out of a whole number, and write a fraction with `.`"))
    }

    fn read(text: &str) -> Result<Self, Refusal> {
        if !is_iso(text) && text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(MINUTES_OR_MONTHS);
        }
        // `1:30:00` is clear enough, but it invites `1:30`, which is not.
        if text.contains(':') {
            return Err(MALFORMED);
        }
        let text = tidy(text);
        let span: Span = text.parse().map_err(|_| explain(&text))?;
        if span.is_negative() {
            return Err(NEGATIVE);
        }
        let duration = Self { span };
        if duration.nanos_below_seconds() % 1_000_000 != 0 {
            return Err(TOO_FINE);
        }
        Ok(duration)
    }

    /// The years and months, as months.
    pub fn months(&self) -> i64 {
        i64::from(self.span.get_years()) * 12 + i64::from(self.span.get_months())
    }

    /// The weeks and days, as days.
    pub fn days(&self) -> i64 {
        i64::from(self.span.get_weeks()) * 7 + i64::from(self.span.get_days())
    }

    /// The hours and all smaller units, as milliseconds.
    pub fn millis(&self) -> i64 {
        let minutes = i64::from(self.span.get_hours()) * 60 + self.span.get_minutes();
        (minutes * 60 + self.span.get_seconds()) * 1000 + self.millis_below_seconds()
    }

    /// The whole as elapsed milliseconds, with days of 24 hours. `None` if it has months or years.
    pub fn elapsed_millis(&self) -> Option<i64> {
        (self.months() == 0).then(|| self.days() * DAY + self.millis())
    }

    /// As ISO 8601 writes it, such as `PT1H30M`.
    pub fn to_iso(&self) -> String {
        self.span.to_string()
    }

    fn nanos_below_seconds(&self) -> i128 {
        let micros = i128::from(self.span.get_milliseconds()) * 1000 + i128::from(self.span.get_microseconds());
        micros * 1000 + i128::from(self.span.get_nanoseconds())
    }

    fn millis_below_seconds(&self) -> i64 {
        // Jiff holds each unit to 20,000 years.
        (self.nanos_below_seconds() / 1_000_000) as i64
    }
}

impl fmt::Display for WrittenDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = &self.span;
        if span.is_zero() {
            return f.write_str("0s");
        }
        let parts: [(i64, &str); 8] = [
            (span.get_years().into(), "y"),
            (span.get_months().into(), "mo"),
            (span.get_weeks().into(), "w"),
            (span.get_days().into(), "d"),
            (span.get_hours().into(), "h"),
            (span.get_minutes(), "m"),
            (span.get_seconds(), "s"),
            (self.millis_below_seconds(), "ms"),
        ];
        parts.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

fn is_iso(text: &str) -> bool {
    text.trim_start_matches(['+', '-']).starts_with(['P', 'p'])
}

/// Takes out what Jiff would stumble over, and that changes no meaning: letter case, spaces and idle zeros.
fn tidy(text: &str) -> String {
    let is_iso = is_iso(text);
    let mut spaced = String::new();
    for word in text.split_whitespace() {
        // `P1 2D` must not become `P12D`.
        let parts_digits = spaced.ends_with(is_digit) && word.starts_with(is_digit);
        if parts_digits || !(is_iso || spaced.is_empty()) {
            spaced.push(' ');
        }
        spaced.push_str(&word.to_lowercase());
    }
    with_numbers(&spaced, |whole, fraction| {
        let whole = whole.trim_start_matches('0');
        match fraction.trim_end_matches('0') {
            "" => format!("{whole:0>1}"),
            fraction => format!("{whole:0>1}.{fraction}"),
        }
    })
}

/// Finds the cause by mending the text in one way at a time, until Jiff reads it.
fn explain(text: &str) -> Refusal {
    let is_read = |mended: String| mended.parse::<Span>().is_ok();
    if text.contains("p-") {
        NEGATIVE
    } else if text.chars().all(is_digit) && !text.is_empty() {
        NO_UNIT
    } else if is_read(with_numbers(text, |whole, _| whole.into())) {
        FRACTION
    } else if is_read(with_numbers(text, |_, _| "1".into())) {
        TOO_LONG
    } else if is_iso(text) && !text.contains('t') && text.contains(['h', 's']) {
        LACKS_T
    } else {
        MALFORMED
    }
}

/// The text with each number rewritten from its whole part and its fraction, which may be empty.
fn with_numbers(mut text: &str, rewrite: impl Fn(&str, &str) -> String) -> String {
    let mut rewritten = String::new();
    while let Some(start) = text.find(is_digit) {
        let (whole, after_whole) = split_digits(&text[start..]);
        let (fraction, rest) = match after_whole.strip_prefix(['.', ',']) {
            Some(after_mark) if after_mark.starts_with(is_digit) => split_digits(after_mark),
            _ => ("", after_whole),
        };
        rewritten.push_str(&text[..start]);
        rewritten.push_str(&rewrite(whole, fraction));
        // `1.0.5` must not become `1.5`.
        if rest.starts_with(['.', ',']) {
            rewritten.push('?');
        }
        text = rest;
    }
    rewritten + text
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_digit(c)).unwrap_or(text.len()))
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}
