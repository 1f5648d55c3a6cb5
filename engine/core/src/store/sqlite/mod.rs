//! The store in one SQLite file, which several processes of one machine can share.

mod connection;
mod dialect;
mod files;
mod locks;
mod others;
mod poller;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;

use super::contention::Contention;
use super::database::{Connection, Database, Guard, Presence};
use crate::{Error, Result};
use connection::SqliteConnection;
use files::Files;
use locks::Locks;
pub use others::run_elsewhere;
use poller::Poller;

#[derive(Clone)]
pub struct Sqlite {
    /// `None` is a store in memory.
    path: Option<PathBuf>,
    contention: Arc<Contention>,
}

impl Sqlite {
    pub fn file(path: &Path) -> Self {
        Self { path: Some(path.into()), contention: Arc::default() }
    }

    pub fn memory() -> Self {
        Self { path: None, contention: Arc::default() }
    }

    fn files(&self) -> Option<Files> {
        self.path.as_deref().map(Files::of)
    }

    fn locks(&self) -> Option<Locks> {
        self.files().map(Locks::beside)
    }

    fn failure(&self, error: impl std::fmt::Display) -> Error {
        Error::Store(format!("{} cannot be used: {error}", self.name()))
    }

    fn foreign(&self) -> Error {
        Error::Store(format!("{} is not a Downbeat store; name another file with `--store`", self.name()))
    }
}

impl Database for Sqlite {
    fn name(&self) -> String {
        match &self.path {
            Some(path) => path.display().to_string(),
            None => "the store in memory".into(),
        }
    }

    fn path(&self) -> Option<PathBuf> {
        self.path.clone()
    }

    fn exists(&self) -> Result<bool> {
        let Some(path) = &self.path else { return Ok(false) };
        // SQLite takes a file of one byte for an empty one, and would overwrite it.
        match path.metadata().map(|file| file.len()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(self.failure(error)),
            Ok(0) => Ok(false),
            Ok(1) => Err(self.foreign()),
            Ok(_) => Ok(SqliteConnection::open(self)?.format()? > 0),
        }
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        if let Some(files) = self.files() {
            files.create().map_err(|error| self.failure(error))?;
        }
        let mut connection = SqliteConnection::open(self)?;
        connection.prepare()?;
        Ok(Box::new(connection))
    }

    fn readers(&self) -> usize {
        if self.path.is_some() { 4 } else { 0 }
    }

    fn locked_for(&self) -> Option<Duration> {
        self.contention.length()
    }

    fn lock_drain(&self) -> Option<Guard> {
        self.locks()?.drain()
    }

    fn announce(&self) -> Result<(String, Guard)> {
        let worker = format!("{:016x}", super::random()?);
        let announce = |locks: Locks| locks.announce(&worker).map_err(|error| self.failure(locks.explain(&error)));
        let guard = self.locks().map(announce).transpose()?;
        Ok((worker, Box::new(guard)))
    }

    fn presence(&self, worker: &str) -> Presence {
        self.locks().map_or(Presence::Gone, |locks| locks.presence(worker))
    }

    fn watch(&self, changes: Weak<watch::Sender<()>>) -> Guard {
        Box::new(self.path.is_some().then(|| Poller::start(self.clone(), changes)))
    }
}
