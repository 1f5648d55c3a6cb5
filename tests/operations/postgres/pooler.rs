//! Behind PgBouncer.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use super::ticking;
use crate::harness::postgres::cluster::{program, run};
use crate::harness::postgres::{Database, SHARED};
use crate::harness::site::{Site, assert_says, eventually};

/// What another client of the pool would meet.
const TRACES: &str = "SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    AND setting <> reset_val) + (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_listening_channels())";

struct Pooler {
    process: Child,
    port: u16,
    _folder: tempfile::TempDir,
}

impl Pooler {
    fn start(database: &Database, settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("pgbouncer.ini");
        let text = format!(
            "[databases]\nsite = host=127.0.0.1 port={} user=postgres dbname={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n",
            SHARED.port, database.name
        );
        std::fs::write(&file, text).unwrap();
        let process = program("/usr/sbin/pgbouncer").arg(file).stderr(Stdio::null()).spawn().unwrap();
        let pooler = Self { process, port, _folder: folder };
        eventually("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).ok());
        pooler
    }

    fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }

    fn sql(&self, database: &str, sql: &str) -> String {
        run(program("psql").args(["-qAtXc", sql, &self.url(database)]))
    }

    fn site(&self) -> Site {
        Site::on_sqlite().with_env("DOWNBEAT_STORE", self.url("site"))
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs, and PgBouncer"]
fn a_pooler_that_shares_sessions_is_refused_and_left_as_it_was() {
    for settings in
        ["transaction", "statement", "transaction\nserver_round_robin = 1", "transaction\ndefault_pool_size = 1"]
    {
        let database = Database::new();
        let pooler = Pooler::start(&database, &format!("pool_mode = {settings}"));
        // So that the pool has two connections to choose from.
        std::thread::scope(|threads| {
            for _ in 0..2 {
                threads.spawn(|| pooler.sql("site", "SELECT pg_sleep(0.2)"));
            }
        });
        for command in ["run", "list"] {
            assert_says(&pooler.site().refused(&[command]), &["pooler in transaction", "pool_mode = session"]);
        }
        assert_eq!([pooler.sql("site", TRACES), pooler.sql("site", TRACES)], ["0", "0"], "{settings}");
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs, and PgBouncer"]
fn a_pooler_in_session_mode_works() {
    let database = Database::new();
    let pooler = Pooler::start(&database, "pool_mode = session");
    let site = pooler.site();
    let mut server = site.spawn(&["run"]);
    server.wait_for_log("Ctrl-C stops");
    ticking(&site);
    server.wait_for_log("tick #2: completed");
    server.stop();
    assert!(!server.stderr().contains("held up"), "{}", server.stderr());
    assert_eq!(pooler.sql("site", TRACES), "0");
}
