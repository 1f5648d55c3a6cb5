//! `event_start`, `emit`, and chains of workflows.

use serde_json::json;

use crate::harness::site::{Site, assert_says, column, starting, text};

fn emitting(start: &str, config: &str) -> String {
    format!("{start}  n_tell: {{type: emit, config: {{{config}}}}}\n")
}

#[test]
fn an_event_starts_each_enabled_listener_with_its_data() {
    let site = Site::new();
    site.apply("once.yaml", &(starting("event_start", "event: paid, unique: true") + "  n_hold: {type: wait}\n"));
    for (id, event) in [("each", "paid"), ("off", "paid"), ("gone", "paid"), ("other", "sent")] {
        site.apply(&format!("{id}.yaml"), &starting("event_start", &format!("event: {event}")));
    }
    site.ok(&["disable", "off"]);
    site.ok(&["delete", "gone"]);
    let [first, second] = [(); 2].map(|()| site.json(&["emit", "paid", "--data", r#"{"order": 7}"#]));
    assert_eq!(first["started"], json!([{"workflow": "each", "instance": 1}, {"workflow": "once", "instance": 2}]));
    assert_says(text(&second["refused"][0]["reason"]), &["instance 2"]);
    let instance = site.json(&["show", "1"]);
    assert_eq!(
        [&instance["status"], &instance["origin"], &instance["data"]],
        [&json!("completed"), &json!("event"), &json!({"order": 7})]
    );
    assert_eq!(site.rows(&["list"])[0]["starts"], json!(["Start (event_start: paid)"]));
    assert_says(&site.ok(&["emit", "unheard"]), &["No enabled workflow listens"]);
}

#[test]
fn one_workflows_end_starts_another_in_its_tenant() {
    let site = Site::new().with_env("DOWNBEAT_SECRET_TOKEN", "hunter2hunter2");
    let data = "event: done, data: {count: '{{ count + 1 }}', token: '{{ secrets.TOKEN }}'}";
    site.apply("first.yaml", &format!("variables: {{count: 1}}\n{}", emitting(&starting("start", ""), data)));
    site.apply("second.yaml", &starting("event_start", "event: done"));
    site.apply("foreign.yaml", &format!("tenant: other\n{}", starting("event_start", "event: done")));
    site.ok(&["start", "first", "--tenant", "acme"]);
    let all = site.rows(&["instances"]);
    assert_eq!(
        [column(&all, "workflow"), column(&all, "tenant"), column(&all, "status")],
        [["second", "first"], ["acme"; 2], ["completed"; 2]]
    );
    assert!(
        all[0]["parent"] == 1 && all[0]["data"]["count"] == 2 && !all[0].to_string().contains("hunter2"),
        "{}",
        all[0]
    );
}

#[test]
fn a_chain_that_loops_ends_at_its_greatest_depth() {
    let site = Site::new();
    site.apply("echo.yaml", &emitting(&starting("event_start", "event: again"), "event: again"));
    site.ok(&["emit", "again"]);
    let instances = site.instances("echo");
    assert_eq!(instances.len(), 16);
    assert_says(text(&instances[0]["error"]), &["chain of more than 16"]);
}

#[test]
fn an_event_needs_a_name_and_its_data_a_mapping() {
    let site = Site::new();
    for (source, said) in [
        (starting("event_start", ""), "`event` is missing"),
        (starting("event_start", "event: a b"), "cannot be the name of an event"),
        (emitting(&starting("start", ""), "event: a, data: [1]"), "`data` must be a mapping"),
    ] {
        site.write("job.yaml", source);
        assert_says(&site.refused(&["check", "job.yaml"]), &[said]);
    }
}
