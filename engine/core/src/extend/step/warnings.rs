//! Tells of something that went otherwise than a step's author would think, though the step goes on.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Output, Secrets, Stream};
use crate::base::one_line;

/// Of one attempt, so that a loop cannot flood the log.
const MOST_WARNINGS: usize = 20;

/// An attempt's warnings. Each goes to its `stderr` and to the log, once.
pub struct Warnings {
    workflow: String,
    instance: i64,
    node: String,
    output: Output,
    secrets: Arc<Secrets>,
    given: Mutex<HashSet<String>>,
}

impl Warnings {
    pub(crate) fn new(workflow: String, instance: i64, node: String, output: Output, secrets: Arc<Secrets>) -> Self {
        Self { workflow, instance, node, output, secrets, given: Mutex::default() }
    }

    pub fn warn(&self, message: &str) {
        let message = one_line(&self.secrets.mask(message)).into_owned();
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        if given.len() >= MOST_WARNINGS || !given.insert(message.clone()) {
            return;
        }
        self.output.write(Stream::Stderr, format!("warning: {message}\n").as_bytes());
        tracing::warn!(workflow = self.workflow, instance = self.instance, "step `{}`: {message}", self.node);
    }
}
