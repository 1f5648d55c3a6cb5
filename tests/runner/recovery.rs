//! The promise under `kill -9`: a finished step never runs again, and one that was cut off only if its `retry` allows.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::progress::{HOLD, by_hand, flows, is_alive, lines_of, outcomes, release, shell, statuses, step};
use crate::harness::site::{Process, Site, eventually, text};

const RETRY: &str = "retry: {attempts: 2, delay: 1ms}";

/// Starts a workflow whose second step holds on, and gives the engine and that step's process.
fn holding(site: &Site, command: &[&str], options: &str) -> (Process, String) {
    site.write("hold", "");
    let work = format!("trap 'sleep 0.1; echo ended >> ran; exit 1' TERM; echo work >> ran; echo $$ >> ids; {HOLD}");
    let nodes = [shell("first", "echo first >> ran", ""), shell("work", &work, options)];
    site.apply(
        "w.yaml",
        &by_hand(&nodes).replace("{type: start}", "{type: interval_start, config: {every: 1s, unique: true}}"),
    );
    let engine = site.spawn(command);
    (engine, lines_of(site, "ids", 1).remove(0))
}

fn kill(mut engine: Process, site: &Site) {
    site.ok(&["disable", "w"]);
    engine.signal(Signal::KILL);
    engine.wait();
}

fn once_ended(site: &Site) -> Value {
    eventually("the instance ends", || Some(site.json(&["show", "1"])).filter(|shown| !shown["ended_at"].is_null()))
}

#[test]
fn a_step_that_was_cut_off_runs_again_only_when_an_operator_says_so() {
    let site = Site::new();
    kill(holding(&site, &["start", "w"], "").0, &site);
    site.ok(&["drain"]);
    let instance = site.json(&["show", "1"]);
    assert_eq!(statuses(&instance), "failed: first completed, work failed");
    assert_eq!(outcomes(&instance, "work"), ["interrupted"]);

    release(&site);
    assert_eq!(outcomes(&site.json(&["retry", "1"]), "work"), ["interrupted", "completed"]);
    assert_eq!(site.read("ran").replace("ended\n", ""), "first\nwork\nwork\n");
}

#[test]
#[cfg(target_os = "linux")]
fn an_orphan_is_ended_before_its_retry_begins() {
    let site = Site::new();
    let (engine, orphan) = holding(&site, &["start", "w"], RETRY);
    kill(engine, &site);
    assert!(is_alive(&orphan));
    let mut engine = site.spawn(&["run"]);
    lines_of(&site, "ids", 2);
    assert!(!is_alive(&orphan));
    engine.wait_for_log("step `work` was interrupted");
    release(&site);
    assert_eq!(outcomes(&once_ended(&site), "work"), ["interrupted", "completed"]);
    engine.stop();
}

#[test]
fn a_running_engine_leaves_a_live_ones_step_alone_and_takes_over_a_dead_ones() {
    let site = Site::new();
    let (first, _) = holding(&site, &["start", "w"], RETRY);
    let mut second = site.spawn(&["run", "w.yaml"]);
    second.wait_for_log("watching");
    assert_eq!(outcomes(&site.json(&["show", "1"]), "work"), ["running"]);
    kill(first, &site);
    lines_of(&site, "ids", 2);
    release(&site);
    assert_eq!(outcomes(&once_ended(&site), "work"), ["interrupted", "completed"]);
    second.stop();
}

#[test]
#[cfg(target_os = "linux")]
fn cancel_ends_an_orphan() {
    let site = Site::new();
    let (engine, orphan) = holding(&site, &["start", "w"], RETRY);
    kill(engine, &site);
    assert_eq!(site.json(&["cancel", "1"])["status"], "cancelled");
    assert!(!is_alive(&orphan));
}

#[test]
fn a_shutdown_lets_a_running_step_finish() {
    let site = Site::new();
    let (mut engine, _) = holding(&site, &["run", "w.yaml"], "");
    engine.signal(Signal::TERM);
    engine.wait_for_log("stopping");
    release(&site);
    assert!(engine.wait().success());
    assert_eq!(statuses(&site.json(&["show", "1"])), "completed: first completed, work completed");
}

