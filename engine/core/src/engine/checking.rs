//! What can be said of workflow files only beside each other and the store.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::Engine;
use crate::Result;
use crate::base::places::Places;
use crate::catalog::{Checker, Examination, MOST_BATCHES_HELD, Passed};
use crate::check::{Checked, Examined, Links};
use crate::engine::access::Right;
use crate::model::Workflow;
use crate::source::{Findings, Report, Source, Sources, Told};
use crate::store::{BATCH, Store, Tx, blocking};

/// Of more files, a check holds on only to those that have findings, or name another workflow or a pool.
const MOST_HELD: usize = MOST_BATCHES_HELD * BATCH;

/// What a check has found in some files.
pub(super) struct Outcome {
    /// Of the workflows that pass.
    pub ids: Vec<String>,
    pub reports: Vec<Report>,
    /// Of use only if no report has an error.
    pub passed: Passed,
}

/// Files that have each been checked alone.
struct Gathered {
    files: Vec<Result<Checked, Report>>,
    of_defaults: Vec<Report>,
    ids: Vec<String>,
    /// Those that one of the files names, and that are not held among them.
    named: Vec<Workflow>,
    examination: Examination,
}

/// What the files name, and is not among them.
#[derive(Default)]
struct Wanted {
    /// The files' own ids.
    known: Places,
    alerts: HashSet<String>,
    workflows: Vec<String>,
    has_pools: bool,
}

/// What the store has of that.
#[derive(Default)]
struct Stored {
    alerts: HashSet<String>,
    /// With all that those call, and all that take seats.
    workflows: Vec<Workflow>,
    pools: BTreeSet<String>,
}

impl Engine {
    /// As [`check`](Self::check), but each beside the others and the store: it refuses calls that go round and pools
    /// that would wait for each other, and warns of names that lead nowhere.
    ///
    /// A file of defaults is checked and left out. A finding in one is given once, and a workflow that has no other
    /// error is left out with it. If there are only such files, those with warnings give their reports.
    ///
    /// An engine that was opened with no store can give the site's as `elsewhere`. It is read only if it is needed, it
    /// is left as it is, and the check goes on if it cannot be read.
    ///
    /// `warnings` gives those to report of a file that passes.
    pub(super) async fn check_for_site(
        &self,
        sources: Sources,
        elsewhere: Option<&Path>,
        warnings: fn(&Checked) -> Findings,
    ) -> Result<Outcome> {
        let checker = Arc::new(self.checker(None).await?);
        let sources = self.confine(sources);
        let holds_all = sources.count() <= MOST_HELD;
        let gather = {
            let checker = checker.clone();
            let sources = sources.clone();
            blocking(move || Gathered::check(&checker, &sources, holds_all))
        };
        let Gathered { mut files, of_defaults, mut ids, named, examination } = gather.await;
        let Examination { ids: known, digests } = examination;
        let mut reports = Vec::new();
        if files.is_empty() && ids.is_empty() {
            reports.extend(of_defaults.into_iter().filter(|report| !report.findings.is_empty()));
        }
        let refused = self.check_together(&mut files, known, named, elsewhere).await?;
        ids.retain(|id| !refused.contains(id));
        let mut told = Told::default();
        files.retain_mut(|file| file.as_mut().err().is_none_or(|report| told.keep_news(report)));
        let mut held = Vec::with_capacity(files.len());
        for file in files {
            match file {
                Ok(mut file) => {
                    told.keep_new_warnings(&file.source, &mut file.warnings);
                    let warnings = warnings(&file);
                    if !warnings.is_empty() {
                        reports.push(Report::new(&file.source, warnings));
                    }
                    held.push(file);
                }
                Err(report) => reports.push(report),
            }
        }
        let passed = if holds_all { Passed::Held(held) } else { Passed::Dropped { checker, sources, digests } };
        Ok(Outcome { ids, reports, passed })
    }

    /// Checks one source that must be a workflow, beside the store.
    pub async fn check_one_for_site(&self, source: Source) -> Result<Result<Checked, Report>> {
        let mut files = self.check(Sources::from_iter([Ok(source)]), None).await?;
        let mut known = Places::default();
        files.iter().flatten().for_each(|file| _ = known.claim(&file.workflow.id, 0));
        self.check_together(&mut files, known, Vec::new(), None).await?;
        Ok(files.remove(0))
    }

    /// `known` has all files' ids, and `named` is as in [`Gathered`]. Gives the ids of the files that it refuses.
    async fn check_together(
        &self,
        files: &mut [Result<Checked, Report>],
        known: Places,
        named: Vec<Workflow>,
        elsewhere: Option<&Path>,
    ) -> Result<HashSet<String>> {
        let has_links = files.iter().flatten().any(Checked::has_links);
        if !has_links && files.iter().flatten().all(|file| file.alerted.is_none()) {
            return Ok(HashSet::new());
        }
        let wanted = Wanted::by(files.iter().flatten(), known);
        let unknown_alerts = wanted.alerts.clone();
        let stored = match elsewhere {
            _ if wanted.alerts.is_empty() && wanted.workflows.is_empty() && !wanted.has_pools => Ok(Stored::default()),
            Some(location) => Store::peek(location, |tx| wanted.fetch(tx)).await.map(Option::unwrap_or_default),
            None => Ok(self.read(Right::Plan, |tx, _| wanted.fetch(tx)).await?),
        };
        let nowhere = match &stored {
            Ok(_) => " here or in the store".into(),
            Err(error) => format!(" here, and the store was not read: {error}"),
        };
        let mut stored = stored.unwrap_or_default();
        stored.workflows.extend(named);
        for file in files.iter_mut().flatten() {
            let is_unknown = |id| unknown_alerts.contains(id) && !stored.alerts.contains(id);
            if let Some(alerted) = file.alerted.as_ref().filter(|alerted| is_unknown(&alerted.value)) {
                let message = format!("`alert` names `{}`, which is no workflow{nowhere}", alerted.value);
                file.warnings.warning(alerted.span, message).help("correct the id, or apply that workflow too");
            }
        }
        Ok(if has_links { check_links(files, stored, &nowhere) } else { HashSet::new() })
    }
}

