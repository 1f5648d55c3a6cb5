//! Checking and saving many files at once, as a repository's pipeline does.

mod plan;

use std::path::Path;

use super::Engine;
use super::audit::record_in_edit;
use super::checking::Outcome;
use super::saving::past_schedules;
use crate::catalog::{self, Editor, Leftovers, Passed, Planned, SaveKind, Saved};
use crate::check::Checked;
use crate::engine::access::Right;
use crate::model::check_name;
use crate::runner::Shared;
use crate::source::{Findings, Report, Sources};
use crate::store::{AuditAction, Tx};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct DeployRequest {
    pub allow_past: bool,
    pub project: Option<String>,
    /// Deletes the project's workflows that are not among the files.
    pub prune: bool,
    /// Prunes even if that deletes the whole project.
    pub allow_empty: bool,
}

/// An answer about some files, with what was found in them.
pub struct Reviewed<T> {
    pub workflows: Vec<T>,
    pub reports: Vec<Report>,
}

/// Files that have no errors.
struct Deployable {
    files: Passed,
    count: usize,
    /// Of their warnings.
    reports: Vec<Report>,
}

impl Engine {
    /// Gives the ids of the workflows that pass. An engine that has no store open can name the site's as `elsewhere`.
    pub async fn review(&self, sources: Sources, elsewhere: Option<&Path>) -> Result<Reviewed<String>> {
        let Outcome { ids, reports, .. } = self.check_for_site(sources, elsewhere, warnings_and_ended).await?;
        Ok(Reviewed { workflows: ids, reports })
    }

    /// Saves all of the files, or none. `progress` gets how many are done.
    pub async fn deploy(
        &self,
        sources: Sources,
        request: DeployRequest,
        progress: impl Fn(usize) + Send + Sync + 'static,
    ) -> Result<Reviewed<Saved>> {
        self.caller.require(Right::Administer)?;
        let Deployable { files, count, reports } = self.deployable(sources, &request).await?;
        self.create().await?;
        let save = self.commit(Right::Administer, AuditAction::Apply, move |tx, shared| {
            let mut whole = Editor::new(tx, &shared.registry)?.finish(Vec::new());
            if request.prune {
                // Two deploys at once must leave one's workflows, and not a mix.
                whole.exclude_others(tx)?;
            }
            let mut saved = Vec::with_capacity(count);
            request.plan(tx, shared, &files, |tx, _, Planned { mut edit, answer }| {
                saved.extend(answer);
                progress(saved.len());
                record_in_edit(tx, AuditAction::Apply, &mut edit)?;
                whole.add_part(edit)
            })?;
            Ok(Planned { edit: whole, answer: saved })
        });
        Ok(Reviewed { workflows: save.await?, reports })
    }

    async fn deployable(&self, sources: Sources, request: &DeployRequest) -> Result<Deployable> {
        match &request.project {
            Some(name) => {
                check_name(name).map_err(|help| Error::Invalid(format!("`{name:.140}` cannot be a project; {help}")))?
            }
            None if request.prune => return Err(Error::Invalid("only a project can be pruned; name one".into())),
            None => {}
        }
        let Outcome { ids, reports, passed } = self.check_for_site(sources, None, |file| file.warnings.clone()).await?;
        if reports.iter().any(Report::has_errors) {
            return Err(Error::Files(reports));
        }
        if request.prune && ids.is_empty() && !request.allow_empty {
            let refusal = "there is no workflow among the files, so pruning would delete the whole project";
            return Err(Error::Invalid(format!("{refusal}; `--allow-empty` does that")));
        }
        Ok(Deployable { files: passed, count: ids.len(), reports })
    }
}

impl DeployRequest {
    /// Gives `take` each batch of files with its plan, and then the plans of what is pruned.
    fn plan(
        &self,
        tx: &mut Tx<'_>,
        shared: &Shared,
        files: &Passed,
        mut take: impl FnMut(&mut Tx<'_>, &[Checked], Planned<Vec<Saved>>) -> Result<()>,
    ) -> Result<()> {
        let kind = self.project.as_deref().map_or(SaveKind::Whole, SaveKind::InProject);
        let mut leftovers = match &self.project {
            Some(project) if self.prune => Leftovers::of(tx, project)?,
            _ => Leftovers::default(),
        };
        let mut refused = Vec::new();
        files.for_each_batch(|batch| {
            if !self.allow_past {
                refused.extend(past_schedules(tx, shared, batch)?);
            }
            if !refused.is_empty() {
                return Ok(());
            }
            batch.iter().for_each(|file| leftovers.spare(file));
            let planned = catalog::plan_save(tx, &shared.registry, &Vec::from_iter(batch), kind)?;
            take(tx, batch, planned)
        })?;
        if !refused.is_empty() {
            return Err(Error::Files(refused));
        }
        while let Some(planned) = leftovers.plan_batch(tx, &shared.registry)? {
            take(tx, &[], planned)?;
        }
        Ok(())
    }
}

/// Whether `apply` will refuse such a file depends on what is saved, so `check` can only warn.
fn warnings_and_ended(file: &Checked) -> Findings {
    let mut findings = file.warnings.clone();
    for trigger in &file.ended {
        findings
            .warning(trigger.span, format!("`{}` has no slot ahead", trigger.value))
            .help("`downbeat apply` refuses this as a new schedule, unless `--allow-past` is given");
    }
    findings
}
