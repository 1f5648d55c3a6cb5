//! The parts of a large edit, from their planning until the one write that stores them all.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use super::Edit;
use crate::{Error, Result};

/// With more, all of them wait on the disk.
const MOST_HELD: usize = 16;

#[derive(Default)]
pub struct Parts {
    held: Vec<Edit>,
    /// One part on each line. The file has no name, so it goes with the process.
    file: Option<BufWriter<File>>,
}

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.file.is_none()
    }

    pub fn push(&mut self, part: Edit) -> Result<()> {
        self.held.push(part);
        if self.file.is_none() && self.held.len() <= MOST_HELD {
            return Ok(());
        }
        self.move_to_disk().map_err(explain)
    }

    fn move_to_disk(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(BufWriter::new(tempfile::tempfile()?)),
        };
        for part in self.held.drain(..) {
            serde_json::to_writer(&mut *file, &part)?;
            file.write_all(b"\n")?;
        }
        file.flush()
    }

    pub fn try_for_each(self, mut take: impl FnMut(Edit) -> Result<()>) -> Result<()> {
        let Some(mut file) = self.file else { return self.held.into_iter().try_for_each(take) };
        file.rewind().map_err(explain)?;
        for line in BufReader::new(file.get_ref()).lines() {
            take(line.and_then(|line| Ok(serde_json::from_str(&line)?)).map_err(explain)?)?;
        }
        Ok(())
    }
}

fn explain(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::Store(format!(
        "nothing was saved: so many workflows need a temporary file in {}, which failed: {error}; name another folder \
         in TMPDIR",
        folder.display()
    ))
}