impl Gathered {
    fn check(checker: &Checker, sources: &Sources, holds_all: bool) -> Self {
        let mut files = Vec::new();
        let mut of_defaults = Vec::new();
        let mut ids = Vec::with_capacity(sources.count());
        let mut told = Told::default();
        let examination = checker.examine_all(sources, |examined| match examined {
            Ok(Examined::Workflow(mut file)) => {
                if !holds_all {
                    // One warning about shared defaults must not make it hold every file.
                    told.keep_new_warnings(&file.source, &mut file.warnings);
                }
                ids.push(file.workflow.id.clone());
                let has_findings = !file.warnings.is_empty() || !file.ended.is_empty();
                if holds_all || has_findings || file.has_links() || file.alerted.is_some() {
                    files.push(Ok(*file));
                }
            }
            Ok(Examined::Shared { warnings, .. }) => of_defaults.push(warnings),
            Err(report) => files.push(Err(report)),
        });
        let mut named = Vec::new();
        if !holds_all {
            let held: HashSet<_> = files.iter().flatten().map(|file| file.workflow.id.as_str()).collect();
            let names = files.iter().flatten().flat_map(|file| file.workflow.named_workflows()).map(|(_, id)| id);
            let places: BTreeSet<_> =
                names.filter(|id| !held.contains(id)).filter_map(|id| examination.ids.of(id)).collect();
            let check_again = |place| checker.examine(sources.read(place).ok()?).ok()?.into_workflow().ok();
            named.extend(places.into_iter().filter_map(check_again).map(|file| file.workflow));
        }
        Self { files, of_defaults, ids, named, examination }
    }
}

/// Gives the ids of the files that it refuses.
fn check_links(files: &mut [Result<Checked, Report>], stored: Stored, nowhere: &str) -> HashSet<String> {
    let Stored { workflows, mut pools, .. } = stored;
    let all = || workflows.iter().chain(files.iter().flatten().map(|file| &file.workflow));
    pools.extend(all().flat_map(Workflow::all_pools).map(String::from));
    let links = Links::among(all());
    let mut found = Vec::new();
    for (place, file) in files.iter().enumerate() {
        if let Some(file) = file.as_ref().ok().filter(|file| file.has_links()) {
            found.push((place, links.circles(file), links.warn_of_names(file, &pools, nowhere)));
        }
    }
    let mut refused = HashSet::new();
    for (place, errors, warnings) in found {
        let Ok(file) = &mut files[place] else { continue };
        file.warnings = warnings;
        if !errors.is_empty() {
            refused.insert(file.workflow.id.clone());
            files[place] = Err(Report::new(&file.source, errors));
        }
    }
    refused
}

impl Wanted {
    fn by<'a>(files: impl Iterator<Item = &'a Checked>, known: Places) -> Self {
        let mut wanted = Self { known, ..Self::default() };
        for file in files {
            wanted.alerts.extend(file.alerted.iter().map(|alerted| alerted.value.clone()));
            wanted.workflows.extend(file.workflow.named_workflows().into_iter().map(|(_, id)| id.to_owned()));
            wanted.has_pools |= !file.workflow.all_pools().is_empty();
        }
        wanted.alerts.retain(|id| !wanted.known.has(id));
        wanted.workflows.retain(|id| !wanted.known.has(id));
        wanted
    }

    fn fetch(mut self, tx: &mut Tx<'_>) -> Result<Stored> {
        let alerts =
            tx.workflows_named(self.alerts)?.into_values().filter(|row| !row.deleted).map(|row| row.id).collect();
        let mut stored = Stored { alerts, ..Stored::default() };
        if self.has_pools {
            stored.pools = tx.pools()?.into_iter().map(|pool| pool.name).collect();
            self.workflows.extend(tx.pools_in_use()?.into_iter().map(|(id, _)| id));
        }
        let mut fetched = HashSet::new();
        while !self.workflows.is_empty() {
            let is_new = |id: &String| !self.known.has(id) && fetched.insert(id.clone());
            let new: Vec<_> = self.workflows.drain(..).filter(is_new).collect();
            for row in tx.workflows_named(new)?.into_values().filter(|row| !row.deleted) {
                let workflow = tx.version(&row.id, row.published.unwrap_or(row.saved))?.definition.0;
                self.workflows.extend(workflow.called_workflows().map(|(_, id)| id.to_owned()));
                stored.workflows.push(workflow);
            }
        }
        Ok(stored)
    }
}
