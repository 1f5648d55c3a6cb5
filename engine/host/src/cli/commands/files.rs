//! Commands that read workflow files.

use std::path::{Path, PathBuf};

use downbeat_core::check::Checked;
use downbeat_core::source::{Report, Source, Sources};
use downbeat_core::view::{SaveOutcome, Saved};
use downbeat_core::{DeployRequest, Error, Result, Reviewed};

use super::{Session, plan};
use crate::api::Review;
use crate::cli::args::Apply;
use crate::cli::table::table;
use crate::cli::{CommandResult, Failure};
use crate::files;
use crate::process::stderr::print_report;
use crate::text::counted;

impl Session {
    fn sources(&self, named: Vec<files::Found>) -> Sources {
        let bar = self.output.progress("checking", named.len());
        Sources::new(named.len(), move |place| {
            bar.inc(1);
            if Some(bar.position()) == bar.length() {
                bar.finish_and_clear();
            }
            match &named[place] {
                Ok(file) => Source::read(file),
                Err(report) => Err(Report::clone(report)),
            }
        })
    }

    /// Gives a file that has no errors, and prints its warnings.
    pub async fn read_file(&self, path: &Path, timezone: Option<String>) -> CommandResult<Checked> {
        let source = Source::read(path).map_err(|report| Error::Files(vec![report]))?;
        let file = self.engine.check_one(source, timezone).await?;
        if !file.warnings.is_empty() {
            print_report(&Report::new(&file.source, file.warnings.clone()));
        }
        Ok(file)
    }

    pub async fn check(&self, paths: &[PathBuf]) -> CommandResult {
        let named = files::all(paths, self.engine.registry());
        let count = named.len();
        let reviewed = self.site.check(self.sources(named), &self.store).await?;
        reviewed.reports.iter().for_each(print_report);
        let broken = reviewed.reports.iter().filter(|report| report.has_errors()).count();
        self.output.answer(&Review::from(reviewed), |Review { workflows, .. }| match broken {
            0 => format!("{}, no errors\n", counted(workflows.len(), "workflow")),
            _ => format!("errors in {broken} of {}\n", counted(count, "file")),
        })?;
        if broken == 0 { Ok(()) } else { Err(Failure::Reported) }
    }

    pub async fn apply(
        &self,
        Apply { mut paths, allow_past, dry_run, project, prune, allow_empty }: Apply,
    ) -> CommandResult {
        let registry = self.engine.registry();
        if prune {
            let is_empty = |path: &PathBuf| files::under(path, registry).is_empty();
            if !allow_empty && let Some(empty) = paths.iter().find(|path| is_empty(path)) {
                let refusal = "holds no workflow file, so `--prune` would delete all that came from it";
                return Err(Error::Invalid(format!("{} {refusal}; `--allow-empty` does that", empty.display())).into());
            }
            if allow_empty {
                paths.retain(|path| !is_empty(path));
            }
        }
        let named = files::all(&paths, registry);
        let count = named.len();
        let sources = self.sources(named);
        let request = DeployRequest { allow_past, project, prune, allow_empty };
        if dry_run {
            let planned = reported(self.site.plan(sources, request).await)?;
            return Ok(self.output.answer(&planned[..], plan::as_markdown)?);
        }
        let bar = self.output.progress("saving", count);
        let saved = reported(self.site.deploy(sources, request, move |done| bar.set_position(done as u64)).await)?;
        Ok(self.output.answer(&saved, |saved| {
            let row = |it: &Saved| {
                let is_draft = !it.published && it.outcome != SaveOutcome::Deleted;
                let mut notes = it.notes.clone();
                if is_draft {
                    notes.push(format!("not in effect until `downbeat publish {}`", it.id));
                }
                [it.id.clone(), it.version.to_string(), it.outcome.to_string(), notes.join("; ")]
            };
            table(["ID", "VERSION", "OUTCOME", "NOTE"], saved.iter().map(row), "There is no workflow to save.")
        })?)
    }
}

/// Prints every error and warning.
fn reported<T>(answer: Result<Reviewed<T>>) -> Result<Vec<T>> {
    match answer {
        Ok(Reviewed { workflows, reports }) => {
            reports.iter().for_each(print_report);
            Ok(workflows)
        }
        Err(Error::Files(reports)) => {
            reports.iter().for_each(print_report);
            Err(Error::Invalid("nothing was saved".into()))
        }
        Err(other) => Err(other),
    }
}
