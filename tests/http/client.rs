//! What holds alike for the `http` step, `fetch` and `services.http`.

use std::process::Command;

use super::{accepting, error, get, node};
use crate::script::{run_node, script};
use crate::server::{Response, Server};
use crate::site::{Site, assert_says};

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
fn all_fail(site: &Site, url: &str, parts: &[&str]) {
    for caller in callers(url) {
        assert_says(error(&run_node(site, 1, &caller)), parts);
    }
}

fn gzipped(bytes: Vec<u8>) -> Server {
    let site = Site::new();
    site.write("body", bytes);
    let packed = Command::new("gzip").arg("-c").arg(site.path("body")).output().unwrap().stdout;
    Server::start(move |_| Response::new(200, packed.clone()).with_header("content-encoding", "gzip"))
}

#[test]
fn a_body_past_the_limit_is_refused_even_when_it_comes_compressed() {
    let (site, limit) = (Site::new(), 16 << 20);
    let server = Server::start(|request| Response::new(200, vec![b'x'; request.target[1..].parse().unwrap()]));
    all_fail(&site, &server.url(&format!("/{}", limit + 1)), &["more than 16 MiB", "`command`"]);
    let code = format!("return (await (await fetch('{}/{limit}')).text()).length;", server.url(""));
    assert_eq!(run_node(&site, 0, &script("work", &code, ""))["value"], limit);

    let (small, large) = (gzipped(b"packed".into()), gzipped(vec![b'x'; limit + 1]));
    assert_eq!(run_node(&site, 0, &get(&small.url("/")))["value"]["body"], "packed");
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

#[test]
fn a_redirect_to_another_origin_takes_no_credentials_along() {
    let other = accepting();
    let target = other.url("/there");
    let first = Server::start(move |_| Response::new(302, "").with_header("location", &target));
    let config = format!("url: '{}', headers: {{authorization: Bearer a, cookie: b=c}}", first.url("/?key=d"));
    assert_eq!(run_node(&Site::new(), 0, &node(&config, ""))["value"]["body"], "fine");
    assert_eq!(first.requests()[0].header("authorization"), Some("Bearer a"));
    let arrived = &other.requests()[0];
    assert_eq!(["authorization", "cookie", "referer"].map(|name| arrived.header(name)), [None; 3]);
}

#[test]
fn redirects_have_an_end() {
    let server = Server::start(|_| Response::new(302, "").with_header("location", "/again"));
    all_fail(&Site::new(), &server.url("/"), &["too many redirects"]);
    assert_eq!(server.requests().len(), 3 * 11);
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
