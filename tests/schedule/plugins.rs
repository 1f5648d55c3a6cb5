//! Real libraries in the plugin folder: the shipped ones, and those built from `plugins/` as a third party would.

use std::fs;

use crate::harness::libraries::{file, install, installed, with_libraries};
use crate::harness::site::{Site, assert_says, column, starting, text};

const PARIS: &str = "latitude: 48.86, longitude: 2.35, timezone: UTC";

/// `status` must have one short problem for the library, in these words.
#[track_caller]
fn assert_reported(site: &Site, library: &str, words: &[&str]) {
    let status = site.json_with(1, &["status"]);
    let problems = status["problems"].as_array().unwrap().iter().map(text);
    let [problem] = problems.filter(|problem| problem.contains(library)).collect::<Vec<_>>()[..] else {
        panic!("not one problem names {library}: {status}")
    };
    assert_says(problem, words);
    assert!(problem.len() < 300 && !problem.contains('\n'), "{problem}");
}

#[test]
fn several_libraries_work_side_by_side_whether_older_or_newer_than_the_host() {
    let site = with_libraries(&["sunrise_start", "older", "newer"]);
    site.apply("sunrise.yaml", &starting("sunrise_start", PARIS));
    site.apply("older.yaml", &starting("older_start", ""));
    site.apply("newer.yaml", &starting("newer_start", ""));
    assert_eq!(site.drain_at("2026-11-12T20:00:00Z"), 3);
    let started = ["sunrise", "older", "newer"].map(|workflow| site.started(workflow).concat());
    assert_eq!(started, ["06:54:39", "12:00:00", "18:00:00"].map(|time| format!("2026-11-12T{time}+00:00")));
    let plugins = site.rows(&["plugins"]);
    let sunrise = plugins.iter().find(|plugin| plugin["id"] == "sunrise_start").unwrap();
    assert!(text(&sunrise["source"]).ends_with(&file("sunrise_start")), "{sunrise}");
    site.ok(&["status"]);
}

#[test]
fn a_plugin_gets_the_shared_settings_with_no_code_of_its_own() {
    let site = with_libraries(&["older"]);
    site.apply("job.yaml", &starting("older_start", "timezone: Asia/Tokyo, slot_variable: day, on_missed: all"));
    site.drain_at("2026-11-13T12:00:00Z");
    assert_eq!(site.started("job"), ["2026-11-12T21:00:00+09:00", "2026-11-13T21:00:00+09:00"]);
    assert_eq!(site.instances("job")[0]["data"]["day"], "2026-11-13T21:00:00+09:00");
}

#[test]
fn a_field_of_its_own_wins_over_a_shared_setting() {
    let site = with_libraries(&["own_grace"]);
    site.apply("job.yaml", &starting("own_grace_start", "grace: 30"));
    assert_eq!(site.drain_at("2026-11-12T23:00:00Z"), 1);
    assert_eq!(site.started("job"), ["2026-11-12T00:30:00+00:00"]);
}

#[test]
fn declared_fields_give_hints_and_ranges() {
    let site = with_libraries(&["sunrise_start"]);
    site.write("job.yaml", starting("sunrise_start", "latitude: 95, longitud: 2"));
    assert_says(&site.refused(&["check", "job.yaml"]), &["job.yaml:4:", "from -89 to 89", "`longitude`"]);
}

#[test]
fn a_library_that_cannot_be_used_is_reported_and_stops_nothing() {
    let bad = [
        ("duplicate", "`scheduled_start`"),
        ("other_abi", "ABI 2.0.0"),
        ("wrong_layout", "rebuild"),
        ("no_plugin", "not a Downbeat plugin"),
    ];
    let site = with_libraries(&bad.map(|(library, _)| library));
    install(&site, "sunrise_start");
    let whole = fs::read(installed(&site, "sunrise_start")).unwrap();
    let cut = [("half", whole.len() / 2), ("header", 64), ("empty", 0)];
    for (library, length) in cut {
        fs::write(installed(&site, library), &whole[..length]).unwrap();
    }
    for (library, word) in bad.into_iter().chain(cut.map(|(library, _)| (library, "truncated"))) {
        assert_reported(&site, &file(library), &[word]);
    }
    site.apply("sunrise.yaml", &starting("sunrise_start", PARIS));
    site.apply("linked.yaml", &starting("scheduled_start", "first: '2026-11-13'"));
    assert_eq!(site.drain_at("2026-11-13T00:00:00Z"), 3);
}

#[test]
fn a_plugin_that_goes_wrong_in_a_drain_is_reported_and_stops_nothing() {
    for (library, word) in [("panicking", "the calendar ran out"), ("outside", "span")] {
        let site = with_libraries(&[library]);
        site.apply("job.yaml", &starting(&format!("{library}_start"), ""));
        assert_eq!(site.drain_at("2026-11-13T00:00:00Z"), 2);
        let drained = site.at("2027-02-10T00:00:00Z").call(&["drain"]);
        assert_says(&drained.stderr, &[&file(library), word]);
        assert_eq!((site.started("job").len(), site.started("healthy").len()), (1, 2), "{drained:?}");
        assert_reported(&site, &file(library), &["job", word]);
        assert_eq!(column(&site.rows(&["list"]), "id"), ["healthy", "job"]);
    }
}

