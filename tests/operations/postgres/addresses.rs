//! An address leads where it leads psql.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::harness::postgres::cluster::{Cluster, program};
use crate::harness::site::{Site, assert_says, column, starting};

/// With a socket in its folder, which is where a test looks for the default port.
fn cluster() -> Cluster {
    let rules =
        "printf 'local all ops scram-sha-256\\nlocal all all trust\\nhost all postgres all trust\\n' > pg_hba.conf";
    let cluster = Cluster::start(rules, "unix_socket_directories = '.'");
    cluster.sql("postgres", "CREATE ROLE ops SUPERUSER LOGIN PASSWORD 'hush:hush'");
    cluster
}

fn variables(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_whitespace().map(|pair| pair.split_once('=').unwrap())
}

fn site_with(environment: &str) -> Site {
    variables(environment).fold(Site::on_sqlite(), |site, (name, value)| site.with_env(name, value))
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_site_is_made_where_psql_would_connect() {
    let cluster = cluster();
    let (folder, port) = (cluster.folder.to_str().unwrap(), cluster.port.to_string());
    let files = "printf '*:*:*:other:no\\r\\n*:%s:site:ops:hush\\\\:hush\\r\\n' $1 > .pgpass; cp .pgpass open; chmod 644 open
        chmod 600 .pgpass; printf '[other]\\nuser=other\\n[ours]\\nport=%s\\ndbname=site\\nuser=ops\\n' $1 > .pg_service.conf";
    assert!(program("sh").args(["-ec", files, "sh", &port]).current_dir(folder).status().unwrap().success());

    for (address, environment, role) in [
        ("host=127.0.0.1 port=<port> dbname=site user=postgres", "", Some("postgres")),
        ("dbname = 'site' password=hush:hush", "PGHOST=<folder> PGPORT=<port> PGUSER=ops", Some("ops")),
        ("postgres://", "PGHOST=<folder> PGPORT=<port> PGUSER=ops PGDATABASE=site PGPASSWORD=hush:hush", Some("ops")),
        ("postgres://postgres@127.0.0.1/site?port=<port>", "PGUSER=ops PGDATABASE=postgres", Some("postgres")),
        ("postgres:///site?host=<folder>&port=<port>&user=postgres&sslmode=verify-full", "", Some("postgres")),
        ("host=<folder>,127.0.0.1 port=1,<port> dbname=site user=postgres", "", Some("postgres")),
        ("hostaddr=127.0.0.1 port=<port> dbname=site user=postgres keepalives_count=3", "", Some("postgres")),
        ("host=<folder> port=<port> dbname=site user=ops", "HOME=<folder>", Some("ops")),
        ("host=<folder> port=<port> dbname=site user=ops", "PGPASSFILE=<folder>/.pgpass", Some("ops")),
        ("service=ours", "HOME=<folder> PGHOST=<folder> PGUSER=postgres", Some("ops")),
        ("host=<folder> port=<port> dbname=site user=ops", "PGPASSFILE=<folder>/open", None),
        ("host=<folder> port=<port> dbname=site user=ops", "HOME=<folder> PGPASSWORD=hush-wrong", None),
        ("host=127.0.0.1 port=<port> dbname=site user=postgres", "PGSSLMODE=require", None),
    ] {
        let fill = |text: &str| text.replace("<folder>", folder).replace("<port>", &port);
        let (address, environment) = (fill(address), fill(environment));
        cluster.sql("postgres", "CREATE DATABASE site");
        let site = site_with(&environment);
        let ended = site.call(&["--store", &address, "pause"]);
        let owner = cluster.sql("site", "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'downbeat'");
        assert_eq!(owner, role.unwrap_or_default(), "{address}: {ended:?}");
        assert!(!format!("{ended:?}").contains("hush") && !site.path(&address).exists(), "{ended:?}");

        let mut psql = program("psql");
        psql.envs(variables(&environment)).args(["-wAtXc", "SELECT user FROM downbeat.format", &address]);
        assert_eq!(String::from_utf8_lossy(&psql.output().unwrap().stdout).trim(), owner, "psql with {address}");
        cluster.sql("postgres", "DROP DATABASE site WITH (FORCE)");
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_site_stays_where_the_first_release_put_it() {
    let cluster = cluster();
    cluster.sql("postgres", "CREATE DATABASE meant");
    let site = site_with("PGDATABASE=meant");
    site.write("job.yaml", starting("start", ""));
    // That release ignored PGDATABASE, so the database was the one that is named after the user.
    site.ok(&["--store", &cluster.url("postgres"), "apply", "job.yaml"]);
    let ended = site.expect(0, &["--store", &cluster.url(""), "disable", "job"]);
    assert_says(&ended.stderr, &["/ holds a site, so it is used", "/meant"]);
    assert_eq!(cluster.sql("meant", "SELECT count(*) FROM pg_tables WHERE schemaname = 'downbeat'"), "0");

    let ended = site_with("PGSERVICE=absent").expect(0, &["--store", &cluster.url("postgres"), "disable", "job"]);
    assert_says(&ended.stderr, &["holds a site and is used", "PGSERVICE"]);

    cluster.sql("postgres", "DROP SCHEMA downbeat CASCADE");
    assert!(!site.expect(0, &["--store", &cluster.url(""), "apply", "job.yaml"]).stderr.contains("warn"));
    assert_eq!(column(&site.rows(&["--store", &cluster.url("meant"), "list"]), "id"), ["job"]);
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn plain_text_and_an_open_password_file_are_told() {
    let (cluster, site) = (cluster(), Site::on_sqlite());
    let said =
        |more: &str| site.expect(0, &["--store", &format!("port={} user=postgres {more}", cluster.port), "list"]);
    // Only the system's resolver knows that this is loopback too.
    assert_says(&said("host=127.1").stderr, &["is not encrypted, since it does not offer TLS"]);
    assert_eq!([said("host=127.1 sslmode=disable").stderr, said("host=127.0.0.1").stderr], ["", ""]);
    site.write("passwords", "*:*:*:*:hush");
    std::fs::set_permissions(site.path("passwords"), Permissions::from_mode(0o644)).unwrap();
    assert_says(&said("host=127.0.0.1 passfile=passwords").stderr, &["passwords is ignored", "chmod 600"]);
}

#[test]
fn an_sqlite_file_that_is_named_like_an_address_keeps_its_site() {
    let (site, name) = (Site::on_sqlite(), "host=absent port=none");
    assert_says(&site.refused(&["--store", name, "pause"]), &["`port`", "./name"]);
    assert!(!site.path(name).exists());
    site.ok(&["--store", &format!("./{name}"), "pause"]);
    assert_says(&site.expect(0, &["--store", name, "resume"]).stderr, &["an SQLite file of that name holds a site"]);
}

#[test]
fn an_address_that_has_kept_its_quotes_is_refused_unless_such_a_file_holds_a_site() {
    let site = Site::on_sqlite();
    for name in ["\"host=127.0.0.1 port=1 dbname=site\"", "'dbname=site'"] {
        assert_says(&site.refused(&["--store", name, "pause"]), &["without the quotes"]);
        assert!(!site.path(name).exists());
        site.ok(&["--store", &format!("./{name}"), "pause"]);
        assert_says(&site.expect(0, &["--store", name, "resume"]).stderr, &["holds a site"]);
    }
}

#[test]
fn an_error_about_an_address_is_plain_sentences() {
    let said = Site::on_sqlite().refused(&["--store", "hots=127.0.0.1 port=1", "list"]);
    assert_says(&said, &["did you mean `host`? Write it like"]);
}
