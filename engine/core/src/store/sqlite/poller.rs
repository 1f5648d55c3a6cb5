//! Notices other processes' commits. SQLite has no way to be told of them, but asking is cheap.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::watch;

use super::Sqlite;
use super::connection::SqliteConnection;

const POLL: Duration = Duration::from_millis(300);

pub struct Poller {
    /// `None` once it has been stopped.
    polling: Arc<Mutex<Option<Polling>>>,
}

struct Polling {
    database: Sqlite,
    changes: Weak<watch::Sender<()>>,
    connection: Option<SqliteConnection>,
    seen: Option<i64>,
    was_busy: bool,
}

impl Poller {
    pub fn start(database: Sqlite, changes: Weak<watch::Sender<()>>) -> Self {
        let polling = Polling { database, changes, connection: None, seen: None, was_busy: false };
        let polling = Arc::new(Mutex::new(Some(polling)));
        let shared = polling.clone();
        std::thread::spawn(move || {
            loop {
                match &mut *shared.lock().unwrap_or_else(PoisonError::into_inner) {
                    Some(polling) => polling.poll(),
                    None => return,
                }
                std::thread::sleep(POLL);
            }
        });
        Self { polling }
    }
}

/// The last connection to close moves the log into the file. The thread would not wake to close this one before the
/// process ends, and whoever then copied the file alone would lose the latest commits.
impl Drop for Poller {
    fn drop(&mut self) {
        *self.polling.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Polling {
    fn poll(&mut self) {
        if self.connection.is_none() {
            self.connection = SqliteConnection::open(&self.database).ok();
        }
        let version = self.connection.as_ref().and_then(SqliteConnection::data_version);
        let is_busy = version != self.seen;
        if is_busy && let Some(changes) = self.changes.upgrade() {
            changes.send_replace(());
        }
        if self.was_busy && !is_busy {
            self.connection.iter().for_each(SqliteConnection::tidy);
        }
        self.seen = version;
        self.was_busy = is_busy;
    }
}
