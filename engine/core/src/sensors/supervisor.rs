//! Decides which start nodes this server polls, and keeps a poller at each.
//!
//! A node's row names its poller. It passes to another server when that one is gone, as a lease does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::opened::missing_secret;
use super::poller::{Poller, Setback};
use crate::base::pace::{Outage, Shutdown, sleep};
use crate::base::time::Millis;
use crate::catalog::count_edits;
use crate::drain::Drained;
use crate::extend::Plugin;
use crate::model::Sensing;
use crate::runner::occurrences::SensorNode;
use crate::runner::{Servers, Shared, Starter};
use crate::store::{BATCH, SensorHead, Shards, Tx, WorkerRow};
use crate::{Error, Result};

/// The store can change a thousand times a second.
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// For the polls that are under way at a shutdown.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// A command polls again while a sensor says that there is more, but not for ever.
const MOST_POLLS_IN_A_DRAIN: usize = 1000;
const POLLS_AT_ONCE_IN_A_DRAIN: usize = 16;

/// A workflow, and a start node's id.
type Key = (String, String);

/// All that a change of this server's share can come from.
#[derive(Clone, PartialEq)]
struct Circumstances {
    edits: i64,
    handovers: i64,
    plugins: u64,
    is_paused: bool,
    /// The servers that can poll.
    servers: HashSet<String>,
}

impl Circumstances {
    fn read(tx: &mut Tx<'_>, shared: &Shared) -> Result<Self> {
        Ok(Self {
            edits: count_edits(tx)?,
            handovers: tx.count_handovers()?,
            plugins: shared.registry.generation(),
            is_paused: tx.site()?.is_paused(),
            servers: tx.workers()?.into_iter().filter(|row| row.drains && !row.closing).map(|row| row.id).collect(),
        })
    }
}

/// A sensor whose workflow is active, and whose plugin is here.
struct Active {
    head: SensorHead,
    version: i64,
    plugin: Arc<Plugin>,
}

impl Active {
    fn key(&self) -> Key {
        (self.head.workflow.clone(), self.head.id.clone())
    }

    /// One that cannot be read is logged, and left out.
    fn node(&self, tx: &mut Tx<'_>, shared: &Shared) -> Result<Option<Arc<SensorNode>>> {
        match SensorNode::read(tx, shared, self.head.clone(), self.version) {
            Err(error) if !matches!(error, Error::Store(_)) => {
                tracing::error!(workflow = self.head.workflow, "`{}` cannot start it: {error}", self.head.id);
                Ok(None)
            }
            node => Ok(node?.map(Arc::new)),
        }
    }
}

fn active_among(tx: &mut Tx<'_>, shared: &Shared, heads: Vec<SensorHead>) -> Result<Vec<Active>> {
    let workflows = tx.workflows_named(heads.iter().map(|head| &head.workflow))?;
    let active = |head: SensorHead| {
        let version = workflows.get(&head.workflow)?.active_version()?;
        Some(Active { plugin: shared.registry.plugin(&head.kind)?, version, head })
    };
    Ok(heads.into_iter().filter_map(active).collect())
}

struct Polling {
    version: i64,
    plugin: Arc<Plugin>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

struct Supervisor {
    shared: Arc<Shared>,
    server: Arc<WorkerRow>,
    /// It takes requests.
    listens: bool,
    seen: Option<Circumstances>,
    /// Those that were told to stop stay until they have.
    polling: HashMap<Key, Polling>,
    /// The version of each hook that has been looked over.
    hooks: HashMap<Key, i64>,
}

pub async fn keep_sensing(shared: Arc<Shared>, server: WorkerRow, listens: bool, shutdown: Shutdown) {
    let mut changes = shared.store.changes();
    let mut plugin_changes = shared.registry.changes();
    let mut secret_changes = shared.secrets.changes();
    let mut outage = Outage::new("polling");
    let mut supervisor = Supervisor {
        shared,
        server: server.into(),
        listens,
        seen: None,
        polling: HashMap::new(),
        hooks: HashMap::new(),
    };
    let supervise = async {
        loop {
            changes.mark_unchanged();
            plugin_changes.mark_unchanged();
            let wait = match supervisor.look().await {
                Ok(()) => outage.end(Millis(i64::MAX)),
                Err(error) => outage.go_on(&error),
            };
            tokio::time::sleep(BETWEEN_LOOKS).await;
            tokio::select! {
                () = sleep(wait) => {}
                _ = changes.changed() => {}
                _ = plugin_changes.changed() => {}
                _ = secret_changes.changed(), if listens => supervisor.forget_hooks(),
            }
        }
    };
    shutdown.closing.run_until_cancelled(supervise).await;
    supervisor.polling.values().for_each(|polling| polling.stop.cancel());
    let ended = async {
        for polling in supervisor.polling.into_values() {
            let _ = polling.task.await;
        }
    };
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, ended).await;
}