#[test]
fn a_shutdown_interrupts_a_step_that_outlasts_its_grace() {
    let site = Site::new();
    let (mut engine, work) = holding(&site, &["run", "w.yaml", "--grace", "50ms"], RETRY);
    site.ok(&["disable", "w"]);
    engine.stop();
    assert!(!is_alive(&work));
    release(&site);
    site.ok(&["drain"]);
    assert_eq!(outcomes(&site.json(&["show", "1"]), "work"), ["interrupted", "completed"]);
    assert_eq!(site.read("ran"), "first\nwork\nended\nwork\n");
}

#[test]
fn retry_delays_and_waits_survive_a_kill() {
    let site = Site::new();
    site.write("hold", "");
    let nodes = [
        shell("flaky", "test -e mended", "retry: {attempts: 2, delay: 1h}"),
        "pause: {type: wait, config: {for: 2h}}".into(),
        "ask: {type: wait}".into(),
        shell("busy", &format!("echo >> began; {HOLD}"), RETRY),
    ];
    let lines = ["go > flaky", "go > pause", "go > ask", "go > busy"];
    site.at("2026-11-09T12:00:00Z").apply("w.yaml", &(by_hand(&nodes) + &flows(&lines)));
    let engine = site.spawn(&["start", "w"]);
    lines_of(&site, "began", 1);
    eventually("it has failed once", || (outcomes(&site.json(&["show", "1"]), "flaky") == ["failed"]).then_some(()));
    kill(engine, &site);
    release(&site);
    site.write("mended", "");

    for (now, done) in [("12:59:00", 0), ("12:59:59", 1), ("13:00:00", 2), ("13:59:59", 2), ("14:00:00", 3)] {
        site.at(&format!("2026-11-09T{now}Z")).ok(&["drain"]);
        let shown = statuses(&site.json(&["show", "1"]));
        assert_eq!(shown.matches("completed").count(), done, "at {now}: {shown}");
    }
    assert_eq!(site.json(&["signal", "1"])["status"], "completed");
}

/// Each step, and those that must have finished before it. Only `once` has no `retry`, and `never` is skipped.
const BRANCHES: [(&str, &[&str]); 7] = [
    ("fork", &[]),
    ("left", &["fork"]),
    ("deeper", &["left"]),
    ("right", &["fork"]),
    ("never", &["fork"]),
    ("join", &["deeper", "right", "never"]),
    ("once", &["join"]),
];

fn branching_workflow() -> String {
    let mut source =
        "concurrency: 2\nnodes:\n  go: {type: interval_start, config: {every: 3m, on_missed: all}}\n".to_owned();
    let mut lines = vec!["go > fork".to_owned()];
    for (id, earlier) in BRANCHES {
        let note = |what| format!("echo $DOWNBEAT_INSTANCE {id} {what} $$ >> effects");
        let retry = if id == "once" { "" } else { "retry: {attempts: 100}" };
        // One step is slow enough for the next engine to find its orphan at work.
        let seconds = if id == "right" { 0.1 } else { 0.005 };
        let run = format!("{}; sleep {seconds}; {}", note("begin"), note("end"));
        source += &format!("  {}\n", shell(id, &run, retry));
        let when = if id == "never" { " when steps.fork.exit_code != 0" } else { "" };
        lines.extend(earlier.iter().map(|from| format!("{from} > {id}{when}")));
    }
    source + &flows(&lines.iter().map(String::as_str).collect::<Vec<_>>())
}

/// What one step of one instance left in the file `effects`: the line's number, `begin` or `end`, and the process.
fn effects_of<'a>(effects: &'a str, instance: &Value, id: &str) -> Vec<(usize, &'a str, &'a str)> {
    let prefix = format!("{} {id} ", instance["id"]);
    let own = effects.lines().enumerate().filter_map(|(at, line)| Some((at, line.strip_prefix(&prefix)?)));
    own.map(|(at, rest)| rest.split_once(' ').map(|(what, process)| (at, what, process)).unwrap()).collect()
}

