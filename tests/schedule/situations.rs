//! What starts when, on a held clock. The site is in Paris, and it is November 2026 unless a test says otherwise.

mod clock;
mod missed;
mod publishing;
mod saving;
mod unique;

use serde_json::json;

use crate::harness::site::{Site, column, starting, text};

const PARKS: &str = "  n_sign_off: {type: wait}\n";

/// `nov("10T09:00")` is that day and time in Paris, written as a slot is.
fn nov(day_and_time: &str) -> String {
    format!("2026-11-{day_and_time}:00+01:00")
}

fn daily_at(time: &str, more: &str) -> String {
    starting("scheduled_start", &format!("first: '2026-01-01T{time}', repeat: P1D, {more}"))
}

/// An empty site, at noon on the 9th.
fn paris() -> Site {
    let site = Site::new();
    site.at(&nov("09T12:00")).ok(&["config", "timezone", "Europe/Paris"]);
    site
}

/// A site that has saved `source` as the workflow `job`.
fn with_job(source: &str) -> Site {
    let site = paris();
    site.apply("job.yaml", source);
    site
}

#[test]
fn a_slot_starts_one_instance_with_its_slot_variable() {
    let site = with_job(&daily_at("09:00", "slot_variable: day"));
    site.at(&nov("10T09:04"));
    assert_eq!(site.json(&["drain"]), json!({"started": 1, "skipped": 0, "missed": 0, "failed": 0}));
    assert_eq!(site.json(&["drain"]), json!({"started": 0, "skipped": 0, "missed": 0, "failed": 0}));

    let [instance] = &site.instances("job")[..] else { panic!("not one instance") };
    assert_eq!(instance["data"], json!({"day": nov("10T09:00")}));
    let fields = ["workflow", "status", "trigger", "tenant"].map(|field| text(&instance[field]));
    assert_eq!(fields, ["job", "completed", "n_start", "default"]);
    let [row] = &site.rows(&["slots", "job"])[..] else { panic!("not one row") };
    assert_eq!((&row["instance"], text(&row["slot"])), (&instance["id"], &*nov("10T09:00")));
}

#[test]
fn a_single_start_starts_once() {
    let site = with_job(&starting("scheduled_start", "first: '2026-11-10T08:00'"));
    assert_eq!(site.rows(&["list"])[0]["starts"], json!(["Start (scheduled_start: 2026-11-10T08:00)"]));
    assert_eq!((site.drain_at(&nov("12T00:00")), site.drain_at(&nov("30T00:00"))), (1, 0));
    assert_eq!(site.rows(&["list"])[0]["next_slot"], json!(null));
}

#[test]
fn racing_drains_start_each_slot_once() {
    let site = paris();
    for number in 0..40 {
        site.write(&format!("many/job{number}.yaml"), daily_at("09:00", "on_missed: all"));
    }
    site.ok(&["apply", "many"]);
    site.at(&nov("12T09:00"));
    let started: u64 = std::thread::scope(|scope| {
        let drains: Vec<_> = (0..6).map(|_| scope.spawn(|| site.json(&["drain"]))).collect();
        drains.into_iter().map(|drain| drain.join().unwrap()["started"].as_u64().unwrap()).sum()
    });
    assert_eq!(started, 120);
    let instances = site.rows(&["instances", "--limit", "0"]);
    assert_eq!(column(&instances, "status"), ["completed"; 120]);
    assert_eq!(site.started("job7"), ["10T09:00", "11T09:00", "12T09:00"].map(nov));
}

#[test]
fn a_disabled_workflow_resumes_without_the_slots_it_missed() {
    let site = with_job(&daily_at("09:00", "on_missed: all"));
    site.ok(&["disable", "job"]);
    assert_eq!(site.drain_at(&nov("11T10:00")), 0);
    assert!(site.refused(&["start", "job"]).contains("disabled"));
    site.at(&nov("12T10:00")).ok(&["enable", "job"]);
    assert_eq!((site.drain_at(&nov("12T11:00")), site.drain_at(&nov("13T09:00"))), (0, 1));
    assert_eq!(site.ledger("job"), ["missed disabled", "started due"]);
}

