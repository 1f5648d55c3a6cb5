//! The drain under `run`. One loop looks for all that is due, and claims the slots of the linked start types. A library
//! whose triggers are due gets a loop of its own until they no longer are, so a slow one holds up no other.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::task::{JoinHandle, JoinSet};

use super::herd::Herd;
use super::planning::{Batch, HERD, LEAD};
use super::{Attempted, Drain, report};
use crate::Result;
use crate::base::pace::{Outage, Shutdown, sleep};
use crate::base::time::{Millis, Time};
use crate::store::LOCK_RETRY;

/// One of the loops that drain under `run`.
pub struct Lane {
    /// The library whose triggers it plans, or else those of the linked start types.
    pub library: Option<PathBuf>,
    /// The start types that it looks for. Triggers of one that is not here are left to a process that has it.
    pub kinds: Arc<[String]>,
    /// When the process came up.
    pub up_since: Time,
    pub herd: Option<Herd>,
    /// The batches that are planned, and due.
    ahead: VecDeque<Batch>,
    /// The libraries whose triggers it has found due, and has left to their own lanes.
    left: BTreeSet<PathBuf>,
    /// Of the last large claim. It is written while the next is made.
    report: Option<JoinHandle<()>>,
}

impl Lane {
    fn new(library: Option<PathBuf>, up_since: Time) -> Self {
        Self {
            library,
            kinds: Arc::default(),
            up_since,
            herd: None,
            ahead: VecDeque::new(),
            left: BTreeSet::new(),
            report: None,
        }
    }

    async fn finish_report(&mut self) {
        if let Some(report) = self.report.take() {
            let _ = report.await;
        }
    }
}

impl Drain {
    /// Starts each slot when it is due, until the shutdown.
    pub async fn keep_draining(self: &Arc<Self>, up_since: Time, shutdown: Shutdown) {
        let mut changes = self.shared.store.changes();
        let mut plugin_changes = self.shared.registry.changes();
        let mut outage = Outage::new("draining");
        let mut lane = Lane::new(None, up_since);
        let mut libraries = JoinSet::new();
        let mut busy = BTreeSet::<PathBuf>::new();
        while !shutdown.is_closed() {
            changes.mark_unchanged();
            plugin_changes.mark_unchanged();
            lane.kinds = self.kinds(|library| library.is_none_or(|library| !busy.contains(library)));
            let batch = self.batch(&mut lane).await;
            self.shared.meter.drain.note(&batch);
            for library in std::mem::take(&mut lane.left) {
                if busy.insert(library.clone()) {
                    libraries.spawn(self.clone().drain_library(library, up_since, shutdown.clone()));
                }
            }
            let wait = match batch {
                Ok(wait) => outage.end(wait.unwrap_or(Millis(i64::MAX))),
                Err(error) => outage.go_on(&error),
            };
            tokio::select! {
                biased;
                Some(done) = libraries.join_next() => match done {
                    Ok(library) => _ = busy.remove(&library),
                    Err(error) => std::panic::resume_unwind(error.into_panic()),
                },
                () = shutdown.closed() => {}
                () = sleep(wait) => {}
                _ = plugin_changes.changed() => {}
                _ = changes.changed(), if !outage.is_on() => {}
            }
        }
        lane.finish_report().await;
        libraries.join_all().await;
    }

    /// Hands the library back once none of its triggers is due.
    async fn drain_library(self: Arc<Self>, library: PathBuf, up_since: Time, shutdown: Shutdown) -> PathBuf {
        let mut outage = Outage::new("draining a plugin's slots");
        let mut lane = Lane::new(Some(library.clone()), up_since);
        while !shutdown.is_closed() {
            lane.kinds = self.kinds(|file| file == Some(&library));
            match self.batch(&mut lane).await {
                Ok(Some(Millis(0))) => outage.end(()),
                Ok(_) => break,
                Err(error) => sleep(outage.go_on(&error)).await,
            }
        }
        lane.finish_report().await;
        library
    }

    /// Claims one batch, or prepares for the next. Gives how long to wait.
    async fn batch(&self, lane: &mut Lane) -> Result<Option<Millis>> {
        if lane.ahead.is_empty() {
            let has_more_stale = self.forget_stale_slots().await?;
            let due = self.first_look(&lane.kinds, LEAD).await?;
            if due.is_empty() {
                return match due.next {
                    _ if has_more_stale => Ok(Some(Millis(0))),
                    Some(next) => self.prepare_for(next, due.now, lane).await.map(Some),
                    None => Ok(None),
                };
            }
            if let Some(herd) = lane.herd.take_if(|herd| herd.is_due_by(due.now)) {
                lane.ahead = herd.into_batches(&due).await;
            }
            if lane.ahead.is_empty() {
                let batch = self.prepare(due, Some(lane)).await;
                lane.ahead.push_back(batch);
            }
        }
        let claimed = self.claim_next(lane).await;
        if claimed.is_err() {
            lane.ahead.clear();
        }
        claimed.map(|()| Some(Millis(0)))
    }

    /// While the last planned batch is claimed, the one after it is planned.
    async fn claim_next(&self, lane: &mut Lane) -> Result<()> {
        let Some(mut batch) = lane.ahead.pop_front() else { return Ok(()) };
        lane.left.append(&mut batch.left);
        if batch.plans.is_empty() && batch.unreadable.is_empty() {
            return Ok(());
        }
        let evicted = self.shared.definitions.adopt(std::mem::take(&mut batch.definitions));
        let until = batch.planned_for;
        let place = if lane.ahead.is_empty() { batch.continues_after.take() } else { None };
        let plan_ahead = async {
            // If this fails, the next look meets those triggers.
            let due =
                self.look(&lane.kinds, Some(until), Millis(0), place?).await.ok().filter(|due| !due.is_empty())?;
            Some(self.prepare(due, Some(lane)).await)
        };
        let claim = async {
            let _lock = self.shared.store.lock_drain().await;
            self.claim_in_halves(batch).await
        };
        let (attempted, next) = tokio::join!(claim, plan_ahead);
        let Attempted { claimed, was_locked_out, was_too_early } = attempted?;
        lane.ahead.extend(next);
        // If nothing came of it, another server is ahead of this one.
        if was_too_early || (claimed.ledger.is_empty() && !was_locked_out) {
            lane.ahead.clear();
        }

        lane.finish_report().await;
        if claimed.ledger.len() < HERD {
            report(claimed, &self.shared.meter);
        } else {
            let shared = self.shared.clone();
            lane.report = Some(tokio::task::spawn_blocking(move || {
                report(claimed, &shared.meter);
                drop(evicted);
            }));
        }
        if was_locked_out && lane.ahead.is_empty() {
            sleep(LOCK_RETRY).await;
        }
        Ok(())
    }

    /// `is_wanted` gets each start type's library, or `None` for a linked one.
    pub(super) fn kinds(&self, is_wanted: impl Fn(Option<&Path>) -> bool) -> Arc<[String]> {
        let plugins = self.shared.registry.plugins();
        plugins.iter().filter(|plugin| is_wanted(plugin.file())).map(|plugin| plugin.id().into()).collect()
    }
}
