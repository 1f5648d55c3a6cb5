//! `run`, on the real clock.

use std::fs;

use chrono::{DateTime, TimeDelta, Utc};
use rustix::process::Signal;

use crate::harness::site::{Process, Site, assert_says, column, eventually, starting, text};

/// Runs until the test writes the file `go`, or the site is gone.
const HELD_STEP: &str = "  n_held:
    type: command
    config: {run: 'echo >>begun; while [ -e begun ] && [ ! -e go ]; do sleep 0.05; done; echo >>ended'}
";

fn each_second(more: &str) -> String {
    starting("interval_start", &format!("every: 1s, {more}"))
}

fn labelled(label: &str) -> String {
    format!("id: job\nlabel: {label}\n{}", each_second("on_missed: all"))
}

fn run(site: &Site, args: &[&str]) -> Process {
    let process = site.spawn(&[&["run"], args].concat());
    process.wait_for_log("watching");
    process
}

fn slots(site: &Site, workflow: &str) -> Vec<DateTime<Utc>> {
    site.started(workflow).iter().map(|slot| slot.parse().unwrap()).collect()
}

/// Waits until a slot that is still ahead has started.
#[track_caller]
fn wait_for_a_new_slot(site: &Site, workflow: &str) {
    let now = Utc::now();
    eventually("a new slot starts", || slots(site, workflow).last().filter(|slot| **slot > now).copied());
}

fn let_two_slots_pass() {
    std::thread::sleep(std::time::Duration::from_millis(2100));
}

#[track_caller]
fn wait_for_label(site: &Site, label: &str) {
    eventually("the file is applied", || site.rows(&["list"]).into_iter().find(|it| it["label"] == label));
}

#[track_caller]
fn assert_no_slot_lost_or_repeated(site: &Site, workflow: &str) {
    let slots = slots(site, workflow);
    assert!(slots.len() > 1 && slots.windows(2).all(|pair| pair[1] - pair[0] == TimeDelta::seconds(1)), "{slots:?}");
}

#[test]
fn a_restart_repeats_no_slot_and_loses_none() {
    let site = Site::new();
    site.write("job.yaml", labelled("Tick"));
    for signal in [Signal::TERM, Signal::KILL, Signal::INT] {
        let mut process = run(&site, &["job.yaml"]);
        wait_for_a_new_slot(&site, "job");
        process.signal(signal);
        assert_eq!(process.wait().success(), signal != Signal::KILL, "{}", process.stderr());
        if signal == Signal::TERM {
            let_two_slots_pass();
        }
    }
    assert_no_slot_lost_or_repeated(&site, "job");
    assert_eq!(site.rows(&["versions", "job"]).len(), 1);
}

#[test]
fn the_log_tells_what_was_loaded_started_and_finished() {
    let site = Site::new();
    site.write("flows/job.yaml", each_second(""));
    site.write("flows/past.yaml", starting("scheduled_start", "first: '2001-01-01'"));
    let mut process = run(&site, &["flows"]);
    process.wait_for_log("completed");
    process.stop();
    assert_says(&process.stderr(), &["job", "next", "started", &site.started("job")[0], "past", "no slot"]);
    assert_eq!((column(&site.rows(&["list"]), "id"), &*process.stdout()), (vec!["job", "past"], ""));
}

#[test]
fn the_log_tells_of_a_pause_and_of_its_end() {
    let site = Site::new();
    site.apply("job.yaml", &each_second(""));
    let mut process = run(&site, &[]);
    site.ok(&["pause"]);
    process.wait_for_log("until `downbeat resume`");
    site.ok(&["resume"]);
    process.wait_for_log("the pause is over");
    wait_for_a_new_slot(&site, "job");
    process.stop();
    assert_eq!(process.stderr().matches("until `downbeat resume`").count(), 1);
}

#[test]
fn skip_passes_over_what_was_due_before_the_process_came_up() {
    let site = Site::new();
    site.apply("job.yaml", &each_second("on_missed: skip"));
    let_two_slots_pass();
    let came_up = Utc::now();
    let mut process = run(&site, &["job.yaml"]);
    wait_for_a_new_slot(&site, "job");
    process.stop();
    assert!(slots(&site, "job")[0] >= came_up);
    assert!(site.ledger("job")[0].starts_with("missed"));
}

