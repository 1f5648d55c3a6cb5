//! A throwaway PostgreSQL cluster on loopback. The store's own tests use this file too.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Cluster {
    pub folder: PathBuf,
    pub port: u16,
    /// It stops the server and removes its folder when its stdin closes, however the tests end.
    guardian: Child,
}

/// As `nobody` for root, whom the server refuses.
pub fn program(name: &str) -> Command {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let installed = || versions.map(|version| version.path().join("bin")).collect();
    let folders: Vec<PathBuf> = std::env::var_os("PG_BIN").map_or_else(installed, |folder| vec![folder.into()]);
    let found = folders.iter().map(|folder| folder.join(name)).filter(|path| path.exists()).max();
    let mut command = Command::new(found.unwrap_or(name.into()));
    if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
        command.uid(65_534).gid(65_534);
    }
    command.current_dir("/").env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command
}

#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL's programs are installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

impl Cluster {
    /// The folder is the server's own, so a file made by its shell may hold a key.
    pub fn start(setup: &str, settings: &str) -> Self {
        let folder = PathBuf::from(run(program("mktemp").arg("-d")));
        let stop = r#"read _; "$1" stop --mode immediate --pgdata "$2"; rm -rf "$2""#;
        let mut guardian = program("sh");
        guardian.args(["-c", stop, "sh"]).arg(program("pg_ctl").get_program()).arg(&folder).process_group(0);
        let guardian = guardian.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        run(program("initdb")
            .args(["--no-sync", "-U", "postgres", "-E", "UTF8", "--locale", "C", "-A", "trust"])
            .arg(&folder));
        run(program("sh").args(["-ec", setup]).current_dir(&folder));
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // No test cuts the power, so nothing has to reach the disk.
        let ours = format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off");
        let mut file = std::fs::File::options().append(true).open(folder.join("postgresql.conf")).unwrap();
        writeln!(file, "{ours}\nmax_connections = 300\n{settings}").unwrap();
        let cluster = Self { folder, port, guardian };
        cluster.control(&["start"]);
        cluster
    }

    /// Gives `pg_ctl` these words, and waits for it.
    pub fn control(&self, words: &[&str]) {
        run(program("pg_ctl").args(words).arg("--pgdata").arg(&self.folder).arg("--log").arg(self.folder.join("log")));
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }

    pub fn sql(&self, database: &str, sql: &str) -> String {
        run(program("psql").args(["-qAtXc", sql, &self.url(database)]))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.guardian.wait();
    }
}
