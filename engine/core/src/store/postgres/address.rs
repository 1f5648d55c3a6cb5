//! A `postgres://` address, read as libpq reads it. No message made here repeats a value, which may be a password.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::tls::{Mode, Tls};
use crate::source::suggest;

/// What tokio-postgres does not read, each with the variable that stands in for it.
const TLS_KEYS: [(&str, &str); 4] =
    [("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT"), ("sslcert", "PGSSLCERT"), ("sslkey", "PGSSLKEY")];
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Address {
    pub config: Config,
    pub tls: Tls,
    /// Without the password.
    pub name: String,
}

impl Address {
    pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let rest = url.trim().split_once("://").map_or("", |(_, rest)| rest);
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        // Part of the password would be taken for the host or the database, and be shown with them.
        let after_user = place.split_once('@').map_or(place, |(_, after)| after);
        if after_user.contains('@') || query.split('&').next().is_some_and(|it| it.contains('@') && !it.contains('=')) {
            return Err(unreadable("write `@`, `/` and `?` in a password as `%40`, `%2F` and `%3F`"));
        }
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let (own, others): (Vec<_>, Vec<_>) =
            pairs.partition(|pair| TLS_KEYS.iter().any(|(key, _)| pair.split('=').next() == Some(key)));
        let [mode, roots, certificate, key] = TLS_KEYS.map(|(key, stand_in)| {
            let written = own.iter().rev().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
            written.map(|value| percent_decode_str(value).decode_utf8_lossy().into()).or_else(|| variable(stand_in))
        });
        let mut config: Config = format!("postgres://{place}?{}", others.join("&"))
            .parse()
            .map_err(|_| unreadable("write it like postgres://user:password@host:5432/database?sslmode=verify-full"))?;
        fill_in(&mut config, &variable);

        let in_home = |name: &str| Some(PathBuf::from(variable("HOME")?).join(".postgresql").join(name));
        let file = |given: Option<String>, usual| given.map(PathBuf::from).or(in_home(usual).filter(|it| it.exists()));
        let trusts_system = roots.as_deref() == Some("system");
        let mode = mode.map_or(Ok(if trusts_system { Mode::VerifyFull } else { Mode::Prefer }), |it| read_mode(&it))?;
        if trusts_system && mode != Mode::VerifyFull {
            return Err("`sslrootcert=system` needs `sslmode=verify-full`, since anyone can get a certificate".into());
        }
        let identity = file(certificate, "postgresql.crt").zip(file(key, "postgresql.key"));
        let tls = Tls::new(mode, file(roots, "root.crt"), identity)?;
        Ok(Self { name: name(&config), config, tls })
    }
}

fn unreadable(help: &str) -> String {
    format!("the store's address cannot be read; {help}")
}

fn read_mode(text: &str) -> Result<Mode, String> {
    let found = Mode::ALL.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, mode)| *mode);
    found.ok_or_else(|| format!("that `sslmode` is not known; {}", suggest(text, &Mode::ALL.map(|(word, _)| word))))
}

fn fill_in(config: &mut Config, variable: &impl Fn(&str) -> Option<String>) {
    if let Some(password) = variable("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(variable("PGHOST").as_deref().unwrap_or("localhost"));
    }
    if config.get_application_name().is_none() {
        config.application_name("downbeat");
    }
    // Without these, a machine that has vanished would be waited for until the system gives up, hours later.
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(PATIENCE);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(3 * PATIENCE).keepalives_idle(PATIENCE).keepalives_interval(PATIENCE / 2);
    }
}

fn name(config: &Config) -> String {
    let host = |(at, host): (usize, &Host)| {
        let port = config.get_ports().get(at).or(config.get_ports().first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        }
    };
    let hosts: Vec<_> = config.get_hosts().iter().enumerate().map(host).collect();
    let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
    format!("postgres://{user}{}/{}", hosts.join(","), config.get_dbname().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, String> {
        Address::parse(url, |name| (name == "PGPASSWORD").then(|| "from the environment".into()))
    }

    #[test]
    fn a_password_is_read_and_never_shown() {
        for (url, password) in [
            ("postgres://ops:s%40cret@db/site", "s@cret"),
            ("PostgreSQL://ops@db:5432/site?sslmode=disable&password=s@cret", "s@cret"),
            ("postgres://ops@db/site", "from the environment"),
        ] {
            let address = parse(url).unwrap();
            assert_eq!(address.name, "postgres://ops@db:5432/site");
            assert_eq!(address.config.get_password(), Some(password.as_bytes()));
        }
        for url in ["postgres://ops:se@cret@db/site", "postgres://ops:se?cret@db/site", "postgres://db/site?cret=1"] {
            let error = parse(url).err().unwrap();
            assert!(error.contains("cannot be read") && !error.contains("cret"), "{error}");
        }
    }

    #[test]
    fn a_mode_that_cannot_hold_is_refused() {
        for (query, said) in [
            ("sslmode=verify_full", "did you mean `verify-full`"),
            ("sslmode=verify-ca", "name a root certificate"),
            ("sslmode=require&sslrootcert=system", "needs `sslmode=verify-full`"),
        ] {
            let error = parse(&format!("postgres://db/site?{query}")).err().unwrap();
            assert!(error.contains(said), "{error}");
        }
    }
}
