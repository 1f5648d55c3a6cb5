//! A scratch folder with its own store, and the binary run in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::client;
use super::postgres::Database;

/// It only ends a test that hangs. Beside two other jobs on two cores, a storm of events takes over a minute.
const PATIENCE: Duration = Duration::from_secs(240);

/// Makes [`Site::new`] send its commands through a server, unless they hold the clock.
pub const REMOTE_SWITCH: &str = "DOWNBEAT_TEST_THROUGH_A_SERVER";

/// Names a binary to test in place of the one that Cargo has built, such as a release build.
const OTHER_BINARY: &str = "DOWNBEAT_TEST_BINARY";

pub struct Site {
    /// `Some` if its commands go through a server, which the first of them starts. It ends before the folder goes.
    remote: Option<OnceLock<Remote>>,
    folder: TempDir,
    database: Option<Database>,
    now: Mutex<Option<String>>,
    env: Vec<(String, String)>,
    logs: AtomicUsize,
}

struct Remote {
    _process: Process,
    url: String,
    key: String,
    client: Client,
}

/// What a command left when it ended.
#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    /// On SQLite, unless the suite is being run on PostgreSQL.
    pub fn new() -> Self {
        let remote = std::env::var_os(REMOTE_SWITCH).map(|_| OnceLock::new());
        Self { remote, database: super::postgres::is_asked_for().then(Database::new), ..Self::on_sqlite() }
    }

    pub fn through_a_server(self) -> Self {
        Self { remote: Some(OnceLock::new()), ..self }
    }

    /// For a test that looks at the file `site.db`.
    pub fn on_sqlite() -> Self {
        let (now, env, logs) = Default::default();
        Self { remote: None, folder: TempDir::new().unwrap(), database: None, now, env, logs }
    }

    /// Sets a variable for every command.
    pub fn with_env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Holds the clock of the commands that follow.
    pub fn at(&self, now: &str) -> &Self {
        *self.now.lock().unwrap() = Some(now.into());
        self
    }

    pub fn on_the_real_clock(self) -> Self {
        Self { now: Mutex::default(), ..self }
    }

    /// Leaves it in place when the test ends.
    pub fn keep_folder(&mut self) -> &Path {
        self.folder.disable_cleanup(true);
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into()
    }

    /// The binary, on a machine whose zone is never the site's, and with no proxy between it and a test's server.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.local_command(args);
        if let Some(remote) = &self.remote
            && self.now.lock().unwrap().is_none()
        {
            let Remote { url, key, .. } = remote.get_or_init(|| self.start_server());
            command.env("DOWNBEAT_SERVER", url).env("DOWNBEAT_KEY", key);
        }
        command
    }

    fn start_server(&self) -> Remote {
        let key = self.local_command(&["key", "create", "--role", "admin", "--label", "remote"]).output().unwrap();
        let process = self.launch(self.local_command(&["run", "--listen", "127.0.0.1:0"]));
        let key = String::from_utf8(key.stdout).unwrap();
        Remote { url: process.url(), _process: process, key, client: client::new() }
    }

    fn local_command(&self, args: &[&str]) -> Command {
        let binary = std::env::var_os(OTHER_BINARY).unwrap_or(env!("CARGO_BIN_EXE_downbeat").into());
        let mut command = Command::new(binary);
        command.current_dir(self.folder.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("TZ", "Australia/Sydney");
        let store = self.database.as_ref().map_or_else(|| self.path("site.db"), |database| database.url().into());
        command.env("DOWNBEAT_STORE", store).envs(self.env.iter().cloned());
        command.args(self.now.lock().unwrap().iter().flat_map(|now| ["--now", now])).args(args);
        command
    }

    pub fn call(&self, args: &[&str]) -> Ended {
        let mut process = self.spawn(args);
        let status = process.wait().code();
        Ended { status, stdout: process.stdout(), stderr: process.stderr() }
    }

    #[track_caller]
    pub fn expect(&self, status: i32, args: &[&str]) -> Ended {
        let ended = self.call(args);
        assert_eq!(ended.status, Some(status), "{args:?}\n{}{}", ended.stdout, ended.stderr);
        ended
    }

    /// Gives the stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.expect(0, args).stdout
    }

    /// Gives the stderr of a command that must be refused.
    #[track_caller]
    pub fn refused(&self, args: &[&str]) -> String {
        self.expect(1, args).stderr
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.json_with(0, args)
    }

    #[track_caller]
    pub fn json_with(&self, status: i32, args: &[&str]) -> Value {
        let stdout = self.expect(status, &[&["--json"], args].concat()).stdout;
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{args:?}: {error}\n{stdout}"))
    }

    #[track_caller]
    pub fn rows(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.json(args)).unwrap()
    }

    /// Writes a file and applies it.
    #[track_caller]
    pub fn apply(&self, name: &str, source: &str) {
        self.write(name, source);
        self.ok(&["apply", name]);
    }

    /// All instances of a workflow, newest first.
    #[track_caller]
    pub fn instances(&self, workflow: &str) -> Vec<Value> {
        self.rows(&["instances", workflow, "--limit", "0"])
    }

    /// An instance with its steps. If the site has a server, that is asked directly, which is far quicker than a command.
    #[track_caller]
    pub fn show(&self, id: &Value) -> Value {
        let Some(Remote { url, key, client, .. }) = self.remote.as_ref().and_then(OnceLock::get) else {
            return self.json(&["show", &id.to_string()]);
        };
        let answer = client.get(format!("{url}/api/v1/instances/{id}")).bearer_auth(key.trim()).send().unwrap();
        let status = answer.status();
        let instance: Value = answer.json().unwrap();
        assert_eq!(status, 200, "{instance}");
        instance
    }

    /// The slots of a workflow's instances, oldest first.
    #[track_caller]
    pub fn started(&self, workflow: &str) -> Vec<String> {
        let instances = self.instances(workflow);
        instances.iter().rev().filter_map(|instance| instance["slot"].as_str().map(String::from)).collect()
    }

    /// A workflow's ledger, oldest first, each row as its outcome and cause: `missed superseded`.
    #[track_caller]
    pub fn ledger(&self, workflow: &str) -> Vec<String> {
        let rows = self.rows(&["slots", workflow, "--limit", "0"]);
        rows.iter().rev().map(|row| format!("{} {}", text(&row["outcome"]), text(&row["cause"]))).collect()
    }

    /// Drains at that time, and gives how many slots started.
    #[track_caller]
    pub fn drain_at(&self, now: &str) -> u64 {
        self.at(now).json(&["drain"])["started"].as_u64().unwrap()
    }

    /// Runs SQL on the store, behind Downbeat's back.
    pub fn tamper(&self, sql: &str) {
        match &self.database {
            Some(database) => {
                _ = super::postgres::SHARED.sql(&database.name, &format!("SET search_path TO downbeat; {sql}"))
            }
            None => rusqlite::Connection::open(self.path("site.db")).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// What `status` reports, a problem a line.
    pub fn problems(&self) -> String {
        let health: Value = serde_json::from_str(&self.call(&["--json", "status"]).stdout).unwrap();
        health["problems"].as_array().unwrap().iter().map(|problem| format!("{}\n", text(problem))).collect()
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        self.launch(self.command(args))
    }

    pub fn launch(&self, mut command: Command) -> Process {
        let number = self.logs.fetch_add(1, Ordering::Relaxed);
        fs::create_dir_all(self.path(".logs")).unwrap();
        let [stdout, stderr] = ["out", "err"].map(|stream| self.path(&format!(".logs/{number}.{stream}")));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Process { child: command.spawn().unwrap(), stdout, stderr }
    }
}

/// A running binary. It is killed when it is dropped.
pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let is_there = poll(|| self.stderr().contains(text).then_some(()));
        assert!(is_there.is_some(), "the log never said `{text}`:\n{}", self.stderr());
    }

    /// Waits until it listens.
    #[track_caller]
    pub fn url(&self) -> String {
        self.wait_for_log("listening on");
        let address = |line: &str| Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned());
        self.stderr().lines().find_map(address).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        let status = poll(|| self.child.try_wait().unwrap());
        status.unwrap_or_else(|| panic!("the process did not end:\n{}", self.stderr()))
    }

    /// Sends SIGTERM, and expects a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait().code(), Some(0), "{}", self.stderr());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The root of the checkout.
pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A workflow of one start node, to which more nodes can be appended.
pub fn starting(start_type: &str, config: &str) -> String {
    format!("nodes:\n  n_start:\n    type: {start_type}\n    config: {{{config}}}\n")
}

/// A node to append, which runs shell text that has no `'`.
pub fn running(id: &str, shell: &str) -> String {
    format!("  {id}:\n    type: command\n    config: {{run: '{shell}'}}\n")
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each row.
#[track_caller]
pub fn column<'a>(rows: &'a [Value], field: &str) -> Vec<&'a str> {
    rows.iter().map(|row| text(&row[field])).collect()
}

#[track_caller]
pub fn assert_says(said: &str, parts: &[&str]) {
    for part in parts {
        assert!(said.contains(part), "`{part}` is not in:\n{said}");
    }
}

/// Waits until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(probe).unwrap_or_else(|| panic!("gave up waiting until {what}"))
}

/// `None` if `probe` gives nothing in time.
pub fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    None
}
