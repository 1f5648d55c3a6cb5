//! Polls one start node, and stores what it finds with its new state.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use downbeat_plugin_api::sensor::{Occurrence, Polled};
use serde_json::Value;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::opened::Opened;
use crate::base::json::JsonText;
use crate::base::one_line;
use crate::base::time::Time;
use crate::drain::Drained;
use crate::extend::Plugin;
use crate::model::Cause;
use crate::model::progress::Heritage;
use crate::runner::occurrences::{Fate, Offer, SensorNode, Taken, batch_length, shards_of, stored_key, take};
use crate::runner::{Shared, Starter};
use crate::store::{SensorRow, Tx, blocking};
use crate::{Error, Result};

/// Between two polls that start nothing, whatever the sensor asks for.
const SHORTEST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(7 * 86_400);
/// It doubles with each failure in a row.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// For room in a workflow, or for the store.
const RETRY: Duration = Duration::from_secs(1);
/// A library's process has been stopped by then. A linked sensor cannot be, and is only reported.
const CALL_TIMEOUT: Duration = Duration::from_secs(70);

pub struct Poller {
    shared: Arc<Shared>,
    node: Arc<SensorNode>,
    plugin: Arc<Plugin>,
    /// The server that must be its poller. A command polls only while no server does.
    server: Option<String>,
    starter: Starter,
    opened: Option<Arc<Opened>>,
    wake: Arc<Notify>,
    pub drained: Drained,
    /// Whether the last poll told of anything, new or not.
    pub has_found_any: bool,
}

