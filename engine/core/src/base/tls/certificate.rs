//! What one X.509 certificate, of any version, says and allows.

use std::sync::Arc;

use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, Error, OtherError};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

/// Any other extension that is marked as critical makes a certificate unusable.
const UNDERSTOOD: [ObjectIdentifier; 4] =
    [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];

/// A certificate's place in a chain. `below` counts the intermediates between it and the server's.
#[derive(Clone, Copy)]
pub enum Role {
    Server,
    Intermediate { below: usize },
    Root { below: usize },
}

pub struct Certificate {
    inner: x509_cert::Certificate,
    constraints: Option<BasicConstraints>,
    key_usage: Option<KeyUsage>,
    purposes: Option<ExtendedKeyUsage>,
    alternative_names: Vec<GeneralName>,
}

impl Certificate {
    pub fn parse(der: &CertificateDer<'_>) -> Result<Self, Error> {
        let parse = || {
            let inner = x509_cert::Certificate::from_der(der)?;
            let body = &inner.tbs_certificate;
            let constraints = body.get()?.map(|(_, value)| value);
            let key_usage = body.get()?.map(|(_, value)| value);
            let purposes = body.get()?.map(|(_, value)| value);
            let alternative_names = body.get()?.map_or_else(Vec::new, |(_, SubjectAltName(names))| names);
            Ok(Self { inner, constraints, key_usage, purposes, alternative_names })
        };
        parse().map_err(bad_encoding)
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
        self.inner.tbs_certificate.subject_public_key_info.to_der().map(Into::into).map_err(bad_encoding)
    }

    pub fn is_authority(&self) -> bool {
        self.constraints.as_ref().is_some_and(|constraints| constraints.ca)
    }

    /// If it has, its common name does not count as a host.
    pub fn has_alternative_hosts(&self) -> bool {
        self.alternative_names.iter().any(|name| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_)))
    }

    pub fn check_common_name(&self, host: &ServerName<'_>) -> Result<(), Error> {
        let mut attributes = self.inner.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
        let common_name = common_name.and_then(|name| str::from_utf8(name.value.value()).ok());
        if common_name.is_some_and(|name| names_host(name, host)) {
            return Ok(());
        }
        let presented = common_name.into_iter().map(|name| format!("{name:?}")).collect();
        Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented }.into())
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithm: &dyn SignatureVerificationAlgorithm) -> bool {
        let key = &self.inner.tbs_certificate.subject_public_key_info;
        let Some(key_bytes) = key.subject_public_key.as_bytes() else { return false };
        is_same_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key_bytes, message, signature).is_ok()
    }

    pub fn is_issued_by(&self, issuer: &Self, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> bool {
        let body = &self.inner.tbs_certificate;
        if body.issuer != issuer.inner.tbs_certificate.subject {
            return false;
        }
        let (Ok(message), Some(signature)) = (body.to_der(), self.inner.signature.as_bytes()) else { return false };
        let mut named = algorithms.iter().filter(|it| is_same_algorithm(&body.signature, &it.signature_alg_id()));
        named.any(|algorithm| issuer.has_signed(&message, signature, *algorithm))
    }

    /// Whether it may have that place in a server's chain at that time.
    pub fn check_role(&self, role: Role, now: UnixTime) -> Result<(), Error> {
        self.check_dates(now)?;
        for extension in self.inner.tbs_certificate.extensions.iter().flatten() {
            // The constraints are not applied here, so the certificate must not vouch for any name.
            if extension.extn_id == NameConstraints::OID {
                return Err(refusal("under an authority with name constraints, a server needs a subjectAltName"));
            }
            if extension.critical && !UNDERSTOOD.contains(&extension.extn_id) {
                return Err(CertificateError::UnhandledCriticalExtension.into());
            }
        }
        if self.purposes.as_ref().is_some_and(|purposes| !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
            return Err(CertificateError::InvalidPurpose.into());
        }
        let may_issue = match role {
            Role::Server => return Ok(()),
            Role::Intermediate { below } => self.is_authority() && self.may_sign_above(below),
            // A root of version 1 has no way to say that it is an authority.
            Role::Root { below } => (self.is_authority() || self.constraints.is_none()) && self.may_sign_above(below),
        };
        if may_issue { Ok(()) } else { Err(refusal("its issuer may not issue it")) }
    }

    fn may_sign_above(&self, intermediates: usize) -> bool {
        let most = self.constraints.as_ref().and_then(|constraints| constraints.path_len_constraint);
        most.is_none_or(|most| intermediates <= most.into()) && self.key_usage.is_none_or(|it| it.key_cert_sign())
    }

    fn check_dates(&self, time: UnixTime) -> Result<(), CertificateError> {
        let validity = self.inner.tbs_certificate.validity;
        let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
        let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
        if time < not_before {
            return Err(CertificateError::NotValidYetContext { time, not_before });
        }
        if time > not_after {
            return Err(CertificateError::ExpiredContext { time, not_after });
        }
        Ok(())
    }
}

/// A leading `*` stands for one label of a host's name, and never for a part of an IP address.
fn names_host(name: &str, host: &ServerName<'_>) -> bool {
    let text = host.to_str();
    match (name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(_)) => {
            domain.contains('.') && text.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        _ => name.eq_ignore_ascii_case(&text),
    }
}

/// rustls knows an algorithm by the contents of its identifier, without the tag and the length.
fn is_same_algorithm(identifier: &AlgorithmIdentifierOwned, known: &[u8]) -> bool {
    let mut contents = Vec::new();
    identifier.encode_value(&mut contents).is_ok() && contents == known
}

fn bad_encoding(_: x509_cert::der::Error) -> Error {
    CertificateError::BadEncoding.into()
}

fn refusal(why: &str) -> Error {
    let why: Box<dyn std::error::Error + Send + Sync> = why.into();
    CertificateError::Other(OtherError(Arc::from(why))).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_in_a_common_name_stands_for_one_label() {
        for (name, host, is_named) in [
            ("DB.example.com", "db.example.com", true),
            ("*.example.com", "db.example.com", true),
            ("*.example.com", "a.db.example.com", false),
            ("*.example.com", "example.com", false),
            ("*.com", "example.com", false),
            ("db.example.com\0.other.org", "db.example.com", false),
            ("127.0.0.1", "127.0.0.1", true),
            ("*.0.0.1", "127.0.0.1", false),
        ] {
            assert_eq!(names_host(name, &host.try_into().unwrap()), is_named, "{name} for {host}");
        }
    }
}
