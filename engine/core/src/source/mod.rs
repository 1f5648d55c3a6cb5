//! A workflow's text, the tree that a format reads from it, and what is said about its mistakes.

mod path;
mod report;
mod setting;
mod tree;
pub(crate) mod yaml;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use path::absolute;
pub use report::{Finding, Findings, Located, Report, Severity};
pub use setting::{Fields, Setting, nearest, suggest};
pub use tree::{Shape, Span, Spanned, Tree};

use crate::base::{digest, limits};

/// A workflow's text: no byte-order mark, and `\n` between lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file as the user named it. Its ending picks the format, and its stem is the default id.
    pub name: PathBuf,
    /// The absolute path. Links are not followed, so that it still holds after a deploy swaps one.
    pub path: PathBuf,
    pub text: String,
    /// It was read from `path`, and did not come in a request.
    pub is_file: bool,
}

/// Another file that went into a workflow, as it was then.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Attachment {
    pub path: String,
    pub digest: String,
}

impl Attachment {
    /// Gives its text too. What is not UTF-8 is replaced.
    pub fn read(path: &Path) -> std::io::Result<(Self, String)> {
        // A pipe or a device might never end.
        if !path.metadata().map(|file| file.is_file() && file.len() <= limits::HOLIDAY_FILE_BYTES)? {
            return Err(std::io::Error::other(format!(
                "it is no file of at most {} MiB",
                limits::HOLIDAY_FILE_BYTES >> 20
            )));
        }
        let text = encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned();
        Ok((Self { path: path.display().to_string(), digest: digest([&text]) }, text))
    }

    pub fn is_current(&self) -> bool {
        Self::read(Path::new(&self.path)).is_ok_and(|(now, _)| now == *self)
    }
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
        let source = Self { name: name.into(), path, text, is_file: false };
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
