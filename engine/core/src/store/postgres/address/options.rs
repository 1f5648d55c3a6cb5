//! The keys and values of an address, and where libpq looks for those that it leaves out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Environment, unreadable};
use crate::source::suggest;

/// Each key, with the variable that stands in for it, if any does.
const KEYS: [(&str, &str); 31] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslsni", "PGSSLSNI"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("keepalives_retries", ""),
    ("tcp_user_timeout", ""),
    ("gssencmode", "PGGSSENCMODE"),
    // These change nothing: text is always UTF-8, no server compresses, and Kerberos is not spoken.
    ("client_encoding", ""),
    ("sslcompression", ""),
    ("krbsrvname", ""),
];

/// libpq has these too. Most of them make a connection stricter, so none is passed over in silence.
const UNSUPPORTED: [(&str, &str); 12] = [
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslpassword", ""),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("requiressl", "PGREQUIRESSL"),
    ("requirepeer", "PGREQUIREPEER"),
    ("require_auth", "PGREQUIREAUTH"),
    ("gsslib", ""),
    ("gssdelegation", ""),
    ("replication", ""),
];

pub fn is_key(word: &str) -> bool {
    KEYS.iter().chain(&UNSUPPORTED).any(|(key, _)| *key == word)
}

#[derive(Clone, Default)]
pub struct Options(BTreeMap<&'static str, String>);

impl Options {
    /// An empty value asks for the default, whatever the environment says.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The values of a key that has one for each host.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).map_or_else(Vec::new, |values| values.split(',').collect())
    }

    pub fn set(&mut self, key: &str, value: impl Into<String>) -> Result<(), String> {
        if let Some((key, _)) = KEYS.iter().find(|(known, _)| *known == key) {
            self.0.insert(key, value.into());
            Ok(())
        } else if is_key(key) {
            Err(unreadable(&format!("Downbeat does not support the key `{key}`")))
        } else {
            Err(unreadable(&format!("`{key}` is not a key; {}", suggest(key, &KEYS.map(|(known, _)| known)))))
        }
    }

    /// Takes what is not set yet from the service that it names, and then from the environment.
    pub fn fill_in(&mut self, environment: &Environment) -> Result<(), String> {
        if let Some(service) = self.get("service").map(String::from).or_else(|| environment.get("PGSERVICE")) {
            for (key, value) in read_service(&service, environment)?.0 {
                self.0.entry(key).or_insert(value);
            }
        }
        self.fill_in_keys(&KEYS.map(|(key, _)| key), environment);
        for (key, variable) in UNSUPPORTED {
            if environment.get(variable).is_some() {
                tracing::warn!("{variable} is ignored, since Downbeat does not support `{key}`");
            }
        }
        Ok(())
    }

    pub fn fill_in_keys(&mut self, wanted: &[&str], environment: &Environment) {
        for (key, variable) in KEYS.into_iter().filter(|(key, _)| wanted.contains(key)) {
            if let Some(value) = environment.get(variable) {
                self.0.entry(key).or_insert(value);
            }
        }
    }
}

/// The section `[name]` of the first service file that has one.
fn read_service(name: &str, environment: &Environment) -> Result<Options, String> {
    let own = environment.get("PGSERVICEFILE").map(PathBuf::from).or_else(|| environment.in_home(".pg_service.conf"));
    let shared = environment.get("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
    let heading = format!("[{name}]");
    for file in own.into_iter().chain(shared).filter(|file| file.exists()) {
        let text = std::fs::read_to_string(&file).map_err(|error| format!("{}: {error}", file.display()))?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        if !lines.any(|(line, _)| line.starts_with(&heading)) {
            continue;
        }
        let mut options = Options::default();
        for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
            let at_line = |error: String| format!("{}:{number}: {error}", file.display());
            let (key, value) = line.split_once('=').ok_or_else(|| at_line("write `key=value`".into()))?;
            // As in libpq, the first value of a key counts here.
            if options.get(key.trim()).is_none() {
                options.set(key.trim(), value.trim()).map_err(at_line)?;
            }
        }
        return Ok(options);
    }
    Err(unreadable("its `service`, or PGSERVICE, is not in PGSERVICEFILE, ~/.pg_service.conf or PGSYSCONFDIR"))
}
