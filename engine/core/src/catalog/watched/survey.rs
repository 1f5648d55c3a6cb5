//! Compares the watched files with what was last applied from them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Listing;
use crate::base::digest;
use crate::base::places::Places;
use crate::catalog::checker::{Checker, map_on_all_cores, taken};
use crate::check::{Checked, Examined};
use crate::source::{Attachment, Report, Source};
use crate::store::FileRow;

/// A file keeps its id against any that newly asks for it, so those wait until all others have been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Keeping,
    Claiming,
}

pub struct Survey {
    listing: Listing,
    checker: Arc<Checker>,
    /// For each workflow, the file that holds it.
    pub owners: Places,
    listed_paths: Places,
    /// The places of the files that wait for the second round.
    pub newcomers: Vec<usize>,
    /// As they were stored: the files that now hold another workflow.
    pub repurposed: Vec<FileRow>,
    /// Likewise, those that now hold only defaults.
    pub emptied: Vec<FileRow>,
    is_current: HashMap<Attachment, bool>,
}

/// What a batch of files asks for.
#[derive(Default)]
pub struct Found {
    pub changed: Vec<Checked>,
    /// Files that are as they were applied, though a file that their workflow reads is not.
    pub outdated: Vec<FileRow>,
    /// Files whose problem has come, changed or gone.
    pub notes: Vec<FileRow>,
    /// The workflows of the files that were read, and found as they were applied.
    pub unchanged: Vec<String>,
    pub reports: Vec<Report>,
    pub attached: HashSet<PathBuf>,
}

struct File {
    place: usize,
    row: FileRow,
    is_touched: bool,
    /// A file that its workflow reads has changed.
    is_outdated: bool,
}

impl Survey {
    pub fn new(listing: Listing, checker: Arc<Checker>) -> Self {
        Self {
            owners: Places::with_capacity(listing.files.len()),
            listed_paths: Places::with_capacity(listing.files.len()),
            listing,
            checker,
            newcomers: Vec::new(),
            repurposed: Vec::new(),
            emptied: Vec::new(),
            is_current: HashMap::new(),
        }
    }

    /// As the store has it.
    pub fn path_at(&self, place: usize) -> String {
        self.listing.files[place].path.display().to_string()
    }

    /// A file that the listing leaves out, such as a hidden one that was applied by hand, is not missing.
    pub fn is_missing(&self, row: &FileRow) -> bool {
        let path = Path::new(&row.path);
        !self.listed_paths.has(&row.path)
            && path.ancestors().any(|folder| self.listing.roots.contains(folder))
            && path.try_exists().is_ok_and(|exists| !exists)
    }

    /// `rows` are those that the store has for these places.
    pub fn look_at(&mut self, places: Vec<usize>, rows: Vec<FileRow>, round: Round) -> Found {
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.path.clone(), row)).collect();
        let mut files = Vec::new();
        for place in places {
            let path = self.path_at(place);
            if round == Round::Keeping {
                self.listed_paths.claim(&path, place);
            }
            let row = rows.remove(&path).unwrap_or_else(|| blank(path));
            if round == Round::Keeping && row.workflow.is_none() {
                self.newcomers.push(place);
                continue;
            }
            let is_outdated = self.is_outdated(&row);
            files.push(File { place, row, is_touched: self.listing.files[place].is_touched, is_outdated });
        }
        // What was wrong with a file can be mended in another, as an id that was taken.
        let must_read = |file: &File| file.is_touched || file.is_outdated || file.row.problem.is_some();
        let to_read = files.iter().filter(|file| must_read(file)).collect();
        let mut verdicts = map_on_all_cores(to_read, |file| self.check_if_changed(file)).into_iter();
        let mut found = Found::default();
        for file in files {
            let verdict = if must_read(&file) { verdicts.next().flatten() } else { None };
            self.take(file, verdict, round, &mut found);
        }
        found
    }

    fn is_outdated(&mut self, row: &FileRow) -> bool {
        let mut attached = row.attached.iter().flat_map(|attached| &attached.0);
        !attached.all(|file| *self.is_current.entry(file.clone()).or_insert_with(|| file.is_current()))
    }

    fn check_if_changed(&self, file: &File) -> Option<Result<Examined, Report>> {
        match Source::read(&self.listing.files[file.place].path) {
            Ok(source) if Some(digest([&source.text])) == file.row.digest => None,
            source => Some(source.and_then(|source| self.checker.examine(source))),
        }
    }

    /// There is no verdict on a file that is as it was applied.
    fn take(&mut self, file: File, verdict: Option<Result<Examined, Report>>, round: Round, found: &mut Found) {
        let checked = match verdict {
            Some(Ok(Examined::Shared { .. })) => return self.take_defaults(file.row),
            Some(Ok(Examined::Workflow(checked))) => Some(Ok(*checked)),
            Some(Err(report)) => {
                found.attached.extend(report.named.iter().cloned());
                Some(Err(report))
            }
            None => None,
        };
        match (&file.row.workflow, &checked) {
            (Some(id), Some(Ok(new))) if *id != new.workflow.id => match round {
                Round::Keeping => return self.newcomers.push(file.place),
                Round::Claiming => self.repurposed.push(file.row.clone()),
            },
            (Some(id), _) => _ = self.owners.claim(id, file.place),
            (None, _) => {}
        }
        let attached = file.row.attached.iter().flat_map(|attached| &attached.0);
        found.attached.extend(attached.map(|file| PathBuf::from(&file.path)));
        match checked {
            Some(Ok(checked)) => self.take_changed(file, checked, found),
            Some(Err(report)) => found.note_problem(file, report),
            None if file.is_outdated => found.outdated.push(file.row),
            None => found.note_unchanged(file),
        }
    }

    /// Such a file needs no row. The workflows that name it tell of its warnings.
    fn take_defaults(&mut self, row: FileRow) {
        if row.workflow.is_some() || row.problem.is_some() {
            self.emptied.push(row);
        }
    }

    fn take_changed(&mut self, file: File, checked: Checked, found: &mut Found) {
        found.attached.extend(checked.attached.iter().filter_map(|file| file.path.clone()));
        let owner = self.owners.claim(&checked.workflow.id, file.place);
        if owner != file.place {
            return found.note_problem(file, taken(&checked, self.path_at(owner)));
        }
        if !checked.warnings.is_empty() {
            found.reports.push(Report::new(&checked.source, checked.warnings.clone()));
        }
        found.changed.push(checked);
    }
}

impl Found {
    fn note_problem(&mut self, File { row, is_touched, .. }: File, report: Report) {
        let problem = Some(report.summary());
        if is_touched || problem != row.problem {
            self.reports.push(report);
        }
        if problem != row.problem {
            self.notes.push(FileRow { problem, ..row });
        }
    }

    fn note_unchanged(&mut self, File { row, is_touched, .. }: File) {
        if is_touched {
            self.unchanged.extend(row.workflow.clone());
        }
        if row.problem.is_some() {
            self.notes.push(FileRow { problem: None, ..row });
        }
    }
}

fn blank(path: String) -> FileRow {
    FileRow { path, digest: None, attached: None, workflow: None, problem: None }
}
