//! Keeps the store in step with the files that `run` watches.
//!
//! It goes through them a batch at a time, so that a large folder takes little memory and makes no slot late.

mod presence;
mod refresh;
mod survey;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checker::batches;
use super::{Checker, Planned, SaveKind, SaveOutcome, Saved, commit, plan_save, refuse_past};
use crate::Result;
use crate::check::Checked;
use crate::extend::Registry;
use crate::source::{Report, Told};
use crate::store::{BATCH, Store, Tx, blocking};
use survey::{Found, Round, Survey};

/// What is under the watched paths. All paths are absolute.
#[derive(Debug, Default)]
pub struct Listing {
    pub roots: HashSet<PathBuf>,
    pub files: Vec<ListedFile>,
}

#[derive(Debug)]
pub struct ListedFile {
    pub path: Box<Path>,
    /// It may have changed since the last listing.
    pub is_touched: bool,
}

#[derive(Debug, Default)]
pub struct Synced {
    /// Errors and warnings that have not been told before.
    pub reports: Vec<Report>,
    /// Workflows that stay deleted, because their files are as they were.
    pub deleted: Vec<String>,
    /// The first batch of those that have a new version.
    pub saved: Vec<Saved>,
    /// How many have.
    pub saves: usize,
    /// Saved with no slot ahead.
    pub ended: Vec<String>,
    pub suspended: Vec<String>,
    pub resumed: Vec<String>,
    /// The other files that the watched ones read, which must be watched too.
    pub attached: HashSet<PathBuf>,
}

impl Synced {
    fn note_saves(&mut self, mut saved: Vec<Saved>) {
        saved.retain(|saved| saved.outcome != SaveOutcome::Unchanged);
        self.saves += saved.len();
        self.saved.append(&mut saved);
        self.saved.truncate(BATCH);
    }
}

/// As in [`Synced`].
struct SavedBatch {
    saved: Vec<Saved>,
    ended: Vec<String>,
    resumed: Vec<String>,
}

struct Syncing<'a> {
    store: &'a Store,
    registry: &'a Arc<Registry>,
    checker: Arc<Checker>,
    told: Told,
    /// They wait until they fill a batch, so that a small change to several files is one commit.
    changed: Vec<Checked>,
    synced: Synced,
}

pub async fn sync_files(store: &Store, registry: &Arc<Registry>, listing: Listing) -> Result<Synced> {
    if listing.roots.is_empty() {
        return Ok(Synced::default());
    }
    let (zone, now) = store.read(|tx| Ok((tx.settings()?.timezone, tx.now))).await?;
    let checker = Arc::new(Checker::new(registry.clone(), &zone, now)?);
    let count = listing.files.len();
    let mut survey = Survey::new(listing, checker.clone());
    let mut syncing =
        Syncing { store, registry, checker, told: Told::default(), changed: Vec::new(), synced: Synced::default() };
    for places in batches(count) {
        survey = syncing.follow(survey, places.collect(), Round::Keeping).await?;
    }
    for places in std::mem::take(&mut survey.newcomers).chunks(BATCH) {
        survey = syncing.follow(survey, places.to_vec(), Round::Claiming).await?;
    }
    syncing.save().await?;
    // After the saves, so that a workflow whose file was only renamed is not suspended.
    syncing.follow_presence(survey).await?;
    Ok(syncing.synced)
}

impl Syncing<'_> {
    /// Brings the store into step with the files at these places in the listing.
    async fn follow(&mut self, mut survey: Survey, places: Vec<usize>, round: Round) -> Result<Survey> {
        let paths: Vec<_> = places.iter().map(|place| survey.path_at(*place)).collect();
        let rows = self.store.read(move |tx| tx.files_at(&paths)).await?;
        let (found, survey) = blocking(move || (survey.look_at(places, rows, round), survey)).await;
        let Found { changed, outdated, mut notes, unchanged, mut reports, attached } = found;
        self.synced.attached.extend(attached);
        if !outdated.is_empty() {
            notes.extend(self.refresh(outdated, &mut reports).await?);
        }
        reports.retain_mut(|report| self.told.keep_news(report));
        self.synced.reports.append(&mut reports);
        self.changed.extend(changed);
        if self.changed.len() >= BATCH {
            self.save().await?;
        }
        if !notes.is_empty() {
            self.store.write(move |tx| tx.put(&notes)).await?;
        }
        if !unchanged.is_empty() {
            let rows = self.store.read(move |tx| tx.workflows_named(unchanged)).await?;
            self.synced.deleted.extend(rows.into_values().filter(|row| row.deleted).map(|row| row.id));
        }
        Ok(survey)
    }

    async fn save(&mut self) -> Result<()> {
        let files: Vec<_> = self.changed.drain(..self.changed.len().min(BATCH)).collect();
        if files.is_empty() {
            return Ok(());
        }
        let registry = self.registry.clone();
        let plan = move |tx: &mut Tx<'_>| {
            let mut ended = Vec::new();
            for file in &files {
                if refuse_past(tx, &registry, file)?.is_some() {
                    ended.push(file.workflow.id.clone());
                }
            }
            let Planned { edit, answer } = plan_save(tx, &registry, &Vec::from_iter(&files), SaveKind::Whole)?;
            let resumed: Vec<_> =
                edit.basis.workflows.iter().filter(|row| row.suspended).map(|row| row.id.clone()).collect();
            Ok(Planned { edit, answer: SavedBatch { saved: answer, ended, resumed } })
        };
        let SavedBatch { saved, ended, resumed } = commit(self.store, self.registry, plan).await?;
        self.synced.note_saves(saved);
        self.synced.ended.extend(ended);
        self.synced.resumed.extend(resumed);
        Ok(())
    }
}
