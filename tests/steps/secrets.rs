//! Secrets reach the steps that name them, and neither the store nor the log.

use std::fs;

use serde_json::{Value, json};

use crate::harness::progress::{by_hand, step};
use crate::harness::scripts::{error_of, run_node, script, value_of};
use crate::harness::server::{Response, Server};
use crate::harness::site::{Site, assert_says, text};

/// Every spelling of it begins with `hunter2`.
const TOKEN: &str = "hunter2 \"a\\b\"/é+(x):~=";

fn site() -> Site {
    Site::new().with_env("DOWNBEAT_SECRET_TOKEN", TOKEN)
}

/// Looks in the store, its journal, and all that the commands printed.
#[track_caller]
fn assert_nowhere(site: &Site) {
    let entries = ["", ".logs"].into_iter().flat_map(|folder| fs::read_dir(site.path(folder)).unwrap().flatten());
    for path in entries.map(|entry| entry.path()).filter(|path| path.is_file()) {
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("hunter2"), "{}", path.display());
    }
}

#[test]
fn either_prefix_gives_a_secret_and_ours_wins() {
    let site = Site::new().with_env("WOML_SECRET_A", "theirs").with_env("WOML_SECRET_B", "loses");
    let site = site.with_env("DOWNBEAT_SECRET_B", "ours").with_env("DOWNBEAT_SECRET_EMPTY", "").with_env("C", "plain");
    let code = "return [secrets.A.toUpperCase(), secrets.B.toUpperCase(), secrets.EMPTY, 'C' in secrets, 'loses'];";
    assert_eq!(value_of(&site, code), json!(["THEIRS", "OURS", "", false, "***"]));
}