#[test]
fn a_panic_while_parsing_refuses_the_file() {
    let site = with_libraries(&["panicking"]);
    site.write("job.yaml", starting("panicking_start", "in_parse: true"));
    assert_says(&site.refused(&["apply", "job.yaml"]), &["job.yaml:", &file("panicking"), "asked to panic in parse"]);
}

#[test]
fn a_missing_plugin_folder_is_reported() {
    let site = with_libraries(&[]);
    assert_says(&site.expect(1, &["status", "--plugins", "absent"]).stdout, &["absent"]);
}

/// Saves a workflow that is due each morning, takes its library away for two days, and brings it back.
fn assert_waits_for_its_library(library: &str, start_type: &str, config: &str, remedy: &str) {
    let site = with_libraries(&[library]);
    site.apply("job.yaml", &starting(start_type, &format!("{config}, on_missed: all")));
    fs::remove_file(installed(&site, library)).unwrap();
    assert_says(&site.refused(&["apply", "job.yaml"]), &[start_type, remedy]);
    assert_eq!(site.drain_at("2026-11-14T00:00:00Z"), 1);
    assert_reported(&site, start_type, &["job", remedy]);
    assert_says(&site.ok(&["list"]), &[start_type, "not in this build"]);
    install(&site, library);
    assert_eq!((site.drain_at("2026-11-14T00:01:00Z"), site.started("job").len()), (2, 2));
    site.ok(&["status"]);
}

#[test]
fn a_workflow_keeps_its_cursor_while_its_plugin_is_away() {
    assert_waits_for_its_library("sunrise_start", "sunrise_start", PARIS, "--plugins");
}

#[test]
#[cfg(not(feature = "cron"))]
fn without_its_feature_cron_comes_from_its_library() {
    assert_waits_for_its_library("downbeat_cron_start", "cron_start", "cron: '0 9 * * *'", "feature");
}

#[test]
#[cfg(feature = "cron")]
fn a_shipped_plugin_loads_as_a_library_and_yields_to_its_linked_twin() {
    let site = with_libraries(&["downbeat_cron_start"]);
    assert_reported(&site, &file("downbeat_cron_start"), &["`cron_start`", "taken"]);
    site.apply("job.yaml", &starting("cron_start", "cron: '0 9 * * *'"));
    assert_eq!(site.drain_at("2026-11-12T09:00:00Z"), 1);
}

/// `check` names the keys that it accepts when it meets another.
#[test]
fn the_schema_has_the_keys_that_check_accepts_also_of_a_librarys_type() {
    let site = with_libraries(&["sunrise_start"]);
    let schema = site.json(&["schema"]);
    let assert_same = |source: String, part: &serde_json::Value| {
        site.write("probe.yaml", &source);
        let findings = site.json_with(1, &["check", "probe.yaml"])["findings"].take();
        let unknown = findings.as_array().unwrap().iter().find(|it| it["message"] == "unknown key `zzzzzz`").unwrap();
        let listed = text(&unknown["help"]).split_once("accepted here:").map_or("", |(_, keys)| keys);
        let accepted: std::collections::BTreeSet<_> = listed.split('`').skip(1).step_by(2).collect();
        assert_eq!(accepted, part["properties"].as_object().unwrap().keys().map(String::as_str).collect(), "{source}");
    };
    let node = &schema["properties"]["nodes"]["additionalProperties"];
    assert_same(format!("zzzzzz: 1\n{}", starting("start", "")), &schema);
    assert_same("nodes: {n: {type: start, zzzzzz: 1}}".into(), node);
    assert!(node["properties"]["type"]["enum"].as_array().unwrap().contains(&"sunrise_start".into()));
    for rule in node["allOf"].as_array().unwrap() {
        assert_same(
            starting(text(&rule["if"]["properties"]["type"]["const"]), "zzzzzz: 1"),
            &rule["then"]["properties"]["config"],
        );
    }
}

#[test]
fn a_rebuild_of_the_same_size_has_its_next_slots_worked_out_again() {
    let site = Site::on_sqlite().with_env("DOWNBEAT_PLUGINS", "plugins");
    site.write("plugins/README.txt", "");
    install(&site, "outside");
    site.at("2026-11-12T12:00Z").apply("job.yaml", &starting("outside_start", ""));
    // As if the earlier build had given a later slot.
    let store = rusqlite::Connection::open(site.path("site.db")).unwrap();
    store.execute("UPDATE triggers SET due_at = 2 * due_at", []).unwrap();
    assert_eq!(site.drain_at("2026-11-13T12:00Z"), 0);

    let mut library = fs::read(installed(&site, "outside")).unwrap();
    let label = library.windows(10).position(|bytes| bytes == b"overshoots").unwrap();
    library[label] = b'O';
    fs::write(installed(&site, "outside"), library).unwrap();
    assert_eq!(site.drain_at("2026-11-13T12:00Z"), 1);
}
