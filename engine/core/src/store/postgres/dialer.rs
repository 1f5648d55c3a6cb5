//! Finds the server to talk to, among those of an address, and whether with TLS.

use std::error::Error;
use std::io::ErrorKind;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{LoadBalanceHosts, SslMode, SslNegotiation, TargetSessionAttrs};

use super::address::{Address, Server};
use super::client::{Client, Failure};
use super::tls::Mode;

pub const READ_ONLY: &str = "the server is read-only, as a standby is";

pub struct Dialer {
    pub address: Address,
    /// Until this process has something to write, a standby will do if no primary answers.
    needs_primary: AtomicBool,
    plain_text_warning: Once,
}

impl Dialer {
    pub fn new(address: Address) -> Self {
        Self { address, needs_primary: AtomicBool::new(false), plain_text_warning: Once::new() }
    }

    pub fn insist_on_primary(&self) {
        self.needs_primary.store(true, Ordering::Relaxed);
    }

    pub fn needs_primary(&self) -> bool {
        self.needs_primary.load(Ordering::Relaxed)
    }

    /// Why a read-only server will not do. With several in the address, a failover may be under way.
    pub fn read_only_refusal(&self) -> String {
        match self.address.servers.len() {
            1 => format!("{READ_ONLY}; name the primary in the address too"),
            _ => READ_ONLY.into(),
        }
    }

    pub fn connect(&self) -> Result<Client, Failure> {
        let asked = self.address.config.get_target_session_attrs();
        let session = if asked == TargetSessionAttrs::Any { TargetSessionAttrs::ReadWrite } else { asked };
        let mut failures = Vec::new();
        for server in self.servers() {
            match self.connect_to(server, session) {
                Ok(client) => return Ok(client),
                Err(failure) => failures.push((server, failure)),
            }
        }
        if asked == TargetSessionAttrs::Any && !self.needs_primary() {
            let mut standbys = failures.iter().filter(|(_, failure)| failure.message == READ_ONLY);
            if let Some(client) = standbys.find_map(|(server, _)| self.connect_to(server, asked).ok()) {
                return Ok(client);
            }
        }
        if failures.len() == 1 {
            let (_, mut failure) = failures.remove(0);
            if failure.message == READ_ONLY {
                failure.message = self.read_only_refusal();
            }
            return Err(failure);
        }
        let each: Vec<_> = failures.iter().map(|(server, it)| format!("{}: {}", server.name(), it.message)).collect();
        Err(Failure { code: failures.into_iter().find_map(|(_, failure)| failure.code), message: each.join("; ") })
    }

    fn servers(&self) -> Vec<&Server> {
        let mut servers: Vec<_> = self.address.servers.iter().collect();
        if self.address.config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            servers.sort_by_cached_key(|_| getrandom::u32().ok());
        }
        servers
    }

    fn connect_to(&self, server: &Server, session: TargetSessionAttrs) -> Result<Client, Failure> {
        let mut config = self.address.config_for(server);
        config.target_session_attrs(session);
        let mode = if server.is_socket() { Mode::Disable } else { self.address.tls.mode };
        let first = self.attempt(&config, mode.first_try());
        match (mode, first.result) {
            (Mode::Prefer, Ok(client)) if !first.has_begun_tls && !server.is_local() => {
                self.warn_of_plain_text(server, "it does not offer TLS");
                Ok(client)
            }
            (_, Ok(client)) => Ok(client),
            (_, Err(failure)) if failure.message == READ_ONLY => Err(failure),
            (Mode::Prefer, Err(failure)) if first.has_begun_tls => match self.attempt(&config, SslMode::Disable).result
            {
                Ok(client) => {
                    self.warn_of_plain_text(server, &format!("the try with TLS failed ({})", failure.message));
                    Ok(client)
                }
                Err(second) => Err(more_telling(failure, second)),
            },
            (Mode::Allow, Err(failure)) if failure.code.is_some() => {
                self.attempt(&config, SslMode::Require).result.map_err(|second| more_telling(failure, second))
            }
            (_, Err(failure)) => Err(failure),
        }
    }

    fn attempt(&self, config: &Config, mode: SslMode) -> Attempt {
        let mut config = config.clone();
        if mode == SslMode::Disable {
            config.ssl_negotiation(SslNegotiation::Postgres);
        }
        // The library's own time limit ends where the socket is open, before the server has said a word.
        let timeout = config.get_connect_timeout().map_or(Duration::MAX, |limit| 3 * *limit);
        let connector = self.address.tls.connector();
        let connect = async {
            let connected = config.ssl_mode(mode).connect(connector.clone()).await;
            connected.map_err(|error| explain(error, config.get_target_session_attrs()))
        };
        Attempt { result: Client::connect(connect, timeout), has_begun_tls: connector.has_begun() }
    }

    fn warn_of_plain_text(&self, server: &Server, why: &str) {
        self.plain_text_warning.call_once(|| {
            tracing::warn!(
                "the connection to {} is not encrypted, since {why}; `sslmode=require` refuses that, and \
                 `sslmode=disable` asks for it",
                server.name()
            );
        });
    }
}

struct Attempt {
    result: Result<Client, Failure>,
    has_begun_tls: bool,
}

/// A second try that was let in has come further than the first.
fn more_telling(first: Failure, second: Failure) -> Failure {
    if second.message == READ_ONLY { second } else { first }
}

fn explain(error: tokio_postgres::Error, wanted: TargetSessionAttrs) -> Failure {
    // The library tells of the wrong kind of session by an error that the system did not make.
    let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    let is_wrong_kind = cause.is_some_and(|it| it.kind() == ErrorKind::PermissionDenied && it.raw_os_error().is_none());
    if is_wrong_kind && wanted == TargetSessionAttrs::ReadWrite {
        return Failure { code: None, message: READ_ONLY.into() };
    }
    error.into()
}
