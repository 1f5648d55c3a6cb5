//! What holds alike for the `http` step, `fetch` and `services.http`.

use std::process::Command;

use super::{accepting, error, get};
use crate::harness::scripts::{run_node, script};
use crate::harness::server::{Response, Server};
use crate::harness::site::{Site, assert_says};

/// A node for each way to send a GET.
fn callers(url: &str) -> [String; 3] {
    let scripts = [format!("await fetch('{url}');"), format!("await services.http.request({{url: '{url}'}});")];
    [get(url), script("work", &scripts[0], ""), script("work", &scripts[1], "")]
}

#[track_caller]
fn all_succeed(site: &Site, url: &str) {
    for caller in callers(url) {
        run_node(site, 0, &caller);
    }
}

#[track_caller]
pub fn all_fail(site: &Site, url: &str, parts: &[&str]) {
    for caller in callers(url) {
        assert_says(error(&run_node(site, 1, &caller)), parts);
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let site = Site::new();
    site.write("body", bytes);
    Command::new("gzip").arg("-c").arg(site.path("body")).output().unwrap().stdout
}

fn serving_gzip(packed: Vec<u8>) -> Server {
    Server::start(move |_| Response::new(200, packed.clone()).with_header("content-encoding", "gzip"))
}

#[test]
fn a_gzip_body_is_read_to_its_last_member() {
    let site = Site::new();
    let members = [gzip("one "), gzip(""), gzip("two")].concat();
    for (packed, expected) in
        [(members.clone(), "one two"), ([&members[..], &[0; 9]].concat(), "one two"), (vec![], "")]
    {
        let server = serving_gzip(packed);
        let value = &run_node(&site, 0, &get(&server.url("/")))["value"];
        assert_eq!(value["body"], expected);
        assert_eq!(value["headers"].get("content-encoding"), None);
        assert_eq!(server.requests()[0].header("accept-encoding"), Some("gzip"));
    }
    for broken in [&members[..members.len() - 4], b"this is plain text"] {
        all_fail(&site, &serving_gzip(broken.into()).url("/"), &["gzip body cannot be read"]);
    }
}

#[test]
fn an_encoding_that_is_not_undone_is_warned_of() {
    let site = Site::new();
    for (encoding, is_warned_of) in [("br", true), ("identity", false), ("gzip", false)] {
        let server = Server::start(move |_| Response::new(200, gzip("a")).with_header("content-encoding", encoding));
        for caller in callers(&server.url("/")) {
            let stderr = run_node(&site, 0, &caller)["attempts"][0]["stderr"].to_string();
            assert_eq!(stderr.contains("which is not undone"), is_warned_of, "{encoding}: {stderr}");
        }
    }
}

#[test]
fn a_body_past_the_limit_is_refused_even_when_it_comes_compressed() {
    let (site, limit) = (Site::new(), 16 << 20);
    let server = Server::start(|request| Response::new(200, vec![b'x'; request.target[1..].parse().unwrap()]));
    all_fail(&site, &server.url(&format!("/{}", limit + 1)), &["more than 16 MiB", "`command`"]);
    let code = format!("return (await (await fetch('{}/{limit}')).text()).length;", server.url(""));
    assert_eq!(run_node(&site, 0, &script("work", &code, ""))["value"], limit);

    let large = serving_gzip([gzip(vec![b'x'; limit]), gzip("x")].concat());
    assert_says(error(&run_node(&site, 1, &get(&large.url("/")))), &["more than 16 MiB"]);
}

#[test]
#[ignore = "waits out the default of 30 seconds"]
fn a_request_that_sets_no_time_limit_has_one() {
    let server = Server::start(|_| Response::stalled());
    std::thread::scope(|threads| {
        for caller in callers(&server.url("/")) {
            threads.spawn(move || assert_says(error(&run_node(&Site::new(), 1, &caller)), &["30s"]));
        }
    });
}

#[test]
fn the_proxy_settings_are_followed() {
    let (origin, proxy) = (accepting(), accepting());
    for name in ["HTTP_PROXY", "http_proxy"] {
        all_succeed(&Site::new().with_env(name, proxy.url("")), &origin.url("/a"));
    }
    let asked: Vec<_> = proxy.requests().into_iter().map(|request| request.target).collect();
    assert_eq!((asked, origin.requests().len()), (vec![origin.url("/a"); 6], 0));

    all_succeed(&Site::new().with_env("HTTP_PROXY", proxy.url("")).with_env("NO_PROXY", "127.0.0.1"), &origin.url("/"));
    assert_eq!((proxy.requests().len(), origin.requests().len()), (6, 3));
}

#[test]
fn https_goes_through_its_proxy_as_a_tunnel() {
    let (origin, proxy) = (accepting(), Server::start(|_| Response::new(403, "")));
    let url = origin.url("").replace("http:", "https:");
    all_fail(&Site::new().with_env("HTTPS_PROXY", proxy.url("")), &url, &["tunnel"]);
    let request = &proxy.requests()[0];
    assert_eq!([request.method.as_str(), &request.target], ["CONNECT", url.trim_start_matches("https://")]);
}

/// Other systems keep their roots where a test cannot add one.
#[cfg(target_os = "linux")]
#[test]
fn a_certificate_must_lead_to_one_of_the_systems_roots() {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::Arc;

    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};
    use rustls::{ServerConfig, ServerConnection, StreamOwned};

    let site = Site::new();
    let making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl").args(making.split(' ')).current_dir(site.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let chain = vec![CertificateDer::from_pem_file(site.path("cert.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(site.path("key.pem")).unwrap();
    #[allow(deprecated, reason = "the provider that the engine uses")]
    let config = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten().take(6) {
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            if BufReader::new(&mut tls).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                tls.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            }
        }
    });

    all_fail(&site, &url, &["UnknownIssuer", "SSL_CERT_FILE"]);
    all_succeed(&Site::new().with_env("SSL_CERT_FILE", site.path("cert.pem").to_str().unwrap()), &url);
}
