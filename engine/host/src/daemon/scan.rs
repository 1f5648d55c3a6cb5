//! What is in the watched folders at one time.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use downbeat_core::ListedFile;
use downbeat_core::extend::Registry;

use super::fingerprint::Fingerprint;
use super::links::Links;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

pub struct Scan {
    /// In the order of their paths, each with its mark.
    files: Vec<(Box<Path>, u64)>,
    marks: Marks,
}

/// All that is kept between two scans: for each file, a hash of its path and its fingerprint. They are sorted.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Marks(Arc<Vec<u64>>);

impl Scan {
    pub fn of(roots: &[PathBuf], registry: &Registry) -> (Self, Links) {
        let mut files = Vec::new();
        let mut links = BTreeMap::new();
        let mut hard_links = BTreeMap::new();
        for root in roots {
            // A link is fingerprinted before its file, so that a change in between is found again at the next poll.
            let note_link = |link: &Path| _ = links.insert(link.to_owned(), Fingerprint::of(link));
            crate::files::walk(root, registry, note_link, |found| {
                let Ok(file) = found else { return };
                let Some(fingerprint) = Fingerprint::of(file) else { return };
                if fingerprint.is_hard_link() {
                    hard_links.insert(file.to_owned(), Some(fingerprint));
                }
                files.push((Box::<Path>::from(file), HASHER.hash_one((file.as_os_str(), fingerprint))));
            });
        }
        if roots.len() > 1 {
            files.sort_unstable();
            files.dedup_by(|later, earlier| later.0 == earlier.0);
        }
        links.append(&mut hard_links);
        let mut marks: Vec<_> = files.iter().map(|(_, mark)| *mark).collect();
        marks.sort_unstable();
        (Self { files, marks: Marks(marks.into()) }, Links::new(links))
    }

    pub fn marks(&self) -> Marks {
        self.marks.clone()
    }

    pub fn compared_with(self, Marks(earlier): &Marks) -> Vec<ListedFile> {
        let listed = |(path, mark)| ListedFile { path, is_touched: earlier.binary_search(&mark).is_err() };
        self.files.into_iter().map(listed).collect()
    }
}
