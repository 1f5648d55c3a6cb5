//! Commands about workflow files and saved workflows.

use std::path::PathBuf;

use downbeat_core::source::{Report, Source, one_line};
use downbeat_core::view::WorkflowView;
use downbeat_core::workflow::Checked;
use downbeat_core::{Error, LedgerQuery, NextRequest, WorkflowQuery};
use serde_json::json;

use super::{Session, gather};
use crate::cli::args::Next;
use crate::cli::output::{counted, print_exactly, print_report};
use crate::cli::table::{cell, table};
use crate::cli::{Done, Failure};

impl Session {
    /// Prints every error and warning. Gives the files that passed, and all that was found.
    async fn read_files(&self, paths: &[PathBuf]) -> Done<(Vec<Checked>, Vec<Report>)> {
        let sources = crate::files::all(paths, self.engine.registry()).into_iter().map(|file| Source::read(&file?));
        let (mut files, mut reports) = (Vec::new(), Vec::new());
        for checked in self.engine.check(sources, None).await? {
            match checked {
                Ok(file) => {
                    reports
                        .extend((!file.warnings.is_empty()).then(|| Report::new(&file.source, file.warnings.clone())));
                    files.push(file);
                }
                Err(report) => reports.push(report),
            }
        }
        reports.iter().for_each(print_report);
        Ok((files, reports))
    }

    pub async fn check(&self, paths: &[PathBuf]) -> Done {
        let (files, reports) = self.read_files(paths).await?;
        let broken = reports.iter().filter(|report| report.has_errors()).count();
        let findings: Vec<_> = reports.iter().flat_map(Report::located).collect();
        let ids: Vec<_> = files.iter().map(|file| &file.workflow.id).collect();
        self.output.answer(&json!({"ok": broken == 0, "workflows": ids, "findings": findings}), |_| match broken {
            0 => format!("{}, no errors\n", counted(files.len(), "workflow")),
            _ => format!("errors in {broken} of {}\n", counted(files.len() + broken, "file")),
        })?;
        if broken == 0 { Ok(()) } else { Err(Failure::Told) }
    }

    pub async fn apply(&self, paths: &[PathBuf], allow_past: bool) -> Done {
        let (files, reports) = self.read_files(paths).await?;
        if reports.iter().any(Report::has_errors) {
            return Err(Error::Invalid("nothing was saved".into()).into());
        }
        let saved = self.engine.apply(files, allow_past).await?;
        Ok(self.output.answer(&saved, |saved| {
            let rows = saved.iter().map(|it| {
                let note = (!it.published).then(|| format!("not in effect until `downbeat publish {}`", it.id));
                [it.id.clone(), it.version.to_string(), it.outcome.to_string(), cell(note)]
            });
            table(["ID", "VERSION", "OUTCOME", "NOTE"], rows, "")
        })?)
    }

    pub async fn next(&self, Next { workflow, after, count, timezone }: Next) -> Done {
        let (request, registry) = (NextRequest { after, count, timezone }, self.engine.registry());
        let is_file = workflow.is_file() || registry.format_of(&workflow).is_some();
        let slots = match is_file.then(|| Source::read(&workflow)) {
            Some(source) => self.engine.preview(source.map_err(|report| Error::Files(vec![report]))?, request).await?,
            None => self.engine.next(&workflow.to_string_lossy(), request).await?,
        };
        Ok(self.output.answer(&slots, |slots| {
            let row = |it: &downbeat_core::view::ComingSlot| {
                [it.slot.to_string(), it.slot.local().format("%A").to_string(), it.trigger.clone()]
            };
            table(["SLOT", "DAY", "TRIGGER"], slots.iter().map(row), "No slot is ahead.")
        })?)
    }

    pub async fn list(&self) -> Done {
        let workflows =
            gather(0, async |after, limit| self.engine.workflows(WorkflowQuery { after, limit }).await).await?;
        Ok(self.output.answer(&workflows, |workflows| {
            let row = |it: &WorkflowView| {
                let (label, tenant) = (cell(it.label.as_ref()), cell(it.tenant.as_ref()));
                [it.id.clone(), label, tenant, it.starts.join(", "), cell(it.next_slot), it.notes.join("; ")]
            };
            let titles = ["ID", "LABEL", "TENANT", "STARTS", "NEXT SLOT", "NOTE"];
            table(titles, workflows.iter().map(row), "There are no workflows. Save one with `downbeat apply FILE`.")
        })?)
    }

    pub fn changed(&self, how: &str, workflow: WorkflowView) -> Done {
        Ok(self.output.answer(&workflow, |workflow| match how {
            "disabled" | "deleted" => format!("{how} {}\n", workflow.id),
            _ => format!("{how} {}: {}\n", workflow.id, one_line(&crate::daemon::outlook(workflow))),
        })?)
    }

    pub async fn export(&self, id: &str, version: Option<i64>) -> Done {
        let source = self.engine.export(id, version).await?;
        if self.output.as_json {
            return Ok(self.output.answer(&json!({"id": id, "source": source}), |_| String::new())?);
        }
        Ok(print_exactly(&source)?)
    }

    pub async fn versions(&self, id: &str) -> Done {
        Ok(self.output.answer(&self.engine.versions(id).await?, |versions| {
            let rows = versions.iter().map(|it| {
                [it.version.to_string(), it.saved_at.to_string(), cell(it.published.then_some("yes")), it.file.clone()]
            });
            table(["VERSION", "SAVED", "PUBLISHED", "FILE"], rows, "")
        })?)
    }

    pub async fn slots(&self, workflow: String, limit: Option<usize>) -> Done {
        let limit = limit.unwrap_or(if self.output.as_json { 0 } else { 20 });
        let fetch =
            async |before, limit| self.engine.slots(LedgerQuery { workflow: workflow.clone(), before, limit }).await;
        Ok(self.output.answer(&gather(limit, fetch).await?, |slots| {
            let has_several = slots.iter().any(|it| it.trigger != slots[0].trigger);
            let rows = slots.iter().map(|it| {
                let from = cell(it.from.filter(|from| *from != it.slot).map(|from| format!("{from} to ")));
                let trigger = cell(has_several.then_some(&it.trigger));
                [format!("{from}{}", it.slot), trigger, it.outcome.to_string(), cell(it.instance), it.reason.clone()]
            });
            table(["SLOT", "TRIGGER", "OUTCOME", "INSTANCE", "REASON"], rows, "No slot has been dealt with yet.")
        })?)
    }
}