impl Supervisor {
    /// The next look then finds out anew which of them lack a secret.
    fn forget_hooks(&mut self) {
        self.seen = None;
        self.hooks.clear();
    }

    async fn look(&mut self) -> Result<()> {
        let (shared, seen) = (self.shared.clone(), self.seen.clone());
        let look = self.shared.store.read(move |tx| {
            let now = Circumstances::read(tx, &shared)?;
            if seen.as_ref() == Some(&now) {
                return Ok(None);
            }
            let heads = tx.plugged_sensors()?;
            Ok(Some((now, active_among(tx, &shared, heads.clone())?, heads)))
        });
        let Some((circumstances, active, all)) = look.await? else { return Ok(()) };
        let (hooks, mut polled): (Vec<_>, Vec<_>) = active.into_iter().partition(|it| it.head.sensing == Sensing::Hook);
        polled.retain(|it| {
            self.server.drains && it.head.runs_on.as_ref().is_none_or(|label| self.server.has_label(label))
        });

        let own_id = Some(self.server.id.clone());
        let within_reach: HashSet<_> = polled.iter().map(Active::key).collect();
        let is_lost = |head: &SensorHead| !within_reach.contains(&(head.workflow.clone(), head.id.clone()));
        let mut handovers: Vec<_> = all.into_iter().filter(|head| head.poller == own_id && is_lost(head)).collect();
        let is_free = |head: &&SensorHead| {
            head.poller != own_id && head.poller.as_ref().is_none_or(|poller| !circumstances.servers.contains(poller))
        };
        handovers.extend(polled.iter().map(|it| &it.head).filter(is_free).cloned());
        self.hand_over(handovers).await?;

        polled.retain(|it| it.head.poller == own_id && !circumstances.is_paused);
        self.keep_pollers_at(polled).await?;
        self.look_over(hooks).await?;
        self.seen = Some(circumstances);
        Ok(())
    }

    /// Gives up those that are this server's, and takes the others, unless someone has been quicker. That changes the
    /// circumstances, so the next look starts their pollers.
    async fn hand_over(&self, heads: Vec<SensorHead>) -> Result<()> {
        for heads in heads.chunks(BATCH).map(<[_]>::to_vec) {
            let own_id = Some(self.server.id.clone());
            let shards = Shards::of_all(heads.iter().map(|head| &head.workflow));
            let write = self.shared.store.write_in(shards, move |tx| {
                for head in heads {
                    if tx.sensor(&head)?.is_some_and(|row| row.poller == head.poller) {
                        tx.set_poller(&head, if head.poller == own_id { None } else { own_id.clone() })?;
                    }
                }
                Ok(())
            });
            write.await?;
        }
        Ok(())
    }

