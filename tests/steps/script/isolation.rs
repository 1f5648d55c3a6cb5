//! What one script does is no harm and no delay to another.

use std::sync::{Arc, Barrier, OnceLock};

use serde_json::{Value, json};

use crate::harness::progress::{by_hand, flows, statuses, step};
use crate::harness::scripts::{error_of, run_node, script, value_of};
use crate::harness::server::{Response, Server};
use crate::harness::site::{Process, Site, assert_says, eventually, starting, text};

/// A server that holds its answers until it is opened.
struct Gate {
    server: Server,
    open: Arc<OnceLock<()>>,
}

impl Gate {
    fn new() -> Self {
        let open = Arc::new(OnceLock::new());
        let waiting = open.clone();
        let server = Server::start(move |_| {
            waiting.wait();
            Response::new(200, "")
        });
        Self { server, open }
    }

    fn code(&self) -> String {
        format!("await fetch('{}', {{timeout: '10m'}});", self.server.url("/"))
    }

    fn wait_for_a_caller(&self) {
        eventually("the gate is called", || self.server.requests().pop());
    }

    fn open(&self) {
        self.open.get_or_init(|| ());
    }
}

/// Runs the workflows `culprit` and `bystander` in one engine.
fn drain(site: &Site, culprit: &[String], bystander: &[String]) -> Process {
    site.at("2026-11-09T08:00:00Z");
    for (id, nodes) in [("culprit", culprit), ("bystander", bystander)] {
        let start = starting("scheduled_start", "first: '2026-11-09T09:00Z'");
        site.apply(&format!("{id}.yaml"), &format!("{start}  {}\n", nodes.join("\n  ")));
    }
    site.at("2026-11-09T09:00:00Z").spawn(&["drain"])
}

fn ended(site: &Site, workflow: &str) -> Value {
    eventually(&format!("{workflow} has ended"), || {
        site.instances(workflow).pop().filter(|it| it["ended_at"].is_string())
    })
}

fn http_get(id: &str, gate: &Gate) -> String {
    format!("{id}: {{type: http, config: {{url: '{}'}}, timeout: 10m}}", gate.server.url("/"))
}

/// The error of a script that runs while another is under way. That one, and one after it, must complete.
#[track_caller]
fn error_beside_a_bystander(code: &str, options: &str) -> String {
    let (site, before, during) = (Site::new(), Gate::new(), Gate::new());
    let culprit = [http_get("hold", &before), script("work", code, options)];
    let bystander = [script("during", &during.code(), ""), script("after", "return 'unharmed';", "")];
    let mut engine = drain(&site, &culprit, &bystander);
    during.wait_for_a_caller();
    before.open();
    let culprit = ended(&site, "culprit");
    during.open();
    assert_eq!(ended(&site, "bystander")["result"], "unharmed");
    assert!(engine.wait().code().is_some(), "{}", engine.stderr());
    text(&culprit["error"]).into()
}

#[test]
fn a_script_that_spins_fails_alone() {
    // The second is a built-in that ignores QuickJS's interrupt.
    for code in ["for (;;) {}", "for (;;) Array(2 ** 32 - 1).join('');", "for (;;) await null;"] {
        assert_says(&error_beside_a_bystander(code, "timeout: 300ms"), &["timed out after 300ms"]);
    }
}

#[test]
fn a_script_that_recurses_fails_alone() {
    for code in ["const f = () => f() + 1; f();", "JSON.parse('['.repeat(1e6));"] {
        assert_says(&error_beside_a_bystander(code, ""), &["RangeError", "stack"]);
    }
    assert_eq!(value_of(&Site::new(), "const f = (n) => n && f(n - 1) + 1; return f(1000);"), 1000);
}

#[test]
fn a_script_that_eats_memory_fails_alone_even_if_it_catches_errors() {
    for code in ["const all = []; for (;;) try { all.push(new ArrayBuffer(1e6)); } catch {}", "new ArrayBuffer(2e9);"] {
        assert_says(&error_beside_a_bystander(code, ""), &["more than 128 MiB", "script_memory_mib"]);
    }
}

#[test]
fn the_limits_are_site_settings() {
    let (site, code) = (Site::new(), "return new ArrayBuffer(20 << 20).byteLength;");
    assert_eq!(value_of(&site, code), 20 << 20);
    site.ok(&["config", "script_memory_mib", "16"]);
    assert_says(&error_of(&site, code), &["more than 16 MiB"]);
    let garbage = "for (let i = 0; i < 200; i++) { const a = {bytes: new ArrayBuffer(1 << 20)}; a.a = a; } return 1;";
    assert_eq!(value_of(&site, garbage), 1);

    site.ok(&["config", "script_timeout", "50ms"]);
    assert_says(&error_of(&site, "for (;;) {}"), &["timed out after 50ms"]);
    run_node(&site, 0, &script("work", "await new Promise((go) => setTimeout(go, 100));", "timeout: 10m"));
}

#[test]
fn a_large_script_leaves_the_next_a_worker() {
    // The worker ends after each of these, while the engine still has calls to answer.
    let code =
        "new ArrayBuffer(40 << 20); for (let i = 0; i < 50; i++) services.state.increment('n', 1, {name: `n${i}`});";
    let site = Site::new();
    let count = script("count", "return (await services.state.get('n')).value;", "");
    site.apply("w.yaml", &by_hand(&[script("a", code, ""), script("b", code, ""), count]));
    assert_eq!(site.json(&["start", "w"])["result"], 100);
}

