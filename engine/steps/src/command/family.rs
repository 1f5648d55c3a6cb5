//! Finds the processes of an attempt, and ends them.
//!
//! They are its process group, and the strays: processes outside it that still carry the attempt's idempotency key in
//! their environment. The key also finds a command whose engine died before it could leave a trace.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

use super::process::{Process, Trace};
use super::scan::{self, Found};

/// From TERM to KILL.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Family {
    /// A group's id is not given out again while it has a member, so each stays ours until it is seen empty.
    groups: Vec<Pid>,
    /// `None` if strays are left alone.
    key: Option<String>,
    /// Not yet checked against the processes that are there now.
    trace: Option<Trace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Target {
    Group(Pid),
    /// In a group that may be somebody else's.
    Single(Pid),
}

impl Family {
    pub fn group(group: Pid) -> Self {
        Self { groups: [group].into(), ..Self::default() }
    }

    pub fn with_strays(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Of an attempt that another engine started.
    pub fn left_behind(key: &str, trace: Option<Trace>) -> Self {
        Self { trace, ..Self::default() }.with_strays(key)
    }

    /// Returns when none of them is left, however long that takes: a retry must not run beside them.
    pub async fn end(mut self) {
        let mut targets = self.find().await;
        let began = Instant::now();
        let mut pause = Duration::from_millis(2);
        let mut asked = HashSet::new();
        let mut has_warned = false;
        while !targets.is_empty() {
            for target in &targets {
                if began.elapsed() >= GRACE {
                    target.signal(Signal::KILL);
                } else if asked.insert(*target) {
                    target.signal(Signal::TERM);
                    // A stopped process would not act on it.
                    target.signal(Signal::CONT);
                }
            }
            if began.elapsed() >= 2 * GRACE && !has_warned {
                has_warned = true;
                let ids: Vec<_> =
                    targets.iter().map(|(Target::Group(id) | Target::Single(id))| id.as_raw_pid()).collect();
                tracing::warn!("waiting for a command that cannot be killed; end these processes or groups: {ids:?}");
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
            targets = self.find().await;
        }
    }

    async fn find(&mut self) -> HashSet<Target> {
        self.groups.retain(|group| test_kill_process_group(*group) != Err(rustix::io::Errno::SRCH));
        if self.groups.is_empty() && self.key.is_none() {
            return HashSet::new();
        }
        match scan::processes().await {
            Some(all) => self.find_among(&all),
            None => self.groups.iter().copied().map(Target::Group).collect(),
        }
    }

    fn find_among(&mut self, all: &[Found]) -> HashSet<Target> {
        let key = self.key.as_ref().map(String::as_bytes);
        let carriers = all.iter().filter(|found| key.is_some() && found.key.as_deref() == key);
        let strays: Vec<_> =
            carriers.map(|found| found.process).filter(|process| !self.groups.contains(&process.group)).collect();
        let all = all.iter().map(|found| &found.process);

        if let Some((group, trace)) = self.trace.take().and_then(|trace| Some((trace.group()?, trace))) {
            // The id alone proves nothing: it may have gone to another process since.
            if all.clone().any(|process| trace.is(process)) || strays.iter().any(|process| process.group == group) {
                self.groups.push(group);
            }
        }
        self.groups.extend(strays.iter().filter(|process| process.id == process.group).map(|leader| leader.group));
        // To `kill`, group 1 means every process.
        self.groups.retain(|group| *group != Pid::INIT);

        let is_member = |process: &Process| self.groups.contains(&process.group);
        let members = all.filter(|process| !process.is_dead && is_member(process));
        let singles = strays.iter().filter(|process| !is_member(process));
        members.map(|member| Target::Group(member.group)).chain(singles.map(|stray| Target::Single(stray.id))).collect()
    }
}

impl Target {
    /// Whether it worked shows in the next search.
    fn signal(self, signal: Signal) {
        let _ = match self {
            Self::Group(id) => kill_process_group(id, signal),
            Self::Single(id) => kill_process(id, signal),
        };
    }
}
