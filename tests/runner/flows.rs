//! How an instance moves through its nodes: conditions, branches, joins and waits, and what templates see on the way.

use serde_json::{Value, json};

use crate::harness::progress::{HOLD, assert_mentions, by_hand, flows, lines_of, release, shell, statuses, step};
use crate::harness::site::{Site, eventually, text};

const NOON: &str = "2026-11-09T12:00:00Z";

fn noting(id: &str) -> String {
    shell(id, &format!("echo {id} | tee -a ran"), "")
}

fn printing(id: &str, template: &str) -> String {
    format!("{id}: {{type: command, config: {{args: [cat], stdin: {}}}}}", Value::from(template))
}

fn passing(ids: &[&str]) -> Vec<String> {
    ids.iter().map(|id| format!("{id}: {{type: passthrough}}")).collect()
}

fn site_with(source: &str) -> Site {
    let site = Site::new();
    site.at(NOON).ok(&["config", "timezone", "UTC"]);
    site.apply("w.yaml", source);
    site
}

fn start(site: &Site, status: i32, data: &Value) -> Value {
    site.json_with(status, &["start", "w", "--data", &data.to_string()])
}

#[test]
fn without_flows_nodes_run_in_the_order_written() {
    let site = site_with(&by_hand(&[noting("c"), noting("a"), "p: {type: passthrough}".into(), noting("b")]));
    let instance = start(&site, 0, &json!({}));
    assert_eq!(site.read("ran"), "c\na\nb\n");
    assert_eq!(instance["result"]["stdout"], "b\n");
}

#[test]
fn with_flows_the_order_written_does_not_matter() {
    let site = site_with(&(by_hand(&[noting("b"), noting("a")]) + &flows(&["a > b", "go > a"])));
    start(&site, 0, &json!({}));
    assert_eq!(site.read("ran"), "a\nb\n");
}

#[test]
fn a_start_node_alone_completes_at_once() {
    let instance = start(&site_with(&by_hand(&passing(&[]))), 0, &json!({}));
    assert_eq!([&instance["status"], &instance["result"]], [&json!("completed"), &Value::Null]);
}

#[test]
fn every_flow_whose_when_holds_is_taken_and_a_join_waits_only_for_those() {
    let lines = ["go > a when n > 0", "go > b when n > 1", "a > a2", "a2 > join", "b > join"];
    let nodes = by_hand(&["a", "a2", "b", "join"].map(noting));
    let site = site_with(&format!("variables: {{n: 0}}\n{nodes}{}", flows(&lines)));
    for (n, expected) in [
        (0, "completed: a skipped, a2 skipped, b skipped, join skipped"),
        (1, "completed: a completed, a2 completed, b skipped, join completed"),
        (2, "completed: a completed, a2 completed, b completed, join completed"),
    ] {
        assert_eq!(statuses(&start(&site, 0, &json!({"n": n}))), expected);
    }
    assert_eq!(site.read("ran").matches("join").count(), 2);
}

#[test]
fn when_reads_the_step_that_it_leaves() {
    let lines = ["go > a", "a > yes when steps.a.stdout | trim == 'a'", "a > no when steps.a.exit_code != 0"];
    let site = site_with(&(by_hand(&["a", "yes", "no"].map(noting)) + &flows(&lines)));
    assert_eq!(statuses(&start(&site, 0, &json!({}))), "completed: a completed, yes completed, no skipped");
}

#[test]
fn a_when_that_has_no_value_fails_the_instance() {
    let site = site_with(&(by_hand(&["a", "b"].map(noting)) + &flows(&["go > a", "a > b when steps.a.stdot == 'a'"])));
    assert_mentions(&start(&site, 1, &json!({}))["error"], "steps.a.stdot");
    assert_eq!(site.read("ran"), "a\n");
}

