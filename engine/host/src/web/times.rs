//! Times and durations, as the pages write them.

use chrono::DateTime;
use downbeat_core::base::time::{Millis, Slot, Time};
use downbeat_core::base::zones::Zone;

pub fn parse(text: &str) -> Option<Slot> {
    let time = DateTime::parse_from_rfc3339(text).ok()?;
    Some(Slot { at: Time(time.timestamp_millis()), offset: time.offset().local_minus_utc() })
}

/// A slot keeps its schedule's clock. Any other time comes in UTC, and is shown on the site's.
pub fn as_html(text: &str, zone: &Zone) -> Option<String> {
    let time = parse(text).map(|time| if text.ends_with('Z') { time.at.on(zone) } else { time })?;
    let seconds = if time.at.0 % 60_000 == 0 { "" } else { ":%S" };
    let offset = if time.offset == 0 { "UTC".into() } else { time.local().format("%:z").to_string() };
    let words = time.local().format(&format!("%a %-d %b %Y, %H:%M{seconds}")).to_string();
    Some(format!(r#"<time datetime="{time}">{words} <span class="offset">{offset}</span></time>"#))
}

/// To its two largest units.
pub fn rounded(Millis(length): Millis) -> Millis {
    let steps = [(86_400_000, 3_600_000), (3_600_000, 60_000), (10_000, 1000)];
    let step = steps.into_iter().find(|(from, _)| length >= *from).map_or(1, |(_, step)| step);
    Millis(length / step * step)
}

/// As in "in 3 hours" or "2 days ago".
pub fn relative(Millis(ahead): Millis) -> String {
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1000, "second")];
    let Some((length, unit)) = units.into_iter().find(|(length, _)| ahead.abs() >= length * 3 / 2) else {
        return "now".into();
    };
    let counted = crate::text::counted((ahead.abs() + length / 2) / length, unit);
    if ahead > 0 { format!("in {counted}") } else { format!("{counted} ago") }
}
