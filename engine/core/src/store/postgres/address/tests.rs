use proptest::prelude::*;

use super::*;

fn environment(variables: &str) -> Environment {
    let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
    Environment(pairs.map(|(name, value)| (name.into(), value.into())).collect())
}

fn parse(text: &str, variables: &str) -> Result<Address, String> {
    Address::parse(text, &environment(variables))
}

#[test]
fn what_is_written_comes_before_the_environment() {
    for (text, name) in [
        ("postgres://", "env@there:7/other"),
        ("postgres://db", "env@db:7/other"),
        ("postgres://ops@db:1/site", "ops@db:1/site"),
        ("postgres://db:1/site?port=2&host=%2Frun&user=a%20b", "a b@/run:2/site"),
        ("postgres://[::1],[::2]:2/site", "env@[::1]:5432,[::2]:2/site"),
        ("postgres://a,b/site?port=2", "env@a:2,b:2/site"),
        (" host = a,b  dbname='it\\'s one' port='' ", "env@a:5432,b:5432/it's one"),
        ("dbname='' host='' hostaddr=::1", "env@[::1]:7/"),
    ] {
        let address = parse(text, "PGHOST=there PGPORT=7 PGUSER=env PGDATABASE=other").unwrap();
        assert_eq!(address.name, format!("postgres://{name}"), "{text}");
    }
}

#[test]
fn a_password_is_read_and_never_shown() {
    for (text, password) in [
        ("postgres://ops:s%40cret@db/site", "s@cret"),
        ("postgres://ops:s/cret@db/site", "s/cret"),
        ("PostgreSQL://ops@db:5432/site?sslmode=disable&password=s@cret", "s@cret"),
        ("password='s cret://' host=db user=ops dbname=site", "s cret://"),
        ("postgres://ops@db/site", "variable"),
    ] {
        let address = parse(text, "PGPASSWORD=variable").unwrap();
        assert_eq!(address.name, "postgres://ops@db:5432/site");
        assert_eq!(address.config.get_password(), Some(password.as_bytes()));
    }
    for text in [
        "postgres://ops:se@cret@db/site",
        "postgres://ops:se?cret@db/site",
        "postgres://ops:se?cret=1@db/site",
        "postgres://ops:cret/site",
        "postgres://db/site?password=se&cret=1",
        "host=db password=se cret",
        "host=db password=se cret=1",
        "host=db password='cret",
        "host=db;Password=cret",
        "Host=db;Password=cret",
        "user= password=cret",
        "dbname=postgres://ops:cret@db/site",
    ] {
        let error = parse(text, "").err().unwrap();
        assert!(error.contains("cannot be read") && !error.contains("cret"), "{text}: {error}");
    }
}

#[test]
fn what_is_refused_is_named() {
    for (query, said) in [
        ("dbnme=site", "`dbnme` is not a key; did you mean `dbname`"),
        ("password=x&sslcrl=list.pem", "does not support the key `sslcrl`"),
        ("sslmode", "`sslmode` has no value"),
        ("port=1,2", "`port` must have one value"),
        ("connect_timeout=soon", "`connect_timeout` is not a whole number"),
        ("gssencmode=require", "that `gssencmode` is not supported"),
        ("service=absent", "`service`"),
        ("sslmode=verify_full", "did you mean `verify-full`"),
        ("sslmode=verify-ca", "name a root certificate"),
        ("sslmode=require&sslrootcert=system", "needs `sslmode=verify-full`"),
    ] {
        let error = parse(&format!("postgres://ops@db/site?{query}"), "").err().unwrap();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn with_no_host_a_socket_comes_before_tcp() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(".s.PGSQL.7"), "").unwrap();
    let folders = [folder.path().to_str().unwrap()];
    assert_eq!([7, 8].map(|port| default_host(&folders, port)), [folders[0], "localhost"]);
}

#[test]
fn only_loopback_and_sockets_are_local() {
    let address = parse("user=ops host=/run,localhost,127.0.0.2,::1,db,192.0.2.1", "").unwrap();
    let are_local: Vec<_> = address.servers.iter().map(Server::is_local).collect();
    assert_eq!(are_local, [true, true, true, true, false, false]);
    assert!(!parse("user=ops host=localhost hostaddr=192.0.2.1", "").unwrap().servers[0].is_local());
}

#[test]
fn the_released_reading_is_kept() {
    for (text, variables, name) in [
        ("postgres://ops@db", "PGPORT=7 PGDATABASE=other", Some("postgres://ops@db:5432/")),
        ("postgres://ops@/site", "", Some("postgres://ops@localhost:5432/site")),
        ("postgres://ops@/site", "PGHOST=there PGHOSTADDR=::1", Some("postgres://ops@there:5432/site")),
        ("postgres://ops@a/site?host=b&sslmode=allow", "", Some("postgres://ops@a:5432,b:5432/site")),
        ("postgres://ops@db/site?port=7", "", None),
        ("postgres://ops@db/site?passfile=x", "", None),
        ("host=db user=ops", "", None),
    ] {
        let address = released::read(text, &environment(variables));
        assert_eq!(address.as_ref().map(|address| &*address.name), name, "{text}");
    }
}

proptest! {
    #![proptest_config(crate::base::seeded(500))]

    #[test]
    fn no_text_makes_it_panic(text in r"(postgres://)?(host|port|password|[=@:/?&,%' \\\[\]é1]){0,12}") {
        let _ = (parse(&text, ""), released::read(&text, &environment("")));
    }
}
