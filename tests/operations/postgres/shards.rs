//! Servers that write side by side, each under the locks of its own workflows.

use std::process::Child;
use std::time::Duration;

use serde_json::Value;

use crate::harness::postgres::cluster::program;
use crate::harness::postgres::{Database, SHARED};
use crate::harness::progress::{HOLD, release};
use crate::harness::site::{Process, Site, eventually, running, starting};

/// What a server has locked while it writes the workflow or the pool `stuck`. Unlike a stalled one, it is never thrown out.
const HOLD_STUCK: &str = "SELECT pg_advisory_xact_lock_shared(x'446e4274'::int);
    SELECT pg_advisory_xact_lock(x'446e4274'::int, 33); SELECT pg_sleep(120)";

struct Holder<'a> {
    database: &'a Database,
    psql: Child,
    backend: String,
}

impl<'a> Holder<'a> {
    fn of_stuck(database: &'a Database) -> Self {
        let psql = program("psql").args(["-qXo", "/dev/null", "-c", HOLD_STUCK, &database.url()]).spawn().unwrap();
        let find = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
        let backend = eventually("it is held", || Some(SHARED.sql(&database.name, find)).filter(|pid| !pid.is_empty()));
        Self { database, psql, backend }
    }

    fn release(mut self) {
        SHARED.sql(&self.database.name, &format!("SELECT pg_cancel_backend({})", self.backend));
        self.psql.wait().unwrap();
    }
}

fn completed(site: &Site, workflow: &str) -> usize {
    site.instances(workflow).iter().filter(|instance| instance["status"] == "completed").count()
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_writer_that_hangs_delays_only_the_workflows_whose_lock_it_has() {
    let database = Database::new();
    let site = database.site();
    let ticking = starting("interval_start", "every: 1s, on_missed: all");
    site.apply("stuck.yaml", &(ticking.clone() + &running("n_work", "true")));
    site.apply(
        "called.yaml",
        &(starting("start", "") + "  n_work: {type: command, pool: lock, config: {run: 'true'}}\n"),
    );
    site.apply("heard.yaml", &starting("event_start", "event: done"));
    let steps = "  n_call: {type: call, config: {workflow: called}}\n  n_tell: {type: emit, config: {event: done}}\n";
    site.apply("free.yaml", &(ticking + steps));
    let mut server = site.spawn(&["run"]);
    server.wait_for_log("Ctrl-C stops");

    let holder = Holder::of_stuck(&database);
    let [stuck, heard] = ["stuck", "heard"].map(|workflow| completed(&site, workflow));
    // It needs the whole site, and must not hold up the server while it waits.
    let mut waiting = site.spawn(&["disable", "stuck"]);
    eventually("the others go on", || (completed(&site, "heard") >= heard + 4).then_some(()));
    assert_eq!(completed(&site, "stuck"), stuck);
    assert!(!waiting.has_ended());
    drop(waiting);

    holder.release();
    eventually("it catches up", || (completed(&site, "stuck") >= stuck + 3).then_some(()));
    server.stop();
    assert!(site.ledger("stuck").iter().all(|row| row == "started due"));
    assert!(!server.stderr().contains("held up"), "{}", server.stderr());
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn polls_and_a_scripts_services_go_on_beside_a_writer_that_hangs() {
    let database = Database::new();
    let site = database.site();
    site.write("in/.keep", "");
    let watching = starting("file_start", "path: 'in/*', settled: 0s");
    site.apply("stuck.yaml", &watching);
    site.apply("called.yaml", &starting("start", ""));
    site.apply("heard.yaml", &starting("event_start", "event: done"));
    let code = "await services.storage.put({key: 'last', value: 1}); await services.workflows.call('called', {});
        await services.events.emit('done', {});";
    site.apply(
        "free.yaml",
        &format!("{watching}  n_work: {{type: script, config: {{code: {}}}}}\n", Value::from(code)),
    );
    let mut server = site.spawn(&["run"]);
    site.write("in/first", "");
    eventually("both are polled", || (completed(&site, "heard") + completed(&site, "stuck") == 2).then_some(()));

    let holder = Holder::of_stuck(&database);
    // By the second file, the poll of `stuck` has been waiting for a while.
    for (file, expected) in [("in/second", 2), ("in/third", 3)] {
        site.write(file, "");
        eventually("the other goes on", || (completed(&site, "heard") == expected).then_some(()));
    }
    assert_eq!(completed(&site, "stuck"), 1);
    holder.release();
    eventually("it catches up", || (completed(&site, "stuck") == 3).then_some(()));
    server.stop();
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn three_servers_share_the_work_and_keep_within_the_sites_seats() {
    const WORKFLOWS: usize = 40;
    let database = Database::new();
    let site = database.site();
    let count = "touch on/$DOWNBEAT_INSTANCE; ls on | wc -l >> counts; sleep 0.1; rm on/$DOWNBEAT_INSTANCE";
    let source = starting("event_start", "event: go") + &running("n_one", count) + &running("n_two", count);
    (0..WORKFLOWS).for_each(|number| site.write(&format!("jobs/job{number}.yaml"), &source));
    std::fs::create_dir(site.path("jobs/on")).unwrap();
    site.ok(&["apply", "jobs"]);
    site.ok(&["config", "max_running_steps", "6"]);
    let mut servers = ["a", "b", "c"].map(|name| site.spawn(&["run", "--name", name]));
    servers.iter().for_each(|server| server.wait_for_log("Ctrl-C stops"));
    site.ok(&["emit", "go", "--on-server"]);
    servers.iter_mut().for_each(Process::stop);

    let counts: Vec<usize> = site.read("jobs/counts").lines().map(|line| line.trim().parse().unwrap()).collect();
    assert_eq!(counts.len(), 2 * WORKFLOWS);
    assert!(counts.iter().all(|count| *count <= 6), "{counts:?}");
    assert_eq!(SHARED.sql(&database.name, "SELECT count(DISTINCT server) FROM downbeat.attempts"), "3");
    let health = site.json(&["status"]);
    assert_eq!([&health["queued"], &health["running"], &health["waiting"]], [0, 0, 0]);
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_follower_waits_for_a_seat_whose_grant_is_put_off() {
    let database = Database::new();
    let site = database.site().through_a_server();
    site.write("hold", "");
    site.apply(
        "late.yaml",
        &(starting("start", "")
            + &running("n_first", &format!("touch begun; {HOLD}"))
            + "  n_work: {type: command, pool: stuck, config: {run: 'true'}}\n"),
    );
    let mut follower = site.spawn(&["--json", "start", "late"]);
    eventually("it has begun", || site.path("begun").exists().then_some(()));
    let holder = Holder::of_stuck(&database);
    release(&site);
    let claims = || SHARED.sql(&database.name, "SELECT count(*) FROM downbeat.seats");
    eventually("it wants its seat", || (claims() == "1").then_some(()));
    assert_eq!(site.json(&["show", "1"])["ended_at"], Value::Null);
    std::thread::sleep(Duration::from_secs(2));
    holder.release();
    assert!(follower.wait().success());
    assert_eq!(serde_json::from_str::<Value>(&follower.stdout()).unwrap()["status"], "completed");
}
