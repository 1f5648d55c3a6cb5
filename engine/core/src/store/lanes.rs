//! A process's connections to its store, and the order in which its transactions get them.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{Semaphore, watch};

use super::database::{Access, Begun, Connection, Database};
use super::{Deferred, Extent, Locks, Shards, Tx, blocking};
use crate::base::busy::Busy;
use crate::base::pace::hold_until;
use crate::base::time::{Clock, Millis, Time};
use crate::base::writer::Writing;
use crate::{Error, Result};

/// The longest that a timed transaction keeps its connection idle.
pub const MOMENT: Millis = Millis(1);

type BoxedValue = Box<dyn Any + Send>;
pub type BoxedWork = Box<dyn FnOnce(&mut Tx<'_>) -> Result<BoxedValue> + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Ordinary,
    /// As `Ordinary`, but where writers run side by side it has a line of its own, since any number can be waiting.
    Apart,
    /// It goes ahead of this process's ordinary transactions.
    Urgent,
    /// As `Urgent`, and it waits on its own thread for that time on the machine's clock, which must be a moment away.
    Timed(Time),
}

pub struct Transaction {
    pub access: Access,
    pub work: BoxedWork,
    pub clock: Clock,
    /// It is told of a commit that has written something.
    pub changes: Arc<watch::Sender<()>>,
}

pub struct Failed {
    pub error: Error,
    pub has_collided: bool,
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        failed.error
    }
}

pub struct Lanes {
    pub database: Arc<dyn Database>,
    writer: Arc<Lane>,
    /// For writers that take the shards that are available. The other lane may be waiting for a stalled server.
    sharer: Arc<Lane>,
    apart: Arc<Lane>,
    /// Readers have connections of their own, so that no amount of reading makes a slot late.
    readers: Arc<Lane>,
}

struct Lane {
    turns: Arc<Semaphore>,
    /// Ordinary transactions line up here first, so that an urgent one never stands behind a line of them.
    ordinary: Semaphore,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

impl Lanes {
    pub fn new(database: Arc<dyn Database>) -> Self {
        let writer = Lane::new(1, 1);
        let sharer = if database.has_shards() { Lane::new(2, 1) } else { writer.clone() };
        let apart = if database.has_shards() { Lane::new(1, 1) } else { writer.clone() };
        let readers = match database.readers() {
            0 => writer.clone(),
            ordinary => Lane::new(ordinary + 1, ordinary),
        };
        Self { database, writer, sharer, apart, readers }
    }

    pub async fn run(&self, transaction: Transaction, priority: Priority) -> Result<BoxedValue, Failed> {
        let lane = match transaction.access {
            Access::Read => &self.readers,
            Access::Write(_) if priority == Priority::Apart => &self.apart,
            Access::Write(Extent::Available(_)) => &self.sharer,
            Access::Write(_) => &self.writer,
        };
        let _place = match priority {
            Priority::Ordinary | Priority::Apart => {
                Some(lane.ordinary.acquire().await.expect("a lane is never closed"))
            }
            Priority::Urgent | Priority::Timed(_) => None,
        };
        let turn = lane.turns.clone().acquire_owned().await.expect("a lane is never closed");
        let lane = lane.clone();
        let database = self.database.clone();
        blocking(move || {
            let _turn = turn;
            if let Priority::Timed(time) = priority {
                hold_until(time, MOMENT);
            }
            lane.run(&*database, transaction)
        })
        .await
    }
}

impl Lane {
    fn new(connections: usize, ordinary: usize) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(connections));
        Arc::new(Self { turns, ordinary: Semaphore::new(ordinary), idle: Mutex::default() })
    }

    fn run(&self, database: &dyn Database, transaction: Transaction) -> Result<BoxedValue, Failed> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let (mut connection, begun) =
            begin(database, idle, transaction.access).map_err(|error| Failed { error, has_collided: false })?;
        let result = transaction.finish(&mut *connection, begun);
        let has_collided = connection.has_collided();
        if result.is_ok() || connection.rollback().is_ok() {
            self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        }
        result.map_err(|error| Failed { error, has_collided })
    }
}

/// The server may have closed a connection while it was idle, which is no failure of the work that comes next.
fn begin(
    database: &dyn Database,
    idle: Option<Box<dyn Connection>>,
    access: Access,
) -> Result<(Box<dyn Connection>, Begun)> {
    let was_idle = idle.is_some();
    let mut connection = idle.map_or_else(|| database.connect(), Ok)?;
    match connection.begin(access) {
        Err(_) if was_idle && connection.is_lost() => begin(database, None, access),
        begun => Ok((connection, begun?)),
    }
}

impl Transaction {
    /// Does the work, and commits it.
    fn finish(self, connection: &mut dyn Connection, begun: Begun) -> Result<BoxedValue> {
        let now = match begun.now {
            Some(own_time) if !self.clock.is_held() => own_time,
            _ => self.clock.now(),
        };
        let asked_for = match self.access {
            Access::Read => Shards::ALL,
            Access::Write(extent) => extent.shards(),
        };
        let mut tx = Tx {
            connection,
            has_written: false,
            site: None,
            deferred: Deferred::default(),
            locks: Locks::new(asked_for, begun.held),
            now,
            tenant: None,
            scope: None,
            author: None,
        };
        let value = if self.access == Access::Read {
            (self.work)(&mut tx)?
        } else {
            let _busy = Busy::with("a transaction");
            let _writing = Writing::begin();
            (self.work)(&mut tx)?
        };
        let commit = tx.deferred.into_commit(tx.has_written);
        let has_written = commit.has_written;
        tx.connection.commit(commit)?;
        if has_written {
            self.changes.send_replace(());
        }
        Ok(value)
    }
}
