//! An expression in plain words.

use crate::days::Days;
use crate::expression::Sets;
use crate::field::{HOUR, MINUTE, MONTH, Set, WEEK_DAY};

pub fn describe(Sets { minutes, hours, months, days }: &Sets) -> String {
    let mut words = times(*minutes, *hours);
    let on: Vec<_> = days.iter().flat_map(Days::in_words).collect();
    match &on[..] {
        [] if words.starts_with("At") && *hours != HOUR.all() => words += " every day",
        [] => {}
        on => words += &format!(" on {}", on.join(" or ")),
    }
    if *months != MONTH.all() {
        words += &format!(" in {}", listed(*months, |month| MONTH.name_of(month)));
    }
    words
}

fn times(minutes: Set, hours: Set) -> String {
    if hours != HOUR.all() && minutes.iter().count() * hours.iter().count() <= 6 {
        let at = hours.iter().flat_map(|hour| minutes.iter().map(move |minute| format!("{hour:02}:{minute:02}")));
        return format!("At {}", joined(at.collect()));
    }
    let (first, last) = (hours.iter().min().unwrap_or(0), hours.iter().max().unwrap_or(0));
    let (earliest, latest) = (minutes.iter().min().unwrap_or(0), minutes.iter().max().unwrap_or(0));
    let span = format!(" from {first:02}:{earliest:02} to {last:02}:{latest:02}");
    let in_hours = || listed(hours, |hour| hour.to_string());
    let is_unbroken = hours == (first..=last).collect();
    match (pace(minutes, MINUTE.all()), pace(hours, HOUR.all())) {
        (Some(step), Some(1)) => every(step, "minute"),
        (Some(step), _) if is_unbroken => every(step, "minute") + &span,
        (Some(step), _) => format!("{} in the hours {}", every(step, "minute"), in_hours()),
        (None, Some(step)) if latest == 0 => every(step, "hour"),
        (None, Some(step)) => format!("{} at minute {}", every(step, "hour"), listed(minutes, |it| it.to_string())),
        (None, None) if is_unbroken && earliest == latest => every(1, "hour") + &span,
        (None, None) => format!("At minute {} of the hours {}", listed(minutes, |it| it.to_string()), in_hours()),
    }
}

/// The even step from 0 that gives the set, if it has several members.
fn pace(set: Set, all: Set) -> Option<u32> {
    let step = set.iter().nth(1)?;
    (set == all.iter().step_by(step as usize).collect() && all.iter().count().is_multiple_of(step as usize))
        .then_some(step)
}

fn every(count: u32, unit: &str) -> String {
    if count == 1 { format!("Every {unit}") } else { format!("Every {count} {unit}s") }
}

pub fn week_days(days: Set) -> String {
    listed(days.iter().map(|day| if day == 0 { 7 } else { day }).collect(), |day| WEEK_DAY.name_of(day % 7))
}

/// Three or more in a row become a range.
pub fn listed(set: Set, name: impl Fn(u32) -> String) -> String {
    let numbers: Vec<_> = set.iter().collect();
    let part = |run: &[u32]| match run {
        [first, _, .., last] => vec![format!("{} to {}", name(*first), name(*last))],
        few => few.iter().map(|number| name(*number)).collect(),
    };
    joined(numbers.chunk_by(|earlier, later| earlier + 1 == *later).flat_map(part).collect())
}

fn joined(mut parts: Vec<String>) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}
