//! How large a request's body may be, however it is sent.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use super::{PARKS, Served, with_admin};
use crate::harness::site::assert_says;

/// Sends everything before it reads, as many clients do.
fn exchange(served: &Served, request: &str) -> String {
    let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_body_that_is_too_large_is_refused_by_the_api_and_the_pages() {
    let (served, key) = with_admin(&[]);
    let body = "1".repeat(20_000_000);
    let endings = [
        format!("Content-Length: {}\r\n\r\n{body}", body.len()),
        format!("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()),
        // These are answered although no body ever comes.
        "Content-Length: 5000000\r\nExpect: 100-continue\r\n\r\n".into(),
        "Content-Length: 4000000000\r\n\r\n".into(),
    ];
    for (path, kind) in [("/api/v1/events/e", "application/problem+json"), ("/sign-in", "text/html")] {
        let head = format!("POST {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: Bearer {key}\r\n");
        for ending in &endings {
            let answer = exchange(&served, &format!("{head}{ending}"));
            assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
            assert_says(&answer, &[kind, "at most 4 MiB"]);
        }
    }
}

#[test]
fn the_largest_data_and_the_largest_workflow_still_fit() {
    let (served, key) = with_admin(&[]);
    let source = format!("{PARKS} #{}", "é".repeat(524_000));
    let escaped = json!({"source": source}).to_string().replace('é', "\\u00e9");
    assert_eq!(
        served.request("PUT /api/v1/workflows/job").bearer_auth(&key).body(escaped).send().unwrap().status(),
        201
    );
    let spaced = format!("{{\"unique\": false, \"data\": {{\"a\": [{}1]}}}}", "1,   ".repeat(524_283));
    let start = served.request("POST /api/v1/workflows/job/instances").bearer_auth(&key).body(spaced);
    assert_eq!(start.send().unwrap().status(), 201);
}
