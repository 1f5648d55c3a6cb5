//! `services.state`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::progress::{by_hand, outcomes};
use crate::harness::scripts::{assert_throws, run_node, script, value_of};
use crate::harness::site::{Site, eventually};

const COUNT: &str = "return (await services.state.increment('n', 1, {name: 'count'})).value;";

#[test]
fn each_call_gives_its_answer() {
    let (site, at) = (Site::new(), "2026-11-09T09:00:00.000Z");
    let value = json!({"list": [1.5, "é\0", null]});
    let (calls, answers): (Vec<_>, Vec<_>) = [
        ("get('k')", json!({"found": false})),
        ("has('k')", json!({"present": false})),
        ("set('k', {list: [1.5, 'é\\0', null]}, {name: 'a'})", json!({"stored": true, "version": 1, "updatedAt": at})),
        ("get('k')", json!({"found": true, "value": value, "version": 1, "updatedAt": at})),
        ("has('k')", json!({"present": true, "version": 1})),
        ("has('K')", json!({"present": false})),
        ("setIfAbsent('k', 2, {name: 'b'})", json!({"stored": false, "value": value, "version": 1, "updatedAt": at})),
        ("set('k', null, {name: 'c', ifVersion: 1})", json!({"stored": true, "version": 2, "updatedAt": at})),
        ("get('k')", json!({"found": true, "value": null, "version": 2, "updatedAt": at})),
        ("delete('k', {name: 'd', ifVersion: 2})", json!({"deleted": true})),
        ("delete('k', {name: 'e'})", json!({"deleted": false})),
        ("setIfAbsent('k', 2, {name: 'f'})", json!({"stored": true, "value": 2, "version": 1, "updatedAt": at})),
        ("increment('k', -0.5, {name: 'g'})", json!({"value": 1.5, "version": 2, "updatedAt": at})),
        ("increment('n', 3, {name: 'h', ifVersion: 0})", json!({"value": 3, "version": 1, "updatedAt": at})),
    ]
    .into_iter()
    .map(|(call, answer)| (format!("await services.state.{call}"), answer))
    .unzip();
    assert_eq!(value_of(site.at(at), &format!("return [{}];", calls.join(","))), Value::from(answers));
}

#[test]
fn a_refused_change_changes_nothing() {
    let site = Site::new();
    value_of(&site, "await services.state.set('k', 'kept', {name: 'a'});");
    let cases = [
        ("services.state.set('k', 1)", "needs a name"),
        ("services.state.set('k', 1, {name: 'a', ifVersion: 0})", "at version 1, not 0"),
        ("services.state.delete('k', {name: 'a', ifVersion: 2})", "at version 1, not 2"),
        ("services.state.increment('new', 1, {name: 'a', ifVersion: 1})", "at version 0, not 1"),
        ("services.state.increment('k', 1, {name: 'a'})", "finite numbers"),
        ("services.state.increment('new', NaN, {name: 'a'})", "finite numbers"),
        ("services.state.set('k', undefined, {name: 'a'})", "needs a JSON value"),
        ("services.state.set('k', 1, {name: 'a', ifVersion: '1'})", "`ifVersion` must be"),
        ("services.state.set('k', 1, {name: 'a', ttl: 1})", "`ttl` is not supported"),
        ("services.state.set('k', 'x'.repeat(256 << 10), {name: 'a'})", "larger than 256 KiB"),
        ("services.state.get('')", "1 to 256 bytes"),
        ("services.state.get('x'.repeat(257))", "1 to 256 bytes"),
        ("services.state.get(1)", "must be text"),
        ("services.state.list()", "is not supported"),
    ];
    assert_throws(&site, &cases);
    let code = "await services.state.set('x'.repeat(256), 'x'.repeat((256 << 10) - 2), {name: 'a'});
        return [await services.state.has('k'), await services.state.has('new')];";
    assert_eq!(value_of(&site, code), json!([{"present": true, "version": 1}, {"present": false}]));
}

#[test]
fn state_belongs_to_a_workflow_and_a_tenant_and_outlives_an_edit() {
    let site = Site::new();
    for name in ["a.yaml", "b.yaml"] {
        site.apply(name, &by_hand(&[script("work", COUNT, "")]));
    }
    let count = |args: &[&str]| site.json(&[&["start"], args].concat())["result"].take();
    assert_eq!([&["a"][..], &["a"], &["b"], &["a", "--tenant", "acme"]].map(count), [1, 2, 1, 1]);
    site.apply("a.yaml", &by_hand(&[script("renamed", COUNT, ""), script("again", COUNT, "")]));
    assert_eq!(count(&["a"]), 4);
}

