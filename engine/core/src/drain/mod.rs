//! The drain: finds the triggers that are due, plans each outside any transaction, and claims the slots.

pub mod backfill;
mod claim;
mod herd;
mod holds;
mod lanes;
mod planning;
mod report;
mod retention;
mod upkeep;

use std::sync::Arc;

use crate::base::time::Millis;
use crate::runner::{Shared, Starter};
use crate::store::{DuePlace, Extent, Priority, Shards, Tx};
use crate::{Error, Result};
use claim::{AFTER_FAULT, Claimed};
use planning::{Batch, HERD};
pub use report::Drained;
use report::report;
pub use retention::Pruning;
use upkeep::StampCheck;
pub use upkeep::behind_clock;

pub struct Drain {
    shared: Arc<Shared>,
    stamps: tokio::sync::Mutex<StampCheck>,
}

/// What came of a batch.
#[derive(Default)]
struct Attempted {
    claimed: Claimed,
    /// Other writers had the shards of some of its triggers. Those stay due.
    was_locked_out: bool,
    /// By the store's clock, the time of some had not come.
    was_too_early: bool,
}

impl Drain {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, stamps: Default::default() }
    }

    /// One whole drain, up to the time at which it began.
    pub async fn once(&self, starter: &Starter) -> Result<Drained> {
        match self.end_holds().await {
            // One workflow's row must not keep all others from starting.
            Err(Error::Unreadable(reason)) => tracing::error!("a disable could not be ended: {reason}"),
            ended => _ = ended?,
        }
        let _lock = self.shared.store.lock_drain().await;
        let kinds = self.shared.registry.start_types().into();
        while self.forget_stale_slots().await? {}
        let mut drained = Drained::default();
        let mut due = self.first_look(&kinds, Millis(0)).await?;
        while !due.is_empty() {
            let until = due.now;
            let batch = self.prepare(due, None).await;
            let claimed = self.claim(batch, starter.clone()).await?.claimed;
            claimed.ledger.iter().for_each(|row| drained.count(row.outcome));
            report(claimed, &self.shared.meter);
            due = self.look(&kinds, Some(until), Millis(0), DuePlace::default()).await?;
        }
        Ok(drained)
    }

    /// Where writers run side by side, a herd's batch is claimed in two halves at once.
    async fn claim_in_halves(&self, mut batch: Batch) -> Result<Attempted> {
        if !self.shared.store.has_shards() || batch.plans.len() < HERD || !batch.unreadable.is_empty() {
            return self.claim(batch, Starter::Server).await;
        }
        let half = batch.split_off_half();
        match tokio::join!(self.claim(half, Starter::Server), self.claim(batch, Starter::Server)) {
            (Ok(mut both), Ok(other)) => {
                both.claimed.add(other.claimed);
                both.was_locked_out |= other.was_locked_out;
                both.was_too_early |= other.was_too_early;
                Ok(both)
            }
            (Ok(half), Err(error)) | (Err(error), Ok(half)) => {
                report(half.claimed, &self.shared.meter);
                Err(error)
            }
            (Err(error), Err(_)) => Err(error),
        }
    }

    async fn claim(&self, batch: Batch, starter: Starter) -> Result<Attempted> {
        let Batch { mut plans, unreadable, gates, planned_for, comes_at, is_early, .. } = batch;
        let extent = match starter {
            Starter::Server if unreadable.is_empty() => {
                Extent::Available(Shards::of_all(plans.iter().map(|planned| &planned.trigger.workflow)))
            }
            _ => Extent::Site,
        };
        let shared = self.shared.clone();
        let priority = comes_at.map_or(Priority::Urgent, Priority::Timed);
        let claim = self.shared.store.try_write(extent, priority, move |tx: &mut Tx<'_>| {
            for row in &unreadable {
                tx.set_trigger_aside(row, planned_for + AFTER_FAULT)?;
            }
            plans.retain(|planned| tx.locks.hold(Shards::of(&planned.trigger.workflow)));
            // Only the store's clock says that a slot has come. The next look meets it again.
            let is_too_early = is_early && tx.now < planned_for;
            let claimed =
                if is_too_early { Claimed::default() } else { claim::claim(tx, &shared, plans, gates, &starter)? };
            Ok(Attempted { claimed, was_locked_out: !tx.locks.refused.is_empty(), was_too_early: is_too_early })
        });
        Ok(claim.await?.unwrap_or(Attempted { was_locked_out: true, ..Attempted::default() }))
    }
}
