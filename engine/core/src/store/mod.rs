//! Where everything is kept. The rules run as closures inside transactions, so they are the same on every database.

mod contention;
mod copy;
mod database;
mod lanes;
mod location;
mod locks;
mod others;
mod postgres;
pub(crate) mod record;
mod secret;
mod sqlite;
mod tables;
#[cfg(test)]
mod tests;
mod tx;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;

pub use copy::COPIED;
use database::Access;
pub use database::{Guard, Presence};
use lanes::{BoxedWork, Failed, Lanes, Transaction};
pub use lanes::{MOMENT, Priority};
use location::database_at;
pub use locks::{Extent, LOCK_RETRY, Locks, Shards};
pub use record::{Cell, Column, Json, Kind, Record, Row, Table};
pub use secret::secret;
use sqlite::Sqlite;
pub use tables::*;
pub use tx::{BATCH, BATCH_BYTES, Readable, Tx, UnreadableRow, sees};

use crate::base::time::Clock;
use crate::{Error, Result};

pub struct Store {
    real: Lanes,
    /// An empty store that stands in until the real one is created, so that reading creates nothing.
    blank: Lanes,
    exists: AtomicBool,
    /// The zone that a new site gets.
    first_zone: String,
    clock: Clock,
    changes: Arc<watch::Sender<()>>,
    watching: OnceLock<Guard>,
    allowances: others::Allowances,
}

pub trait Work<T>: FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static {}

impl<T, F: FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static> Work<T> for F {}

impl Store {
    /// `None` is a store in memory, which ends with the process.
    pub async fn open(location: Option<&Path>, clock: Clock, first_zone: String) -> Result<Self> {
        let store = Self::locate(location, clock, first_zone).await?;
        store.prepare(store.lanes()).await?;
        Ok(store)
    }

