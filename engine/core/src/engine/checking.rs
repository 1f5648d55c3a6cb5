//! What can be said of workflow files only beside each other and the store.

use std::collections::HashSet;
use std::path::Path;

use super::Engine;
use crate::Result;
use crate::check::Checked;
use crate::engine::access::Right;
use crate::source::{Report, Source};
use crate::store::{Store, Tx};

impl Engine {
    /// As [`check`](Self::check), and warns of each `alert` that names no workflow among these or in the store.
    ///
    /// An engine that was opened with no store can give the site's as `elsewhere`. It is read only if it is needed, it
    /// is left as it is, and the check goes on if it cannot be read.
    pub async fn check_for_site(
        &self,
        sources: impl IntoIterator<Item = Result<Source, Report>, IntoIter: Send> + Send + 'static,
        elsewhere: Option<&Path>,
    ) -> Result<Vec<Result<Checked, Report>>> {
        let mut files = self.check(sources, None).await?;
        let mut outside: HashSet<_> =
            files.iter().flatten().filter_map(|file| Some(file.alerted.as_ref()?.value.clone())).collect();
        for file in files.iter().flatten() {
            outside.remove(&file.workflow.id);
        }
        if outside.is_empty() {
            return Ok(files);
        }
        let ids = outside.clone();
        let find = move |tx: &mut Tx<'_>| -> Result<HashSet<String>> {
            Ok(tx.workflows_named(ids)?.into_values().filter(|row| !row.deleted).map(|row| row.id).collect())
        };
        let stored = match elsewhere {
            Some(location) => Store::peek(location, find).await.map(Option::unwrap_or_default),
            None => Ok(self.read(Right::Administer, |tx, _| find(tx)).await?),
        };
        let but = match stored {
            Ok(stored) => {
                outside.retain(|id| !stored.contains(id));
                " or in the store".into()
            }
            Err(error) => format!(", and the store was not read: {error}"),
        };
        for file in files.iter_mut().flatten() {
            if let Some(alerted) = file.alerted.as_ref().filter(|alerted| outside.contains(&alerted.value)) {
                let message = format!("`alert` names `{}`, which is no workflow here{but}", alerted.value);
                file.warnings.warning(alerted.span, message).help("correct the id, or apply that workflow too");
            }
        }
        Ok(files)
    }
}
