//! Commands that read workflow files.

use std::path::{Path, PathBuf};

use downbeat_core::check::Checked;
use downbeat_core::source::{Findings, Report, Source};
use downbeat_core::{Error, SaveRequest};
use serde_json::json;

use super::Session;
use crate::cli::table::{cell_if, table};
use crate::cli::{CommandResult, Failure};
use crate::process::stderr::print_report;
use crate::text::counted;

impl Session {
    /// Prints every error and warning. Gives the files that passed, and all that was found.
    async fn read_files(
        &self,
        paths: &[PathBuf],
        unopened_store: Option<&Path>,
        warn: fn(&Checked) -> Findings,
    ) -> CommandResult<(Vec<Checked>, Vec<Report>)> {
        let named = crate::files::all(paths, self.engine.registry());
        let bar = self.output.progress("checking", named.len());
        let sources = named.into_iter().inspect(move |_| bar.inc(1)).map(|file| Source::read(&file?));
        let mut files = Vec::new();
        let mut reports = Vec::new();
        for checked in self.engine.check_for_site(sources, unopened_store).await? {
            match checked {
                Ok(file) => {
                    reports.extend(report(&file, warn(&file)));
                    files.push(file);
                }
                Err(report) => reports.push(report),
            }
        }
        reports.iter().for_each(print_report);
        Ok((files, reports))
    }

    /// Gives a file that has no errors, and prints its warnings.
    pub async fn read_file(&self, path: &Path, timezone: Option<String>) -> CommandResult<Checked> {
        let checked = self.engine.check([Source::read(path)], timezone).await?.remove(0);
        let file = checked.map_err(|report| Error::Files(vec![report]))?;
        report(&file, warnings(&file)).iter().for_each(print_report);
        Ok(file)
    }

    pub async fn check(&self, paths: &[PathBuf]) -> CommandResult {
        let (files, reports) = self.read_files(paths, Some(&self.store), warnings_and_ended).await?;
        let broken = reports.iter().filter(|report| report.has_errors()).count();
        let findings: Vec<_> = reports.iter().flat_map(Report::located).collect();
        let ids: Vec<_> = files.iter().map(|file| &file.workflow.id).collect();
        self.output.answer(&json!({"ok": broken == 0, "workflows": ids, "findings": findings}), |_| match broken {
            0 => format!("{}, no errors\n", counted(files.len(), "workflow")),
            _ => format!("errors in {broken} of {}\n", counted(files.len() + broken, "file")),
        })?;
        if broken == 0 { Ok(()) } else { Err(Failure::Reported) }
    }

    pub async fn apply(&self, paths: &[PathBuf], request: SaveRequest) -> CommandResult {
        let (files, reports) = self.read_files(paths, None, warnings).await?;
        if reports.iter().any(Report::has_errors) {
            return Err(Error::Invalid("nothing was saved".into()).into());
        }
        let bar = self.output.progress("saving", files.len());
        let saved = self.engine.apply(files, request, move |done| bar.set_position(done as u64)).await?;
        Ok(self.output.answer(&saved, |saved| {
            let rows = saved.iter().map(|it| {
                let note = cell_if(!it.published, format_args!("not in effect until `downbeat publish {}`", it.id));
                [it.id.clone(), it.version.to_string(), it.outcome.to_string(), note]
            });
            table(["ID", "VERSION", "OUTCOME", "NOTE"], rows, "")
        })?)
    }
}

fn warnings(file: &Checked) -> Findings {
    file.warnings.clone()
}

/// Whether `apply` will refuse such a file depends on what is saved, so `check` can only warn.
fn warnings_and_ended(file: &Checked) -> Findings {
    let mut findings = warnings(file);
    for trigger in &file.ended {
        findings
            .warning(trigger.span, format!("`{}` has no slot ahead", trigger.value))
            .help("`downbeat apply` refuses this as a new schedule, unless `--allow-past` is given");
    }
    findings
}

fn report(file: &Checked, findings: Findings) -> Option<Report> {
    if findings.is_empty() { None } else { Some(Report::new(&file.source, findings)) }
}
