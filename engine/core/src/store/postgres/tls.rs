//! libpq's `sslmode` meanings.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_postgres::Socket;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::tls::{MakeTlsConnect, TlsConnect};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::base::tls::{Check, Identity, Roots, client_config, read_certificates};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub const ALL: [(&str, Self); 6] = [
        ("disable", Self::Disable),
        ("allow", Self::Allow),
        ("prefer", Self::Prefer),
        ("require", Self::Require),
        ("verify-ca", Self::VerifyCa),
        ("verify-full", Self::VerifyFull),
    ];

    pub fn first_try(self) -> SslMode {
        match self {
            Self::Disable | Self::Allow => SslMode::Disable,
            Self::Prefer => SslMode::Prefer,
            Self::Require | Self::VerifyCa | Self::VerifyFull => SslMode::Require,
        }
    }
}

pub struct TlsOptions {
    pub mode: Mode,
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Whether the handshake says which host is wanted.
    pub sends_host: bool,
    pub negotiation: SslNegotiation,
}

pub struct Tls {
    pub mode: Mode,
    connector: MakeRustlsConnect,
}

impl Tls {
    pub fn new(options: TlsOptions) -> Result<Self, String> {
        let mode = options.mode;
        let identity = match (options.certificate, options.key) {
            (Some(certificate), Some(key)) if mode != Mode::Disable => Some(Identity::read(&certificate, &key)?),
            _ => None,
        };
        let mut config = client_config(check(mode, options.roots.as_deref())?, identity)?;
        config.enable_sni = options.sends_host;
        if options.negotiation == SslNegotiation::Direct {
            config.alpn_protocols = vec![b"postgresql".to_vec()];
        }
        Ok(Self { mode, connector: MakeRustlsConnect::new(config) })
    }

    pub fn connector(&self) -> Connector<MakeRustlsConnect> {
        Connector { inner: self.connector.clone(), has_begun: Arc::default() }
    }
}

/// As in libpq, the issuer is checked whenever there are roots.
fn check(mode: Mode, roots: Option<&Path>) -> Result<Check, String> {
    let is_system = roots == Some(Path::new("system"));
    match (mode, roots) {
        (Mode::Disable, _) => Ok(Check::Nothing),
        (Mode::VerifyCa | Mode::VerifyFull, None) => {
            Err("to verify the server, name a root certificate: `sslrootcert=FILE` or `sslrootcert=system`".into())
        }
        (_, None) => Ok(Check::Nothing),
        (Mode::VerifyFull, _) if is_system => Ok(Check::IssuerAndHost(Roots::of_system())),
        _ if is_system => {
            Err("`sslrootcert=system` needs `sslmode=verify-full`, since anyone can get a certificate".into())
        }
        (Mode::VerifyFull, Some(file)) => Ok(Check::IssuerAndHost(Roots::new(read_certificates(file)?))),
        (_, Some(file)) => Ok(Check::Issuer(Roots::new(read_certificates(file)?))),
    }
}

/// Notes whether a handshake began, which the library does not tell. Clones share the note.
#[derive(Clone)]
pub struct Connector<T> {
    inner: T,
    has_begun: Arc<AtomicBool>,
}

impl<T> Connector<T> {
    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Ordering::Relaxed)
    }
}

impl<T: MakeTlsConnect<Socket>> MakeTlsConnect<Socket> for Connector<T> {
    type Stream = T::Stream;
    type TlsConnect = Connector<T::TlsConnect>;
    type Error = T::Error;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, T::Error> {
        Ok(Connector { inner: self.inner.make_tls_connect(host)?, has_begun: self.has_begun.clone() })
    }
}

impl<T: TlsConnect<Socket>> TlsConnect<Socket> for Connector<T> {
    type Stream = T::Stream;
    type Error = T::Error;
    type Future = T::Future;

    fn connect(self, socket: Socket) -> T::Future {
        self.has_begun.store(true, Ordering::Relaxed);
        self.inner.connect(socket)
    }
}
