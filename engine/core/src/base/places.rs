//! Which of many things came first with a name.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

/// It keeps 96 bits of each name's digest and not the name, so a million take 35 MB however long they are.
#[derive(Default)]
pub struct Places(HashMap<[u8; 12], u32>);

impl Places {
    pub fn with_capacity(names: usize) -> Self {
        Self(HashMap::with_capacity(names))
    }

    /// Gives the place that has the name: this one, unless another came first.
    pub fn claim(&mut self, name: &str, place: usize) -> usize {
        let place = u32::try_from(place).unwrap_or(u32::MAX);
        *self.0.entry(key(name)).or_insert(place) as usize
    }

    pub fn of(&self, name: &str) -> Option<usize> {
        self.0.get(&key(name)).map(|place| *place as usize)
    }

    pub fn has(&self, name: &str) -> bool {
        self.of(name).is_some()
    }
}

fn key(name: &str) -> [u8; 12] {
    let digest = Sha256::digest(name);
    std::array::from_fn(|at| digest[at])
}
