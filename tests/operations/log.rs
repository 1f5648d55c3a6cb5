//! The log of `run`, into a pipe that is read late or never.

use std::io::{BufRead, BufReader, PipeReader};
use std::process::Child;
use std::sync::mpsc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::site::{Site, eventually, starting, text};

/// A `run --json` that has caught up on its slots, while nothing has read its log.
struct Unread {
    child: Child,
    log: PipeReader,
    site: Site,
}

impl Unread {
    /// Each slot logs two lines of about 270 bytes: its start and its end.
    fn after(slots: usize) -> Self {
        let site = Site::on_sqlite();
        let id = "w".repeat(128);
        let anchor = Utc::now() - TimeDelta::days(1);
        let until = anchor + TimeDelta::seconds(slots as i64);
        let [anchor, until] = [anchor, until].map(|time| time.format("%FT%TZ").to_string());
        let start = starting("interval_start", &format!("every: 1s, on_missed: all, until: '{until}'"));
        site.at(&anchor).apply("job.yaml", &format!("id: {id}\n{start}"));
        let site = site.on_the_real_clock();

        let (log, writer) = std::io::pipe().unwrap();
        let child = site.command(&["--json", "run"]).stderr(writer).spawn().unwrap();
        let unread = Self { child, log, site };
        eventually("the last slot has run", || {
            std::thread::sleep(Duration::from_millis(200));
            let latest = unread.site.rows(&["instances", "--limit", "1"]).pop()?;
            let unfinished = unread.site.json(&["instances", "--status", "queued", "--limit", "1"]);
            (latest["id"] == slots && latest["status"] == "completed" && unfinished[0].is_null()).then_some(())
        });
        unread
    }

    fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// The entries of the log, until the process ends. Each must be a whole line of JSON.
    fn read(&self) -> impl Iterator<Item = Value> + use<> {
        let log = BufReader::new(self.log.try_clone().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || log.lines().try_for_each(|line| sender.send(line.unwrap())));
        std::iter::from_fn(move || lines.recv_timeout(Duration::from_secs(60)).ok()).map(|line| line.parse().unwrap())
    }

    #[track_caller]
    fn assert_exits_cleanly(&mut self) {
        assert!(eventually("the process ends", || self.child.try_wait().unwrap()).success());
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_log_that_is_never_read_stops_neither_the_slots_nor_the_exit() {
    let mut run = Unread::after(1000);
    run.terminate();
    run.assert_exits_cleanly();
}

#[test]
fn the_log_of_ten_thousand_starts_waits_for_its_reader_even_at_the_exit() {
    let mut run = Unread::after(10_000);
    run.terminate();
    let log: Vec<_> = run.read().collect();
    run.assert_exits_cleanly();
    assert_eq!(log.iter().filter(|entry| entry["instance"].is_number()).count(), 20_000);
    assert_eq!(log.last().unwrap()["message"], "stopped");
}

#[test]
fn a_log_that_overflows_says_how_many_lines_it_dropped() {
    const SLOTS: usize = 18_000;
    let mut run = Unread::after(SLOTS);
    let mut kept = 0;
    let mut dropped = Vec::new();
    for entry in run.read() {
        if entry["instance"].is_number() {
            kept += 1;
        } else if let Some(rest) = text(&entry["message"]).strip_prefix("dropped ") {
            dropped.push(rest.split(' ').next().unwrap().parse::<usize>().unwrap());
            run.terminate();
        }
    }
    run.assert_exits_cleanly();
    assert_eq!(dropped, [2 * SLOTS - kept]);
}
