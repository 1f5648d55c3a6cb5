//! A store of each released format opens whole, and goes on where it was. The SQL in `stores/` never changes.

mod files;
mod locked;

use serde_json::json;

use crate::harness::site::{Site, assert_says, column};

#[test]
fn a_store_of_format_1_goes_on() {
    let mut site = Site::on_sqlite();
    let store = rusqlite::Connection::open(site.path("site.db")).unwrap();
    store.execute_batch(include_str!("stores/format-1.sql")).unwrap();
    drop(store);
    let database = crate::harness::postgres::is_asked_for().then(crate::harness::postgres::Database::new);
    if let Some(database) = &database {
        site.ok(&["copy", "--to", &database.url()]);
        site = site.with_env("DOWNBEAT_STORE", database.url());
    }

    site.at("2027-01-05T12:00Z");
    assert_eq!(column(&site.rows(&["list"]), "id"), ["audit", "notify", "report"]);
    assert_says(&site.ok(&["why", "report", "2027-01-01"]), &["moved to 2027-01-04T06:00:00+01:00"]);
    assert_eq!(column(&site.instances("report"), "status"), ["queued", "waiting"]);
    assert_eq!(site.json(&["signal", "1"])["status"], "completed");
    assert_eq!(site.instances("audit")[0]["data"], json!({"count": 1}));
    assert_eq!([site.drain_at("2027-01-05T12:00Z"), site.drain_at("2027-01-06T12:00Z")], [0, 1]);
    assert_eq!(site.json(&["show", "2"])["steps"][0]["value"], 2);
    assert_eq!(site.rows(&["key", "list"])[0]["role"], "operator");
}

/// Instance 1 has completed, 2 waits for a retry, 3 is parked, 4 awaits its turn, 5 was running, and 6 had no seat.
#[test]
fn instances_that_were_under_way_in_format_1_go_on() {
    let site = Site::new();
    site.tamper(if crate::harness::postgres::is_asked_for() {
        concat!(
            "CREATE SCHEMA downbeat;",
            include_str!("../../engine/core/src/store/postgres/migrations/0001.sql"),
            "UPDATE format SET number = 1;"
        )
    } else {
        concat!(
            "PRAGMA application_id = 1148076660; PRAGMA user_version = 1;",
            include_str!("../../engine/core/src/store/sqlite/migrations/0001.sql")
        )
    });
    site.tamper(include_str!("stores/format-1-under-way.sql"));
    let counts = || ["queued", "running", "waiting"].map(|status| site.json(&["status"])[status].as_u64().unwrap());

    site.at("2027-01-01T00:01Z");
    assert_eq!(counts(), [2, 2, 1]);
    let done = site.json(&["show", "1"]);
    assert_eq!([&done["result"], &done["steps"][0]["attempts"][0]["stdout"]], ["first of 1", "first of 1\n"]);
    site.ok(&["drain"]);
    for id in ["3", "4"] {
        site.ok(&["signal", id, "--data", r#"{"approved": true}"#]);
        site.ok(&["drain"]);
    }
    site.drain_at("2027-01-01T01:00Z");
    let results = ["first of 6", "first of 5", "paid first", "paid first", "second try", "first of 1"];
    assert_eq!(column(&site.rows(&["instances"]), "result"), results);
    let steps = &site.json(&["show", "5"])["steps"];
    let outcomes = |step: usize| column(steps[step]["attempts"].as_array().unwrap(), "outcome");
    assert_eq!([outcomes(0), outcomes(1)], [vec!["completed"], vec!["interrupted", "completed"]]);
    assert_eq!(counts(), [0, 0, 0]);
}
