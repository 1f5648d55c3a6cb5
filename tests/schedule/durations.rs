//! Every duration in a file, a flag or a site setting takes the same spellings.

use crate::harness::site::{Site, assert_says, column, starting};

fn first_slots(site: &Site, start_type: &str, config: &str) -> Vec<String> {
    site.write("next.yaml", starting(start_type, &format!("{config}, timezone: Europe/Paris")));
    let slots = site.rows(&["next", "next.yaml", "--after", "2027-03-27T08:00Z", "--count", "1"]);
    column(&slots, "slot").iter().map(|slot| slot[..16].into()).collect()
}

#[test]
fn each_spelling_is_the_same_length_everywhere() {
    let site = Site::new();
    for text in ["90m", "1h30m", "1H 30min", "1.5h", "1 hour, 30 minutes", "PT1H30M", "pt1.5h", "P0D T90M", "5400000ms"]
    {
        assert_eq!(first_slots(&site, "interval_start", &format!("every: '{text}'")), ["2027-03-27T10:30"], "{text}");
        let repeating = format!("first: '2027-03-27T09:00', repeat: '{text}'");
        assert_eq!(first_slots(&site, "scheduled_start", &repeating), ["2027-03-27T10:30"], "{text}");
        assert_eq!(site.ok(&["config", "script_timeout", text]), "1h30m\n");
        site.ok(&["run", "--grace", text, "--help"]);

        let start = starting("interval_start", &format!("every: 1d, grace: '{text}', jitter: '{text}'"));
        let wait = format!("  n_wait: {{type: wait, timeout: '{text}', config: {{for: '{text}'}}}}\n");
        site.write("all.yaml", format!("timeout: '{text}'\n{start}{wait}"));
        site.ok(&["check", "all.yaml"]);
    }
}

/// The clocks of Paris go forward in the night after the 27th.
#[test]
fn a_day_is_the_calendars_in_repeat_and_24_hours_elsewhere() {
    let site = Site::new();
    for day in ["1d", "P1D"] {
        let repeating = format!("first: '2027-03-27T09:00', repeat: {day}");
        assert_eq!(first_slots(&site, "scheduled_start", &repeating), ["2027-03-28T09:00"]);
        assert_eq!(first_slots(&site, "interval_start", &format!("every: {day}")), ["2027-03-28T10:00"]);
    }
}

#[test]
fn a_duration_that_is_unclear_is_refused_or_warned_of_with_its_cause() {
    let site = Site::new();
    for (text, status, cause) in [
        ("1mo", 1, "has no fixed length"),
        ("P1Y", 1, "has no fixed length"),
        ("5M", 1, "minutes or months"),
        ("30", 1, "has no unit"),
        ("0s", 1, "above zero"),
        ("3,600s", 0, "is a decimal mark"),
    ] {
        site.write("w.yaml", format!("timeout: {text}\n{}", starting("start", "")));
        assert_says(&site.expect(status, &["check", "w.yaml"]).stderr, &["`timeout`", cause]);
    }
}
