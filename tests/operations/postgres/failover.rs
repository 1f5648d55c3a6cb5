//! `run` follows the primary.

use super::ticking;
use crate::harness::postgres::pair::{Pair, address};
use crate::harness::served::Served;
use crate::harness::site::{Site, assert_says, column, eventually};

fn site_on(pair: &Pair) -> Site {
    Site::on_sqlite().with_env("DOWNBEAT_STORE", address(pair.clusters.each_ref().map(|cluster| cluster.port)))
}

fn wait_for_more_slots(site: &Site) {
    let before = site.started("tick").len();
    eventually("two more slots have started", || (site.started("tick").len() >= before + 2).then_some(()));
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn run_goes_on_after_a_failover_and_after_the_one_back() {
    let mut pair = Pair::start();
    let site = site_on(&pair);
    ticking(&site);
    let mut server = site.spawn(&["run"]);
    server.wait_for_log("tick #1: completed");
    for _ in 0..2 {
        pair.fail_over();
        wait_for_more_slots(&site);
    }
    server.stop();
    assert!(site.ledger("tick").iter().all(|row| row == "started due"));
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn run_leaves_a_primary_that_is_made_read_only_under_it() {
    let mut pair = Pair::start();
    let site = site_on(&pair);
    ticking(&site);
    let served = Served::of(site, &[]);
    served.process.wait_for_log("tick #1: completed");
    pair.primary().sql("postgres", "ALTER SYSTEM SET default_transaction_read_only = on");
    pair.primary().control(&["reload"]);
    served.process.wait_for_log("the server is read-only");
    assert_eq!(served.call("GET /healthz", "", None).0, 503);
    assert!(!served.process.stderr().contains("name the primary"), "both servers are named");

    pair.primary = 1;
    pair.primary().sql("postgres", "ALTER SYSTEM RESET synchronous_standby_names");
    pair.primary().control(&["reload"]);
    pair.primary().control(&["promote"]);
    wait_for_more_slots(&served.site);
    assert_eq!(served.call("GET /healthz", "", None).0, 200);
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_standby_alone_serves_the_commands_that_only_read() {
    let pair = Pair::start();
    ticking(&site_on(&pair));
    let site = Site::on_sqlite().with_env("DOWNBEAT_STORE", pair.standby().url("postgres"));
    eventually("the standby has it", || (column(&site.rows(&["list"]), "id") == ["tick"]).then_some(()));
    site.ok(&["copy", "--to", "backup.db"]);
    assert_says(&site.refused(&["pause"]), &["the server is read-only", "name the primary"]);
}
