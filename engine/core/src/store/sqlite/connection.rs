//! One connection to the file.

use std::ops::ControlFlow;
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::Sqlite;
use crate::Result;
use crate::store::database::{Access, Change, Connection, known_format};
use crate::store::{Cell, Table};
use crate::time::Time;

/// One that is released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001.sql")];
/// "DnBt", in the file's header.
const APPLICATION_ID: i32 = 0x446e_4274;
/// SQLite's own handler backs off to 100 ms, in which a busy process takes the lock again and again.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_TRIES: i32 = 30_000;

pub struct SqliteConnection {
    inner: rusqlite::Connection,
    database: Sqlite,
    is_writer: bool,
}

fn wait_while_busy(tries: i32) -> bool {
    std::thread::sleep(BUSY_PAUSE);
    tries < BUSY_TRIES
}

impl SqliteConnection {
    pub fn open(database: &Sqlite) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let opened = match database {
            // From `.`, a name such as `:memory:` or `file:x` is a file like any other.
            Sqlite::File(path) => rusqlite::Connection::open_with_flags(std::path::Path::new(".").join(path), flags),
            Sqlite::Memory => rusqlite::Connection::open_in_memory(),
        };
        let inner = opened.and_then(|mut inner| inner.busy_handler(Some(wait_while_busy)).map(|()| inner));
        let inner = inner.map_err(|error| database.failure(error))?;
        inner.set_prepared_statement_cache_capacity(128);
        Ok(Self { inner, database: database.clone(), is_writer: false })
    }

    pub fn configure(&self) -> Result<()> {
        // Two processes that switch to WAL at once can be refused without the busy handler being asked.
        let mut tries = 0..;
        self.run(|inner| {
            while let Err(error) = inner.pragma_update(None, "journal_mode", "WAL") {
                let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
                if !is_busy || !tries.next().is_some_and(|tries| wait_while_busy(tries * 100)) {
                    return Err(error);
                }
            }
            inner.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;
                 PRAGMA wal_autocheckpoint = 16000",
            )
        })
    }

    /// How many migrations the file has had. It is an error if they are not ours.
    pub fn format(&self) -> Result<usize> {
        let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        let header: (i32, i32, bool) = self.run(|inner| inner.query_row(sql, [], |row| row.try_into()))?;
        match header {
            (0, 0, false) => Ok(0),
            (APPLICATION_ID, format, _) => self.known(format),
            _ => Err(self.database.foreign()),
        }
    }

    fn known(&self, format: i32) -> Result<usize> {
        known_format(&self.database, format.into(), MIGRATIONS.len())
    }

    /// Changes whenever another connection has committed.
    pub fn data_version(&self) -> Option<i64> {
        self.inner.prepare_cached("PRAGMA data_version").ok()?.query_row([], |row| row.get(0)).ok()
    }

    /// Moves a long log into the file. Done in a quiet moment, that spares a commit the work, and a herd the wait.
    pub fn tidy(&self) {
        let left = self
            .inner
            .query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?));
        if left.is_ok_and(|pages| pages > 1000) && self.configure().is_ok() {
            let _ = self.inner.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
        }
    }

    fn run<T>(&self, work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.inner).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => self.database.foreign(),
            _ => self.database.failure(error),
        })
    }

    fn command(&self, sql: &str) -> Result<()> {
        self.run(|inner| inner.prepare_cached(sql)?.execute([]).map(drop))
    }
}

impl Connection for SqliteConnection {
    fn begin(&mut self, access: Access) -> Result<Option<Time>> {
        // A batch must fit in the cache. Readers keep the usual 2 MB, since a scan would only fill more.
        if access == Access::Write && !self.is_writer {
            self.run(|inner| inner.execute_batch("PRAGMA cache_size = -16384"))?;
            self.is_writer = true;
        }
        self.command(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        // This takes the snapshot, and notices a newer release that has migrated the store under a running process.
        let format = self.run(|inner| inner.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0)))?;
        self.known(format).map(|_| None)
    }

    fn commit(&mut self, _: bool) -> Result<()> {
        self.command("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        if self.inner.is_autocommit() { Ok(()) } else { self.command("ROLLBACK") }
    }

    fn migrate(&mut self) -> Result<bool> {
        let format = self.format()?;
        let header = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}", MIGRATIONS.len());
        self.run(|inner| MIGRATIONS[format..].iter().chain([&&*header]).try_for_each(|sql| inner.execute_batch(sql)))?;
        Ok(format == 0)
    }

    fn is_migrated(&mut self) -> Result<bool> {
        Ok(self.format()? == MIGRATIONS.len())
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Cell],
        each: &mut dyn FnMut(Vec<Cell>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.run(|inner| {
            let mut statement = inner.prepare_cached(&dialect(sql))?;
            let columns = statement.column_count();
            let mut rows = statement.query(params_from_iter(parameters))?;
            while let Some(row) = rows.next()? {
                let mut cells = Vec::with_capacity(columns);
                for column in 0..columns {
                    cells.push(match row.get_ref(column)? {
                        ValueRef::Null => Cell::Null,
                        ValueRef::Integer(number) => Cell::Int(number),
                        text => Cell::Text(text.as_str()?.into()),
                    });
                }
                if each(cells).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<u64> {
        self.run(|inner| Ok(inner.prepare_cached(&dialect(sql))?.execute(params_from_iter(parameters))? as u64))
    }

    fn change(&mut self, change: Change, table: &Table, rows: &mut dyn Iterator<Item = Vec<Cell>>) -> Result<()> {
        self.run(|inner| {
            let mut statement = inner.prepare_cached(&statement(change, table))?;
            let parameters = statement.parameter_count();
            for row in rows {
                statement.execute(params_from_iter(&row[..parameters]))?;
            }
            Ok(())
        })
    }
}

fn dialect(sql: &str) -> String {
    sql.replace("IN [", "IN (SELECT value FROM json_each(").replace(']', "))")
}

fn statement(change: Change, table: &Table) -> String {
    let (name, names) = (table.name, table.names());
    let places: Vec<_> = (1..=names.len()).map(|place| format!("?{place}")).collect();
    let pairs: Vec<_> = names.iter().zip(&places).map(|(name, place)| format!("{name} = {place}")).collect();
    let (key, rest) = (pairs[..table.key].join(" AND "), pairs[table.key..].join(", "));
    let insert = format!("INSERT INTO {name} ({}) VALUES ({})", names.join(", "), places.join(", "));
    match change {
        Change::Insert => insert,
        Change::Put => format!("{insert} ON CONFLICT ({}) DO UPDATE SET {rest}", names[..table.key].join(", ")),
        Change::Update => format!("UPDATE {name} SET {rest} WHERE {key}"),
        Change::Delete => format!("DELETE FROM {name} WHERE {key}"),
    }
}

impl ToSql for Cell {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => place.assign_null(),
            Self::Int(number) => place.assign_int(*number),
            Self::Text(text) => text.to_sql(place),
            Self::Ints(numbers) => serde_json::json!(numbers).to_string().to_sql(place),
            Self::Texts(texts) => serde_json::json!(texts).to_string().to_sql(place),
        }
    }
}