#[test]
fn a_broken_file_is_reported_and_its_last_good_version_runs_on() {
    let site = Site::new();
    site.write("flows/job.yaml", labelled("First"));
    let mut process = run(&site, &["flows"]);
    site.write("flows/job.yaml", labelled("Second").replace("every", "evry"));
    process.wait_for_log("evry");
    wait_for_a_new_slot(&site, "job");
    site.write("flows/job.yaml", labelled("Third"));
    wait_for_label(&site, "Third");
    wait_for_a_new_slot(&site, "job");
    process.stop();
    assert_no_slot_lost_or_repeated(&site, "job");
}

#[test]
fn a_file_that_disappears_is_suspended_and_loses_no_slot() {
    let site = Site::new();
    site.write("flows/job.yaml", labelled("Tick"));
    site.write("flows/witness.yaml", each_second(""));
    let mut process = run(&site, &["flows"]);
    fs::remove_file(site.path("flows/job.yaml")).unwrap();
    process.wait_for_log("suspended");
    let before = site.started("job");
    wait_for_a_new_slot(&site, "witness");
    wait_for_a_new_slot(&site, "witness");
    assert_eq!(site.started("job"), before);
    site.write("flows/job.yaml", labelled("Tick"));
    wait_for_a_new_slot(&site, "job");
    process.stop();
    assert_no_slot_lost_or_repeated(&site, "job");
}

#[test]
fn a_renamed_file_and_a_replaced_folder_keep_their_workflow() {
    let site = Site::new();
    site.write("flows/job.yaml", labelled("First"));
    let mut process = run(&site, &["flows"]);
    fs::rename(site.path("flows/job.yaml"), site.path("flows/renamed.yaml")).unwrap();
    wait_for_a_new_slot(&site, "job");
    wait_for_a_new_slot(&site, "job");
    site.write("release/renamed.yaml", labelled("Second"));
    fs::remove_dir_all(site.path("flows")).unwrap();
    fs::rename(site.path("release"), site.path("flows")).unwrap();
    wait_for_label(&site, "Second");
    site.write("flows/renamed.yaml", labelled("Third"));
    wait_for_label(&site, "Third");
    wait_for_a_new_slot(&site, "job");
    process.stop();
    assert_no_slot_lost_or_repeated(&site, "job");
}

#[test]
fn a_disable_outlasts_its_file() {
    let site = Site::new();
    site.write("flows/job.yaml", labelled("First"));
    let process = run(&site, &["flows"]);
    site.ok(&["disable", "job"]);
    fs::remove_file(site.path("flows/job.yaml")).unwrap();
    process.wait_for_log("suspended");
    site.write("flows/job.yaml", labelled("Second"));
    wait_for_label(&site, "Second");
    assert_eq!(site.rows(&["list"])[0]["enabled"], false);
}

#[test]
fn an_unchanged_file_does_not_undo_a_save_from_elsewhere() {
    let site = Site::new();
    site.write("flows/job.yaml", labelled("From the file"));
    run(&site, &["flows"]).stop();
    site.apply("elsewhere.yaml", &labelled("From elsewhere"));
    run(&site, &["flows"]).stop();
    assert_eq!(column(&site.rows(&["list"]), "label"), ["From elsewhere"]);
}

#[test]
fn a_sleeping_process_notices_new_files_and_other_saves() {
    let site = Site::new();
    site.write("flows/rare.yaml", starting("interval_start", "every: 30d"));
    let _process = run(&site, &["flows"]);
    site.apply("saved.yaml", &each_second(""));
    wait_for_a_new_slot(&site, "saved");
    site.write("flows/deeper/added.yaml", format!("label: Added\n{}", each_second("")));
    wait_for_label(&site, "Added");
}

#[test]
fn two_processes_share_the_slots() {
    let site = Site::new();
    site.write("job.yaml", labelled("Tick"));
    let [mut first, mut second] = [(); 2].map(|()| site.spawn(&["run", "job.yaml"]));
    first.wait_for_log("watching");
    second.wait_for_log("watching");
    wait_for_a_new_slot(&site, "job");
    first.stop();
    wait_for_a_new_slot(&site, "job");
    second.stop();
    assert_no_slot_lost_or_repeated(&site, "job");
}

