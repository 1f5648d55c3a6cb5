#![cfg(target_os = "linux")]

use std::process::Stdio;

use downbeat_core::extend::step::StepType;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::command::process::{Process, Trace};
use crate::command::{Command, KEY_VARIABLE};

/// Stands for the command of a dead engine.
struct Orphan {
    child: Child,
    key: String,
    trace: Value,
    /// The process whose id the script printed.
    worker: Pid,
}

impl Orphan {
    async fn start(name: &str, script: &str) -> Self {
        let key = format!("{name}-{}", std::process::id());
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", script]).env(KEY_VARIABLE, &key).process_group(0).stdout(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let trace = json!(Trace::of(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap()).unwrap());
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        Self { child, key, trace, worker: Pid::from_raw(line.parse().unwrap()).unwrap() }
    }

    fn is_alive(&self) -> bool {
        Process::read(self.worker).is_some_and(|worker| !worker.is_dead)
    }
}

/// Prints its id once it no longer carries the key.
const WITHOUT_KEY: &str = "env -i /bin/sh -c 'echo $$; exec sleep 600'";

#[tokio::test]
async fn the_key_finds_a_command_that_left_no_trace() {
    let orphan = Orphan::start("untraced", &format!("{WITHOUT_KEY} & wait")).await;
    Command.recover(&orphan.key[..orphan.key.len() - 1], None).await;
    assert!(orphan.is_alive());
    Command.recover(&orphan.key, None).await;
    assert!(!orphan.is_alive());
}

#[tokio::test]
async fn the_trace_finds_a_command_that_dropped_its_environment() {
    let orphan = Orphan::start("bare", &format!("exec {WITHOUT_KEY}")).await;
    Command.recover(&orphan.key, Some(&orphan.trace)).await;
    assert!(!orphan.is_alive());
}

#[tokio::test]
async fn a_group_is_ended_after_its_leader_has_gone() {
    let mut orphan = Orphan::start("leaderless", &format!("sleep 600 & {WITHOUT_KEY} &")).await;
    orphan.child.wait().await.unwrap();
    Command.recover(&orphan.key, Some(&orphan.trace)).await;
    assert!(!orphan.is_alive());
}

#[tokio::test]
async fn a_process_that_left_the_group_is_ended() {
    let orphan = Orphan::start("stray", "setsid sh -c 'echo $$; exec sleep 600' & wait").await;
    Command.recover(&orphan.key, Some(&orphan.trace)).await;
    assert!(!orphan.is_alive());
}

#[tokio::test]
async fn a_stopped_process_gets_to_clean_up() {
    let mut orphan = Orphan::start("stopped", "trap 'exit 7' TERM; sleep 600 & echo $$; wait").await;
    kill_process(orphan.worker, Signal::STOP).unwrap();
    Command.recover(&orphan.key, None).await;
    assert_eq!(orphan.child.wait().await.unwrap().code(), Some(7));
}

#[tokio::test]
async fn a_process_that_only_has_the_same_id_is_left_alone() {
    let bystander = Orphan::start("bystander", "echo $$; exec sleep 600").await;
    for (field, value) in [("started", json!(1)), ("place", json!("another boot"))] {
        let mut trace = bystander.trace.clone();
        trace[field] = value;
        Command.recover("another key", Some(&trace)).await;
        assert!(bystander.is_alive(), "{field}");
    }
}
