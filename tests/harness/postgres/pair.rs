//! A primary and its synchronous standby, which can change places.

use super::cluster::{Cluster, program, run};

const SETTINGS: &str = "wal_keep_size = 256MB\nwal_retrieve_retry_interval = 50ms";

pub struct Pair {
    pub clusters: [Cluster; 2],
    /// Which of the two it is.
    pub primary: usize,
}

impl Pair {
    pub fn start() -> Self {
        let pair = Self { clusters: [(); 2].map(|()| Cluster::start("", SETTINGS)), primary: 0 };
        pair.primary().sql("postgres", "ALTER SYSTEM SET synchronous_standby_names = '*'");
        pair.primary().control(&["restart"]);
        pair.standby().control(&["stop", "--mode", "immediate"]);
        pair.rebuild_standby();
        pair
    }

    pub fn primary(&self) -> &Cluster {
        &self.clusters[self.primary]
    }

    pub fn standby(&self) -> &Cluster {
        &self.clusters[1 - self.primary]
    }

    /// Kills the primary, promotes the standby, and brings the old primary back as its standby.
    pub fn fail_over(&mut self) {
        self.primary().control(&["stop", "--mode", "immediate"]);
        self.primary = 1 - self.primary;
        self.primary().control(&["promote"]);
        self.rebuild_standby();
    }

    fn rebuild_standby(&self) {
        let standby = self.standby();
        run(program("find").arg(&standby.folder).args(["-mindepth", "1", "-delete"]));
        let mut backup = program("pg_basebackup");
        backup.args(["--no-sync", "--no-manifest", "--checkpoint=fast", "--write-recovery-conf", "--wal-method=fetch"]);
        run(backup.args(["--dbname", &self.primary().url("postgres"), "--pgdata"]).arg(&standby.folder));
        let own_port = format!("echo 'port = {}' >> postgresql.conf", standby.port);
        run(program("sh").args(["-ec", &own_port]).current_dir(&standby.folder));
        standby.control(&["start"]);
    }
}

/// An address that lists the servers at these ports.
pub fn address(ports: [u16; 2]) -> String {
    format!("postgres://postgres@127.0.0.1:{},127.0.0.1:{}/postgres", ports[0], ports[1])
}
