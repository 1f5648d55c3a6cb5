//! Trying a step again, and the limits on how much runs at once and for how long.

use serde_json::{Value, json};

use crate::harness::progress::{
    HOLD, assert_mentions, by_hand, flows, lines_of, outcomes, release, shell, statuses, step,
};
use crate::harness::site::{Site, eventually, text};

const NOON: &str = "2026-11-09T12:00:00Z";

fn site_with(source: &str) -> Site {
    let site = Site::new();
    site.at(NOON).ok(&["config", "timezone", "UTC"]);
    site.apply("w.yaml", source);
    site
}

/// Oldest first.
fn all_statuses(site: &Site, workflow: &str) -> Vec<String> {
    site.instances(workflow).iter().rev().map(|instance| text(&instance["status"]).into()).collect()
}

/// Drains whenever a step that always fails is due again, and gives those times of day.
fn retry_times(retry: &str) -> Vec<String> {
    let site = site_with(&by_hand(&[shell("work", "echo >> tries; exit 1", &format!("retry: {retry}"))]));
    let (mut instance, mut times) = (site.json(&["start", "w"]), Vec::new());
    while instance["status"] == "running" {
        let due = text(&step(&instance, "work")["due_at"]).to_owned();
        site.ok(&["drain"]);
        assert_eq!(site.read("tries").len(), times.len() + 1, "it ran before {due}");
        site.at(&due).ok(&["drain"]);
        times.push(due[11..19].to_owned());
        instance = site.json(&["show", "1"]);
    }
    assert_eq!(instance["status"], "failed");
    assert_eq!(outcomes(&instance, "work"), vec!["failed"; times.len() + 1]);
    times
}

#[test]
fn a_fixed_delay_stays_the_same() {
    assert_eq!(retry_times("{attempts: 3, delay: 30s}"), ["12:00:30", "12:01:00"]);
    assert_eq!(retry_times("{attempts: 2}"), ["12:00:01"]);
}

#[test]
fn an_exponential_delay_doubles_up_to_its_limit() {
    let times = retry_times("{attempts: 5, delay: 1m, backoff: exponential, max_delay: 5m}");
    assert_eq!(times, ["12:01:00", "12:03:00", "12:07:00", "12:12:00"]);
}

#[test]
fn each_attempt_has_its_own_output_and_the_same_key() {
    let site = Site::new();
    let run = "echo $DOWNBEAT_IDEMPOTENCY_KEY >> keys; grep -c . keys; [ $(grep -c . keys) = 3 ]";
    site.apply("w.yaml", &by_hand(&[shell("work", run, "retry: {attempts: 5, delay: 10ms}")]));
    let instance = site.json(&["start", "w"]);
    assert_eq!(outcomes(&instance, "work"), ["failed", "failed", "completed"]);
    let attempts = step(&instance, "work")["attempts"].as_array().unwrap();
    let printed: Vec<_> = attempts.iter().map(|attempt| json!([attempt["number"], attempt["stdout"]])).collect();
    assert_eq!(json!(printed), json!([[1, "1\n"], [2, "2\n"], [3, "3\n"]]));
    assert_eq!(instance["error"], Value::Null);
    let keys = lines_of(&site, "keys", 3);
    assert!(!keys[0].is_empty() && keys.iter().all(|key| *key == keys[0]));
}

#[test]
fn a_timeout_is_retried_but_a_template_without_a_value_is_not() {
    let site = Site::new();
    site.write("hold", "");
    site.apply("slow.yaml", &by_hand(&[shell("work", HOLD, "timeout: 50ms, retry: {attempts: 2, delay: 1ms}")]));
    assert_eq!(outcomes(&site.json_with(1, &["start", "slow"]), "work"), ["failed", "failed"]);
    site.apply(
        "w.yaml",
        &by_hand(&["work: {type: command, config: {args: [echo, '{{ who }}']}, retry: {attempts: 3}}"]),
    );
    assert_eq!(outcomes(&site.json_with(1, &["start", "w"]), "work"), ["failed"]);
}

#[test]
fn cancel_drops_a_retry_that_is_not_due_yet() {
    let site = site_with(&by_hand(&[shell("work", "exit 1", "retry: {attempts: 2, delay: 1m}")]));
    site.ok(&["start", "w"]);
    assert_eq!(statuses(&site.json(&["cancel", "1"])), "cancelled: work cancelled");
    site.at("2026-11-09T13:00:00Z").ok(&["drain"]);
    assert_eq!(outcomes(&site.json(&["show", "1"]), "work"), ["failed"]);
}

