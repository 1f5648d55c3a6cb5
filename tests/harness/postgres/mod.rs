//! PostgreSQL for the tests: clusters, and a database for each site.

pub mod cluster;
pub mod pair;
pub mod proxy;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::site::Site;
use cluster::Cluster;

pub const SWITCH: &str = "DOWNBEAT_TEST_ON_POSTGRES";

pub static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start("", ""));

pub fn is_asked_for() -> bool {
    std::env::var_os(SWITCH).is_some()
}

/// One of its own, in the cluster that the tests share.
pub struct Database {
    pub name: String,
}

impl Database {
    pub fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("site{}", MADE.fetch_add(1, Ordering::Relaxed));
        SHARED.sql("postgres", &format!("CREATE DATABASE {name}"));
        Self { name }
    }

    pub fn url(&self) -> String {
        SHARED.url(&self.name)
    }

    pub fn site(&self) -> Site {
        Site::on_sqlite().with_env("DOWNBEAT_STORE", self.url())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        SHARED.sql("postgres", &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}
