//! More files than one batch, and more than an `apply` holds in memory.

use serde_json::Value;

use crate::harness::site::{Site, assert_says, eventually, starting};

fn write_many(site: &Site, count: usize) {
    (0..count).for_each(|number| site.write(&format!("jobs/job{number}.yaml"), starting("start", "")));
}

fn workflows(site: &Site) -> Value {
    site.json_with(0, &["status"])["workflows"].clone()
}

#[test]
fn an_apply_that_waits_on_the_disk_is_still_checked_as_a_whole_and_saved_whole() {
    const COUNT: usize = 17_000;
    let site = Site::on_sqlite();
    site.at("2026-12-24T00:00Z").write("jobs/old.yaml", starting("start", ""));
    site.ok(&["apply", "jobs", "--project", "all"]);
    std::fs::remove_file(site.path("jobs/old.yaml")).unwrap();
    write_many(&site, COUNT);
    site.write("jobs/days.txt", "2026-12-25\n2027-12-25\n");
    let daily = "first: '2026-01-01T09:00', repeat: P1D, timezone: UTC, working_days: {holidays: days.txt}";
    site.write("jobs/a.yaml", format!("tags: [first]\n{}", starting("scheduled_start", daily)));
    let call = "  n_call: {type: call, config: {workflow: job5, data: {}}}\n";
    site.write("jobs/z.yaml", starting("event_start", "event: go") + call);

    let apply = ["--json", "apply", "jobs", "--project", "all", "--prune"];
    let mut without_room = site.command(&apply);
    let refusal = without_room.env("TMPDIR", site.path("absent")).output().unwrap();
    assert_says(&String::from_utf8_lossy(&[refusal.stdout, refusal.stderr].concat()), &["nothing was saved", "TMPDIR"]);
    assert_eq!(workflows(&site), 1);

    let applied = site.expect(0, &apply);
    assert_eq!(applied.stderr, "");
    let saved: Vec<Value> = serde_json::from_str(&applied.stdout).unwrap();
    assert_eq!((saved.len(), &saved[COUNT + 2]["outcome"]), (COUNT + 3, &"deleted".into()));
    assert_eq!(workflows(&site), COUNT + 2);
    assert_eq!(site.ok(&["export", "job16999"]), starting("start", ""));
    assert_eq!(site.rows(&["list", "--tag", "first"]).len(), 1);
    assert_eq!(site.rows(&["audit", "job7"]).len(), 1);
    assert_eq!([site.drain_at("2026-12-24T09:00Z"), site.drain_at("2026-12-25T09:00Z")], [1, 0]);
    site.ok(&["emit", "go"]);
    assert_eq!(site.instances("job5").len(), 1);
}

#[test]
fn a_watched_file_keeps_its_id_against_a_new_one_in_an_earlier_batch() {
    let site = Site::new();
    write_many(&site, 1100);
    let mut server = site.spawn(&["run", "jobs"]);
    server.wait_for_log("has 1100 workflows");

    site.write("jobs/a.yaml", format!("id: job999\n{}", starting("start", "")));
    server.wait_for_log("the id `job999` is also that of");
    std::fs::remove_file(site.path("jobs/job999.yaml")).unwrap();
    server.wait_for_log("job999: saved version 2");

    let is_suspended = |id: &str| server.stderr().contains(&format!("{id}: suspended"));
    std::fs::rename(site.path("jobs"), site.path("away")).unwrap();
    std::fs::create_dir(site.path("jobs")).unwrap();
    eventually("all are suspended", || (is_suspended("job0") && is_suspended("job998")).then_some(()));
    std::fs::rename(site.path("away"), site.path("jobs")).unwrap();
    eventually("all are back", || (server.stderr().matches("resumed: its file is back").count() == 1100).then_some(()));
    server.stop();
}

#[test]
fn a_file_that_holds_only_defaults_for_a_while_suspends_its_workflow_for_that_time() {
    let site = Site::new();
    write_many(&site, 1);
    let mut server = site.spawn(&["run", "jobs"]);
    server.wait_for_log("Ctrl-C stops");
    site.write("jobs/job0.yaml", "defaults: {timezone: UTC}\n");
    server.wait_for_log("job0: suspended");
    write_many(&site, 1);
    server.wait_for_log("job0: resumed");
    server.stop();
    assert_eq!(site.problems(), "");
}
