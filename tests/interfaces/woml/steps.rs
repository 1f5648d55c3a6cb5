//! What a WOML workflow's steps do.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::{MANUAL, step, workflow};
use crate::harness::progress::statuses;
use crate::harness::server::{Response, Server};
use crate::harness::site::{Site, assert_says, column, text};

const THROW: &str = "throw new Error('broken');";
const HANG: &str = "await new Promise((wake) => setTimeout(wake, 3_600_000));";

fn saved(steps: &[String]) -> Site {
    let site = Site::new();
    site.at("2026-11-09T12:00:00Z").apply("w.woml", &workflow(MANUAL, &steps.join("\n")));
    site
}

fn configured(config: &str, steps: &[String]) -> Site {
    let site = saved(steps);
    site.apply("w.woml", &site.read("w.woml").replace("<steps>", &format!("<config {config}/><steps>")));
    site
}

#[track_caller]
fn start(site: &Site, data: Value) -> Value {
    site.json(&["start", "w", "--data", &data.to_string()])
}

#[track_caller]
fn start_to_fail(site: &Site, data: Value) -> Value {
    site.json_with(1, &["start", "w", "--data", &data.to_string()])
}

fn parallel(attributes: &str, steps: &[String]) -> String {
    format!("<parallel id='all' {attributes}>{}</parallel>", steps.concat())
}

/// An arm of one step, which returns its own id.
fn arm(tag: &str, id: &str) -> String {
    let (name, step) = (tag.split(' ').next().unwrap(), step(id, &format!("return '{id}';")));
    format!("<{tag}>{step}<result value='{{{{context.steps.{id}}}}}'/></{name}>")
}

#[test]
fn a_script_sees_a_frozen_context_and_returns_json() {
    let site = saved(&[
        step("first", "return { kept: [1], dropped: undefined };"),
        step("silent", ""),
        step(
            "last",
            "const { payload, trigger, steps } = context;
             const isFrozen = [context, payload, payload.order, steps, steps.first.kept].every(Object.isFrozen);
             return { trigger, steps, isFrozen, isStrict: this === undefined };",
        ),
    ]);
    let steps = json!({"first": {"kept": [1]}, "silent": null});
    let expected = json!({"trigger": {"order": {}}, "steps": steps, "isFrozen": true, "isStrict": true});
    assert_eq!(start(&site, json!({"order": {}}))["result"], expected);
}

#[test]
fn a_secret_comes_under_either_prefix_and_is_masked() {
    let code = "console.log(secrets.OLD, secrets.NEW); return secrets.OLD.length + secrets.NEW.length;";
    let site = saved(&[step("a", code)]).with_env("WOML_SECRET_OLD", "old-value");
    let instance = start(&site.with_env("DOWNBEAT_SECRET_NEW", "newer-value"), json!({}));
    assert_eq!((&instance["result"], text(&instance["steps"][0]["attempts"][0]["stdout"])), (&json!(20), "*** ***\n"));
}

#[test]
fn parallel_steps_run_at_once_and_do_not_see_each_other() {
    let both = Arc::new(Barrier::new(2));
    let server = Server::start(move |_| {
        both.wait();
        Response::new(200, "")
    });
    let meet = format!("await fetch('{}'); return Object.keys(context.steps);", server.url("/"));
    let group = parallel("", &[step("left", &meet), step("right", &meet)]);
    let site = saved(&[step("before", "return 1;"), group, step("after", "return context.steps;")]);
    assert_eq!(start(&site, json!({}))["result"], json!({"before": 1, "left": ["before"], "right": ["before"]}));
}

#[test]
fn a_parallel_keeps_to_its_concurrency() {
    let count = "const { value } = await services.state.increment('inside', 1, { name: 'in' });
        await new Promise((wake) => setTimeout(wake, 50));
        await services.state.increment('inside', -1, { name: 'out' });
        return value;";
    let group = parallel("concurrency='1'", &["a", "b", "c"].map(|id| step(id, count)));
    let site = saved(&[group, step("after", "return Object.values(context.steps);")]);
    assert_eq!(start(&site, json!({}))["result"], json!([1, 1, 1]));
}

#[test]
fn fail_fast_stops_the_rest_and_wait_all_runs_it() {
    let group = parallel("concurrency='2'", &[step("a", HANG), step("b", THROW), step("c", "")]);
    let instance = start_to_fail(&saved(&[group, step("after", "")]), json!({}));
    assert_eq!(statuses(&instance), "failed: a cancelled, b failed, c cancelled, after pending");
    assert_says(text(&instance["error"]), &["step `b`", "broken"]);

    let group = parallel("concurrency='1' on-error='wait-all'", &[step("a", THROW), step("b", "")]);
    let instance = start_to_fail(&saved(&[group, step("after", "")]), json!({}));
    assert_eq!(statuses(&instance), "failed: a failed, b completed, after pending");
}

#[test]
fn choose_takes_the_first_arm_that_is_true_and_only_booleans() {
    let site = saved(&[
        "<choose id='route'>".into(),
        arm("when test='{{context.payload.a}}'", "first"),
        arm("when test='{{context.payload.b.c}}'", "second"),
        arm("otherwise", "neither"),
        "</choose>".into(),
    ]);
    let both = start(&site, json!({"a": true, "b": {"c": true}}));
    assert_eq!(statuses(&both), "completed: first completed, second skipped, neither skipped, route completed");
    assert_eq!(both["result"], "first");
    assert_eq!(start(&site, json!({"a": false, "b": {"c": true}}))["result"], "second");
    assert_eq!(start(&site, json!({"a": false, "b": {"c": false}}))["result"], "neither");

    let error = |data| text(&start_to_fail(&site, data)["error"]).to_owned();
    assert_says(&error(json!({"a": "true"})), &["`context.payload.a` is a string", "line 3"]);
    assert_says(&error(json!({"a": false, "b": {}})), &["`context.payload.b.c` is not there", "line 4"]);
}

