//! Which files a path on the command line stands for.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use downbeat_core::base::places::Places;
use downbeat_core::extend::Registry;
use downbeat_core::source::{Report, absolute};
use walkdir::{DirEntry, WalkDir};

/// Both sides are boxed, since there can be a million.
pub type Found = Result<Box<Path>, Box<Report>>;

/// A file is itself. A folder is the workflow files in and under it, except hidden ones, in the order of their names.
pub fn under(path: &Path, registry: &Registry) -> Vec<Found> {
    let mut found = Vec::new();
    walk(path, registry, |_| {}, |file| found.push(file.map(Box::from).map_err(Box::new)));
    found
}

/// Gives `take` what [`under`] gives. It first calls `note_link` for each symbolic link that does or could lead to
/// workflow files.
pub fn walk(
    path: &Path,
    registry: &Registry,
    mut note_link: impl FnMut(&Path),
    mut take: impl FnMut(Result<&Path, Report>),
) {
    if !path.is_dir() {
        return take(Ok(path));
    }
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
    // Taking each path apart for its name would cost more than reading the folder.
    let by_name = |one: &DirEntry, other: &DirEntry| one.path().as_os_str().cmp(other.path().as_os_str());
    let entries = WalkDir::new(path).follow_links(true).sort_by(by_name).into_iter().filter_entry(is_shown);
    for entry in entries {
        match entry {
            Ok(entry) => {
                let is_workflow = entry.file_type().is_file() && registry.format_of(entry.path()).is_some();
                if entry.depth() > 0 && entry.path_is_symlink() && (is_workflow || entry.file_type().is_dir()) {
                    note_link(entry.path());
                }
                if is_workflow {
                    take(Ok(entry.path()));
                }
            }
            // An editor's lock file is a hidden link that leads nowhere.
            Err(error) if error.path().is_some_and(is_hidden) => {}
            Err(error) => {
                let file = error.path().unwrap_or(path);
                let is_broken_link = error.io_error().is_some_and(|cause| cause.kind() == NotFound);
                if is_broken_link {
                    note_link(file);
                }
                if !is_broken_link || registry.format_of(file).is_some() {
                    let cause =
                        error.io_error().map_or("it is a link to a folder above it".into(), ToString::to_string);
                    take(Err(Report::about(file, format!("cannot be read: {cause}"))));
                }
            }
        }
    }
}

/// The workflow files in a file's own folder.
pub fn beside(file: &Path, registry: &Registry) -> Vec<PathBuf> {
    let entries = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let is_workflow = |path: &PathBuf| !is_hidden(path) && registry.format_of(path).is_some() && path.is_file();
    let mut found: Vec<_> = entries.map(|entry| entry.path()).filter(is_workflow).collect();
    found.sort();
    found
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The files of all the paths, each once. A folder that holds none is a mistake.
pub fn all(paths: &[PathBuf], registry: &Registry) -> Vec<Found> {
    let files_of = |path: &PathBuf| match under(path, registry) {
        none if none.is_empty() => {
            vec![Err(Report::about(path, "holds no workflow file (.yaml, .yml, .json or .woml)").into())]
        }
        files => files,
    };
    let mut seen = Places::default();
    let is_new = |(place, file): &(usize, Found)| match file {
        // With its escapes, a path that is not UTF-8 stays apart from others.
        Ok(file) if paths.len() > 1 => seen.claim(&format!("{:?}", absolute(file)), *place) == *place,
        _ => true,
    };
    paths.iter().flat_map(files_of).enumerate().filter(is_new).map(|(_, file)| file).collect()
}
