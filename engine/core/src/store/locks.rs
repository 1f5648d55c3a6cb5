//! Which writers may run side by side.
//!
//! Each workflow's rows belong to one of 64 *shards*, and so do each pool's. A writer locks the shards that it needs as it
//! begins, and never any later, so what it reads of them stays true. In SQLite, a writer always has them all.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use crate::base::time::Millis;
use crate::{Error, Result};

/// When to look again at work that was left because another writer had its shard.
pub const LOCK_RETRY: Millis = Millis(100);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shards(u64);

impl Shards {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);
    pub const LOWER_HALF: Self = Self(u32::MAX as u64);
    pub const COUNT: u32 = u64::BITS;

    /// The one of a workflow, or of whatever else has that name. A part is in its workflow's.
    ///
    /// Servers of two releases must agree on it, so it never changes. It is FNV-1a, with its bits mixed once more.
    pub fn of(name: &str) -> Self {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        for byte in name.bytes().take_while(|byte| *byte != b'/') {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
        let mixed = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(1 << (mixed >> 58))
    }

    pub fn of_all(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        names.into_iter().fold(Self::NONE, |shards, name| shards | Self::of(name.as_ref()))
    }

    pub fn numbered(numbers: impl IntoIterator<Item = u32>) -> Self {
        Self(numbers.into_iter().fold(0, |bits, number| bits | 1 << number))
    }

    /// Lowest first.
    pub fn numbers(self) -> impl Iterator<Item = u32> {
        (0..Self::COUNT).filter(move |number| self.0 & 1 << number != 0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn lowest(self) -> Self {
        Self::numbered(self.numbers().take(1))
    }
}

impl BitOr for Shards {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Shards {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Shards {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// What a writer locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It runs alone.
    Site,
    /// It waits until it has each of them.
    Each(Shards),
    /// It goes on without those whose holder keeps it waiting.
    Available(Shards),
}

impl Extent {
    pub fn shards(self) -> Shards {
        match self {
            Self::Site => Shards::ALL,
            Self::Each(shards) | Self::Available(shards) => shards,
        }
    }
}

/// A transaction's shards, and those in which it has had to leave work.
#[derive(Clone, Copy, Debug)]
pub struct Locks {
    held: Shards,
    /// It asked for these in vain.
    pub refused: Shards,
    /// Other servers see to the work in the rest.
    pub home: Shards,
    /// It has found work that it could do with these.
    pub wanted: Shards,
    pub has_left_work: bool,
}

impl Locks {
    pub(super) fn new(asked_for: Shards, held: Shards) -> Self {
        Self { held, refused: asked_for.without(held), home: Shards::ALL, wanted: Shards::NONE, has_left_work: false }
    }

    pub fn hold(&self, needed: Shards) -> bool {
        self.held.contains(needed)
    }

    /// Whether it may do work that needs these. If not, it wants them for its next transaction.
    pub fn hold_or_want(&mut self, needed: Shards) -> bool {
        if self.hold(needed) {
            return true;
        }
        self.has_left_work = true;
        if !needed.meets(self.refused) {
            self.wanted |= needed;
        }
        false
    }

    /// As [`hold_or_want`](Self::hold_or_want), for work that any server can do. Only one of them goes after it.
    pub fn hold_or_leave(&mut self, needed: Shards) -> bool {
        if self.hold(needed) || self.home.contains(needed.lowest()) {
            return self.hold_or_want(needed);
        }
        self.has_left_work = true;
        false
    }

    /// How much of a queue to read for that many entries. Those of a refused shard pile up at its front.
    pub fn look_ahead(&self, entries: usize) -> usize {
        if self.refused.is_empty() { entries } else { 16 * entries }
    }

    /// The last guard before a write. Whoever leads to one has made sure already.
    pub fn require(&self, needed: Shards) -> Result<()> {
        if self.hold(needed) { Ok(()) } else { Err(Error::Store("a write lacks the lock of its workflow".into())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_names_shard_is_fixed_and_similar_names_are_spread() {
        let number = |name: &str| Shards::of(name).numbers().next().unwrap();
        assert_eq!(["", "backup", "backup/each", "backup/!", "payroll"].map(number), [33, 18, 18, 18, 1]);
        let mut counts = [0; 64];
        (0..6400).for_each(|suffix| counts[number(&format!("job{suffix}")) as usize] += 1);
        assert!(counts.iter().all(|count| (60..140).contains(count)), "{counts:?}");
    }

    #[test]
    fn work_is_wanted_by_the_server_at_home_there_unless_its_shard_was_refused() {
        let mut locks = Locks::new(Shards::numbered([0, 1]), Shards::numbered([0]));
        locks.home = Shards::numbered([0, 1, 2]);
        assert!(locks.hold_or_leave(Shards::numbered([0])) && !locks.has_left_work);
        for needed in [[1, 5], [3, 4], [2, 6]] {
            assert!(!locks.hold_or_leave(Shards::numbered(needed)));
        }
        assert_eq!((locks.wanted, locks.has_left_work), (Shards::numbered([2, 6]), true));
        assert!(!locks.hold_or_want(Shards::numbered([3])));
        assert_eq!(locks.wanted, Shards::numbered([2, 3, 6]));
    }
}
