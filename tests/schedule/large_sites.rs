//! A site with more schedules than one transaction takes on.

use std::collections::HashSet;

use chrono::DateTime;

use crate::harness::site::{Site, eventually, starting, text};

const WORKFLOWS: u64 = 1100;

/// Each starts at nine, in the site's zone.
fn large_site() -> Site {
    let site = Site::new();
    let source = starting("scheduled_start", "first: '2026-01-01T09:00', repeat: P1D");
    (0..WORKFLOWS).for_each(|number| site.write(&format!("jobs/job{number}.yaml"), &source));
    site.at("2026-11-09T00:00Z").ok(&["config", "timezone", "UTC"]);
    site.ok(&["apply", "jobs"]);
    site
}

#[test]
fn a_new_zone_reaches_every_schedule_even_if_its_command_was_cut_off() {
    let site = large_site();
    site.ok(&["config", "timezone", "Asia/Tokyo"]);
    assert_eq!(site.drain_at("2026-11-09T23:59Z"), 0);
    assert_eq!(site.drain_at("2026-11-10T00:00Z"), WORKFLOWS);

    site.tamper(
        "UPDATE settings SET value = 'UTC' WHERE key = 'timezone'; INSERT INTO settings VALUES ('site.rezoned', '')",
    );
    assert_eq!(site.drain_at("2026-11-10T08:59Z"), 0);
    assert_eq!(site.drain_at("2026-11-10T09:00Z"), WORKFLOWS);
}

#[test]
fn schedules_count_from_the_change_of_zone_however_late_they_are_moved() {
    let site = large_site();
    // It was cut off at 01:00 UTC. At 02:00, it is nine in Jakarta.
    site.tamper(
        "UPDATE settings SET value = 'Asia/Jakarta' WHERE key = 'timezone';
         INSERT INTO settings VALUES ('site.rezoned', ''), ('site.rezoned_at', '1794186000000')",
    );
    assert!(site.problems().contains("yet to move to the site's new zone"));
    assert_eq!(site.drain_at("2026-11-09T03:00Z"), WORKFLOWS);
    assert_eq!(site.started("job999"), ["2026-11-09T09:00:00+07:00"]);
    assert_eq!(site.problems(), "");
}

#[test]
fn next_slots_from_other_zone_data_are_all_worked_out_again_and_only_once() {
    let site = large_site();
    let put_off = "UPDATE triggers SET due_at = due_at + 3600000";
    site.tamper(&format!("{put_off}; UPDATE settings SET value = 'older' WHERE key = 'stamp.scheduled_start'"));
    assert_eq!(site.drain_at("2026-11-09T09:00Z"), WORKFLOWS);
    site.tamper(put_off);
    assert_eq!(site.drain_at("2026-11-10T09:00Z"), 0);
}

#[test]
fn the_number_of_workflows_follows_each_save_and_delete() {
    let site = Site::new();
    let count = || site.json(&["status"])["workflows"].as_u64().unwrap();
    for name in ["one.yaml", "two.yaml", "two.yaml"] {
        site.apply(name, &starting("start", ""));
    }
    site.ok(&["disable", "one"]);
    assert_eq!(count(), 2);
    site.ok(&["delete", "one"]);
    assert_eq!(count(), 1);
    site.ok(&["apply", "one.yaml"]);
    assert_eq!(count(), 2);
}

#[test]
fn a_herd_that_a_server_plans_ahead_starts_once_and_never_early() {
    let site = Site::new();
    let source = starting("scheduled_start", "first: '2020-01-01T00:00Z', repeat: PT4S, on_missed: all");
    (0..WORKFLOWS).for_each(|number| site.write(&format!("jobs/job{number}.yaml"), &source));
    site.ok(&["apply", "jobs"]);
    let mut server = site.spawn(&["run"]);
    // The last by id, so its claim ends a herd.
    eventually("two herds have started", || (site.started("job999").len() >= 2).then_some(()));
    server.stop();

    let instances = site.rows(&["instances", "--limit", "0"]);
    let slot = text(&site.instances("job999")[1]["slot"]).to_owned();
    let herd: Vec<_> = instances.iter().filter(|instance| instance["slot"] == slot).collect();
    let workflows: HashSet<_> = herd.iter().map(|instance| text(&instance["workflow"])).collect();
    assert_eq!([herd.len(), workflows.len()], [WORKFLOWS as usize; 2]);
    let time = |value| DateTime::parse_from_rfc3339(text(value)).unwrap();
    assert!(herd.iter().all(|instance| time(&instance["created_at"]) >= time(&instance["slot"])));
    assert_eq!(server.stderr().matches(" started\n").count(), instances.len());
}
