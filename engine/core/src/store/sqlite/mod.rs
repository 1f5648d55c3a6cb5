//! The store in one SQLite file, which several processes of one machine can share.

mod connection;
mod locks;

use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Weak;
use std::time::Duration;

use tokio::sync::watch;

use super::database::{Connection, Database, Guard, Presence};
use crate::{Error, Result};
use connection::SqliteConnection;
use locks::Locks;

/// SQLite has no way to be told of another process's commit, but asking is cheap.
const POLL: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub enum Sqlite {
    File(PathBuf),
    Memory,
}

impl Sqlite {
    fn locks(&self) -> Option<Locks> {
        let Self::File(path) = self else { return None };
        // All names of one file must lead to the same locks.
        let mut folder = path.canonicalize().unwrap_or_else(|_| path.clone()).into_os_string();
        folder.push("-locks");
        Some(Locks(folder.into()))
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
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Memory => "the store in memory".into(),
        }
    }

    fn exists(&self) -> Result<bool> {
        let Self::File(path) = self else { return Ok(false) };
        // SQLite takes a file of one byte for an empty one, and would overwrite it.
        match path.metadata().map(|file| file.len()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(self.failure(error)),
            Ok(0) => Ok(false),
            Ok(1) => Err(self.foreign()),
            Ok(_) => Ok(SqliteConnection::open(self)?.format()? > 0),
        }
    }

    fn make_private(&self) -> Result<()> {
        let Self::File(path) = self else { return Ok(()) };
        let file = std::fs::File::options().create(true).append(true).mode(0o600).open(path);
        file.map(drop).map_err(|error| self.failure(error))
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        let connection = SqliteConnection::open(self)?;
        connection.format()?;
        connection.configure()?;
        Ok(Box::new(connection))
    }

    fn readers(&self) -> usize {
        if matches!(self, Self::Memory) { 0 } else { 4 }
    }

    fn lock_drain(&self) -> Option<Guard> {
        self.locks()?.drain()
    }

    fn announce(&self) -> Result<(String, Guard)> {
        let worker = format!("{:016x}", super::random()?);
        let guard =
            self.locks().map(|locks| locks.announce(&worker)).transpose().map_err(|error| self.failure(error))?;
        Ok((worker, Box::new(guard)))
    }

    fn presence(&self, worker: &str) -> Presence {
        self.locks().map_or(Presence::Gone, |locks| locks.presence(worker))
    }

    fn watch(&self, changes: Weak<watch::Sender<()>>) {
        let Self::File(_) = self else { return };
        let database = self.clone();
        std::thread::spawn(move || {
            let (mut connection, mut seen, mut was_busy) = (None, None, false);
            while let Some(changes) = changes.upgrade() {
                connection = connection.or_else(|| SqliteConnection::open(&database).ok());
                let version = connection.as_ref().and_then(SqliteConnection::data_version);
                let is_busy = std::mem::replace(&mut seen, version) != version;
                if is_busy {
                    changes.send_replace(());
                } else if was_busy {
                    connection.iter().for_each(SqliteConnection::tidy);
                }
                was_busy = is_busy;
                drop(changes);
                std::thread::sleep(POLL);
            }
        });
    }
}