#[test]
fn switch_matches_exact_strings_and_later_steps_read_its_result() {
    let arms = [arm("case value='a &amp; b'", "both"), arm("case value='1'", "one"), arm("default", "other")].concat();
    let switch = format!("<switch id='route' value='{{{{context.payload.kind}}}}'>{arms}</switch>");
    let site = saved(&[switch, step("after", "return `took ${context.steps.route}`;")]);
    for (kind, result) in [("a & b", "took both"), ("1", "took one"), ("A & B", "took other"), ("1 ", "took other")] {
        assert_eq!(start(&site, json!({"kind": kind}))["result"], result);
    }
    assert_says(text(&start_to_fail(&site, json!({"kind": 1}))["error"]), &["is a number", "line 2"]);
}

#[test]
fn choices_nest_and_one_without_an_id_leaves_the_result_alone() {
    let inner = [arm("case value='x'", "x"), arm("default", "notX")].concat();
    let site = saved(&[
        step("main", "return 'main';"),
        "<choose><when test='{{context.payload.go}}'>".into(),
        parallel("", &[step("kind", "return 'x';")]),
        format!("<switch id='inner' value='{{{{context.steps.kind}}}}'>{inner}</switch>"),
        format!("</when><otherwise>{}</otherwise></choose>", step("idle", "return 0;")),
    ]);
    let taken = start(&site, json!({"go": true}));
    assert_eq!(
        statuses(&taken),
        "completed: main completed, kind completed, x completed, notX skipped, inner completed, idle skipped"
    );
    let passed = start(&site, json!({"go": false}));
    assert_eq!(
        statuses(&passed),
        "completed: main completed, kind skipped, x skipped, notX skipped, inner skipped, idle completed"
    );
    assert_eq!([&taken["result"], &passed["result"]], ["main"; 2]);
}

#[test]
fn a_retry_waits_its_delay_and_keeps_its_key_and_its_changes_of_state() {
    let code = "const { value } = await services.state.increment('runs', 1, { name: 'count' });
        const first = await services.state.setIfAbsent('key', attempt.idempotencyKey, { name: 'key' });
        if (attempt.number < attempt.maxAttempts) throw new Error('not yet');
        return [value, attempt.number, first.value === attempt.idempotencyKey];";
    for (attributes, times) in [
        ("", ["12:00:01", "12:00:03", "12:00:07"]),
        ("retry-backoff='fixed' retry-delay='1m'", ["12:01:00", "12:02:00", "12:03:00"]),
        ("retry-delay='10s' retry-max-delay='15s'", ["12:00:10", "12:00:25", "12:00:40"]),
    ] {
        let site = saved(&[step(&format!("a retry='4' {attributes}"), code)]);
        start(&site, json!({}));
        for due in times.map(|time| format!("2026-11-09T{time}.000Z")) {
            assert_eq!(site.json(&["show", "1"])["steps"][0]["due_at"], due, "{attributes}");
            site.drain_at(&due);
        }
        assert_eq!(site.json(&["show", "1"])["result"], json!([1, 4, true]));
    }
}

#[test]
fn only_a_thrown_error_is_retried() {
    for (code, said) in [("return 1n;", "not JSON"), (HANG, "timed out")] {
        let site = saved(&[step("a retry='3'", code)]);
        if code == HANG {
            site.ok(&["config", "script_timeout", "100ms"]);
        }
        let instance = start_to_fail(&site, json!({}));
        assert_says(text(&instance["error"]), &[said]);
        assert_eq!(instance["steps"][0]["attempts"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn config_concurrency_queues_the_rest_in_order() {
    let code = "if (context.payload.stalls && attempt.number === 1) throw new Error('not yet');
        return (await services.state.increment('turn', 1, { name: 'take' })).value;";
    let site = configured("concurrency='1'", &[step("a retry='2'", code)]);
    let started = [true, false, false].map(|stalls| start(&site, json!({"stalls": stalls})));
    assert_eq!(column(&started, "status"), ["running", "queued", "queued"]);
    site.drain_at("2026-11-09T12:00:01Z");
    assert_eq!(site.instances("w").iter().map(|it| &it["result"]).collect::<Vec<_>>(), [3, 2, 1]);
}

#[test]
fn config_timeout_counts_from_the_first_step() {
    let site = configured("concurrency='1' timeout='1m'", &[step("a retry='2' retry-delay='1h'", THROW)]);
    start(&site, json!({}));
    start(&site, json!({}));
    let at = |time: &str| {
        site.drain_at(&format!("2026-11-09T{time}Z"));
        column(&site.instances("w"), "status").join(" ")
    };
    assert_eq!(at("12:00:59"), "queued running");
    assert_eq!(at("12:01:00"), "running failed");
    assert_eq!(at("12:01:59"), "running failed");
    assert_eq!(at("12:02:00"), "failed failed");
    assert_says(text(&site.instances("w")[0]["error"]), &["timeout of 1m"]);
}
