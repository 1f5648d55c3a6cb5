//! Decides whether a server is the one that was asked for.
//!
//! rustls judges every certificate of the kind that public authorities issue. It refuses three kinds that `openssl`
//! makes by default and that psql and curl accept: version 1, one that is marked as an authority (as a self-signed one
//! is), and one that names its host only as the common name. For those, the chain is followed here.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::{Certificate, Role};

/// Bounds the signatures that a server can make a client check.
const MOST_INTERMEDIATES: usize = 8;

/// The certificates that are trusted.
#[derive(Debug)]
pub struct Roots {
    anchors: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        Self { anchors, certificates }
    }

    /// `SSL_CERT_FILE` and `SSL_CERT_DIR` take the place of the system's own.
    pub fn of_system() -> Self {
        Self::new(rustls_native_certs::load_native_certs().certs)
    }
}

/// What must be right about a server's certificate.
#[derive(Debug)]
pub enum Check {
    Nothing,
    Issuer(Roots),
    IssuerAndHost(Roots),
}

#[derive(Debug)]
pub struct Verifier {
    pub check: Check,
    pub algorithms: WebPkiSupportedAlgorithms,
}

/// What a server has shown, and when.
struct Presented<'a> {
    certificate: &'a CertificateDer<'a>,
    intermediates: &'a [CertificateDer<'a>],
    now: UnixTime,
}

impl Verifier {
    fn check_by_rustls(&self, shown: &Presented, roots: &Roots, host: Option<&ServerName>) -> Result<(), Error> {
        let parsed = ParsedCertificate::try_from(shown.certificate)?;
        let Presented { intermediates, now, .. } = *shown;
        verify_server_cert_signed_by_trust_anchor(&parsed, &roots.anchors, intermediates, now, self.algorithms.all)?;
        host.map_or(Ok(()), |host| verify_server_name(&parsed, host))
    }

    /// Goes from issuer to issuer until one is a root.
    fn check_chain(&self, server: &Certificate, shown: &Presented, roots: &Roots) -> Result<(), Error> {
        server.check_role(Role::Server, shown.now)?;
        if roots.certificates.iter().any(|root| root == shown.certificate) {
            return Ok(());
        }
        let parse = |der| Certificate::parse(der).ok();
        let roots: Vec<_> = roots.certificates.iter().filter_map(parse).collect();
        let intermediates: Vec<_> = shown.intermediates.iter().take(MOST_INTERMEDIATES).filter_map(parse).collect();

        let mut last = server;
        let mut refusal = Error::from(CertificateError::UnknownIssuer);
        for below in 0..=intermediates.len() {
            let mut is_fit_issuer = |issuer: &Certificate, role| {
                if !last.is_issued_by(issuer, self.algorithms.all) {
                    return false;
                }
                issuer.check_role(role, shown.now).map_err(|error| refusal = error).is_ok()
            };
            if roots.iter().any(|root| is_fit_issuer(root, Role::Root { below })) {
                return Ok(());
            }
            match intermediates.iter().find(|issuer| is_fit_issuer(issuer, Role::Intermediate { below })) {
                Some(issuer) => last = issuer,
                None => break,
            }
        }
        Err(refusal)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (roots, host) = match &self.check {
            Check::Nothing => return Ok(ServerCertVerified::assertion()),
            Check::Issuer(roots) => (roots, None),
            Check::IssuerAndHost(roots) => (roots, Some(host)),
        };
        let shown = Presented { certificate, intermediates, now };
        let Err(refusal) = self.check_by_rustls(&shown, roots, host) else {
            return Ok(ServerCertVerified::assertion());
        };
        let server = match Certificate::parse(certificate) {
            Ok(server) if server.is_authority() || !server.has_alternative_hosts() => server,
            _ => return Err(refusal),
        };
        self.check_chain(&server, &shown, roots)?;
        match host {
            Some(host) if server.has_alternative_hosts() => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
            }
            Some(host) => server.check_common_name(host)?,
            None => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return verify_tls12_signature(message, certificate, signed, &self.algorithms);
        }
        let server = Certificate::parse(certificate)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| server.has_signed(message, signed.signature(), *algorithm)) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return verify_tls13_signature(message, certificate, signed, &self.algorithms);
        }
        let key = Certificate::parse(certificate)?.public_key()?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
