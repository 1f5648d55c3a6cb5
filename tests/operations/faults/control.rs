//! A loop, a call, a lock, a `finally` and an approval, all under way whenever a fault comes.

use std::collections::HashMap;

use serde_json::Value;

use crate::harness::progress::step;
use crate::harness::site::{Process, Site, starting, text};

const ITEMS: usize = 3;

/// Its steps are tried again, so that every instance completes.
fn note(id: &str, what: &str, options: &str) -> String {
    let config = format!("{{run: 'echo $DOWNBEAT_INSTANCE $WHAT >>control.txt; sleep 0.05', env: {{WHAT: '{what}'}}}}");
    format!("  {id}: {{type: command, config: {config}, retry: {{attempts: 100, delay: 100ms}}, {options}}}\n")
}

pub fn set_up(site: &Site) {
    // The kernel's lock is held for as long as the command lives, whatever became of its server.
    let exclusive = "flock -n lock sleep 0.2 || { test $? != 1 || echo $DOWNBEAT_INSTANCE >>overlaps.txt; false; }";
    let locked = format!(
        "  locked: {{type: command, pool: lock, config: {{run: '{exclusive}'}}, retry: {{attempts: 100, delay: 100ms}}}}\n"
    );
    site.apply("called.yaml", &(starting("start", "") + &locked));
    let steps = [
        note("each", "item{{ item }}", &format!("for_each: {{in: range({ITEMS}) | list, at_once: 2}}")),
        "  call: {type: call, for_each: {in: [1, 2], at_once: 2}, config: {workflow: called}}\n".into(),
        "  ask: {type: approval, timeout: 2s, config: {prompt: 'Go?', on_timeout: reject}}\n".into(),
        note("paid", "paid", ""),
        format!("finally:\n{}", note("clean", "clean", "")),
    ];
    site.apply("control.yaml", &(starting("interval_start", "every: 3s, overlap: skip") + &steps.concat()));
}

/// Decisions that race each other, the timeout and the faults.
#[derive(Default)]
pub struct Decisions {
    /// Each with its instance, and whether it approves.
    commands: Vec<(Process, i64, bool)>,
    accepted: Vec<(i64, bool)>,
    looker: Option<Process>,
}

impl Decisions {
    /// It waits for nothing, since the store may be failing.
    pub fn make(&mut self, site: &Site) {
        // With `--json`, a command answers only if its decision stands.
        for (command, instance, approves) in self.commands.extract_if(.., |(command, ..)| command.has_ended()) {
            self.accepted.extend((!command.stdout().is_empty()).then_some((instance, approves)));
        }
        if let Some(looker) = self.looker.take_if(Process::has_ended) {
            let open: Vec<Value> = serde_json::from_str(&looker.stdout()).unwrap_or_default();
            for instance in open.iter().filter_map(|approval| approval["instance"].as_i64()) {
                for verb in ["approve", "reject"] {
                    let command = site.spawn(&["--json", verb, &instance.to_string(), "--on-server"]);
                    self.commands.push((command, instance, verb == "approve"));
                }
            }
        }
        self.looker.get_or_insert_with(|| site.spawn(&["--json", "approvals"]));
    }
}

/// Of the instances that have ended. Gives what it saw.
pub fn audit(site: &Site, decisions: &Decisions) -> String {
    assert_eq!(site.read("overlaps.txt"), "", "two held the lock at once");
    let mut effects = HashMap::<_, usize>::new();
    site.read("control.txt").lines().for_each(|line| *effects.entry(line.to_owned()).or_default() += 1);
    let children = site.instances("called");
    let mut ended = site.instances("control");
    ended.retain(|instance| !instance["ended_at"].is_null());
    assert!(!ended.is_empty());
    for id in ended.iter().map(|instance| &instance["id"]) {
        let instance = site.show(id);
        let assert_ran_once = |what: &str, step: &Value| {
            let attempts = step["attempts"].as_array().unwrap();
            let ran = effects.get(&format!("{id} {what}")).copied().unwrap_or(0);
            let completed = attempts.iter().position(|attempt| attempt["outcome"] == "completed");
            assert!(
                completed == Some(attempts.len() - 1) && (1..=attempts.len()).contains(&ran),
                "{what} ran {ran} times: {instance:#}"
            );
        };
        for index in 0..ITEMS {
            assert_ran_once(&format!("item{index}"), &step(&instance, "each")["items"]["shown"][index]["steps"][0]);
        }
        assert_ran_once("clean", step(&instance, "clean"));
        let own: Vec<_> =
            children.iter().filter(|child| child["parent"] == *id).map(|child| text(&child["status"])).collect();
        assert_eq!(own, ["completed"; 2], "{instance:#}");

        let ask = step(&instance, "ask");
        let approved = ask["value"]["approved"] == true;
        assert_eq!(ask["attempts"].as_array().unwrap().len(), 1, "{instance:#}");
        assert!(
            !decisions.accepted.contains(&(id.as_i64().unwrap(), !approved)),
            "both decisions were accepted: {instance:#}"
        );
        assert_eq!(effects.contains_key(&format!("{id} paid")), approved, "{instance:#}");
    }
    let has_ended =
        |seat: &Value| children.iter().any(|child| child["id"] == seat["instance"] && !child["ended_at"].is_null());
    let pool = site.rows(&["pool", "list"]).remove(0);
    assert!(!pool["holders"].as_array().unwrap().iter().any(has_ended), "a seat has leaked: {pool}");
    format!(
        "{} instances with a loop, calls under a lock and `finally`; {} decisions accepted",
        ended.len(),
        decisions.accepted.len()
    )
}