#[test]
fn branches_run_side_by_side_and_their_join_sees_both() {
    let branch = |id| shell(id, &format!("echo {id} >> began; {HOLD}; printf {id}"), "");
    let nodes = by_hand(&[branch("a"), branch("b"), printing("join", "{{ steps.a.stdout }}+{{ steps.b.stdout }}")]);
    let site = site_with(&(nodes + &flows(&["go > a", "go > b", "a > join", "b > join"])));
    site.write("hold", "");
    let mut start = site.spawn(&["start", "w"]);
    lines_of(&site, "began", 2);
    assert_eq!(statuses(&site.json(&["show", "1"])), "running: a running, b running, join pending");
    release(&site);
    assert!(start.wait().success());
    assert_eq!(site.json(&["show", "1"])["result"]["stdout"], "a+b");
}

#[test]
fn a_skipped_step_has_no_value() {
    let either = printing("either", "{{ steps.a.stdout if steps.a is defined else steps.b.stdout }}");
    let nodes = by_hand(&[noting("a"), noting("b"), either, printing("only", "{{ steps.a.stdout }}")]);
    let lines = ["go > a when false", "go > b", "a > either", "b > either", "either > only"];
    let instance = start(&site_with(&(nodes + &flows(&lines))), 1, &json!({}));
    assert_eq!(step(&instance, "either")["value"]["stdout"], "b\n");
    assert_mentions(&instance["error"], "steps.a");
}

#[test]
fn end_finishes_only_its_own_branch() {
    let nodes = by_hand(&["stop: {type: end}".into(), noting("a"), noting("b")]);
    let site = site_with(&(nodes + &flows(&["go > stop", "go > a", "a > b"])));
    assert_eq!(statuses(&start(&site, 0, &json!({}))), "completed: stop completed, a completed, b completed");
}

