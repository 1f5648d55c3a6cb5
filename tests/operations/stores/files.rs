//! Who can use an SQLite store and the files beside it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::site::{Ended, Site, assert_says, column, starting};

const BESIDE: [&str; 5] = ["site.db", "site.db-wal", "site.db-shm", "site.db-locks", "site.db-locks/drain"];
const NOBODY: u32 = 65_534;

fn mode(site: &Site, name: &str) -> u32 {
    site.path(name).metadata().unwrap().mode() & 0o777
}

fn set_mode(site: &Site, name: &str, mode: u32) {
    fs::set_permissions(site.path(name), Permissions::from_mode(mode)).unwrap();
}

fn modes_while_running(site: &Site) -> [u32; 5] {
    site.ok(&["drain"]);
    let server = site.spawn(&["run"]);
    server.wait_for_log("Ctrl-C stops");
    BESIDE.map(|name| mode(site, name))
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// As an ordinary user, since no mode stops root.
fn call_unprivileged(site: &Site, args: &[&str]) -> Ended {
    let mut command = site.command(args);
    if is_root() {
        // That user may be unable to reach the checkout.
        let binary = site.path("downbeat");
        if !binary.exists() && fs::hard_link(command.get_program(), &binary).is_err() {
            fs::copy(command.get_program(), &binary).unwrap();
        }
        command = Command::new(binary);
        command.args(args).env_clear().env("DOWNBEAT_STORE", "site.db").current_dir(site.path(""));
        command.uid(NOBODY).gid(NOBODY);
        chown(site.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let mut process = site.launch(command);
    Ended { status: process.wait().code(), stdout: process.stdout(), stderr: process.stderr() }
}

#[track_caller]
fn unprivileged(site: &Site, status: i32, args: &[&str]) -> String {
    let ended = call_unprivileged(site, args);
    assert_eq!(ended.status, Some(status), "{args:?}: {ended:?}");
    ended.stdout + &ended.stderr
}

#[test]
fn a_new_store_and_a_copy_are_for_their_owner_alone() {
    let site = Site::on_sqlite();
    assert_eq!(modes_while_running(&site), [0o600, 0o600, 0o600, 0o700, 0o600]);
    std::os::unix::fs::symlink("linked.db", site.path("link.db")).unwrap();
    for name in ["copy.db", "link.db"] {
        site.ok(&["copy", "--to", name]);
        assert_eq!(mode(&site, name), 0o600);
    }
}

#[test]
fn a_store_keeps_the_mode_that_it_was_given_and_the_files_beside_it_follow() {
    let site = Site::on_sqlite();
    site.ok(&["config", "versioning", "manual"]);
    set_mode(&site, "site.db", 0o660);
    assert_eq!(modes_while_running(&site), [0o660, 0o660, 0o660, 0o770, 0o660]);
}

#[test]
fn the_file_that_is_in_the_way_is_named() {
    let site = Site::on_sqlite();
    unprivileged(&site, 0, &["drain"]);
    set_mode(&site, "site.db-locks", 0o500);
    assert_says(&unprivileged(&site, 1, &["run"]), &["site.db-locks cannot be written", "mode 500", "chown"]);
    set_mode(&site, "site.db-locks", 0o700);
    set_mode(&site, "site.db", 0o000);
    assert_says(&unprivileged(&site, 1, &["list"]), &["site.db cannot be read", "belongs to user"]);
}

#[test]
#[ignore = "needs root, or sudo"]
fn a_drain_as_root_does_not_shut_out_the_stores_owner() {
    let site = Site::on_sqlite();
    unprivileged(&site, 0, &["config", "versioning", "manual"]);
    let mut as_root = Command::new(if is_root() { "env" } else { "sudo" });
    as_root.arg(env!("CARGO_BIN_EXE_downbeat")).arg("drain").arg("--store").arg(site.path("site.db"));
    assert!(site.launch(as_root).wait().success());
    let owner = |name| site.path(name).metadata().unwrap().uid();
    assert_eq!(["site.db-locks", "site.db-locks/drain"].map(owner), [owner("site.db"); 2]);
    unprivileged(&site, 0, &["drain"]);
}

#[test]
fn a_backup_is_read_and_restored_from_a_folder_that_cannot_be_written() {
    let site = Site::on_sqlite();
    fs::create_dir(site.path("kept")).unwrap();
    let older = rusqlite::Connection::open(site.path("kept/older.db")).unwrap();
    older.execute_batch(concat!(include_str!("format-1.sql"), "; PRAGMA journal_mode = WAL")).unwrap();
    drop(older);
    // While a connection is open, what is written stays in the log, and is copied with it.
    site.ok(&["config", "versioning", "manual"]);
    let holder = rusqlite::Connection::open(site.path("site.db")).unwrap();
    holder.execute_batch("PRAGMA user_version").unwrap();
    site.apply("report.yaml", &starting("start", ""));
    site.ok(&["copy", "--to", "kept/a copy?.db"]);
    for (name, suffixes) in [("logged.db", &["", "-wal"][..]), ("whole.db", &["", "-wal", "-shm"])] {
        for suffix in suffixes {
            fs::copy(site.path(&format!("site.db{suffix}")), site.path(&format!("kept/{name}{suffix}"))).unwrap();
        }
    }
    for file in site.path("kept").read_dir().unwrap() {
        fs::set_permissions(file.unwrap().path(), Permissions::from_mode(0o444)).unwrap();
    }
    set_mode(&site, "kept", 0o555);

    for name in ["older.db", "a copy?.db", "logged.db", "whole.db"] {
        let backup = format!("kept/{name}");
        for command in [&["list"][..], &["versions", "report"], &["config"], &["instances"], &["key", "list"]] {
            unprivileged(&site, 0, &[&["--store", &backup], command].concat());
        }
        assert_says(&unprivileged(&site, 1, &["--store", &backup, "pause"]), &[name, "cannot be written"]);
        unprivileged(&site, 0, &["--store", &backup, "copy", "--to", name]);
        assert!(column(&site.rows(&["--store", name, "list"]), "id").contains(&"report"), "{name}");
    }
    set_mode(&site, "kept", 0o755);
}

#[test]
fn after_a_clean_end_the_file_alone_is_the_whole_store() {
    let site = Site::on_sqlite();
    let instances_in_the_file = || {
        let moved = Site::on_sqlite();
        fs::copy(site.path("site.db"), moved.path("site.db")).unwrap();
        moved.instances("report").len()
    };
    site.apply("report.yaml", &starting("start", ""));
    site.ok(&["start", "report"]);
    assert_eq!(instances_in_the_file(), 1);

    site.write("watched/other.yaml", starting("start", ""));
    for instances in 2..6 {
        let mut server = site.spawn(&["run", "watched", "--listen", "127.0.0.1:0"]);
        server.wait_for_log("Ctrl-C stops");
        site.ok(&["start", "report"]);
        server.stop();
        assert_eq!(instances_in_the_file(), instances);
    }
}
