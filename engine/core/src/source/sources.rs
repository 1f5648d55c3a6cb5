//! Many sources, each read when it is needed.

use std::sync::Arc;

use super::{Report, Source};

/// They can be read on several threads, and more than once, so nobody has to hold them all.
#[derive(Clone)]
pub struct Sources {
    count: usize,
    read: Arc<dyn Fn(usize) -> Result<Source, Report> + Send + Sync>,
}

impl Sources {
    /// `read` gets a place below `count`.
    pub fn new(count: usize, read: impl Fn(usize) -> Result<Source, Report> + Send + Sync + 'static) -> Self {
        Self { count, read: Arc::new(read) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn read(&self, place: usize) -> Result<Source, Report> {
        (self.read)(place)
    }

    pub(crate) fn map(self, change: fn(Source) -> Source) -> Self {
        Self::new(self.count, move |place| self.read(place).map(change))
    }
}

impl FromIterator<Result<Source, Report>> for Sources {
    fn from_iter<I: IntoIterator<Item = Result<Source, Report>>>(sources: I) -> Self {
        let sources = Vec::from_iter(sources);
        Self::new(sources.len(), move |place| sources[place].clone())
    }
}
