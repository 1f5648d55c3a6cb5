//! Working days, bounds and jitter, from the file to the ledger.

use std::collections::BTreeSet;

use chrono::{Datelike, Days, NaiveDate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::libraries;
use crate::harness::served::Served;
use crate::harness::site::{Site, assert_says, column, starting, text};

const HOLIDAYS: &str = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nBEGIN:VEVENT\r\nSUMMARY:New Year\r\n\
                        DTSTART;VALUE=DATE:20270101\r\nDTEND;VALUE=DATE:20270102\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n";

fn monthly(more: &str) -> String {
    starting("scheduled_start", &format!("first: '2026-01-01T06:00', repeat: P1M, timezone: Europe/Paris, {more}"))
}

fn next(site: &Site, source: &str) -> Vec<String> {
    site.write("next.yaml", source);
    let slots = site.rows(&["next", "next.yaml", "--after", "2026-12-02", "--count", "2", "--timezone", "UTC"]);
    column(&slots, "slot").iter().map(|slot| slot[..16].into()).collect()
}

#[test]
fn a_slot_on_a_day_off_is_skipped_or_moved_within_its_bounds() {
    let site = Site::new();
    site.write("days.ics", format!("\u{feff}{HOLIDAYS}"));
    for (more, wanted) in [
        ("working_days: {except: [2027-01-01], otherwise: next}", &["2027-01-04T06:00", "2027-02-01T06:00"][..]),
        ("working_days: {holidays: days.ics, otherwise: Previous}", &["2026-12-31T06:00", "2027-02-01T06:00"]),
        ("working_days: {except: 2026-12-24..2027-02-01}", &["2027-03-01T06:00", "2027-04-01T06:00"]),
        (
            "working_days: {except: [{from: 2027-01-01, to: 2027-01-05}], otherwise: next}, until: 2027-01-01",
            &["2027-01-06T06:00"],
        ),
        ("working_days: {weekdays: [Sat-Mon]}, from: '2027/02/01 06:01'", &["2027-03-01T06:00", "2027-05-01T06:00"]),
        ("from: '2027-02-01T05:00Z', until: '2027-03-01T05:59'", &["2027-02-01T06:00"]),
    ] {
        assert_eq!(next(&site, &monthly(more)), wanted, "{more}");
    }
}

#[test]
fn a_calendar_that_cannot_be_meant_is_refused_and_one_that_has_run_out_is_warned_of() {
    let site = Site::new();
    site.write("days.ics", HOLIDAYS);
    let yearly = HOLIDAYS.replace("SUMMARY:New Year", "RRULE:FREQ=YEARLY\r\nDESCRIPTION:Observance");
    site.write("mixed.ics", yearly + &HOLIDAYS.replace("2027", "2026"));
    site.write("page.ics", "<html>Sign in</html>");
    for (more, status, said) in [
        ("working_days: {holidays: days.ics}", 0, "has run out: its last day is 2027-01-01"),
        ("working_days: {holidays: [mixed.ics]}", 0, "its last day, repeats apart, is 2026-01-01"),
        ("working_days: {holidays: [days.ics, mixed.ics]}", 0, "days off of observances"),
        ("working_days: ", 1, "has no value"),
        ("working_days: {holidays: absent.ics}", 1, "`absent.ics` cannot be read"),
        ("working_days: {holidays: page.ics}", 1, "is not iCalendar"),
        ("working_days: {except: [01/02/2027]}", 1, "such as `2027-01-01`"),
        ("working_days: {weekdays: []}", 1, "at least one day"),
        ("working_days: {except: 2027-01-01..2029-01-01, otherwise: next}", 1, "days off in a row"),
        ("from: 2028-01-02, until: 2028-01-01", 1, "earlier than `from`"),
        ("overlap: que", 1, "`queue-one`"),
    ] {
        site.write("job.yaml", monthly(more));
        assert_says(
            &site.at("2027-06-01T00:00Z").expect(status, &["check", "job.yaml"]).stderr,
            &["job.yaml:4:", said],
        );
    }
}

#[test]
fn editing_the_calendar_cannot_run_a_moved_slot_again() {
    for (edit, ledger) in [
        ("", &["started due"][..]),
        ("working_days: {except: 2027-01-01, otherwise: next}", &["started due", "skipped spent"]),
    ] {
        let site = Site::new();
        site.at("2026-12-20T00:00Z")
            .apply("job.yaml", &monthly("working_days: {except: 2027-01-01, otherwise: previous}"));
        assert_eq!(site.drain_at("2026-12-31T06:00Z"), 1);
        assert_says(text(&site.rows(&["slots", "job"])[0]["reason"]), &["moved 2027-01-01T06:00:00+01:00"]);
        site.apply("job.yaml", &monthly(edit));
        assert_eq!([site.drain_at("2027-01-01T06:00Z"), site.drain_at("2027-01-04T06:00Z")], [0, 0]);
        assert_eq!(site.ledger("job"), ledger);
        assert_eq!(site.drain_at("2027-02-01T06:00Z"), 1);
    }
}

#[test]
fn a_slot_that_an_edit_moves_into_the_past_is_in_the_ledger_and_can_be_backfilled() {
    for (before, now, after, slot) in [
        ("weekdays: mon-sun", "2026-12-31T10:00Z", "except: 2027-01-01, otherwise: previous", "2026-12-31"),
        ("except: 2027-01-01, otherwise: next", "2027-01-04T01:00Z", "otherwise: next", "2027-01-01"),
    ] {
        let site = Site::new();
        site.at("2026-12-20T00:00Z").apply("job.yaml", &monthly(&format!("working_days: {{{before}}}")));
        site.write("job.yaml", monthly(&format!("working_days: {{{after}}}")));
        assert_says(&site.at(now).expect(0, &["apply", "job.yaml"]).stderr, &[slot, "a backfill can start it"]);
        assert_eq!((site.drain_at("2027-01-05T00:00Z"), site.ledger("job")), (0, vec!["missed overtaken".into()]));
        assert_says(&site.ok(&["why", "job", "2027-01-01"]), &["was missed: a change of the working days"]);
        assert_says(&site.ok(&["backfill", "job", "--from", slot, "--to", slot]), &["1 completed"]);
    }
}

#[test]
fn status_tells_of_a_holiday_file_that_has_run_out_while_its_workflow_is_enabled() {
    let site = Site::new();
    site.write("days.ics", HOLIDAYS);
    site.at("2027-01-01T12:00Z").apply("job.yaml", &monthly("working_days: {holidays: days.ics}"));
    site.ok(&["status"]);
    assert_says(&site.at("2027-01-02T12:00Z").expect(1, &["status"]).stdout, &["`job` has run out"]);
    site.ok(&["disable", "job"]);
    site.ok(&["status"]);
}

#[test]
fn a_new_holiday_file_loses_no_slot_that_is_due_and_brings_back_none_that_it_skipped() {
    let (site, days) = (Site::new(), "working_days: {holidays: days.ics, weekdays: mon-sun}");
    site.write("days.ics", HOLIDAYS);
    let daily =
        starting("scheduled_start", &format!("first: '2026-01-01T06:00Z', repeat: P1D, on_missed: all, {days}"));
    site.at("2026-12-31T12:00Z").apply("job.yaml", &daily);
    assert_says(&site.at("2027-01-03T12:00Z").ok(&["list"]), &["its holiday file has run out"]);
    site.write("days.ics", HOLIDAYS.replace("2027", "2028"));
    site.ok(&["apply", "job.yaml"]);
    site.drain_at("2027-01-03T12:00Z");
    assert_eq!(site.started("job"), ["2027-01-02T06:00:00+00:00", "2027-01-03T06:00:00+00:00"]);
}

#[test]
fn a_clock_change_that_would_double_a_moved_slot_is_warned_of() {
    let site = Site::new();
    for (more, is_warned) in [("on_gap: shift", true), ("on_gap: skip", false)] {
        let config = "first: '2027-01-01T02:30', repeat: P1D, timezone: Europe/Paris, working_days: {otherwise: next}";
        site.write("job.yaml", starting("scheduled_start", &format!("{config}, {more}")));
        let said = site.at("2027-01-01T00:00Z").expect(0, &["check", "job.yaml"]).stderr;
        assert_eq!(said.contains("both 2027-03-29T02:30:00+02:00 and 2027-03-29T03:30:00+02:00"), is_warned, "{said}");
    }
}

/// Nuuk skips from 23:00 on that Saturday to midnight.
#[test]
fn a_slot_that_is_pushed_onto_a_day_off_holds_up_no_drain() {
    let (site, days) = (Site::new(), "working_days: {weekdays: mon-sat, except: 2025-03-28, otherwise: next}");
    let config = format!("first: '2025-03-01', repeat: PT1H, timezone: America/Nuuk, on_missed: all, {days}");
    site.at("2025-03-29T12:30Z").apply("job.yaml", &starting("scheduled_start", &config));
    site.drain_at("2025-03-31T01:30Z");
    assert!(site.started("job").ends_with(&["2025-03-30T00:00:00-01:00".into(), "2025-03-31T00:00:00-01:00".into()]));
}

#[test]
fn holidays_are_stored_with_the_version_and_run_follows_their_file() {
    let site = Site::new();
    site.write("days.ics", HOLIDAYS);
    site.apply("job.yaml", &monthly("working_days: {holidays: days.ics}"));
    let first = || text(&site.rows(&["next", "job", "--after", "2026-12-02"])[0]["slot"])[..10].to_owned();
    std::fs::remove_file(site.path("days.ics")).unwrap();
    assert_eq!(first(), "2027-02-01");
    site.write("days.ics", HOLIDAYS);
    let process = site.spawn(&["run", "job.yaml"]);
    process.wait_for_log("watching job.yaml");
    site.write("days.ics", HOLIDAYS.replace("202701", "202705"));
    process.wait_for_log("saved version 2");
    assert_eq!(first(), "2027-01-01");
}

#[test]
fn a_new_holiday_file_undoes_no_edit_and_no_disable() {
    let site = Site::new();
    let source = format!("enabled: true\n{}", monthly("working_days: {holidays: days.ics}"));
    site.write("days.ics", HOLIDAYS);
    site.write("job.yaml", &source);
    let served = Served::of(site, &["job.yaml"]);
    let site = &served.site;
    served.process.wait_for_log("watching job.yaml");
    let edit = serde_json::json!({"source": format!("label: Edited\n{source}"), "base_version": 1});
    assert_eq!(served.call("PUT /api/v1/workflows/job", &served.key("admin"), Some(edit)).0, 200);
    site.ok(&["disable", "job"]);
    site.write("days.ics", HOLIDAYS.replace("202701", "202705"));
    served.process.wait_for_log("saved version 3");
    let workflow = &site.rows(&["list"])[0];
    assert!(workflow["label"] == "Edited" && workflow["enabled"] == false, "{workflow}");
    assert!(text(&site.rows(&["next", "job", "--after", "2026-12-02"])[0]["slot"]).starts_with("2027-01-01"));
}

#[test]
fn workflows_that_name_one_holiday_file_share_its_days_in_the_store() {
    let site = Site::on_sqlite();
    let event = |day: u64| {
        let date = NaiveDate::from_ymd_opt(2027, 1, 1).unwrap() + Days::new(2 * day);
        format!("BEGIN:VEVENT\nUID:{day}\nDTSTART;VALUE=DATE:{}\nEND:VEVENT\n", date.format("%Y%m%d"))
    };
    site.write("days.ics", format!("BEGIN:VCALENDAR\n{}END:VCALENDAR\n", (0..500).map(event).collect::<String>()));
    for day in 1..=3 {
        let days = format!("working_days: {{holidays: days.ics, except: 2027-0{day}-01}}");
        site.at("2026-12-02T00:00Z").apply(&format!("job{day}.yaml"), &monthly(&days));
    }
    let store = rusqlite::Connection::open(site.path("site.db")).unwrap();
    let number = |sql| store.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(number("SELECT COUNT(*) FROM holidays"), 1);
    assert!(number("SELECT MAX(LENGTH(definition)) FROM versions") < 1000);
    // 1 January is a holiday, and 1 February is one workflow's own day off.
    assert_eq!([site.drain_at("2027-01-01T23:00Z"), site.drain_at("2027-02-01T23:00Z")], [0, 2]);
}

#[test]
fn the_list_says_when_a_schedule_has_ended() {
    let site = Site::new();
    site.at("2026-12-20T00:00Z").apply("job.yaml", &monthly("until: 2027-01-01"));
    assert_eq!(site.drain_at("2027-03-01T00:00Z"), 1);
    assert_says(&site.ok(&["list"]), &["ended"]);
}

#[test]
fn an_old_library_gets_the_new_settings() {
    let site = libraries::with_libraries(&["older"]);
    site.apply(
        "noon.yaml",
        &starting("older_start", "from: 2026-11-14, until: 2026-11-15, working_days: {otherwise: next}"),
    );
    site.drain_at("2026-11-20T00:00Z");
    assert_eq!(site.started("noon"), ["2026-11-16T12:00:00+00:00"]);
}

#[test]
fn jitter_holds_a_claimed_slot_for_the_same_time_on_every_site_and_never_past_the_next() {
    let delays = [(); 2].map(|()| {
        let site = Site::new();
        site.at("2026-11-09T00:00Z")
            .apply("job.yaml", &starting("interval_start", "every: 1h, jitter: 3h, timezone: UTC"));
        assert_eq!(site.drain_at("2026-11-09T01:00Z"), 1);
        let instance = site.instances("job").remove(0);
        let not_before = text(&instance["not_before"]).to_owned();
        assert!(instance["status"] == "queued" && not_before.starts_with("2026-11-09T01:"), "{instance}");
        assert_says(&site.ok(&["why", "job"]), &["jitter"]);
        site.drain_at(&not_before);
        assert_eq!(site.instances("job")[0]["ended_at"], not_before);
        not_before
    });
    assert_eq!(delays[0], delays[1]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Paris changes its clocks on day 10.
    #[test]
    fn drains_and_backfills_start_each_slot_of_the_model_once(
        (from, until) in (0..8_u64, 12..20_u64),
        except in prop::collection::btree_set(0..20_u64, 1..6),
        otherwise in prop::sample::select(&["skip", "next", "previous"][..]),
        overlap in prop::sample::select(&["allow", "queue"][..]),
        events in prop::collection::btree_map(1..30_u64, any::<bool>(), 1..6),
    ) {
        let date = |day: u64| NaiveDate::from_ymd_opt(2027, 3, 18).unwrap() + Days::new(day);
        let is_working = |it: &NaiveDate| it.weekday().number_from_monday() < 6 && except.iter().all(|day| date(*day) != *it);
        let lands = |day| match otherwise {
            "next" => date(day).iter_days().find(is_working),
            "previous" => (0..).map(|days| date(day) - Days::new(days)).find(is_working),
            _ => Some(date(day)).filter(is_working),
        };
        let model: BTreeSet<_> = (from..=until).filter_map(lands).collect();

        let (site, except) = (Site::new(), except.iter().map(|day| date(*day).to_string()).collect::<Vec<_>>().join(", "));
        let config = format!(
            "first: '2027-01-01T04:30', repeat: P1D, timezone: Europe/Paris, on_missed: all, jitter: 5m, overlap: {overlap}, \
             from: {}, until: {}, working_days: {{except: [{except}], otherwise: {otherwise}}}",
            date(from), date(until),
        );
        site.at("2027-03-01T00:00Z").apply("job.yaml", &starting("scheduled_start", &config));
        for (day, is_backfill) in events.into_iter().chain([(40, false)]) {
            let backfill = ["backfill", "job", "--from", "2027-03-20", "--to", "2027-04-02"];
            site.at(&format!("{}T12:00Z", date(day))).ok(if is_backfill { &backfill } else { &["drain"] });
        }
        let mut started: Vec<_> = site.started("job").iter().map(|slot| slot[..16].to_owned()).collect();
        started.sort();
        prop_assert_eq!(started, model.iter().map(|date| format!("{date}T04:30")).collect::<Vec<_>>());
        for instance in site.instances("job") {
            let time = |name: &str| chrono::DateTime::parse_from_rfc3339(instance[name].as_str()?).ok();
            let jitter = time("not_before").zip(time("slot")).map(|(end, slot)| (end - slot).num_seconds());
            prop_assert_eq!(jitter.is_some_and(|it| (0..300).contains(&it)), instance["origin"] == "slot");
            prop_assert!(instance["status"] == "completed" && time("started_at") >= time("not_before"));
        }
    }
}
