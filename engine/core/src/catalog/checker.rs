//! Checks many sources as one site would, a batch at a time.

use std::ops::Range;
use std::sync::Arc;

use downbeat_plugin_api::Zone;
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use crate::base::digest;
use crate::base::places::Places;
use crate::base::time::Time;
use crate::check::{CheckCache, Checked, Examined, examine};
use crate::extend::Registry;
use crate::source::{Report, Source, Sources};
use crate::store::BATCH;
use crate::{Error, Result};

/// Fewer files are checked on one thread.
const WORTH_THREADS: usize = 100;

/// It reads each file that the sources name once, so the same text always gets the same verdict from it.
pub struct Checker {
    registry: Arc<Registry>,
    zone: Zone,
    now: Time,
    cache: CheckCache,
}

impl Checker {
    pub fn new(registry: Arc<Registry>, site_zone: &str, now: Time) -> Result<Self> {
        let zone = registry.zones.require(site_zone)?;
        Ok(Self { registry, zone, now, cache: CheckCache::default() })
    }

    pub fn examine(&self, source: Source) -> Result<Examined, Report> {
        examine(source, &self.registry, &self.zone, self.now, &self.cache)
    }

    fn examine_batch(&self, sources: &Sources, places: Range<usize>) -> Vec<Result<Examined, Report>> {
        map_on_all_cores(places.collect(), |place| self.examine(sources.read(place)?))
    }

    /// Gives `take` the verdicts in their order, and refuses a file whose id an earlier one has.
    pub fn examine_all(&self, sources: &Sources, mut take: impl FnMut(Result<Examined, Report>)) -> Examination {
        let mut ids = Places::with_capacity(sources.count());
        let mut digests = Vec::new();
        for places in batches(sources.count()) {
            let batch = self.examine_batch(sources, places.clone());
            digests.push(digest(batch.iter().flatten().filter_map(Examined::workflow).map(|file| &file.source.text)));
            for (place, mut examined) in places.zip(batch) {
                if let Ok(Examined::Workflow(file)) = &examined {
                    let first = ids.claim(&file.workflow.id, place);
                    if first != place {
                        let name = sources.read(first).map_or_else(|it| it.file, |it| it.name.display().to_string());
                        examined = Err(taken(file, name));
                    }
                }
                take(examined);
            }
        }
        Examination { ids, digests }
    }
}

/// What is left of a look at all the sources.
pub struct Examination {
    /// Of the workflows that have passed.
    pub ids: Places,
    /// For each batch, of its workflows' texts.
    pub digests: Vec<String>,
}

/// Files that have all passed.
pub enum Passed {
    Held(Vec<Checked>),
    /// They are too many to hold, and are read and checked again whenever they are needed.
    Dropped {
        checker: Arc<Checker>,
        sources: Sources,
        digests: Vec<String>,
    },
}

impl Passed {
    pub fn for_each_batch(&self, mut take: impl FnMut(&[Checked]) -> Result<()>) -> Result<()> {
        let (checker, sources, digests) = match self {
            Self::Held(files) => return files.chunks(BATCH).try_for_each(take),
            Self::Dropped { checker, sources, digests } => (checker, sources, digests),
        };
        for (places, expected) in batches(sources.count()).zip(digests) {
            let mut files = Vec::new();
            for examined in checker.examine_batch(sources, places) {
                if let Examined::Workflow(file) = examined.map_err(|report| Error::Files(vec![report]))? {
                    files.push(*file);
                }
            }
            if digest(files.iter().map(|file| &file.source.text)) != *expected {
                let name =
                    |file: Option<&Checked>| file.map(|it| it.source.name.display().to_string()).unwrap_or_default();
                let among = format!("among those from {} to {}", name(files.first()), name(files.last()));
                return Err(Error::Conflict(format!(
                    "a file {among} changed after its check, so nothing was saved; try again"
                )));
            }
            take(&files)?;
        }
        Ok(())
    }
}

pub(super) fn batches(count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(BATCH).map(move |first| first..count.min(first + BATCH))
}

pub(super) fn map_on_all_cores<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Send + Sync) -> Vec<U> {
    if items.len() < WORTH_THREADS {
        items.into_iter().map(work).collect()
    } else {
        items.into_par_iter().map(work).collect()
    }
}

pub(super) fn taken(checked: &Checked, by: impl std::fmt::Display) -> Report {
    let message = format!("the id `{}` is also that of {by}", checked.workflow.id);
    checked.refuse(checked.id_span, message, "give one of them another `id`")
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn a_file_that_is_read_again_must_be_as_it_was_checked() {
        let checker = Arc::new(Checker::new(Arc::new(Registry::new(Vec::new())), "UTC", Time(0)).unwrap());
        let is_edited = Arc::new(AtomicBool::new(false));
        let seen = is_edited.clone();
        let sources = Sources::new(1, move |_| {
            let label = if seen.load(Ordering::Relaxed) { "new" } else { "old" };
            Source::decode("job.yaml".as_ref(), format!("label: {label}\nnodes: {{go: {{type: start}}}}").as_bytes())
        });
        let Examination { digests, .. } = checker.examine_all(&sources, |examined| assert!(examined.is_ok()));
        let passed = Passed::Dropped { checker, sources, digests };
        assert!(passed.for_each_batch(|_| Ok(())).is_ok());
        is_edited.store(true, Ordering::Relaxed);
        assert!(matches!(passed.for_each_batch(|_| Ok(())), Err(Error::Conflict(_))));
    }
}
