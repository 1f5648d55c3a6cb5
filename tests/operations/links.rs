//! `run` follows files that it reaches through links.

use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::progress::lines_of;
use crate::harness::site::{Site, eventually, running, starting};

/// Makes a link or swaps it in one step, as a deploy does.
fn point(site: &Site, link: &str, target: &str) {
    symlink(site.path(target), site.path(".new")).unwrap();
    fs::rename(site.path(".new"), site.path(link)).unwrap();
}

#[test]
fn run_inside_a_current_link_follows_it_to_the_next_release() {
    let site = Site::new();
    let job = starting("interval_start", "every: 1s") + &running("work", "cat ../name >> ../../../ran");
    for release in ["one", "two"] {
        site.write(&format!("releases/{release}/flows/job.yaml"), &job);
        site.write(&format!("releases/{release}/name"), format!("{release}\n"));
    }
    site.write("releases/two/flows/added.yaml", "nodes: {go: {type: start}}");
    point(&site, "current", "releases/one");
    let mut command = site.command(&["run", "flows"]);
    command.current_dir(site.path("current")).env("PWD", site.path("current"));
    let process = site.launch(command);
    assert_eq!(lines_of(&site, "ran", 1)[0], "one");

    point(&site, "current", "releases/two");
    process.wait_for_log("added: saved version 1");
    eventually("the step runs in the new release", || site.read("ran").contains("two").then_some(()));
    assert_eq!(site.rows(&["versions", "job"]).len(), 1);
}

#[test]
fn a_pwd_that_names_another_folder_is_not_believed() {
    let site = Site::new();
    site.write("flows/here.yaml", "nodes: {go: {type: start}}");
    site.write("stale/flows/elsewhere.yaml", "nodes: {go: {type: start}}");
    let mut command = site.command(&["run", "flows"]);
    command.env("PWD", site.path("stale"));
    site.launch(command).wait_for_log("here: loaded");
    assert_eq!(crate::harness::site::column(&site.rows(&["list"]), "id"), ["here"]);
}

/// The folder is so slow to scan that the scan which would find all of this is minutes away.
#[test]
fn a_change_behind_a_link_is_seen_in_a_large_folder() {
    let site = Site::new();
    for number in 0..20_000 {
        fs::create_dir_all(site.path(&format!("flows/data/{}", number / 100))).unwrap();
        fs::File::create(site.path(&format!("flows/data/{}/{number}.txt", number / 100))).unwrap();
    }
    let write = |file: &str, label: &str| site.write(file, format!("label: {label}\nnodes: {{go: {{type: start}}}}"));
    let is_seen = |label: &str| {
        eventually(&format!("`{label}` is applied"), || {
            site.rows(&["list"]).into_iter().find(|it| it["label"] == label)
        })
    };
    write("shared/soft.yaml", "First");
    write("shared/hard.yaml", "First");
    point(&site, "flows/soft.yaml", "shared/soft.yaml");
    point(&site, "flows/late.yaml", "shared/late.yaml");
    fs::hard_link(site.path("shared/hard.yaml"), site.path("flows/hard.yaml")).unwrap();
    let process = site.spawn(&["run", "flows"]);
    process.wait_for_log("watching");
    for name in ["soft", "hard", "late"] {
        write(&format!("shared/{name}.yaml"), name);
        is_seen(name);
    }

    write("one/team.yaml", "Linked");
    write("two/team.yaml", "Swapped");
    point(&site, "current", "one");
    symlink(site.path("current"), site.path("flows/team")).unwrap();
    is_seen("Linked");
    point(&site, "current", "two");
    is_seen("Swapped");
    write("two/team.yaml", "Edited");
    is_seen("Edited");
}
