//! TLS for every connection that Downbeat opens: to PostgreSQL, and from steps.

mod certificate;
mod verifier;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use certificate::Certificate;
use verifier::Verifier;
pub(crate) use verifier::{Check, Roots};

/// For HTTPS. With no root certificates on the machine it trusts nobody, and plain HTTP still works.
pub fn for_https() -> Result<ClientConfig, String> {
    let mut config = client_config(Check::IssuerAndHost(Roots::of_system()), None)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// What a client shows to a server that asks who it is.
pub(crate) struct Identity(CertifiedKey);

impl Identity {
    /// rustls's own way to pair the two refuses a certificate of version 1.
    pub fn read(certificate_file: &Path, key_file: &Path) -> Result<Self, String> {
        let chain = read_certificates(certificate_file)?;
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| unusable(key_file, error))?;
        let key = provider().key_provider.load_private_key(key).map_err(|error| unusable(key_file, error))?;
        // If either cannot be told, the server judges.
        let certified = Certificate::parse(&chain[0]).and_then(|certificate| certificate.public_key()).ok();
        if certified.zip(key.public_key()).is_some_and(|(certified, own)| certified != own) {
            return Err(unusable(key_file, format!("it is not the key of {}", certificate_file.display())));
        }
        Ok(Self(CertifiedKey::new(chain, key)))
    }
}

pub(crate) fn client_config(check: Check, identity: Option<Identity>) -> Result<ClientConfig, String> {
    let provider = Arc::new(provider());
    let verifier = Verifier { check, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some(Identity(key)) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    })
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, but the provider that has it is far slower to build")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Gives at least one.
pub(crate) fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    match found {
        Ok(found) if found.is_empty() => Err(unusable(file, "it holds no certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(unusable(file, error)),
    }
}

fn unusable(file: &Path, error: impl Display) -> String {
    format!("{} cannot be used for TLS: {error}", file.display())
}