#[test]
fn a_secret_that_is_not_set_says_how_to_set_it() {
    let (site, server) = (Site::new(), Server::start(|_| Response::new(200, "")));
    let config = format!("{{url: '{}', headers: {{a: '{{{{ secrets.ABSENT }}}}'}}}}", server.url("/"));
    let work = run_node(&site, 1, &format!("work: {{type: http, config: {config}}}"));
    for error in [text(&work["attempts"][0]["error"]), &error_of(&site, "return secrets.ABSENT;")] {
        assert_says(error, &["`secrets.ABSENT` is not set", "DOWNBEAT_SECRET_ABSENT"]);
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_scripts_output_value_and_error_are_masked() {
    let site = site();
    let code = "const it = secrets.TOKEN;
        console.log(it, {it}, JSON.stringify(JSON.stringify(it)));
        console.error(encodeURIComponent(it), encodeURI(it), `${new URLSearchParams({it})}`);
        return {[it]: [`<${it}>`]};";
    let work = run_node(&site, 0, &script("work", code, ""));
    assert_eq!(work["value"], json!({"***": ["<***>"]}));
    assert_eq!(work["attempts"][0]["stdout"], "*** {\"it\": \"***\"} \"\\\"***\\\"\"\n");
    assert_eq!(work["attempts"][0]["stderr"], "*** *** it=***\n");

    assert_says(&error_of(&site, "throw new Error(`bad ${secrets.TOKEN}`);"), &["Error: bad *** ("]);
    assert_says(&error_of(&site, "throw {token: secrets.TOKEN};"), &[r#"{"token":"***"}"#]);
    // The message is cut within the secret.
    error_of(&site, "throw new Error('x'.repeat(1983) + secrets.TOKEN + 'x'.repeat(99));");
    assert_nowhere(&site);
}

#[test]
fn a_secret_is_masked_where_output_is_split_or_cut() {
    let site = site();
    let code = "console.log('x'.repeat((64 << 10) - 8) + secrets.TOKEN); console.log(secrets.TOKEN.repeat(200_000));";
    run_node(&site, 0, &script("work", code, ""));
    assert_nowhere(&site);
}

#[test]
fn a_request_carries_the_secret_and_its_echo_is_masked() {
    let site = site();
    let server = Server::start(|request| {
        let echo = json!([request.target, request.header("x-token"), String::from_utf8_lossy(&request.body)]);
        Response::json(500, &echo).with_header("x-echo", &request.target)
    });
    let (url, secret) = (server.url("/"), "{{ secrets.TOKEN }}");
    let config = format!("{{url: '{url}?t={secret}', headers: {{x-token: '{secret}'}}, json: '{secret}'}}");
    let work = run_node(&site, 1, &format!("work: {{type: http, config: {config}}}"));
    assert_eq!(work["value"]["body"], json!(["/?t=***", "***", "\"***\""]));
    let request = &server.requests()[0];
    assert_eq!((request.header("x-token"), request.json()), (Some(TOKEN), Value::from(TOKEN)));

    let code = format!("return (await fetch(`{url}?t=${{secrets.TOKEN}}`)).url;");
    assert_eq!(value_of(&site, &code), format!("{url}?t=***"));
    assert_nowhere(&site);
}

#[test]
fn a_later_step_reads_the_masked_value() {
    let site = site();
    let nodes = [script("a", "return secrets.TOKEN;", ""), script("b", "return context.steps.a.length;", "")];
    site.apply("w.yaml", &by_hand(&nodes));
    assert_eq!(step(&site.json(&["start", "w"]), "b")["value"], 3);
}

#[test]
fn secrets_that_overlap_or_end_in_a_line_break_are_masked_whole() {
    let site = Site::new().with_env("DOWNBEAT_SECRET_A", "abcdef\n").with_env("DOWNBEAT_SECRET_B", "abcdefgh");
    assert_eq!(value_of(&site, "return [secrets.A.trim(), secrets.B];"), json!(["***", "***"]));
}

#[test]
fn each_long_line_of_a_secret_is_masked() {
    let site = Site::new()
        .with_env("DOWNBEAT_SECRET_KEY", "-----BEGIN-----\nhunter2-the-first-line\nhunter2-and-the-second\n");
    let config = r#"{run: 'echo $T; echo "$T" | tail -n 2 | head -n 1', env: {T: '{{ secrets.KEY }}'}}"#;
    let work = run_node(&site, 0, &format!("work: {{type: command, config: {config}}}"));
    assert_eq!(work["value"]["stdout"], "***\n***\n");
    assert_nowhere(&site);
}

#[test]
fn a_key_whose_line_breaks_are_escaped_is_masked_once_they_are_read() {
    let lines = ["hunter2/the-first-line", "hunter2-and-the-second", "hunter2-and-the-last="];
    let in_json = |key: &str| format!(r#"{{"type": "account", "key": "{key}", "mail": "robot@example.com"}}"#);
    let (one_line, by_lines) = (lines.join(r"\n"), r".split(/\r?\n/).reverse().join()");
    let cases = [
        (one_line.clone(), r"secrets.KEY.replaceAll('\\n', '\n')"),
        (lines.join(r"\r\n"), r"secrets.KEY.replaceAll('\\r\\n', '\n')"),
        (lines.join(r"\\n"), r"secrets.KEY.replaceAll('\\\\n', '\n')"),
        (format!("KEY='{one_line}' # ours"), r#"secrets.KEY.split("'")[1].replaceAll('\\n', '\n')"#),
        (in_json(&one_line), "JSON.parse(secrets.KEY).key"),
        (in_json(&one_line.replace('/', r"\/").replace('=', r"\u003d")), "JSON.parse(secrets.KEY).key"),
    ];
    for (secret, key) in cases {
        let site = Site::new().with_env("DOWNBEAT_SECRET_KEY", &secret);
        let code = format!("return [{key}{by_lines}, 'robot@example.com'];");
        assert_eq!(value_of(&site, &code), json!(["***,***,***", "robot@example.com"]), "{secret}");
    }

    let site = Site::new().with_env("DOWNBEAT_SECRET_KEY", format!(r"{one_line}\nhunter2\n"));
    let config = r#"{run: 'printf %b "$T"', env: {T: '{{ secrets.KEY }}'}}"#;
    let work = run_node(&site, 0, &format!("work: {{type: command, config: {config}}}"));
    assert_eq!(work["value"]["stdout"], "***\n");
    assert_nowhere(&site);
}

#[test]
fn the_database_s_password_is_never_shown_and_later_steps_read_it_whole() {
    let site = Site::on_sqlite().with_env("PGPASSWORD", "postgres");
    let nodes = [
        crate::harness::progress::shell("first", "echo postgres://db", ""),
        script("second", "return context.steps.first.stdout.toUpperCase();", ""),
        script("third", "throw new Error(context.steps.first.stdout);", ""),
    ];
    site.apply("w.yaml", &by_hand(&nodes));
    let instance = site.json_with(1, &["start", "w"]);
    assert_eq!(step(&instance, "second")["value"], "POSTGRES://DB\n");
    assert_eq!(step(&instance, "first")["attempts"][0]["stdout"], "***://db\n");
    assert!(!instance.to_string().contains("postgres"), "{instance}");
}
