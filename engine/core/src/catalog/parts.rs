//! The parts of a large edit, from their planning until the one write that stores them all.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::MOST_BATCHES_HELD;
use super::edit::{Basis, Edit};
use crate::{Error, Result};

#[derive(Default)]
pub struct Parts {
    held: Vec<Edit>,
    /// Once they are too many to hold, all are here, one on each line. The file has no name, so it goes with the process.
    file: Option<BufWriter<File>>,
}

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.file.is_none()
    }

    pub fn push(&mut self, part: Edit) -> Result<()> {
        self.held.push(part);
        if self.file.is_none() && self.held.len() <= MOST_BATCHES_HELD {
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

    pub(super) fn all_bases(&mut self, mut holds: impl FnMut(&Basis) -> Result<bool>) -> Result<bool> {
        #[derive(Deserialize)]
        struct Head {
            basis: Basis,
        }

        for part in &self.held {
            if !holds(&part.basis)? {
                return Ok(false);
            }
        }
        for head in self.read::<Head>()? {
            if !holds(&head?.basis)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn try_for_each(mut self, mut take: impl FnMut(Edit) -> Result<()>) -> Result<()> {
        self.held.drain(..).try_for_each(&mut take)?;
        self.read()?.try_for_each(|part| take(part?))
    }

    /// Those on the disk, from the first.
    fn read<T: DeserializeOwned>(&mut self) -> Result<impl Iterator<Item = Result<T>>> {
        self.file.iter_mut().try_for_each(Seek::rewind).map_err(explain)?;
        let lines = self.file.iter().flat_map(|file| BufReader::new(file.get_ref()).lines());
        Ok(lines.map(|line| line.and_then(|line| Ok(serde_json::from_str(&line)?)).map_err(explain)))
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
