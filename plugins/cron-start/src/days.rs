//! The two day fields, with the special days that the `cron` crate lacks: `L`, `LW`, `15W`, `5L` and `1#2`.

use downbeat_plugin_api::Problem;
use downbeat_plugin_api::chrono::{Datelike, NaiveDate, Weekday};

use crate::field::{MONTH_DAY, Set, WEEK_DAY, number};
use crate::words::{listed, week_days};
use crate::{Dialect, refusal};

/// The days that one day field allows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Days {
    month_days: Set,
    /// `L`
    last: bool,
    /// `LW`
    last_weekday: bool,
    /// `15W`
    nearest_weekdays: Set,
    week_days: Set,
    /// `5L`
    last_week_days: Set,
    /// `1#2`, by the number after the `#`.
    nth_week_days: [Set; 5],
    /// Under `vixie`, the days of the week that `month_days` must also fall on.
    only_on: Option<Set>,
}

impl Days {
    pub fn every_day() -> Self {
        Self { month_days: MONTH_DAY.all(), ..Self::default() }
    }

    pub fn of_month(field: &str, dialect: Dialect) -> Result<Self, Problem> {
        let mut days = Self::default();
        for item in field.split(',') {
            let special = dialect == Dialect::Standard;
            match item.strip_suffix('W') {
                Some("L") if special => days.last_weekday = true,
                Some(day) if special => days.nearest_weekdays.extend([MONTH_DAY.value(day, item, dialect)?]),
                None if special && item == "L" => days.last = true,
                _ => days.month_days.extend(MONTH_DAY.item(item, dialect)?),
            }
        }
        Ok(days)
    }

    pub fn of_week(field: &str, dialect: Dialect) -> Result<Self, Problem> {
        let mut days = Self::default();
        for item in field.split(',') {
            let special = dialect == Dialect::Standard;
            let day = |text| WEEK_DAY.value(text, item, dialect).map(|day| [day % 7]);
            match (item.split_once('#'), item.strip_suffix('L')) {
                (Some((name, nth)), _) if special => {
                    let nth = number(nth).filter(|nth| (1..=5).contains(nth)).ok_or_else(|| {
                        refusal(format!("`{item}` names no day"), "write 1 to 5 after `#`: `1#2` is the second Monday")
                    })?;
                    days.nth_week_days[nth as usize - 1].extend(day(name)?);
                }
                (_, Some("")) if special => {
                    let help = "write `5L` for the month's last Friday, or `SAT` or `SUN` for the week's last day";
                    return Err(refusal("`L` alone is ambiguous as a day of the week", help));
                }
                (_, Some(name)) if special => days.last_week_days.extend(day(name)?),
                _ => days.week_days.extend(WEEK_DAY.item(item, dialect)?),
            }
        }
        Ok(days)
    }

    /// The days that two fields without special days both allow.
    pub fn in_both(of_month: Self, of_week: Self) -> Self {
        match (of_month.allows_every_value(), of_week.allows_every_value()) {
            (_, true) => of_month,
            (true, _) => of_week,
            _ => Self { only_on: Some(of_week.week_days), ..of_month },
        }
    }

    /// Each kind of day that it allows. None if it allows all.
    pub fn in_words(&self) -> Vec<String> {
        let of_month = |applies: bool, what: String| applies.then(|| format!("{what} of the month"));
        let numbers = |set| listed(set, |day| day.to_string());
        let only_on = self.only_on.map(|days| format!(" if it is {}", week_days(days).replace(" and ", " or ")));
        let mut kinds = vec![
            of_month(!self.month_days.is_empty(), format!("day {}", numbers(self.month_days)))
                .map(|days| days + &only_on.unwrap_or_default()),
            of_month(self.last, "the last day".into()),
            of_month(self.last_weekday, "the last weekday".into()),
            of_month(
                !self.nearest_weekdays.is_empty(),
                format!("the weekday nearest day {}", numbers(self.nearest_weekdays)),
            ),
            (!self.week_days.is_empty()).then(|| week_days(self.week_days)),
        ];
        let places = ["first", "second", "third", "fourth", "fifth", "last"];
        for (place, days) in places.into_iter().zip(self.nth_week_days.into_iter().chain([self.last_week_days])) {
            kinds.push(of_month(!days.is_empty(), format!("the {place} {}", week_days(days))));
        }
        kinds.into_iter().flatten().filter(|_| !self.allows_every_value()).collect()
    }

    pub fn allows_every_value(&self) -> bool {
        self.month_days == MONTH_DAY.all() || self.week_days == WEEK_DAY.all()
    }

    /// Whether any year has such a day in one of `months`.
    pub fn come_in(&self, months: Set) -> bool {
        const LONGEST: [u32; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let earliest = self.month_days.iter().chain(self.nearest_weekdays.iter()).min();
        let fits = |day| months.iter().any(|month| day <= LONGEST[month as usize - 1]);
        self.last || self.last_weekday || earliest.is_none_or(fits)
    }

    /// Days of the month and days of the week, such that every allowed day is in both.
    pub fn superset(&self) -> (Set, Set) {
        let (mut month_days, mut week_days) = (Set::default(), Set::default());
        let mut add = |applies: bool, of_month: std::ops::RangeInclusive<u32>, of_week: Set| {
            if applies {
                month_days.extend(of_month);
                week_days.extend(of_week.iter());
            }
        };
        let (whole_week, working_week) = (WEEK_DAY.all(), (1..=5).collect());
        self.month_days.iter().for_each(|day| add(true, day..=day, self.only_on.unwrap_or(whole_week)));
        add(self.last, 28..=31, whole_week);
        add(self.last_weekday, 26..=31, working_week);
        for day in self.nearest_weekdays.iter() {
            // Only at a month's edge does the day move by two.
            let (back, on) = (if day >= 28 { 2 } else { 1 }, if day == 1 { 2 } else { 1 });
            add(true, (day - back).max(1)..=(day + on).min(31), working_week);
        }
        add(!self.week_days.is_empty(), 1..=31, self.week_days);
        add(!self.last_week_days.is_empty(), 22..=31, self.last_week_days);
        for (week, days) in (0..).zip(self.nth_week_days) {
            add(!days.is_empty(), week * 7 + 1..=(week * 7 + 7).min(31), days);
        }
        (month_days, week_days)
    }

    pub fn allow(&self, date: NaiveDate) -> bool {
        let (day, length) = (date.day(), u32::from(date.num_days_in_month()));
        let week_day = date.weekday().num_days_from_sunday();
        let is_nearest_to = |target| nearest_weekday(date, target, length) == Some(day);
        self.month_days.contains(day) && self.only_on.is_none_or(|days| days.contains(week_day))
            || self.week_days.contains(week_day)
            || self.last && day == length
            || self.last_week_days.contains(week_day) && day + 7 > length
            || self.nth_week_days[(day as usize - 1) / 7].contains(week_day)
            || self.last_weekday && is_nearest_to(length)
            || self.nearest_weekdays.iter().any(is_nearest_to)
    }
}

/// The day from Monday to Friday that is nearest to `day`, within the month of `date`, if that month has `day`.
fn nearest_weekday(date: NaiveDate, day: u32, length: u32) -> Option<u32> {
    Some(match date.with_day(day)?.weekday() {
        Weekday::Sat if day == 1 => 3,
        Weekday::Sat => day - 1,
        Weekday::Sun if day == length => day - 2,
        Weekday::Sun => day + 1,
        _ => day,
    })
}
