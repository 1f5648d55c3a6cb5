//! A server says when to try again.

use chrono::{DateTime, Utc};

use super::node;
use crate::harness::scripts::{run_node, script};
use crate::harness::server::{Response, Server};
use crate::harness::site::{Site, text};

const NOON: &str = "2026-11-09T12:00:00Z";
const RETRY: &str = "retry: {attempts: 2, delay: 1m, max_delay: 1h}";

fn busy(retry_after: &'static str) -> Server {
    // Its clock is years behind.
    let date = "Sat, 01 Jan 2000 00:00:00 GMT";
    Server::start(move |_| Response::new(429, "").with_header("retry-after", retry_after).with_header("date", date))
}

/// Rounded up, since the wait begins when the answer comes, and the held clock stands still meanwhile.
fn minutes_to_the_retry(node: &str) -> u64 {
    let site = Site::new();
    let due: DateTime<Utc> = text(&run_node(site.at(NOON), 0, node)["due_at"]).parse().unwrap();
    (due - NOON.parse::<DateTime<Utc>>().unwrap()).num_seconds().unsigned_abs().div_ceil(60)
}

#[test]
fn the_retry_waits_as_asked_between_delay_and_max_delay() {
    for (retry_after, expected) in [
        ("600", 10),
        ("Sat, 01 Jan 2000 00:20:00 GMT", 20),
        ("1", 1),
        ("soon", 1),
        ("86400", 60),
        ("99999999999999999999", 60),
    ] {
        let server = busy(retry_after);
        let waits = minutes_to_the_retry(&node(&format!("url: '{}'", server.url("/")), RETRY));
        assert_eq!(waits, expected, "{retry_after}");
    }
}

#[test]
fn a_script_that_fails_after_such_an_answer_waits_too() {
    let server = busy("600");
    let url = server.url("/");
    for code in [
        format!("await services.http.request({{url: '{url}'}});"),
        format!("if (!(await fetch('{url}')).ok) throw new Error('busy');"),
    ] {
        assert_eq!(minutes_to_the_retry(&script("work", &code, RETRY)), 10, "{code}");
    }
}
