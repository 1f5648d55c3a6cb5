//! The `http` step, and the client that it shares with scripts.

mod client;
mod redirects;
mod retry_after;
mod scripts;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::progress::{by_hand, step};
use crate::harness::scripts::run_node;
use crate::harness::server::{Response, Server};
use crate::harness::site::{Site, assert_says, text};

fn node(config: &str, options: &str) -> String {
    format!("work: {{type: http, config: {{{config}}}, {options}}}")
}

fn get(url: &str) -> String {
    node(&format!("url: '{url}'"), "")
}

/// Runs one request with `v` as its variable, and gives its step.
#[track_caller]
fn send(status: i32, config: &str, v: &Value) -> Value {
    let site = Site::new();
    site.apply("w.yaml", &format!("variables: {{v: none}}\n{}", by_hand(&[node(config, "")])));
    step(&site.json_with(status, &["start", "w", "--data", &json!({"v": v}).to_string()]), "work").clone()
}

fn error(step: &Value) -> &str {
    text(&step["attempts"][0]["error"])
}

fn accepting() -> Server {
    Server::start(|_| Response::new(200, "fine"))
}

#[test]
fn the_step_gives_status_headers_and_body() {
    let answer = || Response::json(201, &json!({"n": [1]})).with_header("X-Tag", "a").with_header("x-tag", "b");
    let server = Server::start(move |_| answer());
    let value = &run_node(&Site::new(), 0, &get(&server.url("/a?b=c#part")))["value"];
    assert_eq!([&value["status"], &value["body"]], [&json!(201), &json!({"n": [1]})]);
    assert_eq!(value["headers"]["x-tag"], "a, b");
    let request = &server.requests()[0];
    assert_eq!([&request.method, &request.target], ["GET", "/a?b=c"]);
    assert!(request.header("user-agent").unwrap().starts_with("downbeat/"));
}

#[test]
fn a_body_is_read_as_its_content_type_says() {
    let cases: [(&str, &[u8], Value); 9] = [
        ("application/json; charset=iso-8859-1", "[\"é\"]".as_bytes(), json!(["é"])),
        ("application/json; charset=iso-8859-1", b"[\"\xe9\"]", json!(["é"])),
        ("application/problem+json; charset=utf-8", b"[1]", json!([1])),
        ("Application/JSON", b"\xef\xbb\xbf[1]", json!([1])),
        ("application/json", b"<html>", json!("<html>")),
        ("application/json", b"", json!("")),
        ("text/plain", b"[1]", json!("[1]")),
        ("text/plain; Charset=\"ISO-8859-1\"", b"caf\xe9", json!("café")),
        ("application/octet-stream", b"\xff\0", json!("\u{fffd}\0")),
    ];
    let site = Site::new();
    for (kind, body, expected) in cases {
        let server = Server::start(move |_| Response::new(200, body).with_header("content-type", kind));
        assert_eq!(run_node(&site, 0, &get(&server.url("/")))["value"]["body"], expected, "{kind}");
    }
}

#[test]
fn json_is_posted_and_a_lone_value_keeps_its_type() {
    let (server, v) = (accepting(), json!({"say": "\"hi\"\n{{ 1 }}", "n": 2}));
    let json = "{all: '{{ v }}', list: ['{{ v.n }}', 'n={{ v.n }}', 1.5, true, null], text: '<{{ v.say }}>'}";
    send(0, &format!("url: '{}', json: {json}", server.url("/")), &v);
    let request = &server.requests()[0];
    assert_eq!((request.method.as_str(), request.header("content-type")), ("POST", Some("application/json")));
    assert_eq!(request.json(), json!({"all": v, "list": [2, "n=2", 1.5, true, null], "text": "<\"hi\"\n{{ 1 }}>"}));
}

#[test]
fn method_headers_and_body_are_sent_as_written() {
    let server = accepting();
    let url = server.url("/");
    let headers = "{Content-Type: text/csv, X-Who: 'is {{ v }}', X-Version: 1.10}";
    send(0, &format!("url: '{url}', method: put, headers: {headers}, body: 'a,{{{{ v }}}}'"), &json!("é"));
    send(0, &format!("url: '{url}', method: '{{{{ v }}}}'"), &json!("POST"));
    let [put, post] = server.requests().try_into().unwrap();
    assert_eq!((put.method.as_str(), put.body.as_slice()), ("PUT", "a,é".as_bytes()));
    let sent = ["content-type", "x-who", "x-version"].map(|name| put.header(name));
    assert_eq!(sent, [Some("text/csv"), Some("is é"), Some("1.10")]);
    assert_eq!((post.method.as_str(), post.header("content-length")), ("POST", Some("0")));
}

