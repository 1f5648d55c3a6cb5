//! What a template or an expression takes from outside itself.

use std::collections::BTreeSet;

#[derive(Default)]
pub struct Reads {
    /// Each with the attributes that follow it, such as `steps.fetch.stdout`.
    pub names: BTreeSet<String>,
    pub filters: BTreeSet<String>,
    pub tests: BTreeSet<String>,
}

impl Reads {
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|path| path.split('.').next() == Some(name))
    }

    /// The members of `name` that are read, or `None` if it could be any.
    pub fn members_of(&self, name: &str) -> Option<BTreeSet<String>> {
        let paths = self.names.iter().filter(|path| path.split('.').next() == Some(name));
        paths.map(|path| path.split('.').nth(1).map(String::from)).collect()
    }
}
