//! Lets held instances go, as `concurrency`, `overlap` and backfills allow.

use std::collections::HashMap;

use crate::Result;
use crate::store::{BATCH, HeldRow, Tx};

/// The unfinished instances of one workflow that are not held.
#[derive(Default)]
struct UnderWay {
    /// How many more `concurrency` allows.
    room: u64,
    by_tenant: HashMap<String, u64>,
    of_backfills: u64,
}

impl UnderWay {
    fn add(&mut self, tenant: &str, is_backfill: bool, count: u64) {
        self.room = self.room.saturating_sub(count);
        *self.by_tenant.entry(tenant.into()).or_default() += count;
        self.of_backfills += if is_backfill { count } else { 0 };
    }

    /// Gives whether it may go.
    fn take(&mut self, held: &HeldRow) -> bool {
        let must_wait = self.room == 0
            || (held.alone && self.by_tenant.contains_key(&held.tenant))
            || (held.backfill > 0 && self.of_backfills >= held.backfill.into());
        if !must_wait {
            self.add(&held.tenant, held.backfill > 0, 1);
        }
        !must_wait
    }
}

/// Each workflow has two queues, both oldest first. That of backfills comes second, so that it delays no live slot.
pub fn release_held(tx: &mut Tx<'_>, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut workflows = workflows.into_iter().peekable();
    let holding = if workflows.peek().is_some() { tx.holding(workflows)? } else { Vec::new() };
    if holding.is_empty() {
        return Ok(());
    }
    for (id, row) in tx.workflows_named(holding)? {
        let mut under_way = UnderWay { room: row.concurrency.map_or(u64::MAX, u64::from), ..UnderWay::default() };
        for (tenant, backfill, count) in tx.count_under_way(&id)? {
            under_way.add(&tenant, backfill > 0, count);
        }
        for of_backfills in [false, true] {
            // As a rule one goes, however long the queue is.
            for size in [2].into_iter().chain(std::iter::repeat(BATCH)) {
                let front = tx.held(&id, of_backfills, size)?;
                let going: Vec<_> = front.iter().take_while(|held| under_way.take(held)).map(|held| held.id).collect();
                let has_more = going.len() == size;
                tx.release(going)?;
                if !has_more {
                    break;
                }
            }
        }
    }
    Ok(())
}
