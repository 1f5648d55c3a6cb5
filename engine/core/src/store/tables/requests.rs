//! The answers to requests that came with an idempotency key.

use crate::Result;
use crate::base::time::Time;
use crate::store::record::record;
use crate::store::{Cell, Column, Tx};

record! {
    RequestRow in "requests", key 1 {
        /// A digest of the caller and the key.
        key: String,
        /// Of what was asked.
        digest: String,
        answer: String,
        expires_at: Time,
    }
}

impl Tx<'_> {
    pub fn request(&mut self, key: &str) -> Result<Option<RequestRow>> {
        Ok(self.select("WHERE key = ?1 AND expires_at > ?2", &[Cell::text(key), self.now.cell()])?.pop())
    }

    pub fn expired_requests(&mut self, limit: usize) -> Result<Vec<RequestRow>> {
        self.select("WHERE expires_at <= ?1 ORDER BY expires_at LIMIT ?2", &[self.now.cell(), Cell::count(limit)])
    }
}