#[test]
fn retry_resumes_an_instance_at_its_failed_step() {
    let site = Site::new();
    let last = "last: {type: command, config: {args: [echo, '{{ steps.first.stdout | trim }}']}}".into();
    let flaky = shell("flaky", "test -e mended", "retry: {attempts: 2, delay: 1ms}");
    site.apply("w.yaml", &by_hand(&[shell("first", "echo kept | tee -a ran", ""), flaky, last]));
    site.json_with(1, &["start", "w"]);
    assert_eq!(outcomes(&site.json_with(1, &["retry", "1"]), "flaky"), ["failed"; 4]);

    site.write("mended", "");
    let instance = site.json(&["retry", "1"]);
    assert_eq!(statuses(&instance), "completed: first completed, flaky completed, last completed");
    assert_eq!([&instance["result"]["stdout"], &instance["error"]], [&json!("kept\n"), &Value::Null]);
    assert_eq!(site.read("ran"), "kept\n");
    assert!(site.refused(&["retry", "1"]).contains("completed"));
}

#[test]
fn retry_also_resumes_the_branches_that_the_failure_held_up() {
    let nodes = by_hand(&["ask: {type: wait}".into(), shell("flaky", "test -e mended", ""), shell("join", ":", "")]);
    let site = site_with(&(nodes + &flows(&["go > ask", "go > flaky", "ask > join", "flaky > join"])));
    assert_eq!(site.json_with(1, &["start", "w"])["status"], "failed");
    site.write("mended", "");
    assert_eq!(statuses(&site.json(&["retry", "1"])), "waiting: ask waiting, flaky completed, join pending");
    assert_eq!(site.json(&["signal", "1"])["status"], "completed");
}

#[test]
fn instances_past_the_concurrency_queue_in_order() {
    let site = site_with(&format!("concurrency: 2\n{}", by_hand(&["ask: {type: wait}"])));
    (0..5).for_each(|_| drop(site.ok(&["start", "w"])));
    assert_eq!(all_statuses(&site, "w"), ["waiting", "waiting", "queued", "queued", "queued"]);
    site.ok(&["signal", "2"]);
    site.ok(&["drain"]);
    assert_eq!(all_statuses(&site, "w"), ["waiting", "completed", "waiting", "queued", "queued"]);
    site.ok(&["cancel", "4"]);
    site.ok(&["drain"]);
    assert_eq!(all_statuses(&site, "w"), ["waiting", "completed", "waiting", "cancelled", "queued"]);
    site.ok(&["cancel", "1"]);
    site.ok(&["drain"]);
    assert_eq!(all_statuses(&site, "w"), ["cancelled", "completed", "waiting", "cancelled", "waiting"]);
}

/// Starts once for each minute that passes.
fn each_minute(top: &str, node: &str) -> String {
    format!("{top}\nnodes:\n  go: {{type: interval_start, config: {{every: 1m, on_missed: all}}}}\n  {node}\n")
}

#[test]
fn a_backlog_runs_one_at_a_time_in_order_whether_or_not_it_fails() {
    let run = "echo begin $DOWNBEAT_SLOT >> ran; sleep 0.01; echo end >> ran; exit $((DOWNBEAT_INSTANCE % 2))";
    let site = site_with(&each_minute("concurrency: 1", &shell("work", run, "")));
    site.at("2026-11-09T12:06:00Z");
    for mut drain in [site.spawn(&["drain"]), site.spawn(&["drain"])] {
        assert!(drain.wait().success());
    }
    let expected: Vec<_> =
        (1..=6).flat_map(|minute| [format!("begin 2026-11-09T12:0{minute}"), "end".into()]).collect();
    let ran: Vec<String> = site.read("ran").lines().map(|line| line.chars().take(22).collect()).collect();
    assert_eq!(ran, expected);
}

#[test]
fn a_retried_instance_waits_its_turn() {
    let nodes = by_hand(&[shell("work", "test -e mended", ""), "ask: {type: wait}".into()]);
    let site = site_with(&format!("concurrency: 1\n{nodes}"));
    site.expect(1, &["start", "w"]);
    site.write("mended", "");
    site.ok(&["start", "w"]);
    assert_eq!(site.json(&["retry", "1"])["status"], "queued");
    site.ok(&["signal", "2"]);
    site.ok(&["drain"]);
    assert_eq!(all_statuses(&site, "w"), ["waiting", "completed"]);
}

#[test]
fn a_workflows_timeout_counts_from_its_first_step() {
    let site = site_with(&format!("concurrency: 1\ntimeout: 1h\n{}", by_hand(&["ask: {type: wait}"])));
    site.ok(&["start", "w"]);
    site.ok(&["start", "w"]);
    for (now, expected) in [
        ("2026-11-09T12:59:59Z", ["waiting", "queued"]),
        ("2026-11-09T13:00:00Z", ["failed", "waiting"]),
        ("2026-11-09T13:59:59Z", ["failed", "waiting"]),
        ("2026-11-09T14:00:00Z", ["failed", "failed"]),
    ] {
        site.at(now).ok(&["drain"]);
        assert_eq!(all_statuses(&site, "w"), expected, "at {now}");
    }
    assert_mentions(&site.json(&["show", "1"])["error"], "1h");
    assert_eq!(site.json(&["retry", "1"])["status"], "waiting");
}

