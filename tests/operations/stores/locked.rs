//! A store that another process keeps locked.

use crate::harness::postgres::cluster::{Cluster, program};
use crate::harness::served::Served;
use crate::harness::site::{Site, assert_says, eventually, starting};

/// `lock` gives what releases the lock again.
fn is_told_and_waited_out<Release: FnOnce()>(site: Site, holder: &str, lock: impl FnOnce(&Site) -> Release) {
    site.apply("tick.yaml", &starting("interval_start", "every: 1s"));
    let mut served = Served::of(site, &[]);
    let release = lock(&served.site);
    let mut disable = served.site.spawn(&["disable", "tick"]);
    for process in [&served.process, &disable] {
        process.wait_for_log("; waiting for it");
        assert_says(&process.stderr(), &["is locked by", holder]);
    }
    let (status, problem) = served.call("GET /healthz", "", None);
    assert_eq!(status, 503);
    assert_says(&problem.to_string(), &["has kept the store locked for"]);
    assert_eq!(served.site.expect(0, &["list"]).stderr, "");

    release();
    assert!(disable.wait().success());
    served.process.wait_for_log("is free again, after");
    assert_eq!(served.call("GET /healthz", "", None).0, 200);
    served.process.stop();
    assert_eq!(served.process.stderr().matches("is locked by").count(), 1);
}

#[test]
fn on_sqlite_a_long_lock_is_told() {
    is_told_and_waited_out(Site::on_sqlite(), "another process", |site| {
        let holder = rusqlite::Connection::open(site.path("site.db")).unwrap();
        holder.execute_batch("BEGIN IMMEDIATE").unwrap();
        move || drop(holder)
    });
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn on_postgresql_a_long_lock_is_told() {
    let cluster = Cluster::start("", "");
    let url = cluster.url("postgres");
    is_told_and_waited_out(Site::on_sqlite().with_env("DOWNBEAT_STORE", &url), "(psql)", |_| {
        // It must be busy, since a holder that is silent is thrown out.
        let hold = "SELECT pg_advisory_xact_lock(x'446e4274'::int); SELECT pg_sleep(120)";
        let mut holder = program("psql").args(["-qXo", "/dev/null", "-c", hold, &url]).spawn().unwrap();
        let find = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        let backend = eventually("it is held", || Some(cluster.sql("postgres", find)).filter(|pid| !pid.is_empty()));
        let cluster = &cluster;
        move || {
            cluster.sql("postgres", &format!("SELECT pg_cancel_backend({backend})"));
            holder.wait().unwrap();
        }
    });
}
