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
