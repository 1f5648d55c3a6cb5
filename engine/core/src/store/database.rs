//! All that the store asks of a database. Every call may block.
//!
//! The queries are written once, in the SQL that all the databases share, with two marks that each one rewrites:
//! `?1` is a parameter, and `IN [?1]` tests against a list parameter.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Weak;
use std::time::Duration;

use tokio::sync::watch;

use super::{Cell, Extent, Series, Shards, Table};
use crate::base::time::Time;
use crate::{Error, Result};

/// Holds a lock until it is dropped, or its process dies.
pub type Guard = Box<dyn Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Sees one snapshot, and holds up nobody.
    Read,
    /// No other writer has its shards, and it is durable once it commits.
    Write(Extent),
}

pub struct Begun {
    /// The database's own time, if it has a clock that all machines must follow.
    pub now: Option<Time>,
    pub held: Shards,
}

/// What a database runs in one piece with the commit, without waiting for this process in between.
#[derive(Default)]
pub struct Commit {
    pub has_written: bool,
    pub statements: Vec<String>,
    /// If it is false, the transaction collides. Only one that lacks some shards has it.
    pub condition: Option<String>,
}

/// Whether the process behind a lease still exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Alive,
    Gone,
    /// It is on another machine.
    Unknown,
}

pub trait Database: Send + Sync {
    /// For messages. It holds no password.
    fn name(&self) -> String;

    /// Of its file, if it is one.
    fn path(&self) -> Option<PathBuf> {
        None
    }

    /// Whether a store has been created here. Anything else that is here, a newer store too, is an error.
    fn exists(&self) -> Result<bool>;

    /// Opens a connection, and makes the place for a store if there is none. A new file is for its owner alone.
    fn connect(&self) -> Result<Box<dyn Connection>>;

    /// How many connections may read beside the one that writes.
    fn readers(&self) -> usize;

    /// Whether writers that have different shards run side by side.
    fn has_shards(&self) -> bool {
        false
    }

    /// How long this process has been waiting to write, if that is long enough to matter.
    fn locked_for(&self) -> Option<Duration>;

    /// Waits for other drains. It only saves work, so it gives up after a while, and the drain goes on without it.
    fn lock_drain(&self) -> Option<Guard>;

    /// Names a new worker, for whom [`presence`](Self::presence) does not say `Gone` until the guard is dropped.
    fn announce(&self) -> Result<(String, Guard)>;

    fn presence(&self, worker: &str) -> Presence;

    /// Tells `changes` soon after any other process commits, for as long as it and the guard exist.
    fn watch(&self, changes: Weak<watch::Sender<()>>) -> Guard;
}

/// How a batch of rows meets those that are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A key that is taken is an error.
    Insert,
    /// A key that is not there is passed over.
    Update,
    /// Inserts or updates.
    Put,
    Delete,
}

pub trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<Begun>;

    fn is_lost(&self) -> bool {
        false
    }

    /// Whether the transaction has failed only because of one that ran beside it.
    fn has_collided(&self) -> bool {
        false
    }

    fn commit(&mut self, commit: Commit) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;

    /// Brings the tables up to this release, inside a write transaction. Gives whether there were none before.
    fn migrate(&mut self) -> Result<bool>;

    /// Whether [`migrate`](Self::migrate) has nothing to do.
    fn is_migrated(&mut self) -> Result<bool>;

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        row: &mut dyn FnMut(Vec<Cell>) -> ControlFlow<()>,
    ) -> Result<()>;

    /// Gives how many rows it changed.
    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64>;

    /// Gives the first of that many in a row. A transaction that fails may leave them unused.
    fn take_numbers(&mut self, series: Series, count: i64) -> Result<i64>;

    /// Does nothing unless they are the last that were taken.
    fn return_numbers(&mut self, series: Series, unused: Range<i64>) -> Result<()>;

    /// No number that was taken is higher.
    fn last_number(&mut self, series: Series) -> Result<i64>;

    /// No two of the rows have the same key.
    fn change(&mut self, change: Change, table: &Table, rows: &mut dyn Iterator<Item = Vec<Cell>>) -> Result<()>;
}

/// A store's format is the number of migrations that it has had. Gives it, if this release knows that many.
pub fn known_format(database: &dyn Database, format: i64, ours: usize) -> Result<usize> {
    usize::try_from(format).ok().filter(|format| *format <= ours).ok_or_else(|| {
        let name = database.name();
        Error::Store(format!("{name} is from a newer Downbeat (format {format}; this one reads up to {ours}); upgrade"))
    })
}
