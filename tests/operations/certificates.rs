//! Which certificates are accepted, by the `http` step and by the store alike.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};

use crate::harness::postgres::cluster::{Cluster, program};
use crate::harness::site::{Ended, Site, assert_says, starting};

const MAKE: &str = include_str!("certificates/make.sh");

/// A server's certificate, the trusted one, the host that is asked for, and the refusal if there is one.
const CASES: [(&str, &str, &str, Option<&str>); 24] = [
    ("self-signed", "self-signed", "localhost", None),
    ("by-root", "root", "localhost", None),
    ("by-middle", "root", "localhost", None),
    ("no_authority", "root", "localhost", None),
    ("named", "root", "localhost", None),
    ("self-signed", "self-signed", "127.0.0.1", Some("not valid for name")),
    ("by-root", "root", "127.0.0.1", Some("not valid for name")),
    ("named_otherwise", "root", "localhost", Some("not valid for name")),
    ("authority_named_otherwise", "root", "localhost", Some("not valid for name")),
    ("self-signed", "other-self-signed", "localhost", Some("UnknownIssuer")),
    ("by-root", "forged-root", "localhost", Some("UnknownIssuer")),
    ("by-middle", "forged-root", "localhost", Some("UnknownIssuer")),
    ("named", "self-signed", "localhost", Some("UnknownIssuer")),
    ("expired", "root", "localhost", Some("expired")),
    ("expired-self-signed", "expired-self-signed", "localhost", Some("expired")),
    ("by-expired-root", "expired-root", "localhost", Some("expired")),
    ("by-expired-middle", "root", "localhost", Some("expired")),
    ("by-other-server", "root", "localhost", Some("may not issue")),
    ("by-other-server-3", "root", "localhost", Some("may not issue")),
    ("by-too-deep", "root", "localhost", Some("may not issue")),
    ("by-unsigning", "root", "localhost", Some("may not issue")),
    // OpenSSL applies the constraints to a common name only if that has a dot.
    ("by-constrained", "root", "localhost", Some("name constraints")),
    ("for_clients", "root", "localhost", Some("InvalidPurpose")),
    ("unknown", "root", "localhost", Some("CriticalExtension")),
];

#[track_caller]
fn assert_verdict(ended: &Ended, refusal: Option<&str>, case: &str) {
    assert_eq!(ended.status, Some(refusal.map_or(0, |_| 1)), "{case}: {ended:?}");
    assert!(refusal.is_none_or(|said| format!("{ended:?}").contains(said)), "{case}: {ended:?}");
}

/// Answers one request, and gives its port. The key need not be the certificate's.
fn serve_once(site: &Site, certificate: &str, key: &str, version: &'static SupportedProtocolVersion) -> u16 {
    #[allow(deprecated, reason = "the provider that the engine uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chain = CertificateDer::pem_file_iter(site.path(&format!("{certificate}.crt"))).unwrap();
    let key = provider.key_provider.load_private_key(PrivateKeyDer::from_pem_file(site.path(key)).unwrap()).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(chain.map(Result::unwrap).collect(), key));
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let config = builder.with_no_client_auth().with_cert_resolver(Arc::new(identity));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut tls = StreamOwned::new(ServerConnection::new(config.into()).unwrap(), listener.accept().unwrap().0);
        if BufReader::new(&mut tls).lines().map_while(Result::ok).any(|line| line.is_empty()) {
            tls.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        }
    });
    port
}

#[test]
fn the_http_step_accepts_what_openssl_makes_and_nothing_that_is_wrong() {
    let site = Site::on_sqlite();
    let made = Command::new("sh").args(["-ec", MAKE]).current_dir(site.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let get = |root: &str, host: &str, port: u16| {
        let step = format!("  n_get: {{type: http, config: {{url: 'https://{host}:{port}/'}}}}\n");
        site.write("get.yaml", starting("start", "") + &step);
        let trusted = site.path(&format!("{root}.crt"));
        let caller = Site::on_sqlite().with_env("SSL_CERT_FILE", trusted.to_str().unwrap());
        caller.call(&["test", site.path("get.yaml").to_str().unwrap()])
    };
    for (certificate, root, host, refusal) in CASES {
        let port = serve_once(&site, certificate, "server.key", &TLS13);
        assert_verdict(&get(root, host, port), refusal, &format!("{certificate} by {root} at {host}"));
    }
    // Anyone can show a certificate, so the server must prove that it has the key.
    for version in [&TLS12, &TLS13] {
        for (key, refusal) in [("server.key", None), ("root.key", Some("BadSignature"))] {
            let port = serve_once(&site, "by-root", key, version);
            assert_verdict(&get("root", "localhost", port), refusal, &format!("{key} in {version:?}"));
        }
    }
}

fn cluster_with_tls(rules: &str) -> Cluster {
    let setup = format!("{MAKE}\ncp by-root.crt server.crt\nprintf '{rules}' > pg_hba.conf");
    Cluster::start(&setup, "ssl = on\nssl_ca_file = 'root.crt'")
}

fn psql_connects(address: &str) -> bool {
    program("psql").args(["-wXc", "SELECT", address]).output().unwrap().status.success()
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn the_store_accepts_the_certificates_that_psql_does() {
    let (cluster, site) = (cluster_with_tls("host all all all trust\\n"), Site::on_sqlite());
    let (folder, port) = (cluster.folder.display(), cluster.port);
    for (certificate, root, host, refusal) in CASES {
        let chain = std::fs::read(format!("{folder}/{certificate}.crt")).unwrap();
        std::fs::write(cluster.folder.join("server.crt"), chain).unwrap();
        cluster.control(&["reload"]);
        for mode in ["verify-full", "verify-ca"] {
            let refusal = refusal.filter(|said| mode == "verify-full" || *said != "not valid for name");
            let address =
                format!("host={host} port={port} user=postgres sslmode={mode} sslrootcert={folder}/{root}.crt");
            let case = format!("{certificate}: {address}");
            assert_verdict(&site.call(&["--store", &address, "list"]), refusal, &case);
            if certificate != "by-constrained" {
                assert_eq!(psql_connects(&address), refusal.is_none(), "psql with {case}");
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_client_certificate_of_version_1_is_shown_and_plain_text_is_told() {
    let cluster = cluster_with_tls("host all postgres all trust\\nhostssl all ops all cert\\n");
    cluster.sql("postgres", "CREATE ROLE ops LOGIN");
    let (site, folder) = (Site::on_sqlite(), cluster.folder.display());
    let list = |more: &str| {
        let address = format!("host=localhost port={} dbname=postgres {more}", cluster.port);
        site.call(&["--store", &address, "list"])
    };
    let with_key = |key: &str| list(&format!("user=ops sslcert={folder}/client.crt sslkey={folder}/{key}"));
    assert_verdict(&with_key("client.key"), None, "its key");
    assert_verdict(&with_key("root.key"), Some("it is not the key of"), "another key");
    assert_verdict(&list("user=ops"), Some("client certificate"), "none");

    let encrypted = list("user=postgres");
    assert_eq!((encrypted.status, &*encrypted.stderr), (Some(0), ""));
    let plain = list(&format!("user=postgres sslrootcert={folder}/forged-root.crt"));
    assert_eq!((plain.status, plain.stderr.matches("is not encrypted").count()), (Some(0), 1), "{plain:?}");
    assert_says(&plain.stderr, &["UnknownIssuer", "sslmode=require"]);
}
