//! The store in a PostgreSQL database, which any number of machines can share.

mod address;
mod client;
mod connection;
mod dialect;
mod dialer;
mod locks;
mod others;
mod pooler;
mod reading;
mod tls;
mod workers;

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;

use super::Extent;
use super::contention::Contention;
use super::database::{Connection, Database, Guard, Presence};
use crate::{Error, Result};
use address::Environment;
pub use address::is_key;
use client::Failure;
use connection::PostgresConnection;
use dialer::{Dialer, READ_ONLY};
pub use others::run_elsewhere;

const CHANNEL: &str = "downbeat";
/// While notifications cannot be had, the loops are told to look this often.
const POLL: Duration = Duration::from_secs(1);
/// A listener that has heard nothing for this long makes sure that its connection still works.
const SILENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Postgres {
    dialer: Arc<Dialer>,
    /// One for each lane of writers, since either can be held up while the other goes on.
    contention: Arc<[Contention; 2]>,
    /// Sent with each notification, so that this process can pass over its own.
    token: String,
}

impl Postgres {
    pub fn new(text: &str) -> Result<Self> {
        let address = reading::choose(text, &Environment::of_process()).map_err(Error::Invalid)?;
        let token = format!("{:016x}", super::random()?);
        Ok(Self { dialer: Arc::new(Dialer::new(address)), contention: Arc::default(), token })
    }

    fn contention_of(&self, extent: Extent) -> &Contention {
        &self.contention[usize::from(matches!(extent, Extent::Available(_)))]
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::Store(format!("{} cannot be used: {cause}", self.name()))
    }

    /// Returns when the connection fails, or nobody is left to tell.
    fn listen(&self, changes: &Weak<watch::Sender<()>>) -> Result<(), Failure> {
        let mut client = self.dialer.connect()?;
        client.batch(&format!("LISTEN {CHANNEL}"))?;
        // Something may have been committed before the listening began.
        let mut is_news = true;
        while let Some(changes) = changes.upgrade() {
            if is_news {
                changes.send_replace(());
            }
            drop(changes);
            is_news = match client.notification(SILENCE)? {
                Some(token) => token != self.token,
                None => {
                    // The commits that matter are then made on another server.
                    if client.batch("SHOW transaction_read_only")? != [Some("off".into())] {
                        return Err(Failure { code: None, message: READ_ONLY.into() });
                    }
                    false
                }
            };
        }
        Ok(())
    }
}

impl Database for Postgres {
    fn name(&self) -> String {
        self.dialer.address.name.clone()
    }

    fn exists(&self) -> Result<bool> {
        let mut connection = PostgresConnection::open(self)?;
        connection.refuse_shared_sessions()?;
        Ok(connection.format()? > 0)
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(PostgresConnection::open(self)?))
    }

    fn readers(&self) -> usize {
        4
    }

    fn has_shards(&self) -> bool {
        true
    }

    fn locked_for(&self) -> Option<Duration> {
        self.contention.iter().filter_map(Contention::length).max()
    }

    /// A lock that outlasted its transaction would let one stalled server hold up every drain. Drains that meet wait
    /// for each other's transactions, and the later one finds its plan stale.
    fn lock_drain(&self) -> Option<Guard> {
        None
    }

    fn announce(&self) -> Result<(String, Guard)> {
        Ok((workers::name(super::random()?), Box::new(())))
    }

    fn presence(&self, worker: &str) -> Presence {
        workers::presence(worker)
    }

    fn watch(&self, changes: Weak<watch::Sender<()>>) -> Guard {
        let database = self.clone();
        std::thread::spawn(move || {
            while database.listen(&changes).is_err() {
                let Some(changes) = changes.upgrade() else { return };
                changes.send_replace(());
                drop(changes);
                std::thread::sleep(POLL);
            }
        });
        Box::new(())
    }
}
