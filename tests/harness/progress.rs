//! Builds small workflows, and reads how far an instance and its commands have come.

use std::fs;

use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use super::site::{Site, eventually, text};

/// Shell text that waits while the file `hold` is there, so it also ends when a failed test's folder is removed.
pub const HOLD: &str = "while [ -e hold ]; do sleep 0.02; done";

/// A workflow that is started by hand at the node `go`. Each of `nodes` is a line such as `a: {type: wait}`.
pub fn by_hand(nodes: &[impl AsRef<str>]) -> String {
    nodes.iter().fold("nodes:\n  go: {type: start}\n".into(), |text, node| format!("{text}  {}\n", node.as_ref()))
}

/// A `command` node's line. `options` are its other keys, such as `timeout: 1s`.
pub fn shell(id: &str, run: &str, options: &str) -> String {
    format!("{id}: {{type: command, config: {{run: {}}}, {options}}}", Value::from(run))
}

/// The `flows` key, from lines such as `a > b` and `a > b when n == 1`.
pub fn flows(lines: &[&str]) -> String {
    lines.iter().fold("flows:\n".into(), |text, line| {
        let (ends, when) = line.split_once(" when ").map_or((*line, None), |(ends, when)| (ends, Some(when)));
        let (from, to) = ends.split_once(" > ").unwrap();
        let when = when.map(|when| format!(", when: {}", Value::from(when))).unwrap_or_default();
        format!("{text}  - {{from: {from}, to: {to}{when}}}\n")
    })
}

#[track_caller]
pub fn step<'a>(instance: &'a Value, id: &str) -> &'a Value {
    let found = instance["steps"].as_array().and_then(|steps| steps.iter().find(|step| step["id"] == id));
    found.unwrap_or_else(|| panic!("there is no step `{id}` in {instance:#}"))
}

/// The instance's status and each step's, as in `failed: a completed, b failed`.
pub fn statuses(instance: &Value) -> String {
    let steps = instance["steps"].as_array().unwrap().iter();
    let steps: Vec<_> = steps.map(|step| format!("{} {}", text(&step["id"]), text(&step["status"]))).collect();
    format!("{}: {}", text(&instance["status"]), steps.join(", "))
}

#[track_caller]
pub fn outcomes<'a>(instance: &'a Value, id: &str) -> Vec<&'a str> {
    step(instance, id)["attempts"].as_array().unwrap().iter().map(|attempt| text(&attempt["outcome"])).collect()
}

#[track_caller]
pub fn assert_mentions(value: &Value, part: &str) {
    assert!(text(value).contains(part), "{value} does not mention `{part}`");
}

/// Waits until a command has written that many lines to a file, and gives all that are there.
#[track_caller]
pub fn lines_of(site: &Site, file: &str, count: usize) -> Vec<String> {
    eventually(&format!("{file} has {count} lines"), || {
        let text = site.read(file);
        (text.matches('\n').count() >= count).then(|| text.lines().map(String::from).collect())
    })
}

pub fn release(site: &Site) {
    fs::remove_file(site.path("hold")).unwrap();
}

/// In a container, nothing may ever collect a dead orphan, so a zombie counts as gone.
pub fn is_alive(process: &str) -> bool {
    let is_zombie = fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    !is_zombie && test_kill_process(Pid::from_raw(process.parse().unwrap()).unwrap()).is_ok()
}
