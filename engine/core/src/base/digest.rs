//! Short, stable names for texts.

use sha2::{Digest, Sha256};

/// 128 bits of SHA-256 over the parts, in hex.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_be_bytes());
        hash.update(part.as_ref());
    }
    format!("{:032x}", hash.finalize()[..16].iter().fold(0, |number: u128, byte| number << 8 | u128::from(*byte)))
}
