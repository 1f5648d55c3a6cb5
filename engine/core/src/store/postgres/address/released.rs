//! How release 0.1.0 read an address. A site that it made stays where it put it.
//!
//! It ignored PGPORT, PGDATABASE, PGUSER, PGHOSTADDR and PGSERVICE, went to `localhost` by TCP when no host was named,
//! and added a `host` in the query to the one before it.

use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::{Address, Environment, syntax};

const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// `None` if that release could not have used it.
pub fn read(text: &str, environment: &Environment) -> Option<Address> {
    let url = syntax::after_scheme(text)?;
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let is_for_tls = |pair: &str| pair.split_once('=').is_some_and(|(key, _)| TLS_KEYS.contains(&key));
    let query: Vec<_> = query.split('&').filter(|pair| !pair.is_empty() && !is_for_tls(pair)).collect();
    let config: Config = format!("postgres://{place}?{}", query.join("&")).parse().ok()?;

    let host_text = |host: &Host| match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.display().to_string(),
    };
    let mut hosts: Vec<_> = config.get_hosts().iter().map(host_text).collect();
    if hosts.is_empty() && config.get_hostaddrs().is_empty() {
        hosts.push(environment.get("PGHOST").unwrap_or("localhost".into()));
    }
    if hosts.iter().any(|host| host.is_empty() || host.contains(',')) {
        return None;
    }
    let ports: Vec<_> = config.get_ports().iter().map(u16::to_string).collect();

    let mut options = syntax::parse(text).ok()?;
    options.set("host", hosts.join(",")).ok()?;
    options.set("port", ports.join(",")).ok()?;
    options.fill_in_keys(&TLS_KEYS, environment);
    options.fill_in_keys(&["password"], environment);
    let mut address = Address::new(&options, environment).ok()?;
    address.passfile = None;
    Some(address)
}