#[test]
fn a_workflows_timeout_ends_the_step_that_runs() {
    let site = Site::new();
    site.write("hold", "");
    site.apply("w.yaml", &format!("timeout: 300ms\n{}", by_hand(&[shell("work", HOLD, "retry: {attempts: 9}")])));
    let instance = site.json_with(1, &["start", "w"]);
    assert_eq!(instance["status"], "failed");
    assert_mentions(&instance["error"], "300ms");
    assert!(outcomes(&instance, "work").len() <= 1, "{instance:#}");
}

#[test]
fn the_site_limit_holds_over_all_processes_and_starves_no_workflow() {
    let site = site_with(&each_minute("", &shell("work", &format!("echo >> began; {HOLD}"), "")));
    site.ok(&["config", "max_running_steps", "4"]);
    site.apply("other.yaml", &by_hand(&[shell("work", "echo ran", "")]));
    site.write("hold", "");
    site.at("2026-11-09T12:10:00Z");
    let mut drains = [site.spawn(&["drain"]), site.spawn(&["drain"])];
    lines_of(&site, "began", 3);

    assert_eq!(site.json(&["start", "other"])["status"], "completed");
    let is_running = |id: &u32| step(&site.json(&["show", &id.to_string()]), "work")["status"] == "running";
    assert_eq!((1..=10).filter(is_running).collect::<Vec<_>>(), [1, 2, 3]);
    release(&site);
    assert!(drains.iter_mut().all(|drain| drain.wait().success()));
    assert_eq!(all_statuses(&site, "w"), ["completed"; 10]);
}

#[test]
fn workflows_take_turns_between_their_steps() {
    let site = Site::new();
    site.at(NOON).ok(&["config", "max_running_steps", "1"]);
    for workflow in ["a", "b", "c"] {
        let steps = ["one", "two", "three", "four"].map(|id| shell(id, &format!("printf {workflow} >> ran"), ""));
        site.apply(&format!("{workflow}.yaml"), &each_minute("", &steps.join("\n  ")));
    }
    site.drain_at("2026-11-09T12:01:00Z");
    assert_eq!(site.read("ran"), "abcabcabcabc");
}

#[test]
fn a_step_begins_when_another_process_makes_room() {
    let site = Site::new();
    site.ok(&["config", "max_running_steps", "1"]);
    site.write("hold", "");
    site.apply("w.yaml", &by_hand(&[shell("work", &format!("echo begin >> ran; {HOLD}; echo end >> ran"), "")]));
    let mut first = site.spawn(&["start", "w"]);
    lines_of(&site, "ran", 1);
    let mut second = site.spawn(&["start", "w"]);
    eventually("both are there", || (site.instances("w").len() == 2).then_some(()));
    release(&site);
    assert!(first.wait().success() && second.wait().success());
    assert_eq!(site.read("ran"), "begin\nend\nbegin\nend\n");
}

#[test]
fn past_max_unfinished_a_backlog_waits_for_room() {
    let site = site_with(&each_minute("", "ask: {type: wait}"));
    site.ok(&["config", "max_unfinished", "2"]);
    site.at("2026-11-09T12:03:00Z").call(&["drain"]);
    assert_eq!(site.ledger("w"), ["started due"; 2]);
    site.ok(&["signal", "1"]);
    site.at("2026-11-09T12:03:59Z").ok(&["drain"]);
    assert_eq!(site.ledger("w"), ["started due"; 3]);
}

#[test]
fn past_max_unfinished_a_start_is_refused_and_spends_its_slot() {
    let site = site_with(&each_minute("", "ask: {type: wait}").replace(", on_missed: all", ""));
    site.ok(&["config", "max_unfinished", "2"]);
    assert_eq!([1, 2, 3].map(|minute| site.drain_at(&format!("2026-11-09T12:0{minute}:00Z"))), [1, 1, 0]);
    assert_mentions(&site.rows(&["slots", "w"])[0]["reason"], "max_unfinished");
    assert!(site.refused(&["start", "w"]).contains("max_unfinished"));

    site.ok(&["signal", "1"]);
    assert_eq!(site.json(&["drain"])["started"], 0);
    site.ok(&["start", "w"]);
    assert_eq!(all_statuses(&site, "w"), ["completed", "waiting", "waiting"]);
}