#[test]
fn a_trial_run_neither_sees_nor_changes_state() {
    let site = Site::new();
    assert_eq!(value_of(&site, COUNT), 1);
    assert_eq!(site.json(&["test", "w.yaml"])["result"], 1);
    assert_eq!(value_of(&site, COUNT), 2);
}

#[test]
fn a_retry_gets_the_first_answer_back() {
    let code = "const {value} = await services.state.increment('n', attempt.number, {name: 'count', ifVersion: 0});
        if (attempt.number < 3) throw new Error('again');
        return [value, (await services.state.get('n')).version];";
    let work = run_node(&Site::new(), 0, &script("work", code, "retry: {attempts: 3, delay: 1ms}"));
    assert_eq!(work["value"], json!([1, 1]));
}

#[test]
fn so_does_an_operators_retry() {
    let site = Site::new();
    let code = "const {value} = await services.state.increment('n', 1, {name: 'count'}); secrets.LATE; return value;";
    run_node(&site, 1, &script("work", code, ""));
    assert_eq!(site.with_env("DOWNBEAT_SECRET_LATE", "now given").json(&["retry", "1"])["result"], 1);
}

#[test]
fn a_change_survives_a_killed_engine_and_is_not_made_again() {
    let code = "const {value} = await services.state.increment('n', 1, {name: 'count'});
        console.log('counted');
        if (attempt.number === 1) await new Promise((go) => setTimeout(go, 1e9));
        return [value, (await services.state.get('n')).value];";
    let site = Site::new();
    site.apply("w.yaml", &by_hand(&[script("work", code, "retry: {attempts: 2, delay: 1ms}")]));
    let mut first = site.spawn(&["start", "w"]);
    eventually("it has counted", || site.call(&["--json", "show", "1"]).stdout.contains("counted").then_some(()));
    first.signal(Signal::KILL);
    first.wait();
    let _second = site.spawn(&["run"]);
    let instance = eventually("it ends", || Some(site.json(&["show", "1"])).filter(|it| it["ended_at"].is_string()));
    assert_eq!((outcomes(&instance, "work"), &instance["result"]), (vec!["interrupted", "completed"], &json!([1, 1])));
}

#[test]
fn a_name_stands_for_one_change() {
    let site = Site::new();
    let twice = "{ for (const n of [1, 2]) await services.state.set('k', n, {name: 'save'}); }";
    assert_throws(&site, &[(twice, "already used the name `save`")]);

    let code = "await services.state.set(`k${attempt.number}`, 1, {name: 'save'}); throw new Error('again');";
    let work = run_node(&site, 1, &script("work", code, "retry: {attempts: 2, delay: 1ms}"));
    crate::harness::progress::assert_mentions(&work["attempts"][1]["error"], "already used the name `save`");
}

#[test]
fn engines_that_race_lose_no_increment() {
    let site = Site::new();
    let code = "const add = async (_, n) => (await services.state.increment('n', 1, {name: `add-${n}`})).value;
        return Promise.all(Array.from({length: 20}, add));";
    site.apply("w.yaml", &by_hand(&[script("work", code, "")]));
    for mut engine in [(); 4].map(|()| site.spawn(&["start", "w"])) {
        assert!(engine.wait().success(), "{}", engine.stderr());
    }
    let values = |instance: &Value| serde_json::from_value::<Vec<u32>>(instance["result"].clone()).unwrap();
    let mut seen: Vec<_> = site.instances("w").iter().flat_map(values).collect();
    seen.sort_unstable();
    assert_eq!(seen, (1..=80).collect::<Vec<_>>());
}

#[test]
fn a_workflow_keeps_at_most_ten_thousand_keys() {
    let site = Site::on_sqlite();
    value_of(&site, "await services.state.set('k', 1, {name: 'a'});");
    // Through a script, each key would cost a commit.
    let copies = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9998)
        INSERT INTO state (workflow, tenant, key, version, updated_at, value)
        SELECT workflow, tenant, key || n, version, updated_at, value FROM state, numbers";
    rusqlite::Connection::open(site.path("site.db")).unwrap().execute(copies, []).unwrap();
    let code = "const set = (key, name) => services.state.set(key, 2, {name}).then((it) => it.version, String);
        const before = [await set('last', 'a'), await set('more', 'b'), await set('k', 'c')];
        await services.state.delete('k', {name: 'd'});
        return [...before, await set('more', 'b')];";
    let refusal = "Error: this workflow already keeps 10000 state keys; delete some";
    assert_eq!(value_of(&site, code), json!([1, refusal, 2, 1]));
}