/// Why a poll came to nothing.
pub enum Setback {
    Fault(String),
    /// Its workflow has no room, for this reason.
    Full(String),
    Store(Error),
    /// The node has changed, or another has polled it.
    Superseded,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl Poller {
    pub fn new(
        shared: Arc<Shared>,
        node: Arc<SensorNode>,
        plugin: Arc<Plugin>,
        server: Option<String>,
        starter: Starter,
    ) -> Self {
        Self {
            shared,
            node,
            plugin,
            server,
            starter,
            opened: None,
            wake: Arc::default(),
            drained: Drained::default(),
            has_found_any: false,
        }
    }

    /// A poll that is under way at the stop is seen through.
    pub async fn keep_polling(mut self, stop: CancellationToken) {
        let mut backoff = FIRST_BACKOFF;
        while !stop.is_cancelled() {
            let before = self.drained;
            let rest = match self.poll().await {
                Ok(next_in) => {
                    backoff = FIRST_BACKOFF;
                    let least = if self.drained == before { SHORTEST_REST } else { Duration::ZERO };
                    let woken = async {
                        tokio::time::sleep(least).await;
                        self.wake.notified().await;
                    };
                    stop.run_until_cancelled(tokio::time::timeout(next_in.clamp(least, LONGEST_REST), woken)).await;
                    continue;
                }
                Err(Setback::Fault(_)) => {
                    let rest = backoff;
                    backoff = LONGEST_BACKOFF.min(backoff * 2);
                    rest
                }
                Err(Setback::Full(_) | Setback::Store(_) | Setback::Superseded) => RETRY,
            };
            stop.run_until_cancelled(tokio::time::sleep(rest)).await;
        }
    }

    /// Gives how long until the next. A fault is logged, and stored for `status`.
    pub async fn poll(&mut self) -> Result<Duration, Setback> {
        let polled = self.try_poll().await;
        match &polled {
            Err(Setback::Fault(fault)) => {
                // A new one has a fresh connection.
                self.close();
                self.report(fault.clone()).await;
            }
            Err(Setback::Full(why)) => self.report(format!("its occurrences wait, because {why}")).await,
            _ => {}
        }
        polled
    }

    async fn try_poll(&mut self) -> Result<Duration, Setback> {
        let node = self.node.clone();
        let (row, now) = self.shared.store.read(move |tx| Ok((tx.sensor(&node.head)?, tx.now))).await?;
        let row = row.filter(|row| self.server.is_none() || row.poller == self.server).ok_or(Setback::Superseded)?;
        let opened = self.open().await?;
        let old_state = row.state.as_ref().map_or(Value::Null, JsonText::to_value);
        let (sensor, state) = (opened.clone(), old_state.clone());
        let Polled { occurrences, state, next_in, .. } =
            self.detached(move || sensor.call(now, state, |sensor, context| sensor.poll(context))).await?;

        self.has_found_any = !occurrences.is_empty();
        let has_new_state = !state.is_null() && state != old_state;
        let state = if has_new_state { state } else { old_state };
        let offers = self.judge_new(occurrences, now).await?;
        if has_new_state || !offers.is_empty() {
            self.commit(&row, offers, has_new_state.then(|| state.clone().into())).await?;
        }
        self.detached(move || opened.call(now, state, |sensor, context| sensor.committed(context))).await?;
        if row.fault.is_some() {
            let node = self.node.clone();
            self.shared.store.write_in(node.shard(), move |tx| tx.set_sensor_fault(&node.head, None)).await?;
            tracing::info!(workflow = row.workflow, "`{}` is polled with success again", row.id);
        }
        Ok(next_in)
    }

    async fn open(&mut self) -> Result<Arc<Opened>, Setback> {
        if let Some(opened) = &self.opened {
            return Ok(opened.clone());
        }
        let (shared, node, plugin, wake) =
            (self.shared.clone(), self.node.clone(), self.plugin.clone(), self.wake.clone());
        let opened = self.detached(move || Opened::new(shared, node, plugin, move || wake.notify_one())).await?;
        Ok(self.opened.insert(Arc::new(opened)).clone())
    }

    /// A sensor may tell of the same things in each poll, which should cost no write. Only one that was unfit
    /// is judged again.
    async fn judge_new(&self, mut occurrences: Vec<Occurrence>, now: Time) -> Result<Vec<Offer>> {
        if occurrences.is_empty() {
            return Ok(Vec::new());
        }
        let (shared, node) = (self.shared.clone(), self.node.clone());
        let new = self.shared.store.read(move |tx| {
            let keys: Vec<_> = occurrences.iter().map(|occurrence| stored_key(&shared, &occurrence.key)).collect();
            let rows = tx.occurrences_with_keys(&node.head, &keys)?;
            let causes: HashMap<_, _> = rows.into_iter().map(|row| (row.key, row.cause)).collect();
            let mut keys = keys.iter();
            occurrences.retain(|_| keys.next().and_then(|key| causes.get(key)).is_none_or(|it| *it == Cause::Unfit));
            Ok((occurrences, causes))
        });
        let (new, known) = new.await?;
        let (shared, node) = (self.shared.clone(), self.node.clone());
        let offer =
            move |it| Offer { node: node.clone(), candidate: node.judge(&shared, it, Heritage::default(), now) };
        let is_news =
            move |Offer { candidate, .. }: &Offer| !candidate.is_unfit() || !known.contains_key(&candidate.key);
        Ok(blocking(move || new.into_iter().map(offer).filter(is_news).collect()).await)
    }

    /// The state goes with the last of the offers, and only if each of them is spent.
    async fn commit(
        &mut self,
        seen: &SensorRow,
        mut offers: Vec<Offer>,
        state: Option<JsonText>,
    ) -> Result<(), Setback> {
        loop {
            let batch: Vec<_> = offers.drain(..batch_length(&offers)).collect();
            let state = if offers.is_empty() { state.clone() } else { None };
            let (shared, node, seen, starter) =
                (self.shared.clone(), self.node.clone(), seen.clone(), self.starter.clone());
            let write = self.shared.store.write_in(node.shard() | shards_of(&batch), move |tx| {
                if !is_current(tx, &node, &seen)? {
                    return Ok(None);
                }
                let taken = take(tx, &shared, batch, &starter)?;
                if let Some(state) = state.filter(|_| setback_in(&taken).is_none()) {
                    tx.set_sensor_state(&node.head, &state)?;
                }
                Ok(Some(taken))
            });
            let taken = write.await?.ok_or(Setback::Superseded)?;
            taken.log(&self.shared);
            taken.written.iter().for_each(|row| self.drained.count(row.outcome));
            if let Some(setback) = setback_in(&taken) {
                return Err(setback);
            }
            if offers.is_empty() {
                return Ok(());
            }
        }
    }

    async fn report(&self, fault: String) {
        let (node, server, stored) = (self.node.clone(), self.server.clone(), fault.clone());
        let write = self.shared.store.write_in(node.shard(), move |tx| {
            let row = tx.sensor(&node.head)?.filter(|row| server.is_none() || row.poller == server);
            let is_new = row.is_some_and(|row| row.fault.as_ref() != Some(&stored));
            if is_new {
                tx.set_sensor_fault(&node.head, Some(stored))?;
            }
            Ok(is_new)
        });
        if write.await.unwrap_or(true) {
            tracing::error!(workflow = self.node.head.workflow, "{}", one_line(&fault));
        }
    }

    /// On a thread that the process does not wait for when it ends.
    async fn detached<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, Setback> {
        let (sender, mut answer) = oneshot::channel();
        let spawned = std::thread::Builder::new().spawn(move || drop(sender.send(work())));
        spawned.map_err(|error| Setback::Fault(format!("its poll gets no thread: {error}")))?;
        let answer = match tokio::time::timeout(CALL_TIMEOUT, &mut answer).await {
            Ok(answer) => answer,
            Err(_) => {
                let fault = format!("start type `{}` has not answered in {CALL_TIMEOUT:?}", self.plugin.id());
                self.report(fault.clone()).await;
                if self.server.is_none() {
                    return Err(Setback::Fault(fault));
                }
                answer.await
            }
        };
        answer.unwrap_or_else(|_| Err("its poll broke off".into())).map_err(Setback::Fault)
    }

    /// A sensor's destructor may block too.
    fn close(&mut self) {
        if let Some(opened) = self.opened.take() {
            let _ = std::thread::Builder::new().spawn(move || drop(opened));
        }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.close();
    }
}

fn is_current(tx: &mut Tx<'_>, node: &SensorNode, seen: &SensorRow) -> Result<bool> {
    let workflow = tx.workflows_named([&seen.workflow])?.remove(&seen.workflow);
    let is_in_effect = workflow.and_then(|row| row.active_version()) == Some(node.version);
    Ok(is_in_effect && tx.sensor(&node.head)?.is_some_and(|row| row.poller == seen.poller && row.state == seen.state))
}

fn setback_in(taken: &Taken) -> Option<Setback> {
    taken.fates.iter().find_map(|fate| match fate {
        Fate::Spent(_) | Fate::Repeated(_) => None,
        Fate::Stale => Some(Setback::Superseded),
        Fate::Full(why) => Some(Setback::Full(why.clone())),
    })
}
