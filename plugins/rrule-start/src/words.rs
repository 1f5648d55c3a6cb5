//! A rule in plain words.

use downbeat_plugin_api::chrono::{Month, Weekday};
use rrule::{Frequency, NWeekday};

use crate::rule::{End, Rule};

pub fn describe(Rule { pattern, end, .. }: &Rule) -> String {
    let is_daily = pattern.get_interval() == 1
        && !pattern.get_by_hour().is_empty()
        && !pattern.get_by_minute().is_empty()
        && pattern.get_by_set_pos().is_empty();
    let unit = match pattern.get_freq() {
        // These filters leave some times of each day.
        Frequency::Minutely | Frequency::Hourly if is_daily => "day",
        Frequency::Yearly => "year",
        Frequency::Monthly => "month",
        Frequency::Weekly => "week",
        Frequency::Daily => "day",
        Frequency::Hourly => "hour",
        Frequency::Minutely => "minute",
        Frequency::Secondly => "second",
    };
    let every = match pattern.get_interval() {
        1 => format!("Every {unit}"),
        2 => format!("Every other {unit}"),
        count => format!("Every {count} {unit}s"),
    };
    let day = |day: &NWeekday| match *day {
        NWeekday::Every(day) => day_name(day).into(),
        NWeekday::Nth(number, day) => format!("the {} {}", place(number), day_name(day)),
    };
    let month = |month: &u8| Month::try_from(*month).map_or("", |month| month.name()).into();
    let (hours, minutes, seconds) = (pattern.get_by_hour(), pattern.get_by_minute(), pattern.get_by_second());
    let seconds = if seconds == [0] { &[] } else { seconds };
    let times = if (1..=4).contains(&(hours.len() * minutes.len())) && seconds.is_empty() {
        let at: Vec<_> =
            hours.iter().flat_map(|hour| minutes.iter().map(move |it| format!("{hour:02}:{it:02}"))).collect();
        part(" at {}", &at, String::clone)
    } else {
        [(" in hour {}", hours), (" at minute {}", minutes), (" at second {}", seconds)]
            .map(|(frame, set)| part(frame, set, u8::to_string))
            .concat()
    };
    let end = match end {
        End::Never => String::new(),
        End::Count(1) => ", once".into(),
        End::Count(count) => format!(", {count} times"),
        End::Wall(until) => format!(", until {until}"),
        End::Instant(until) => format!(", until {until}"),
    };
    let parts = [
        every,
        part(" in {}", pattern.get_by_month(), month),
        part(" in the {} week", pattern.get_by_week_no(), |it| place(*it)),
        part(" on the {} day of the year", pattern.get_by_year_day(), |it| place(*it)),
        part(" on the {} day of the month", pattern.get_by_month_day(), |it| place(*it)),
        part(" on {}", pattern.get_by_weekday(), day)
            .replace("Monday, Tuesday, Wednesday, Thursday and Friday", "Monday to Friday"),
        times,
        part(", but only the {} of these", pattern.get_by_set_pos(), |it| place(*it)),
        end,
    ];
    parts.concat()
}

/// The items in place of the frame's `{}`, or nothing if there are none.
fn part<T>(frame: &str, items: &[T], name: impl Fn(&T) -> String) -> String {
    let mut names: Vec<_> = items.iter().map(name).collect();
    let Some(last) = names.pop() else { return String::new() };
    frame.replace("{}", &if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
}

fn place(number: impl Into<i32>) -> String {
    let number = number.into();
    let ending = match (number.abs() % 100, number.abs() % 10) {
        (11..=13, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        _ => "rd",
    };
    match number {
        -1 => "last".into(),
        ..0 => format!("{}{ending} last", -number),
        _ => format!("{number}{ending}"),
    }
}

fn day_name(day: Weekday) -> &'static str {
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"][day.num_days_from_monday() as usize]
}
