//! What a redirect takes along, and what it leaves behind.

use serde_json::{Value, json};

use super::client::all_fail;
use super::{get, node};
use crate::harness::progress::{by_hand, step};
use crate::harness::scripts::{run_node, script};
use crate::harness::server::{Request, Response, Server};
use crate::harness::site::{Site, assert_says, text};

const CREDENTIALS: [&str; 3] = ["authorization", "cookie", "proxy-authorization"];

/// Answers `/302?URL` with that status and that location, and all else with 200.
fn redirecting() -> Server {
    Server::start(|request| match request.target.split_once('?') {
        Some((path, location)) => {
            Response::new(path.rsplit('/').next().unwrap().parse().unwrap(), "").with_header("location", location)
        }
        None => Response::new(200, "arrived"),
    })
}

/// A URL that leads through each of the servers in turn.
fn chain(servers: &[&Server]) -> String {
    let (last, earlier) = servers.split_last().unwrap();
    earlier.iter().map(|server| server.url("/302?")).chain([last.url("/end")]).collect()
}

/// A node for each way to send a request.
fn callers(url: &str, method: &str, headers: &Value, body: Option<&str>) -> [String; 3] {
    let body = body.map(|body| format!(", body: '{body}'")).unwrap_or_default();
    let options = format!("method: '{method}', headers: {headers}{body}");
    let service_options = options.replace("body:", "text:");
    [
        node(&format!("url: '{url}', {options}"), ""),
        script("work", &format!("await fetch('{url}', {{{options}}});"), ""),
        script("work", &format!("await services.http.request({{url: '{url}', {service_options}}});"), ""),
    ]
}

fn credentials(request: &Request) -> usize {
    CREDENTIALS.iter().filter_map(|name| request.header(name)).count()
}

#[test]
fn credentials_go_no_further_than_the_first_origin_and_never_come_back() {
    let headers = json!({"authorization": "Bearer a", "cookie": "b=c", "proxy-authorization": "d", "x-trace": "e"});
    let (site, home, other) = (Site::new(), redirecting(), redirecting());
    for caller in callers(&chain(&[&home, &home, &other, &other, &home, &home]), "GET", &headers, None) {
        run_node(&site, 0, &caller);
    }
    assert_eq!(home.requests().iter().map(credentials).collect::<Vec<_>>(), [3, 3, 0, 0].repeat(3));
    assert_eq!(other.requests().iter().map(credentials).collect::<Vec<_>>(), [0; 6]);
    for request in [home.requests(), other.requests()].concat() {
        assert_eq!([request.header("referer"), request.header("x-trace")], [None, Some("e")]);
    }
}

#[test]
fn a_password_in_a_url_and_a_host_header_stay_with_their_origin() {
    let (home, other) = (redirecting(), redirecting());
    let url = chain(&[&home, &home, &other, &other]).replace("//", "//user:pass@");
    run_node(&Site::new(), 0, &node(&format!("url: '{url}', headers: {{host: home.test}}"), ""));
    assert_eq!([home.requests().len(), other.requests().len()], [2, 2]);
    for request in home.requests() {
        assert_eq!(request.header("authorization"), Some("Basic dXNlcjpwYXNz"));
        assert_eq!(request.header("host"), Some("home.test"));
    }
    for request in other.requests() {
        assert_eq!(request.header("authorization"), None);
        assert_eq!(request.header("host"), other.url("").strip_prefix("http://"));
    }
}

#[test]
fn the_password_of_a_proxy_goes_to_it_on_every_hop_and_to_nobody_else() {
    let (proxy, direct) = (redirecting(), redirecting());
    let site = Site::new().with_env("HTTP_PROXY", proxy.url("").replace("//", "//user:pass@"));
    let url = format!("http://one.test/302?http://two.test/302?{}", chain(&[&direct, &direct]));
    run_node(&site.with_env("NO_PROXY", "127.0.0.1"), 0, &get(&url));
    assert_eq!(proxy.requests().iter().map(credentials).collect::<Vec<_>>(), [1, 1]);
    assert_eq!(direct.requests().iter().map(credentials).collect::<Vec<_>>(), [0, 0]);
}

#[test]
fn only_a_post_that_loses_its_body_unasked_is_warned_of() {
    let site = Site::new();
    for (method, status, then, is_warned) in [
        ("POST", 301, "GET", true),
        ("POST", 302, "GET", true),
        ("POST", 303, "GET", false),
        ("POST", 307, "POST", false),
        ("POST", 308, "POST", false),
        ("PUT", 301, "PUT", false),
    ] {
        let server = redirecting();
        for caller in callers(&server.url(&format!("/{status}?/private")), method, &json!({}), Some("alert")) {
            site.apply("w.yaml", &by_hand(&[&caller]));
            let ended = site.expect(0, &["--json", "start", "w"]);
            let instance = serde_json::from_str(&ended.stdout).unwrap();
            for said in [text(&step(&instance, "work")["attempts"][0]["stderr"]), &ended.stderr] {
                let says_so = said.contains("was redirected") && said.contains("as a GET, without its body");
                assert_eq!(says_so, is_warned, "{status} {caller}\n{said}");
                assert!(!said.contains("private"), "{said}");
            }
            let arrived = server.requests().pop().unwrap();
            assert_eq!([&arrived.method, &arrived.target], [then, "/private"]);
            assert_eq!(arrived.body, if then == "GET" { &b""[..] } else { b"alert" });
            assert!(then != "GET" || arrived.header("content-type").is_none());
        }
    }
}

#[test]
fn a_warning_names_its_step_and_is_given_once() {
    let (site, server) = (Site::new(), redirecting());
    let code = format!("for (const body of 'abc') await fetch('{}', {{method: 'POST', body}});", server.url("/301?/a"));
    site.apply("w.yaml", &by_hand(&[script("work", &code, "")]));
    let log = site.expect(0, &["--json", "start", "w"]).stderr;
    assert_says(&log, &["w #1: step `work`: POST", "301 Moved Permanently"]);
    assert_eq!(log.matches("as a GET").count(), 1, "{log}");
}

#[test]
fn redirects_have_an_end_and_lead_only_to_http() {
    let server = Server::start(|_| Response::new(302, "").with_header("location", "/again"));
    all_fail(&Site::new(), &server.url("/"), &["too many redirects"]);
    assert_eq!(server.requests().len(), 3 * 11);

    let server = redirecting();
    all_fail(&Site::new(), &server.url("/302?file:///nothing"), &["not `http://`"]);
}

#[test]
fn one_time_limit_covers_all_hops() {
    let server = Server::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        Response::new(302, "").with_header("location", "/again")
    });
    let code = format!("await services.http.request({{url: '{}', timeout: 250}});", server.url("/"));
    assert_says(super::error(&run_node(&Site::new(), 1, &script("work", &code, ""))), &["within 250ms"]);
}
