//! Finds the processes of an attempt, and ends them.
//!
//! They are its process group, and the strays: processes outside it that still carry the attempt's idempotency key in
//! their environment. The key also finds a command whose engine died before it could leave a trace.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group, test_kill_process_group};

use super::KEY_VARIABLE;
use super::process::{Process, Trace};

/// From TERM to KILL.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Family {
    /// A group's id is not given out again while it has a member, so each stays ours until it is seen empty.
    groups: HashSet<Pid>,
    /// The key, as an entry of an environment.
    mark: Option<String>,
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
        Self { mark: Some(format!("{KEY_VARIABLE}={key}")), ..self }
    }

    /// Of an attempt that another engine started.
    pub fn left_behind(key: &str, trace: Option<Trace>) -> Self {
        Self { trace, ..Self::default() }.with_strays(key)
    }

    /// Returns when none of them is left, however long that takes: a retry must not run beside them.
    pub async fn end(mut self) {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(2));
        let (mut asked, mut has_warned) = (HashSet::new(), false);
        loop {
            let search = tokio::task::spawn_blocking(move || (self.find(), self));
            let Ok((targets, family)) = search.await else { return };
            self = family;
            if targets.is_empty() {
                return;
            }
            for target in &targets {
                if began.elapsed() >= GRACE {
                    target.signal(Signal::KILL);
                } else if asked.insert(*target) {
                    target.signal(Signal::TERM);
                    // A stopped process would not act on it.
                    target.signal(Signal::CONT);
                }
            }
            if began.elapsed() >= 2 * GRACE && !std::mem::replace(&mut has_warned, true) {
                let ids: Vec<_> =
                    targets.iter().map(|(Target::Group(id) | Target::Single(id))| id.as_raw_pid()).collect();
                tracing::warn!("waiting for a command that cannot be killed; end these processes or groups: {ids:?}");
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }

    fn find(&mut self) -> HashSet<Target> {
        self.groups.retain(|group| test_kill_process_group(*group) != Err(rustix::io::Errno::SRCH));
        if self.groups.is_empty() && self.mark.is_none() {
            return HashSet::new();
        }
        let Some(mut all) = Process::all() else { return self.groups.iter().copied().map(Target::Group).collect() };
        // A command may have started this very engine, which then carries its key.
        let own = Process::read(getpid()).map(|own| own.group);
        all.retain(|process| Some(process.group) != own);
        let is_marked = |process: &&Process| {
            !process.is_dead
                && !self.groups.contains(&process.group)
                && self.mark.as_ref().is_some_and(|mark| process.carries(mark))
        };
        let marked: Vec<_> = all.iter().filter(is_marked).collect();

        if let Some((group, trace)) = self.trace.take().and_then(|trace| Some((trace.group()?, trace))) {
            // The id alone proves nothing: it may have gone to another process since.
            if all.iter().any(|process| trace.is(process)) || marked.iter().any(|process| process.group == group) {
                self.groups.insert(group);
            }
        }
        self.groups.extend(marked.iter().filter(|process| process.id == process.group).map(|leader| leader.group));
        // To `kill`, group 1 means every process.
        self.groups.remove(&Pid::INIT);

        let is_member = |process: &Process| self.groups.contains(&process.group);
        let members = all.iter().filter(|process| !process.is_dead && is_member(process));
        let singles = marked.iter().filter(|process| !is_member(process));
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