    async fn keep_pollers_at(&mut self, mut own: Vec<Active>) -> Result<()> {
        let is_kept = |it: &Active| {
            self.polling.get(&it.key()).is_some_and(|polling| {
                polling.version == it.version
                    && Arc::ptr_eq(&polling.plugin, &it.plugin)
                    && !polling.stop.is_cancelled()
            })
        };
        let kept: HashSet<_> = own.extract_if(.., |it| is_kept(it)).map(|it| it.key()).collect();
        self.polling.iter().filter(|(key, _)| !kept.contains(*key)).for_each(|(_, polling)| polling.stop.cancel());
        self.polling.retain(|_, polling| !polling.task.is_finished());

        for (it, node) in self.with_nodes(own).await? {
            let server = Some(self.server.id.clone());
            let poller = Poller::new(self.shared.clone(), node, it.plugin.clone(), server, Starter::Server);
            let earlier = self.polling.remove(&it.key());
            let stop = CancellationToken::new();
            let stopped = stop.clone();
            let task = tokio::spawn(async move {
                if let Some(earlier) = earlier {
                    let _ = earlier.task.await;
                }
                poller.keep_polling(stopped).await;
            });
            self.polling.insert(it.key(), Polling { version: it.version, plugin: it.plugin, stop, task });
        }
        Ok(())
    }

    /// Tells at once what the first delivery would otherwise find out.
    async fn look_over(&mut self, mut hooks: Vec<Active>) -> Result<()> {
        hooks.retain(|it| self.hooks.get(&it.key()) != Some(&it.version));
        for (it, node) in self.with_nodes(hooks).await? {
            let workflow = &it.head.workflow;
            let fault = missing_secret(&self.shared, &node, &it.plugin);
            if !self.listens {
                tracing::warn!(workflow, "its hook gets no request here, since this server has no `--listen`");
            } else if fault != it.head.fault {
                fault.iter().for_each(|fault| tracing::error!(workflow, "{fault}"));
                self.shared.store.write_in(node.shard(), move |tx| tx.set_sensor_fault(&node.head, fault)).await?;
            }
            self.hooks.insert(it.key(), it.version);
        }
        Ok(())
    }

    async fn with_nodes(&self, active: Vec<Active>) -> Result<Vec<(Active, Arc<SensorNode>)>> {
        if active.is_empty() {
            return Ok(Vec::new());
        }
        let shared = self.shared.clone();
        self.shared.store.read(move |tx| with_nodes(tx, &shared, active)).await
    }
}

fn with_nodes(tx: &mut Tx<'_>, shared: &Shared, active: Vec<Active>) -> Result<Vec<(Active, Arc<SensorNode>)>> {
    let mut found = Vec::new();
    for it in active {
        found.extend(it.node(tx, shared)?.map(|node| (it, node)));
    }
    Ok(found)
}

/// For a drain that someone asks for. It leaves all polls to the servers if one of them drains by itself. `server` is
/// the one that was asked, whose labels count.
pub async fn poll_once(
    shared: &Arc<Shared>,
    server: Option<WorkerRow>,
    starter: &Starter,
    drained: &mut Drained,
) -> Result<()> {
    let reader = shared.clone();
    let nodes = shared.store.read(move |tx| {
        let mut heads = tx.plugged_sensors()?;
        let has_label = |label: &String| server.as_ref().is_some_and(|server| server.has_label(label));
        heads.retain(|head| head.sensing == Sensing::Poll && head.runs_on.as_ref().is_none_or(has_label));
        if heads.is_empty() || tx.site()?.is_paused() || Servers::read(tx, &reader)?.live.iter().any(|it| it.drains) {
            return Ok(Vec::new());
        }
        let active = active_among(tx, &reader, heads)?;
        with_nodes(tx, &reader, active)
    });
    let mut nodes = nodes.await?.into_iter();
    let mut polls = JoinSet::new();
    loop {
        for (it, node) in nodes.by_ref().take(POLLS_AT_ONCE_IN_A_DRAIN - polls.len()) {
            polls.spawn(poll_until_done(Poller::new(shared.clone(), node, it.plugin, None, starter.clone())));
        }
        match polls.join_next().await {
            Some(Ok(own)) => drained.add(own?),
            Some(Err(error)) => std::panic::resume_unwind(error.into_panic()),
            None => return Ok(()),
        }
    }
}

async fn poll_until_done(mut poller: Poller) -> Result<Drained> {
    for _ in 0..MOST_POLLS_IN_A_DRAIN {
        match poller.poll().await {
            Ok(Duration::ZERO) if poller.has_found_any => {}
            Err(Setback::Store(error)) => return Err(error),
            _ => break,
        }
    }
    Ok(poller.drained)
}