#[test]
fn data_stays_one_part_of_a_url_and_one_header() {
    let server = accepting();
    let url = server.url("/users/{{ v }}/x?q={{ v }}&r={{ v | urlencode }}");
    send(0, &format!("url: '{url}'"), &json!("a/b?c&d=é #"));
    let part = "a%2Fb%3Fc%26d%3D%C3%A9%20%23";
    assert_eq!(server.requests()[0].target, format!("/users/{part}/x?q={part}&r={part}"));

    assert_says(error(&send(1, &format!("url: '{url}'"), &json!(".."))), &["another path"]);
    let config = format!("url: '{}', headers: {{x-a: '{{{{ v }}}}'}}", server.url("/"));
    assert_says(error(&send(1, &config, &json!("a\r\nx-b: 1"))), &["`x-a`", "line break"]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_value_that_begins_the_url_or_is_marked_safe_is_not_encoded() {
    let server = accepting();
    send(0, "url: '{{ v.base }}/{{ v.path | safe }}'", &json!({"base": server.url("/v1"), "path": "a/b"}));
    assert_eq!(server.requests()[0].target, "/v1/a/b");
}

#[test]
fn a_status_outside_2xx_fails_keeps_the_answer_and_is_retried() {
    let is_down = AtomicBool::new(true);
    let flaky =
        Server::start(move |_| Response::new(if is_down.swap(false, Ordering::Relaxed) { 503 } else { 204 }, ""));
    let site = Site::new();
    let work = run_node(&site, 0, &node(&format!("url: '{}'", flaky.url("/a")), "retry: {attempts: 2, delay: 1ms}"));
    assert_eq!(error(&work), format!("GET {} answered 503 Service Unavailable", flaky.url("")));
    assert_eq!(work["value"]["status"], 204);

    let refusing = Server::start(|_| Response::json(404, &json!({"why": "gone"})));
    assert_eq!(run_node(&site, 1, &get(&refusing.url("/")))["value"]["body"], json!({"why": "gone"}));
}

#[test]
fn timeout_ends_an_answer_that_never_does() {
    let server = Server::start(|_| Response::stalled());
    let work = run_node(&Site::new(), 1, &node(&format!("url: '{}'", server.url("/")), "timeout: 200ms"));
    assert_eq!(error(&work), "timed out after 200ms");
}

#[test]
fn check_finds_mistakes_in_a_request() {
    let site = Site::new();
    let check = |status, config: &str| {
        site.write("w.yaml", format!("variables: {{v: a}}\nconstants: {{c: a}}\n{}", by_hand(&[node(config, "")])));
        let ended = site.expect(status, &["check", "w.yaml"]);
        ended.stdout + &ended.stderr
    };
    for (config, expected) in [
        ("", "`url`"),
        ("url: example.com/a", "must begin with `http://`"),
        ("url: 'ftp://example.com/{{ v }}'", "must begin with `http://`"),
        ("url: 'https://example.com/{{ w }}'", "`w`"),
        ("url: 'https://example.com', method: 'GET IT'", "not an HTTP method"),
        ("url: 'https://example.com', headers: {'a b': c}", "not a header name"),
        ("url: 'https://example.com', json: {}, body: a", "not both"),
        ("url: 'https://example.com', json: {a: ['{{ w }}']}", "`w`"),
        ("url: 'https://example.com', header: {}", "`headers`"),
    ] {
        assert_says(&check(1, config), &[expected, "w.yaml:5:"]);
    }
    for (url, warns) in [
        ("{{ v }}/a", true),
        ("https://{{ v }}.example.com", true),
        ("https://example.com{{ v }}", true),
        ("https://{{ c }}.example.com/{{ v }}", false),
        ("{{ secrets.HOOK }}", false),
    ] {
        assert_eq!(check(0, &format!("url: '{url}'")).contains("host comes from"), warns, "{url}");
    }
}
