//! A workflow's text, the tree that a format reads from it, and what is said about its mistakes.

mod attached;
mod named;
mod path;
mod report;
mod setting;
mod sources;
mod tree;
pub(crate) mod yaml;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use attached::{AttachedFile, Attachment, Content, FileCache, Files, NotedFiles, SentFiles};
pub use named::NamedFiles;
pub use path::{absolute, normalise};
pub use report::{Finding, Findings, Located, Report, Severity, Told};
pub use setting::{Fields, Setting, nearest, suggest};
pub use sources::Sources;
pub use tree::{Shape, Span, Spanned, Tree};

use crate::base::limits;

/// A workflow's text: no byte-order mark, and `\n` between lines.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The file as the user named it. Its ending picks the format, and its stem is the default id.
    pub name: PathBuf,
    /// The absolute path. Links are not followed, so that it still holds after a deploy swaps one.
    pub path: PathBuf,
    pub text: String,
    /// It was read from `path`, and did not come in a request.
    pub is_file: bool,
    /// Where the files that it names are read from.
    pub files: Files,
    /// Its defaults file, once a check has read that.
    pub included: Option<Included>,
    /// The files that the check which is under way has read for it.
    pub named: Arc<NamedFiles>,
}

/// A file that a source names, and that findings can point into.
#[derive(Clone, Debug)]
pub struct Included {
    pub name: String,
    pub text: Arc<str>,
}

impl Source {
    pub fn read(name: &Path) -> Result<Self, Report> {
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(name).and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        match read {
            Ok(_) => Self::decode(name, &bytes).map(|source| Self { is_file: true, ..source }),
            Err(error) => Err(Report::about(name, format!("cannot be read: {error}"))),
        }
    }

    pub fn decode(name: &Path, bytes: &[u8]) -> Result<Self, Report> {
        if bytes.len() > limits::FILE_BYTES {
            return Err(Report::about(name, "is larger than 1 MiB; keep data in a file that a step reads"));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let path = absolute(name);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let source = Self { name: name.into(), path, text, ..Self::default() };
        match source.text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            None => Ok(source),
            Some(at) => {
                let mut findings = Findings::default();
                findings.error(Span::at(at), "this is not UTF-8 text").help("save the file as UTF-8");
                Err(Report::new(&source, findings))
            }
        }
    }

    /// Relative paths in steps start here.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// The line and column of a byte, both from 1.
    pub fn position(&self, at: usize) -> (usize, usize) {
        position(&self.text, at)
    }
}

fn position(text: &str, at: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(at)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, line.chars().count() + 1)
}
