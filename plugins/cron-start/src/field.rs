//! Reads what all five fields share: numbers, names, ranges and steps.

use downbeat_plugin_api::Problem;

use crate::{Dialect, refusal};

/// Numbers below 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Set(u64);

impl Set {
    pub fn contains(self, n: u32) -> bool {
        self.0 >> n & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..u64::BITS - self.0.leading_zeros()).filter(move |n| self.contains(*n))
    }
}

impl Extend<u32> for Set {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, numbers: I) {
        self.0 = numbers.into_iter().fold(self.0, |bits, n| bits | 1 << n);
    }
}

impl FromIterator<u32> for Set {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut set = Self::default();
        set.extend(numbers);
        set
    }
}

/// What one of the five fields counts.
pub struct Unit {
    name: &'static str,
    least: u32,
    /// How many values there are. The week has one number more, as both 0 and 7 are Sunday.
    count: u32,
    names: &'static [&'static str],
    /// What else the default dialect accepts.
    extras: &'static str,
}

pub const MINUTE: Unit = Unit { name: "minute", least: 0, count: 60, names: &[], extras: "" };
pub const HOUR: Unit = Unit { name: "hour", least: 0, count: 24, names: &[], extras: "" };
pub const MONTH_DAY: Unit =
    Unit { name: "day of the month", least: 1, count: 31, names: &[], extras: ", or a form like `L`, `LW` or `15W`" };
#[rustfmt::skip]
pub const MONTH: Unit = Unit {
    name: "month",
    least: 1,
    count: 12,
    names: &[
        "JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE",
        "JULY", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER",
    ],
    extras: ", or `JAN` to `DEC`",
};
pub const WEEK_DAY: Unit = Unit {
    name: "day of the week",
    least: 0,
    count: 7,
    names: &["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"],
    extras: ", `SUN` to `SAT`, or a form like `5L` or `1#2`",
};

impl Unit {
    pub fn all(&self) -> Set {
        (self.least..self.least + self.count).collect()
    }

    /// Of a month, or a day of the week.
    pub fn name_of(&self, value: u32) -> String {
        let (first, rest) = self.names[(value - self.least) as usize].split_at(1);
        first.to_owned() + &rest.to_lowercase()
    }

    fn is_week(&self) -> bool {
        self.count == 7
    }

    fn greatest(&self) -> u32 {
        self.least + self.count - u32::from(!self.is_week())
    }

    /// A whole field that has no special days in it. Like all that follows, it takes upper case.
    pub fn list(&self, field: &str, dialect: Dialect) -> Result<Set, Problem> {
        let mut set = Set::default();
        for item in field.split(',') {
            set.extend(self.item(item, dialect)?);
        }
        Ok(set)
    }

    /// One item of a list. Sunday comes back as 0.
    pub fn item(&self, item: &str, dialect: Dialect) -> Result<impl Iterator<Item = u32>, Problem> {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let value = |text| self.value(text, item, dialect);
        let either_sunday = self.is_week() && dialect == Dialect::Standard;
        let (from, to) = match range.split_once('-') {
            _ if range == "*" => (self.least, self.greatest()),
            Some((from, to)) => match (value(from)?, value(to)?) {
                (7, to) if either_sunday => (0, to % 7),
                (from @ 1.., 0) if either_sunday => (from, 7),
                ends => ends,
            },
            None => match value(range)? {
                only if step.is_none() => (only, only),
                7 if either_sunday => (0, 7),
                from if dialect == Dialect::Vixie => {
                    let help = format!(
                        "crons differ on it; write a range before the step, as in `{from}-{}`",
                        self.greatest()
                    );
                    return Err(refusal(format!("`{item}` has a step with no range"), help));
                }
                from => (from, self.greatest()),
            },
        };
        if from > to {
            let help = if self.is_week() && (from == 7 || to == 0) {
                "write Sunday as 0 at the start of a range, and as 7 at its end".into()
            } else {
                format!("write it as two ranges: `{from}-{},{}-{to}`", self.least + self.count - 1, self.least)
            };
            return Err(refusal(format!("the range `{item}` wraps around"), help));
        }
        let step = step.map_or(Ok(1), |step| self.step(step, item, dialect))?;
        let numbers = if self.is_week() { 7 } else { u32::MAX };
        Ok((from..=to).step_by(step as usize).map(move |n| n % numbers))
    }

    /// A number or a name, somewhere in `item`.
    pub fn value(&self, text: &str, item: &str, dialect: Dialect) -> Result<u32, Problem> {
        let named = || self.names.iter().position(|name| text.len() >= 3 && name.starts_with(text));
        let named = || named().filter(|_| dialect != Dialect::Woml).map(|at| self.least + at as u32);
        let value = number(text).or_else(named).filter(|n| (self.least..=self.greatest()).contains(n));
        value.ok_or_else(|| self.refuse(item, dialect))
    }

    fn refuse(&self, item: &str, dialect: Dialect) -> Problem {
        let Self { name, least, .. } = self;
        if item.is_empty() {
            return refusal(format!("the list in the {name} field has an empty item"), "take out the extra comma");
        }
        let extras = match dialect {
            Dialect::Woml => "; the `woml` dialect has numbers, lists, ranges and steps only",
            Dialect::Vixie => "; the `vixie` dialect has no `L`, `W`, `#` or `?`",
            Dialect::Standard if item.contains('?') => ", or `*`; `?` can only stand for a whole day field",
            Dialect::Standard => self.extras,
        };
        refusal(format!("`{item}` is not a valid {name}"), format!("write {least} to {}{extras}", self.greatest()))
    }

    fn step(&self, text: &str, item: &str, dialect: Dialect) -> Result<u32, Problem> {
        match number(text) {
            None | Some(0) => Err(refusal(format!("`{item}` has no valid step"), "a step is a whole number from 1")),
            Some(step) if step > self.count && dialect == Dialect::Standard => Err(refusal(
                format!("the step in `{item}` is wider than the {} field, which has {} values", self.name, self.count),
                "a step starts over with its field; for an even pace use `interval_start`, as in `every: 90m`, or \
                 `scheduled_start` with a `repeat`",
            )),
            Some(step) => Ok(step),
        }
    }
}

/// Saturates, since a number too large for `u32` is too large for any field.
pub fn number(text: &str) -> Option<u32> {
    (!text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())).then(|| text.parse().unwrap_or(u32::MAX))
}