#[test]
fn enabling_an_enabled_workflow_loses_no_slot() {
    let site = with_job(&daily_at("09:00", ""));
    site.at(&nov("10T09:30")).ok(&["enable", "job"]);
    assert_eq!(site.drain_at(&nov("10T09:31")), 1);
}

#[test]
fn a_deleted_workflow_starts_nothing_and_comes_back_as_new() {
    let site = with_job(&daily_at("09:00", "on_missed: all"));
    site.at(&nov("10T09:30")).ok(&["delete", "job"]);
    assert_eq!(site.drain_at(&nov("11T09:30")), 0);
    assert_eq!(site.json(&["list"]), json!([]));
    site.ok(&["apply", "job.yaml"]);
    assert_eq!((site.drain_at(&nov("11T09:31")), site.drain_at(&nov("12T09:00"))), (0, 1));
}

#[test]
fn a_refused_start_spends_its_slot() {
    let site = with_job(&(daily_at("09:00", "") + PARKS));
    site.ok(&["config", "max_unfinished", "1"]);
    assert_eq!(site.drain_at(&nov("10T09:00")), 1);
    let drained = site.at(&nov("11T09:00")).call(&["--json", "drain"]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&drained.stdout).unwrap()["failed"], 1);
    assert!(drained.stderr.contains("max_unfinished"), "{drained:?}");
    site.ok(&["config", "max_unfinished", "10"]);
    assert_eq!((site.drain_at(&nov("11T09:01")), site.drain_at(&nov("12T09:00"))), (0, 1));
    assert_eq!(site.ledger("job"), ["started due", "failed limit", "started due"]);
}

#[test]
fn a_failed_instance_is_not_started_again() {
    let site = with_job(&(daily_at("09:00", "") + "  n_work: {type: command, config: {run: 'echo >>ran; exit 3'}}\n"));
    site.at(&nov("10T09:00")).call(&["drain"]);
    assert_eq!(site.drain_at(&nov("10T09:01")), 0);
    assert_eq!((column(&site.instances("job"), "status"), &*site.read("ran")), (vec!["failed"], "\n"));
}

#[test]
fn a_slot_starts_in_the_tenant_of_its_workflow() {
    let site = with_job(&daily_at("09:00", ""));
    site.apply("owned.yaml", &format!("tenant: acme\n{}", daily_at("09:00", "")));
    assert_eq!(site.drain_at(&nov("10T09:00")), 2);
    assert_eq!(column(&site.instances("job"), "tenant"), ["default"]);
    assert_eq!(column(&site.instances("owned"), "tenant"), ["acme"]);
    assert_eq!(site.json(&["start", "owned"])["tenant"], "acme");
    assert_eq!(site.json(&["start", "job", "--tenant", "globex"])["tenant"], "globex");
    assert!(site.refused(&["start", "owned", "--tenant", "globex"]).contains("acme"));
}

#[test]
fn a_start_by_hand_leaves_the_schedule_alone() {
    let echo = "  n_echo: {type: command, config: {run: 'echo $DAY >>days', env: {DAY: '{{ day }}'}}}\n";
    let site = with_job(&(daily_at("09:00", "slot_variable: day") + echo));
    let instance = site.at(&nov("10T09:30")).json(&["start", "job"]);
    assert_eq!((&instance["slot"], &instance["data"]), (&json!(null), &json!({})));
    assert_eq!(site.drain_at(&nov("10T09:31")), 1);
    assert_eq!(site.read("days").lines().collect::<Vec<_>>(), [nov("10T09:30"), nov("10T09:00")]);
}

#[test]
fn an_instance_keeps_the_version_it_started_on() {
    let writing =
        |word| daily_at("09:00", "") + &format!("  n_say: {{type: command, config: {{run: echo {word} >>said}}}}");
    let site = with_job(&writing("one"));
    site.at(&nov("10T09:00")).ok(&["drain", "--no-run"]);
    assert_eq!(column(&site.instances("job"), "status"), ["queued"]);
    site.apply("job.yaml", &writing("two"));
    assert_eq!((site.drain_at(&nov("10T09:01")), site.drain_at(&nov("11T09:00"))), (0, 1));
    assert_eq!(site.read("said"), "one\ntwo\n");
}
