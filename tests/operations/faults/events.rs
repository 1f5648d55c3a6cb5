//! A condition and an event in every second, so that the faults also meet evaluations and the inbox.

use crate::harness::site::{Site, starting, text};

pub fn set_up(site: &Site) {
    site.apply("heard.yaml", &starting("event_start", "event: ticked"));
    let start = starting("scheduled_start", "first: '2020-01-01T00:00Z', repeat: PT1S, on_missed: all");
    let tell = "  n_tell: {type: emit, config: {event: ticked, data: {of: '{{ slot }}'}}}\n";
    site.apply("tell.yaml", &format!("{start}{tell}flows: [{{from: n_start, to: n_tell, when: slot}}]\n"));
}

/// Each slot before that time must have completed, and started one listener. Gives how many there are.
pub fn audit(site: &Site, before: &str) -> usize {
    let mut told = site.instances("tell");
    told.retain(|instance| text(&instance["slot"]) < before);
    let heard = site.instances("heard");
    for instance in &told {
        let listeners = heard.iter().filter(|listener| listener["data"]["of"] == instance["slot"]);
        let parents: Vec<_> = listeners.map(|listener| &listener["parent"]).collect();
        assert_eq!((text(&instance["status"]), parents), ("completed", vec![&instance["id"]]), "{instance}");
    }
    assert!(!told.is_empty());
    told.len()
}