#[test]
fn a_flood_of_output_is_cut() {
    let code =
        "console.log('first'); for (let i = 0; i < 64; i++) console.log('x'.repeat(1 << 16)); console.log('last');";
    let work = run_node(&Site::new(), 0, &script("work", code, ""));
    let kept = text(&work["attempts"][0]["stdout"]);
    assert!(kept.starts_with("first\n") && kept.ends_with("last\n") && kept.len() < 600_000, "{}", kept.len());
}

/// A site with seats for 200 steps of one workflow, and that workflow.
fn crowd(code: &str) -> Site {
    let ids: Vec<_> = (0..200).map(|number| format!("s{number}")).collect();
    let nodes: Vec<_> = ids.iter().map(|id| script(id, code, "")).collect();
    let branches: Vec<_> = ids.iter().map(|id| format!("go > {id}")).collect();
    let site = Site::new();
    site.ok(&["config", "max_running_steps", "400"]);
    site.apply("w.yaml", &(by_hand(&nodes) + &flows(&branches.iter().map(String::as_str).collect::<Vec<_>>())));
    site
}

#[test]
fn two_hundred_scripts_wait_on_fetch_at_once() {
    // None is answered until all have asked.
    let all = Barrier::new(200);
    let server = Server::start(move |_| Response::json(200, &json!(all.wait().is_leader())));
    let site = crowd(&format!("return (await fetch('{}', {{timeout: '10m'}})).json();", server.url("/")));
    let instance = site.json(&["start", "w"]);
    assert_eq!((0..200).filter(|number| step(&instance, &format!("s{number}"))["value"] == false).count(), 199);
}

#[test]
fn two_hundred_scripts_wait_on_timers_at_once_and_cancel_ends_them() {
    let site = crowd("console.log('asleep'); await new Promise((go) => setTimeout(go, 1e9));");
    let mut engine = site.spawn(&["start", "w"]);
    eventually("all sleep", || {
        (site.call(&["--json", "show", "1"]).stdout.matches("asleep").count() == 200).then_some(())
    });
    site.ok(&["cancel", "1"]);
    engine.wait();
    assert_eq!(statuses(&site.json(&["show", "1"])).matches(" cancelled").count(), 200);
}

#[cfg(target_os = "linux")]
mod processes {
    use std::fs;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::harness::progress::is_alive;

    /// The ids of the engine's living children.
    fn workers(engine: &Process) -> Vec<String> {
        let parent = engine.id().to_string();
        let child = |entry: fs::DirEntry| {
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            (stat.rsplit_once(") ")?.1.split(' ').nth(1)? == parent).then(|| entry.file_name().into_string().ok())?
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(child).filter(|id| is_alive(id)).collect()
    }

    #[track_caller]
    fn only_worker(engine: &Process) -> String {
        let [worker] = workers(engine).try_into().unwrap();
        worker
    }

    fn kill(worker: &str) {
        kill_process(Pid::from_raw(worker.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        eventually("the worker is gone", || (!is_alive(worker)).then_some(()));
    }

    #[test]
    fn a_worker_that_dies_fails_its_own_step_only() {
        let (site, doomed, before, during) = (Site::new(), Gate::new(), Gate::new(), Gate::new());
        let bystander = [http_get("hold", &before), script("during", &(during.code() + "return 'unharmed';"), "")];
        let engine = drain(&site, &[script("work", &doomed.code(), "")], &bystander);
        doomed.wait_for_a_caller();
        let worker = only_worker(&engine);
        before.open();
        during.wait_for_a_caller();
        kill(&worker);
        assert_says(text(&ended(&site, "culprit")["error"]), &["process died", "SIGKILL", "culprit.yaml:5"]);
        during.open();
        assert_eq!(ended(&site, "bystander")["result"], "unharmed");
    }

    #[test]
    fn a_worker_is_this_binary_and_is_started_on_need_kept_and_replaced() {
        let (site, gates) = (Site::new(), [(); 3].map(|()| Gate::new()));
        let pair = |n: usize| [http_get(&format!("h{n}"), &gates[n]), script(&format!("s{n}"), "return 'ran';", "")];
        site.apply("w.yaml", &by_hand(&[0, 1, 2].map(pair).concat()));
        let mut engine = site.spawn(&["start", "w"]);
        gates[0].wait_for_a_caller();
        assert_eq!(workers(&engine), [""; 0]);
        gates[0].open();

        gates[1].wait_for_a_caller();
        let worker = only_worker(&engine);
        let binary = fs::canonicalize(env!("CARGO_BIN_EXE_downbeat")).unwrap();
        assert_eq!(fs::read_link(format!("/proc/{worker}/exe")).unwrap(), binary);
        gates[1].open();

        gates[2].wait_for_a_caller();
        assert_eq!(only_worker(&engine), worker);
        kill(&worker);
        gates[2].open();
        assert!(engine.wait().success(), "{}", engine.stderr());
        assert_eq!(site.instances("w")[0]["result"], "ran");
    }

    #[test]
    fn a_spinning_worker_does_not_outlive_a_killed_engine() {
        let site = Site::new();
        site.apply("w.yaml", &by_hand(&[script("work", "console.log('spinning'); for (;;) {}", "")]));
        let engine = site.spawn(&["start", "w"]);
        eventually("it spins", || site.call(&["--json", "show", "1"]).stdout.contains("spinning").then_some(()));
        let worker = only_worker(&engine);
        engine.signal(Signal::KILL);
        eventually("the worker is gone", || (!is_alive(&worker)).then_some(()));
    }
}
