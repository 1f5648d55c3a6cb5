//! Who gets to run a step when the site's `max_running_steps` is scarce.

use std::collections::HashMap;

use crate::Result;
use crate::store::{BATCH, Tx};

pub struct Seats {
    free: usize,
    /// The last seats go only to workflows with no running step, so that one busy workflow starves no other.
    reserve: usize,
    taken: HashMap<String, usize>,
}

impl Seats {
    pub fn new<'a>(most: usize, running: impl Iterator<Item = &'a String>) -> Self {
        let mut seats = Self { free: most, reserve: most / 4, taken: HashMap::new() };
        running.for_each(|workflow| seats.occupy(workflow));
        seats
    }

    fn occupy(&mut self, workflow: &str) {
        self.free = self.free.saturating_sub(1);
        *self.taken.entry(workflow.into()).or_default() += 1;
    }

    pub fn has_one_for(&self, workflow: &str) -> bool {
        self.free > if self.taken.contains_key(workflow) { self.reserve } else { 0 }
    }

    pub fn take(&mut self, workflow: &str) -> bool {
        self.has_one_for(workflow).then(|| self.occupy(workflow)).is_some()
    }

    /// Blocked instances in the order in which they get seats: the workflows in turn, beginning after `last`, and
    /// each one's oldest first. Each comes with its workflow.
    pub fn queue(&self, tx: &mut Tx<'_>, last: &str) -> Result<Vec<(String, i64)>> {
        let wanted = self.free.min(BATCH);
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let limit = wanted + if self.free > self.reserve { 0 } else { self.taken.len() };
        let mut heads = tx.blocked_workflows(last, limit)?;
        if heads.len() < limit && !last.is_empty() {
            let seen: std::collections::HashSet<_> = heads.iter().map(|(_, id)| *id).collect();
            let wrapped = tx.blocked_workflows("", limit - heads.len())?;
            heads.extend(wrapped.into_iter().filter(|(_, id)| !seen.contains(id)));
        }
        heads.retain(|(workflow, _)| self.has_one_for(workflow));
        heads.truncate(wanted);
        let spare = wanted.min(self.free.saturating_sub(self.reserve)).saturating_sub(heads.len());
        let mut rest = Vec::new();
        for (workflow, _) in heads.iter().filter(|_| spare > 0) {
            let ids = tx.blocked_instances(workflow, 1 + spare.div_ceil(heads.len()))?;
            rest.extend(ids.into_iter().enumerate().skip(1).map(|(place, id)| (place, workflow.clone(), id)));
        }
        rest.sort_by_key(|(place, ..)| *place);
        Ok(heads.into_iter().chain(rest.into_iter().map(|(_, workflow, id)| (workflow, id))).collect())
    }
}