#[test]
fn a_slow_step_delays_no_slot() {
    let site = Site::new();
    site.write("job.yaml", each_second("") + HELD_STEP);
    let mut process = run(&site, &["job.yaml"]);
    eventually("three steps run at once", || (site.read("begun").len() >= 3).then_some(()));
    assert_eq!(site.read("ended"), "");
    site.write("go", "");
    process.stop();
}

/// A process that has had its first signal, while one step is running.
fn stopping(site: &Site, grace: &str) -> Process {
    site.write("job.yaml", each_second("unique: true") + HELD_STEP);
    let process = run(site, &["job.yaml", "--grace", grace]);
    eventually("the step begins", || site.path("begun").exists().then_some(()));
    process.signal(Signal::TERM);
    process.wait_for_log("stopping");
    process
}

#[test]
fn a_signal_lets_running_steps_finish() {
    let site = Site::new();
    let mut process = stopping(&site, "10m");
    site.write("go", "");
    assert!(process.wait().success());
    assert_eq!(column(&site.instances("job"), "status"), ["completed"]);
}

#[test]
fn the_end_of_the_grace_or_a_second_signal_interrupts_a_step() {
    for (grace, again) in [("1s", false), ("10m", true)] {
        let site = Site::new();
        let mut process = stopping(&site, grace);
        if again {
            process.signal(Signal::INT);
        }
        process.wait();
        site.ok(&["disable", "job"]);
        site.call(&["drain"]);
        let instance = &site.instances("job")[0];
        assert_eq!((text(&instance["status"]), &*site.read("begun"), &*site.read("ended")), ("failed", "\n", ""));
        assert_says(&site.call(&["show", &instance["id"].to_string()]).stdout, &["interrupted"]);
    }
}

#[test]
fn a_process_that_was_frozen_catches_up() {
    let site = Site::new();
    site.write("job.yaml", labelled("Tick"));
    let mut process = run(&site, &["job.yaml"]);
    process.signal(Signal::STOP);
    let_two_slots_pass();
    process.signal(Signal::CONT);
    wait_for_a_new_slot(&site, "job");
    process.stop();
    assert_no_slot_lost_or_repeated(&site, "job");
}

#[test]
fn with_json_every_line_of_the_log_is_an_object() {
    let site = Site::new();
    site.write("flows/job.yaml", each_second(""));
    site.write("flows/broken.yaml", "lable: Oops");
    let mut process = run(&site, &["flows", "--json"]);
    process.wait_for_log("completed");
    process.stop();
    let lines: Vec<serde_json::Value> = process.stderr().lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines.iter().any(|it| it["level"] == "ERROR" && text(&it["message"]).contains("broken.yaml:1:1")));
    assert!(lines.iter().any(|it| it["workflow"] == "job" && it["instance"] == 1 && it["timestamp"].is_string()));
}

#[test]
fn a_file_that_starts_nothing_is_never_passed_over_in_silence() {
    let site = Site::new();
    site.apply("flows/job.yaml", &labelled("Tick"));
    site.ok(&["delete", "job"]);
    site.write("empty/notes.txt", "");
    for link in ["flows/lost.yaml", "flows/latest.log"] {
        std::os::unix::fs::symlink("nowhere", site.path(link)).unwrap();
    }
    let log = run(&site, &["flows", "empty"]).stderr();
    assert_says(&log, &["job: it was deleted", "lost.yaml cannot be read", "empty holds no workflow file"]);
    assert!(!log.contains("latest.log") && site.rows(&["list"]).is_empty(), "{log}");
}

#[test]
fn a_file_that_gets_another_id_suspends_the_old_workflow() {
    let site = Site::new();
    site.write("job.yaml", labelled("First"));
    let process = run(&site, &["job.yaml"]);
    site.write("job.yaml", labelled("Second").replace("id: job", "id: other"));
    process.wait_for_log("job: suspended");
    wait_for_a_new_slot(&site, "other");
    assert_says(&site.expect(1, &["status"]).stdout, &["no longer holds it", "`downbeat delete job`"]);
    site.ok(&["delete", "job"]);
    site.ok(&["status"]);
}