    /// Reads a store once, and neither creates nor migrates it. Gives `None` if it is not there.
    pub async fn peek<T: Send + 'static>(location: &Path, work: impl Work<T>) -> Result<Option<T>> {
        let store = Self::locate(Some(location), Clock::machine(), String::new()).await?;
        if !store.exists() {
            return Ok(None);
        }
        if !store.read(|tx| tx.connection.is_migrated()).await? {
            return Err(Error::Conflict(format!("{} is in the format of another release", store.name())));
        }
        store.read(work).await.map(Some)
    }

    async fn locate(location: Option<&Path>, clock: Clock, first_zone: String) -> Result<Self> {
        let location = location.map(Path::to_owned);
        let database = blocking(move || database_at(location.as_deref())).await?;
        let real = Lanes::new(database.clone());
        let blank = Lanes::new(Arc::new(Sqlite::memory()));
        let exists = blocking(move || database.exists()).await?;
        let changes = Arc::new(watch::Sender::new(()));
        Ok(Self {
            real,
            blank,
            exists: exists.into(),
            first_zone,
            clock,
            changes,
            watching: OnceLock::new(),
            allowances: Default::default(),
        })
    }

    /// Makes the store if it is not there yet.
    pub async fn create(&self) -> Result<()> {
        if !self.exists() {
            self.prepare(&self.real).await?;
            self.exists.store(true, Ordering::Release);
        }
        Ok(())
    }

    async fn prepare(&self, lanes: &Lanes) -> Result<()> {
        let zone = self.first_zone.clone();
        let is_rehearsal = self.clock.is_held();
        if !self.transact(lanes, Access::Read, Priority::Urgent, |tx| tx.connection.is_migrated()).await? {
            let name = lanes.database.name();
            let migrate = move |tx: &mut Tx<'_>| {
                // Another process may have been quicker.
                if tx.connection.is_migrated()? {
                    return Ok(());
                }
                let is_new = tx.connection.migrate()?;
                if is_new {
                    return tx.found_site(&zone, is_rehearsal);
                }
                tracing::warn!(
                    "upgrading {name} to this release's format; restart each older `downbeat run` on this binary"
                );
                Ok(())
            };
            self.transact(lanes, Access::Write(Extent::Site), Priority::Urgent, migrate).await?;
        }
        if is_rehearsal
            && !self.transact(lanes, Access::Read, Priority::Urgent, |tx| Ok(tx.site()?.is_rehearsal())).await?
        {
            return Err(Error::Conflict(format!(
                "{} follows the real clock, so `--now` could spend its slots; rehearse with a new `--store`",
                lanes.database.name()
            )));
        }
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.exists.load(Ordering::Acquire)
    }

    pub fn name(&self) -> String {
        self.real.database.name()
    }

    /// Whether writers that have different shards run side by side.
    pub fn has_shards(&self) -> bool {
        self.real.database.has_shards()
    }

    /// How long this process has been waiting to write, if that is long enough to matter.
    pub fn locked_for(&self) -> Option<Duration> {
        self.real.database.locked_for()
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    fn lanes(&self) -> &Lanes {
        if self.exists() { &self.real } else { &self.blank }
    }

    pub async fn read<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T> {
        Ok(self.transact(self.lanes(), Access::Read, Priority::Ordinary, work).await?)
    }

    /// As [`read`](Self::read), but with a connection that other readers leave free: they may be waiting for a plugin.
    pub async fn read_urgently<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T> {
        Ok(self.transact(self.lanes(), Access::Read, Priority::Urgent, work).await?)
    }

    /// Commits all of the work, or none of it if it fails. No other writer runs meanwhile.
    pub async fn write<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T> {
        Ok(self.transact(self.lanes(), Access::Write(Extent::Site), Priority::Ordinary, work).await?)
    }

    /// As [`write`](Self::write), for work that stays within these shards.
    pub async fn write_in<T: Send + 'static>(&self, shards: Shards, work: impl Work<T>) -> Result<T> {
        // Only work whose own shards are stuck joins the line of those that wait for a stalled server.
        let attempt = move |tx: &mut Tx<'_>| {
            if tx.locks.hold(shards) { work(tx).map(ControlFlow::Break) } else { Ok(ControlFlow::Continue(work)) }
        };
        let access = Access::Write(Extent::Available(shards));
        let work = match self.transact(self.lanes(), access, Priority::Apart, attempt).await? {
            ControlFlow::Break(value) => return Ok(value),
            ControlFlow::Continue(work) => work,
        };
        Ok(self.transact(self.lanes(), Access::Write(Extent::Each(shards)), Priority::Ordinary, work).await?)
    }

    /// For a loop, which can try again. Gives `None` if it has collided with another writer, and committed nothing.
    pub async fn try_write<T: Send + 'static>(
        &self,
        extent: Extent,
        priority: Priority,
        work: impl Work<T>,
    ) -> Result<Option<T>> {
        match self.transact(self.lanes(), Access::Write(extent), priority, work).await {
            Err(Failed { has_collided: true, .. }) if extent != Extent::Site => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    /// Boxes the work and its value. Otherwise the transaction and Tokio's task are compiled again for each caller.
    async fn transact<T: Send + 'static>(
        &self,
        lanes: &Lanes,
        access: Access,
        priority: Priority,
        work: impl Work<T>,
    ) -> Result<T, Failed> {
        let work: BoxedWork = Box::new(|tx| Ok(Box::new(work(tx)?)));
        let transaction = Transaction { access, work, clock: self.clock.clone(), changes: self.changes.clone() };
        let value = lanes.run(transaction, priority).await?;
        Ok(*value.downcast().expect("the work gives a `T`"))
    }

    /// Wakes when this process or another has committed something.
    pub fn changes(&self) -> watch::Receiver<()> {
        if self.exists() {
            self.watching.get_or_init(|| self.real.database.watch(Arc::downgrade(&self.changes)));
        }
        self.changes.subscribe()
    }

    pub async fn lock_drain(&self) -> Option<Guard> {
        let database = self.lanes().database.clone();
        blocking(move || database.lock_drain()).await
    }

    /// Names a new worker, which counts as alive until the guard is dropped.
    pub async fn announce(&self) -> Result<(String, Guard)> {
        let database = self.lanes().database.clone();
        blocking(move || database.announce()).await
    }

    /// Tells whether a worker's process still exists. It can be called inside a transaction.
    pub fn presence(&self) -> impl Fn(&str) -> Presence + Send + 'static {
        let database = self.lanes().database.clone();
        move |worker: &str| database.presence(worker)
    }
}

/// Runs work that may block, away from the threads that keep time.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task too.
        Err(_) => std::future::pending().await,
    }
}
