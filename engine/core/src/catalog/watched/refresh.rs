//! Saves a workflow again when a file that it reads has changed, such as its holidays or its defaults.
//!
//! It starts from the latest version and not from the workflow's file, so an edit in the pages, a disable and a delete
//! all stand.

use std::path::PathBuf;

use super::Syncing;
use crate::Result;
use crate::base::digest;
use crate::catalog::{SaveKind, commit, plan_save, refuse_stale};
use crate::check::Examined;
use crate::source::{Files, Report, Source};
use crate::store::{FileRow, Json, Tx, VersionRow, blocking};

/// The latest version of a file's workflow.
struct Latest {
    file: FileRow,
    version: VersionRow,
    /// Only those of its files that were sent: one that is gone from the disk is a problem to report.
    sent: Files,
}

impl Syncing<'_> {
    /// Gives the files' rows that have changed.
    pub(super) async fn refresh(&mut self, files: Vec<FileRow>, reports: &mut Vec<Report>) -> Result<Vec<FileRow>> {
        let Self { store, registry, synced, .. } = self;
        let checker = self.checker.clone();
        let latest = store.read(move |tx| latest_versions(tx, files)).await?;
        let check_one = move |Latest { file, version, sent }| {
            let path = PathBuf::from(version.path);
            // An edit with no `id` was read under its workflow's, which need not be its file's name.
            let is_edit = Some(digest([&version.source])) != file.digest;
            let ending = path.extension().unwrap_or_default().display();
            let name = if is_edit { format!("{}.{ending}", version.workflow).into() } else { path.clone() };
            (
                file,
                version.number,
                checker
                    .examine(Source { name, path, text: version.source, files: sent, ..Source::default() })
                    .and_then(Examined::into_workflow),
            )
        };
        let checked: Vec<_> = blocking(move || latest.into_iter().map(check_one).collect()).await;

        let mut notes = Vec::new();
        let mut edits = Vec::new();
        for (file, base, checked) in checked {
            // The changed file may name others, as defaults name holidays.
            match &checked {
                Ok(checked) => synced.attached.extend(checked.attached.iter().filter_map(|file| file.path.clone())),
                Err(report) => synced.attached.extend(report.named.iter().cloned()),
            }
            match checked {
                Ok(checked) => {
                    if !checked.warnings.is_empty() {
                        reports.push(Report::new(&checked.source, checked.warnings.clone()));
                    }
                    notes.push(FileRow { problem: None, attached: Some(Json(checked.attached_on_disk())), ..file });
                    edits.push((checked, base));
                }
                Err(report) if file.problem != Some(report.summary()) => {
                    notes.push(FileRow { problem: Some(report.summary()), ..file });
                    reports.push(report);
                }
                Err(_) => {}
            }
        }
        if edits.is_empty() {
            return Ok(notes);
        }
        let plugins = registry.clone();
        let saved = commit(store, registry, move |tx| {
            // One that was saved meanwhile has read the files anew.
            let current = edits.iter().filter(|(checked, base)| refuse_stale(tx, &checked.workflow.id, *base).is_ok());
            let files: Vec<_> = current.map(|(checked, _)| checked).collect();
            plan_save(tx, &plugins, &files, SaveKind::Edit)
        });
        synced.note_saves(saved.await?);
        Ok(notes)
    }
}

fn latest_versions(tx: &mut Tx<'_>, files: Vec<FileRow>) -> Result<Vec<Latest>> {
    let mut workflows = tx.workflows_named(files.iter().filter_map(|file| file.workflow.as_ref()))?;
    let mut latest = Vec::new();
    for file in files {
        if let Some(row) = file.workflow.as_ref().and_then(|id| workflows.remove(id)).filter(|row| !row.deleted) {
            let version = tx.version(&row.id, row.saved)?;
            let sent = Files::Stored(tx.attached_files(&version, |file| file.was_sent)?.into());
            latest.push(Latest { file, version, sent });
        }
    }
    Ok(latest)
}
