//! Random bytes, digests and HMAC, on `ring`.

use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac};
use rquickjs::function::Func;
use rquickjs::{Ctx, Error, Exception, Object, Result};

use super::value::Bytes;

pub fn bind(group: &Object<'_>) -> Result<()> {
    group.set("random", Func::from(random))?;
    group.set("digest", Func::from(digest))?;
    group.set("sign", Func::from(sign))?;
    group.set("verify", Func::from(verify))
}

fn algorithm(hash: &str) -> Result<hmac::Algorithm> {
    match hash {
        "SHA-1" => Ok(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
        "SHA-256" => Ok(hmac::HMAC_SHA256),
        "SHA-384" => Ok(hmac::HMAC_SHA384),
        "SHA-512" => Ok(hmac::HMAC_SHA512),
        _ => Err(Error::Unknown),
    }
}

fn random(ctx: Ctx<'_>, length: usize) -> Result<Bytes> {
    let mut bytes = vec![0; length];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| Exception::throw_message(&ctx, "the system gave no random bytes"))?;
    Ok(Bytes(bytes))
}

fn digest(hash: String, data: Bytes) -> Result<Bytes> {
    let digest = digest::digest(algorithm(&hash)?.digest_algorithm(), &data.0);
    Ok(Bytes(digest.as_ref().to_vec()))
}

fn sign(hash: String, secret: Bytes, data: Bytes) -> Result<Bytes> {
    let key = hmac::Key::new(algorithm(&hash)?, &secret.0);
    Ok(Bytes(hmac::sign(&key, &data.0).as_ref().to_vec()))
}

/// Compares in constant time.
fn verify(hash: String, secret: Bytes, data: Bytes, signature: Bytes) -> Result<bool> {
    let key = hmac::Key::new(algorithm(&hash)?, &secret.0);
    Ok(hmac::verify(&key, &data.0, &signature.0).is_ok())
}