fn assert_promise(effects: &str, instance: &Value) {
    let context = format!("{instance:#}\n{effects}");
    for (id, earlier) in BRANCHES {
        let (own, outcomes) = (effects_of(effects, instance, id), outcomes(instance, id));
        let runs = own.iter().filter(|(_, what, _)| *what == "begin").count();
        assert!(runs <= outcomes.len(), "`{id}` ran without an attempt: {context}");
        assert!(outcomes.iter().rev().skip(1).all(|outcome| *outcome == "interrupted"), "`{id}` ran again: {context}");
        let is_own_end = |pair: &[(usize, &str, &str)]| pair[1].1 == "begin" || pair[0].2 == pair[1].2;
        assert!(own.windows(2).all(is_own_end), "`{id}` ran beside its orphan: {context}");
        let before = earlier.iter().flat_map(|earlier| effects_of(effects, instance, earlier)).map(|(at, ..)| at).max();
        assert!(own.iter().all(|(at, ..)| Some(*at) > before), "`{id}` began too early: {context}");
        match (id, outcomes.as_slice()) {
            ("never", []) => {}
            ("once", ["interrupted"]) => assert_eq!(instance["status"], "failed"),
            ("once", ["completed"]) | ("fork" | "left" | "deeper" | "right" | "join", [.., "completed"]) => {
                assert_eq!(own.last().map(|(_, what, _)| *what), Some("end"), "`{id}` did not finish: {context}");
            }
            _ => panic!("`{id}` has the outcomes {outcomes:?}: {context}"),
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_promise_holds_through_a_hundred_kills() {
    let mut seed = 0x2545_f491_4f6c_dd1d_u64;
    let mut below = |bound: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % bound
    };
    let site = Site::new();
    let at = |minute: usize| site.at(&format!("2026-11-09T{:02}:{:02}:00Z", minute / 60, minute % 60));
    at(0).apply("w.yaml", &branching_workflow());
    let count_effects = || site.read("effects").lines().count();

    let (mut minute, mut kills) = (0, 0);
    while kills < 100 {
        minute += 1;
        // Now and then a second engine races the first, and outlives it.
        let spawn = |_| at(minute).command(&["drain"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        for mut engine in (0..1 + below(4) / 3).map(spawn).collect::<Vec<_>>() {
            // With no effect to wait for, the kill falls into the start, the recovery or the drain.
            let effects = below(8) as usize;
            let (target, delay) = (count_effects() + effects, below(if effects == 0 { 40_000 } else { 8_000 }));
            eventually("the engine gets on", || {
                (count_effects() >= target || engine.try_wait().unwrap().is_some()).then_some(())
            });
            sleep(Duration::from_micros(delay));
            engine.kill().unwrap();
            let status = engine.wait().unwrap();
            assert!(status.success() || status.signal() == Some(9), "{status}");
            kills += usize::from(!status.success());
        }
    }
    // One drain records the last interruptions, and a later one comes after their delay.
    let instances = eventually("every instance ends", || {
        minute += 1;
        at(minute).ok(&["drain"]);
        Some(site.instances("w")).filter(|all| all.iter().all(|instance| !instance["ended_at"].is_null()))
    });

    let effects = site.read("effects");
    let by_slot: HashMap<_, _> = instances.iter().map(|instance| (text(&instance["slot"]), instance)).collect();
    assert_eq!([instances.len(), by_slot.len()], [minute / 3; 2]);
    let mut interrupted = 0;
    for instance in &instances {
        let instance = site.json(&["show", &instance["id"].to_string()]);
        assert_promise(&effects, &instance);
        assert_eq!(step(&instance, "never")["status"], "skipped");
        interrupted += BRANCHES.iter().filter(|(id, _)| outcomes(&instance, id).contains(&"interrupted")).count();
    }
    assert!(interrupted >= 10, "only {interrupted} steps were cut off");
}
