//! How many instances are unfinished, kept as counters so that nothing has to walk a backlog.
//!
//! The site has a counter for each status. A workflow has one only while it has a backlog: a herd of workflows with an
//! instance each is quicker to count than to keep counters for.

use std::collections::HashMap;

use crate::Result;
use crate::model::progress::Status;
use crate::store::record::record;
use crate::store::{Cell, Tx};

/// A workflow with this many unfinished instances has a counter. So has one with an instance that awaits its turn.
pub const BACKLOG: u64 = 32;

record! {
    BacklogRow in "backlogs", key 1 {
        workflow: String,
        unfinished: u64,
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Unfinished {
    pub count: u64,
    pub has_counter: bool,
}

/// The site's unfinished instances, or a change in their numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatusCounts {
    pub queued: i64,
    pub running: i64,
    pub waiting: i64,
}

impl StatusCounts {
    pub fn add(&mut self, status: Status, count: i64) {
        match status {
            Status::Queued => self.queued += count,
            Status::Running => self.running += count,
            Status::Waiting => self.waiting += count,
            Status::Completed | Status::Failed | Status::Cancelled => {}
        }
    }

    pub fn of(self, status: Status) -> i64 {
        self.by_status().into_iter().find(|(counted, _)| *counted == status).map_or(0, |(_, count)| count)
    }

    pub fn by_status(self) -> [(Status, i64); 3] {
        [(Status::Queued, self.queued), (Status::Running, self.running), (Status::Waiting, self.waiting)]
    }
}

impl Tx<'_> {
    /// A workflow that has none is left out.
    pub fn unfinished<'a>(
        &mut self,
        workflows: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<HashMap<String, Unfinished>> {
        let mut counts = HashMap::new();
        for BacklogRow { workflow, unfinished } in self.backlogs(workflows.clone())? {
            counts.insert(workflow, Unfinished { count: unfinished, has_counter: true });
        }
        let others = Cell::texts(workflows.filter(|workflow| !counts.contains_key(*workflow)));
        let sql = "SELECT workflow, COUNT(*) FROM instances WHERE ended_at IS NULL AND workflow IN [?1]
                   GROUP BY workflow";
        for (workflow, count) in self.query(sql, &[others])? {
            counts.insert(workflow, Unfinished { count, has_counter: false });
        }
        Ok(counts)
    }

    pub fn count_unfinished(&mut self, workflow: &str) -> Result<u64> {
        Ok(self.unfinished([workflow.to_owned()].iter())?.get(workflow).map_or(0, |unfinished| unfinished.count))
    }

    pub fn backlogs(&mut self, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<BacklogRow>> {
        self.select("WHERE workflow IN [?1]", &[Cell::texts(workflows)])
    }

    pub fn status_counts(&mut self) -> Result<StatusCounts> {
        let mut counts = StatusCounts::default();
        for (status, _) in counts.by_status() {
            counts.add(status, self.site()?.number(&counter(status)));
        }
        Ok(counts)
    }

    pub fn change_status_counts(&mut self, change: StatusCounts) -> Result<()> {
        let mut changed = Vec::new();
        for (status, difference) in change.by_status() {
            if difference != 0 {
                changed
                    .push((counter(status), (self.site()?.number(&counter(status)) + difference).max(0).to_string()));
            }
        }
        self.set_all(changed)
    }
}

fn counter(status: Status) -> String {
    format!("count.{status}")
}
