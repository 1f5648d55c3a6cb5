#![cfg(target_os = "linux")]

use std::collections::HashSet;
use std::sync::Arc;

use rustix::process::Pid;
use tokio::task::JoinSet;

use crate::command::{KEY_VARIABLE, scan};

#[tokio::test]
async fn those_who_wait_together_share_a_scan() {
    let waiting: JoinSet<_> = (0..150).map(|_| scan::processes()).collect();
    let results: Vec<_> = waiting.join_all().await.into_iter().map(Option::unwrap).collect();
    let scans: HashSet<_> = results.iter().map(Arc::as_ptr).collect();
    // The first scan begins before the others ask, and the other tests of this process scan too.
    assert!(scans.len() < 10, "{} scans", scans.len());
}

#[tokio::test]
async fn a_scan_is_never_older_than_the_question() {
    scan::processes().await.unwrap();
    let mut command = tokio::process::Command::new("sleep");
    let child = command.arg("600").env(KEY_VARIABLE, "new").process_group(0).kill_on_drop(true).spawn().unwrap();
    let id = Pid::from_raw(child.id().unwrap().cast_signed()).unwrap();
    let all = scan::processes().await.unwrap();
    let found = all.iter().find(|found| found.process.id == id).unwrap();
    assert_eq!(found.key.as_deref(), Some(&b"new"[..]));
}