#[test]
fn after_a_failure_running_steps_finish_and_no_other_begins() {
    let bad = shell("bad", "until [ -e began ]; do sleep 0.02; done; exit 1", "");
    let nodes = by_hand(&[bad, shell("slow", &format!("touch began; {HOLD}"), ""), noting("after")]);
    let site = site_with(&(nodes + &flows(&["go > bad", "go > slow", "slow > after"])));
    site.write("hold", "");
    let mut start = site.spawn(&["start", "w"]);
    eventually("it has begun", || site.path("began").exists().then_some(()));
    eventually("one has failed", || (step(&site.json(&["show", "1"]), "bad")["status"] == "failed").then_some(()));
    release(&site);
    assert_eq!(start.wait().code(), Some(1));
    let instance = site.json(&["show", "1"]);
    assert!(statuses(&instance).starts_with("failed: bad failed, slow completed"), "{instance:#}");
    assert_eq!(site.read("ran"), "");

    site.json_with(1, &["retry", "1"]);
    assert_eq!(step(&site.json(&["show", "1"]), "slow")["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_wait_parks_until_it_is_signalled_and_gives_the_signals_data() {
    let nodes = by_hand(&["ask: {type: wait}".into(), printing("yes", "{{ steps.ask.by }}"), noting("no")]);
    let site =
        site_with(&(nodes + &flows(&["go > ask", "ask > yes when steps.ask.ok", "ask > no when not steps.ask.ok"])));
    assert_eq!(statuses(&start(&site, 0, &json!({}))), "waiting: ask waiting, yes pending, no pending");
    site.at("2036-01-01T00:00:00Z").ok(&["drain"]);

    let instance = site.json(&["signal", "1", "--data", r#"{"ok": true, "by": "finance"}"#]);
    assert_eq!(statuses(&instance), "completed: ask completed, yes completed, no skipped");
    assert_eq!(step(&instance, "ask")["value"], json!({"ok": true, "by": "finance"}));
    assert_eq!(step(&instance, "yes")["value"]["stdout"], "finance");
    assert!(site.refused(&["signal", "1"]).contains("completed"));
}

#[test]
fn of_two_waits_a_signal_must_name_one() {
    let nodes = by_hand(&["legal: {type: wait}".into(), "sales: {type: wait}".into(), noting("join")]);
    let site = site_with(&(nodes + &flows(&["go > legal", "go > sales", "legal > join", "sales > join"])));
    start(&site, 0, &json!({}));
    let said = site.refused(&["signal", "1"]);
    assert!(said.contains("legal") && said.contains("sales"), "{said}");
    for other in ["join", "nothing"] {
        assert!(site.refused(&["signal", "1", "--step", other]).contains(other));
    }
    let instance = site.json(&["signal", "1", "--step", "sales"]);
    assert_eq!(statuses(&instance), "waiting: legal waiting, sales completed, join pending");
    site.refused(&["signal", "1", "--step", "sales"]);
    assert_eq!(site.json(&["signal", "1"])["status"], "completed");
}

#[test]
fn a_wait_for_a_duration_ends_then_or_when_signalled() {
    let site = site_with(&by_hand(&["pause: {type: wait, config: {for: 1h}}".into(), noting("after")]));
    assert!(text(&step(&start(&site, 0, &json!({})), "pause")["due_at"]).starts_with("2026-11-09T13:00:00"));
    start(&site, 0, &json!({}));
    assert_eq!(site.json(&["signal", "2"])["status"], "completed");
    for (now, status) in [("2026-11-09T12:59:59.999Z", "waiting"), ("2026-11-09T13:00:00Z", "completed")] {
        site.at(now).ok(&["drain"]);
        assert_eq!(site.json(&["show", "1"])["status"], status);
    }
    assert_eq!(site.read("ran"), "after\nafter\n");
}

#[test]
fn a_wait_fails_at_its_timeout() {
    let site = site_with(&by_hand(&["ask: {type: wait, timeout: 2d}".into(), noting("after")]));
    start(&site, 0, &json!({}));
    start(&site, 0, &json!({}));
    // No engine has seen the time pass, but a signal is too late all the same.
    site.at("2026-11-11T12:00:00Z").expect(1, &["signal", "2"]);
    site.ok(&["drain"]);
    for id in ["1", "2"] {
        let instance = site.json(&["show", id]);
        assert_eq!([&instance["status"], &step(&instance, "ask")["status"]], ["failed"; 2]);
        assert_mentions(&instance["error"], "2d");
    }
    assert_eq!(site.read("ran"), "");
    assert_eq!(statuses(&site.json(&["retry", "1"])), "waiting: ask waiting, after pending");
}

#[test]
fn run_wakes_a_wait_that_another_process_began() {
    let site = Site::new();
    site.apply("w.yaml", &by_hand(&["pause: {type: wait, config: {for: 300ms}}".into(), noting("after")]));
    let mut engine = site.spawn(&["run", "w.yaml"]);
    engine.wait_for_log("watching");
    site.ok(&["start", "w"]);
    lines_of(&site, "ran", 1);
    engine.stop();
}

#[test]
fn a_cancelled_instance_takes_no_signal() {
    let site = site_with(&by_hand(&["ask: {type: wait}".into(), noting("after")]));
    start(&site, 0, &json!({}));
    assert!(statuses(&site.json(&["cancel", "1"])).starts_with("cancelled: ask cancelled"));
    assert!(site.refused(&["signal", "1"]).contains("cancelled"));
    assert_eq!(site.read("ran"), "");
}

#[test]
fn an_instance_keeps_the_version_that_it_started_on() {
    let version = |word| by_hand(&["ask: {type: wait}".into(), printing("say", word)]);
    let site = site_with(&version("old"));
    start(&site, 0, &json!({}));
    site.apply("w.yaml", &version("new"));
    assert_eq!(site.json(&["signal", "1"])["result"]["stdout"], "old");
}

#[test]
fn start_data_wins_over_variables_but_not_over_constants_or_reserved_names() {
    let say = printing("say", "{{ team }} {{ namespace }} {{ region }} {{ slot }} {{ range(2) | join }}");
    let top = "variables: {team: sales, namespace: prod}\nconstants: {region: eu}\n";
    let site = site_with(&format!("{top}{}", by_hand(&[say])));
    let data = json!({"team": "ops", "region": "us", "slot": "never", "range": "wide"});
    let instance = start(&site, 0, &data);
    assert!(text(&instance["result"]["stdout"]).starts_with("ops prod eu 2026-11-09T12:00:00"), "{instance:#}");
    assert!(text(&instance["result"]["stdout"]).ends_with(" 01"));
    assert_eq!(instance["data"], data);
}

#[test]
fn a_slot_variable_reads_as_the_start_time_in_a_start_by_hand() {
    let go = "{type: interval_start, config: {every: 1h, slot_variable: hour, timezone: Europe/Berlin}}";
    let site = site_with(&format!("nodes:\n  go: {go}\n  {}\n", printing("say", "{{ hour }} {{ slot }}")));
    let instance = start(&site, 0, &json!({}));
    assert_eq!(instance["result"]["stdout"], "2026-11-09T13:00:00+01:00 2026-11-09T13:00:00+01:00");
    assert_eq!(instance["data"], json!({}));
    assert_eq!(start(&site, 0, &json!({"hour": "given"}))["result"]["stdout"], "given 2026-11-09T13:00:00+01:00");
}

#[test]
fn a_slice_reads_its_variable_or_step() {
    let say = printing("say", "{% set team = team | upper %}{{ team }} {{ day[:4] }} {{ steps.first.stdout[1:3] }}");
    let nodes =
        by_hand(&[noting("first"), say]) + &flows(&["go > first", "first > say when steps.first.stdout[:1] == 'f'"]);
    let site = site_with(&format!("variables: {{team: ops, day: '2026-11-09'}}\n{nodes}"));
    assert_eq!(start(&site, 0, &json!({}))["result"]["stdout"], "OPS 2026 ir");
}

#[test]
fn a_flow_can_depend_on_json_that_a_command_printed() {
    let source = |read: &str| {
        let nodes = by_hand(&[shell("count-rows", r#"echo '{"rows": 9}'"#, ""), noting("few"), noting("many")]);
        let [few, many] = [("few", "<"), ("many", ">=")]
            .map(|(to, test)| format!("count-rows > {to} when ({read}.stdout | fromjson).rows {test} 10"));
        nodes + &flows(&["go > count-rows", &few, &many])
    };
    let site = site_with(&source("steps['count-rows']"));
    assert_eq!(statuses(&start(&site, 0, &json!({}))), "completed: count-rows completed, few completed, many skipped");
    site.write("w.yaml", source("steps.count-rows"));
    assert!(site.refused(&["check", "w.yaml"]).contains("write `steps['count-rows']`"));
}

#[test]
fn a_template_stops_at_the_limit_of_a_value() {
    let flood = printing("say", "{% set page = 'x' * 1000000 %}{% for _ in range(100000) %}{{ page }}{% endfor %}");
    assert_mentions(&start(&site_with(&by_hand(&[flood])), 1, &json!({}))["error"], "more than 16 MiB");
}

#[test]
fn check_refuses_flows_that_cannot_run() {
    let site = Site::new();
    let nodes = by_hand(&[noting("alpha"), noting("beta"), "stop: {type: end}".into()]);
    for (more, expected) in [
        (&["alpha > beta", "beta > alpha"][..], "the flows form a cycle: alpha → beta → alpha"),
        (&["go > beta", "beta > beta"], "the flows form a cycle: beta → beta"),
        (&[], "no flow leads to `beta`"),
        (&["alpha > betta"], "did you mean `beta`?"),
        (&["alpha > beta", "beta > go"], "cannot lead to the start node"),
        (&["stop > beta"], "ends its branch"),
        (&["go > beta", "go > beta when true"], "written twice"),
        (&["go > beta when steps.alpha.stdout"], "`alpha` cannot have given a value"),
        (&["alpha > beta when steps.beta.stdout"], "`beta` cannot have given a value"),
        (&["alpha > beta when steps.alpah.stdout"], "did you mean `alpha`?"),
        (&["alpha > beta when {{ true }}"], "not a template"),
        (&["alpha > beta when 1 =="], "syntax error"),
        (&["alpha > beta when slot | shout"], "unknown filter"),
    ] {
        site.write("w.yaml", nodes.clone() + &flows(&[&["go > alpha", "alpha > stop"], more].concat()));
        let said = site.refused(&["check", "w.yaml"]);
        assert!(said.contains(expected) && said.contains("w.yaml:"), "{more:?}\n{said}");
    }
}

#[test]
fn check_refuses_names_that_will_not_be_there() {
    let site = Site::new();
    for (top, template, expected) in [
        ("", "{{ steps.beside.stdout }}", "`beside` cannot have given a value"),
        ("", "{{ steps.say.stdout }}", "`say` cannot have given a value"),
        ("", "{{ steps.beside.stdout[1:] }}", "`beside` cannot have given a value"),
        ("", "{{ steps['beside'].stdout }}", "`beside` cannot have given a value"),
        ("", "{% if slot == 'x' %}{{ slot | shout }}{% endif %}", "unknown filter"),
        ("", "{{ region }}", "unknown name `region`"),
        ("", "{{ namespace }}", "unknown name `namespace`"),
        ("variables: {region: eu}", "{{ regoin }}", "did you mean `region`?"),
        ("variables: {steps: 1}", "", "`steps` is reserved"),
        ("variables: {a: 1}\nconstants: {a: 2}", "", "already a constant"),
    ] {
        let nodes = by_hand(&[noting("beside"), printing("say", template)]);
        let nodes = nodes.replace("{type: start}", "{type: interval_start, config: {every: 1h}}");
        site.write("w.yaml", format!("{top}\n{nodes}{}", flows(&["go > beside", "go > say"])));
        let said = site.refused(&["check", "w.yaml"]);
        assert!(said.contains(expected), "{template}\n{said}");
    }
}

#[test]
fn check_warns_of_a_when_that_only_a_failed_step_could_meet() {
    let site = Site::new();
    let nodes = by_hand(&[
        "probe: {type: command, config: {run: ./probe}}",
        "get: {type: http, config: {url: 'https://example.com'}}",
        "own: {type: script, config: {code: 'return {exit_code: 1}'}}",
        "next: {type: passthrough}",
    ]);
    let said = |when: &str| {
        let lines = ["go > probe", "probe > get", "get > own", &format!("own > next when {when}")];
        site.write("w.yaml", format!("variables: {{n: 0}}\n{nodes}{}", flows(&lines)));
        let ended = site.expect(0, &["check", "w.yaml"]);
        ended.stdout + &ended.stderr
    };
    for (when, clause) in [
        ("steps.probe.exit_code != 0", "steps.probe.exit_code != 0"),
        ("steps.probe.exit_code", "steps.probe.exit_code"),
        ("not (steps['probe'].exit_code == 0)", "not (steps['probe'].exit_code == 0)"),
        ("n > 1 and (n < 5 or steps.probe.exit_code in (1, 2))", "steps.probe.exit_code in (1, 2)"),
        ("steps.get.status == 404", "steps.get.status == 404"),
    ] {
        crate::harness::site::assert_says(&said(when), &[&format!("`{clause}` can never hold"), "fails the step"]);
    }
    for when in [
        "steps.probe.exit_code == 0",
        "steps.probe.exit_code == n",
        "steps.probe is not defined",
        "steps.probe.stdout == 'exit_code or steps'",
        "steps.get.status == 204",
        "steps.own.exit_code != 0",
    ] {
        assert!(!said(when).contains("warning"), "{when}");
    }
}
