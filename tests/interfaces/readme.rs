//! The README's first command does what the README says.

use crate::harness::site::{Site, eventually, project};

#[test]
fn the_first_command_runs_a_workflow_and_a_restart_loses_no_slot() {
    let readme = std::fs::read_to_string(project().join("README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let (args, site): (Vec<_>, _) = (command.split(' ').collect(), Site::new());
    site.write(args[1], std::fs::read(project().join(args[1])).unwrap());

    let mut run = site.spawn(&args);
    run.wait_for_log("completed");
    run.stop();
    let slots = || site.started("hello").into_iter().map(|slot| chrono::DateTime::parse_from_rfc3339(&slot).unwrap());
    let (before, every) = (slots().count(), chrono::TimeDelta::seconds(3));
    let second_missed = slots().next_back().unwrap() + every * 2;
    eventually("two slots have passed", || (chrono::Utc::now() > second_missed).then_some(()));

    let _run = site.spawn(&args);
    eventually("both have started", || (slots().count() >= before + 2).then_some(()));
    let slots: Vec<_> = slots().collect();
    assert!(slots.windows(2).all(|pair| pair[1] - pair[0] == every), "{slots:?}");
}
