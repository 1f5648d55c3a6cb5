//! The loop of one process: it takes turns at the store, and runs the attempts that it has leases on.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::{Id, JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::attempt::{End, Finished, perform};
use super::instance::Ended;
use super::leases::{HEARTBEAT, Lookout};
use super::turn::{Taken, Turn};
use super::{Reach, Shared};
use crate::Result;
use crate::pace::{Outage, Shutdown, sleep};
use crate::source::one_line;
use crate::step::StepError;
use crate::store::{AttemptKey, Status};
use crate::time::Millis;

/// How often it looks whether another worker, whose steps are running, has died.
const PATROL: Millis = Millis::seconds(1);
/// How long a worker that must end keeps trying to hand in its results.
const PATIENCE: Duration = Duration::from_secs(30);

struct Worker {
    shared: Arc<Shared>,
    shutdown: Shutdown,
    turn: Turn,
    tasks: JoinSet<Finished>,
    running: HashMap<Id, (AttemptKey, CancellationToken)>,
    finished: Vec<Finished>,
    /// The instances that it left waiting for a seat or a retry.
    stalled: HashSet<i64>,
    renewed: Instant,
    was_paused: bool,
}

/// Runs instances until each within reach has ended or parked or, if it `stays`, until the shutdown.
pub async fn work(shared: Arc<Shared>, reach: Reach, stays: bool, shutdown: Shutdown) -> Result<()> {
    let ((worker, _presence), mut changes) = (shared.store.announce().await?, shared.store.changes());
    let (finished, running, last_seated) = Default::default();
    let turn = Turn {
        worker,
        reach,
        is_closing: false,
        renews: false,
        finished,
        running,
        lookout: Lookout::default(),
        last_seated,
    };
    let ((tasks, running, finished, stalled, was_paused), renewed) = (Default::default(), Instant::now());
    let mut worker = Worker { shared, shutdown, turn, tasks, running, finished, stalled, renewed, was_paused };
    let mut outage = Outage::new("running instances");
    loop {
        changes.mark_unchanged();
        let wait = match worker.take_turn(stays).await {
            Ok(None) => return Ok(()),
            Ok(Some(wait)) => outage.end(wait),
            Err(error) => {
                let must_end = (!stays || worker.turn.is_closing) && worker.tasks.is_empty();
                if must_end && (worker.finished.is_empty() || outage.length() > PATIENCE) {
                    return Err(error);
                }
                outage.go_on(&error)
            }
        };
        let Worker { tasks, shutdown, turn, .. } = &mut worker;
        tokio::select! {
            biased;
            Some(joined) = tasks.join_next_with_id() => worker.collect(joined),
            () = shutdown.closing.cancelled(), if !turn.is_closing => {}
            _ = changes.changed(), if !outage.is_on() => {}
            () = sleep(wait) => {}
        }
    }
}

impl Worker {
    /// Gives how long to wait before the next, or `None` if its work is over.
    async fn take_turn(&mut self, stays: bool) -> Result<Option<Millis>> {
        while let Some(joined) = self.tasks.try_join_next_with_id() {
            self.collect(joined);
        }
        self.turn.is_closing = self.shutdown.closing.is_cancelled();
        let (finished, renews) = (Arc::new(std::mem::take(&mut self.finished)), self.renewed.elapsed() >= HEARTBEAT);
        let running = self.running.values().map(|(key, _)| *key).collect();
        let turn = Turn { finished: finished.clone(), running, renews, ..self.turn.clone() };
        let (shared, presence) = (self.shared.clone(), self.shared.store.presence());
        let taken = self.shared.store.write(move |tx| turn.take(tx, &shared, presence)).await;
        let Taken { turn, jobs, wanted, ended, stalled, wait, others_are_running, is_paused } =
            taken.inspect_err(|_| self.finished = Arc::unwrap_or_clone(finished))?;
        self.turn = Turn { finished: Arc::default(), ..turn };
        if renews {
            self.renewed = Instant::now();
        }
        for (job, lease) in jobs {
            let (key, stop) = (job.key, self.shutdown.halting.child_token());
            let task = self.tasks.spawn(perform(self.shared.clone(), job, lease, stop.clone()));
            self.running.insert(task.id(), (key, stop));
        }
        self.running.values().filter(|(key, _)| !wanted.contains(key)).for_each(|(_, stop)| stop.cancel());
        ended.iter().for_each(|ended| self.shared.meter.instance_ended(ended.status));
        if self.turn.reach == Reach::All {
            ended.iter().for_each(log);
        }
        if !stays {
            self.stalled.extend(stalled);
        } else if std::mem::replace(&mut self.was_paused, is_paused) != is_paused {
            log_pause(is_paused);
        }

        let is_idle = self.tasks.is_empty() && wait.is_none_or(|wait| wait > Millis(0));
        if is_idle && (self.turn.is_closing || (!stays && (is_paused || self.has_done().await?))) {
            return Ok(None);
        }
        let longest = if others_are_running || !self.tasks.is_empty() { PATROL } else { Millis(i64::MAX) };
        Ok(Some(wait.map_or(longest, |wait| wait.min(longest))))
    }

    async fn has_done(&mut self) -> Result<bool> {
        // Under a held clock a delay never ends.
        let (store, sits_out_delays) = (&self.shared.store, !self.shared.store.clock().is_held());
        let Reach::Only(id) = self.turn.reach else {
            let ids = self.stalled.iter().copied().collect();
            self.stalled = store.read(move |tx| tx.still_stalled(ids, sits_out_delays)).await?.into_iter().collect();
            return Ok(self.stalled.is_empty());
        };
        let has_done = store.read(move |tx| {
            let row = tx.instance(id)?;
            let is_due = row.blocked || row.wake_at.is_some_and(|at| at <= tx.now);
            let is_running =
                row.status == Status::Running && (sits_out_delays || tx.leases()?.iter().any(|it| it.instance == id));
            Ok(!is_due && !is_running)
        });
        has_done.await
    }

    fn collect(&mut self, joined: Result<(Id, Finished), JoinError>) {
        let id = joined.as_ref().map_or_else(JoinError::id, |(id, _)| *id);
        let Some((key, _)) = self.running.remove(&id) else { return };
        let broke = |error| Finished {
            key,
            end: End::Failed(StepError::lasting(format!("the step broke: {error}"))),
            output: None,
        };
        let mut finished = joined.map_or_else(broke, |(_, finished)| finished);
        if self.shutdown.halting.is_cancelled() && matches!(finished.end, End::Failed(_)) {
            finished.end = End::Interrupted("its engine was shut down");
        }
        self.finished.push(finished);
    }
}

fn log_pause(is_paused: bool) {
    if is_paused {
        tracing::warn!("the site is paused, so nothing starts until `downbeat resume`");
    } else {
        tracing::info!("the pause is over");
    }
}

fn log(Ended { instance, workflow, status, error, took }: &Ended) {
    match error {
        Some(error) => tracing::error!(workflow, instance, "{status} after {took}: {}", one_line(error)),
        None => tracing::info!(workflow, instance, "{status} after {took}"),
    }
}
