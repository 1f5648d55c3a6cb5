//! What went wrong at some moment, and is reported by `status` until it is put right or is old.

use crate::Result;
use crate::base::time::{Millis, Time};
use crate::store::record::record;
use crate::store::{Cell, Column, Tx};

record! {
    NoticeRow in "notices", key 1 {
        subject: String,
        notice: String,
        expires_at: Option<Time>,
    }
}

/// What a notice is about. A later one about the same replaces it.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// The workflow that an alert starts.
    Alert(&'a str),
    /// The workflow whose event was cut off.
    Storm(&'a str),
    /// An instance that cannot be read.
    SetAside(i64),
    /// The name of a server that fell silent.
    Server(&'a str),
    Inbox,
}

impl Subject<'_> {
    fn key(self) -> String {
        match self {
            Self::Alert(workflow) => format!("alert {workflow}"),
            Self::Storm(workflow) => format!("storm {workflow}"),
            Self::SetAside(instance) => format!("instance {instance}"),
            Self::Server(name) => format!("server {name}"),
            Self::Inbox => "inbox".into(),
        }
    }

    /// How long its notice stands, unless it is withdrawn.
    fn lifetime(self) -> Option<Millis> {
        match self {
            Self::SetAside(_) => None,
            // Its replacement may have another name, and would never withdraw it.
            Self::Server(_) => Some(Millis::seconds(15 * 60)),
            Self::Alert(_) | Self::Storm(_) | Self::Inbox => Some(Millis::DAY),
        }
    }
}

impl Tx<'_> {
    pub fn give_notice(&mut self, subject: Subject<'_>, notice: String) -> Result<()> {
        let expires_at = subject.lifetime().map(|lifetime| self.now + lifetime);
        self.execute("DELETE FROM notices WHERE expires_at < ?1", &[self.now.cell()])?;
        self.put(&[NoticeRow { subject: subject.key(), notice, expires_at }])
    }

    /// Gives whether there was one.
    pub fn withdraw_notice(&mut self, subject: Subject<'_>) -> Result<bool> {
        Ok(self.execute("DELETE FROM notices WHERE subject = ?1", &[Cell::Text(subject.key())])? > 0)
    }

    pub fn notices(&mut self) -> Result<Vec<NoticeRow>> {
        self.select("WHERE expires_at IS NULL OR expires_at >= ?1 ORDER BY subject", &[self.now.cell()])
    }
}
