//! What saving, publishing, enabling and the site's settings do to workflows and their triggers.

mod entry;
mod files;
mod refresh;
mod save;

pub use entry::{Editor, Entry};
pub use files::{Listing, Synced, sync_files};
pub use save::{SaveOutcome, Saved, check_all, refuse_past, refuse_stale, save};

use crate::Result;
use crate::registry::Registry;
use crate::settings::Versioning;
use crate::store::Tx;

/// Changes one workflow that exists.
pub fn edit<T>(
    tx: &mut Tx<'_>,
    registry: &Registry,
    id: &str,
    change: impl FnOnce(&mut Tx<'_>, &mut Editor<'_>, &mut Entry) -> Result<T>,
) -> Result<T> {
    let (mut editor, row) = (Editor::new(tx, registry)?, tx.workflow(id)?);
    let mut entries = Entry::load(tx, vec![row])?;
    let answer = change(tx, &mut editor, &mut entries[0])?;
    editor.store(tx, entries)?;
    Ok(answer)
}

/// Stores a setting that [`SiteSettings::tidy`](crate::settings::SiteSettings::tidy) has passed, with its effects.
pub fn configure(tx: &mut Tx<'_>, registry: &Registry, key: &str, value: &str) -> Result<()> {
    let old = tx.settings()?;
    tx.set(key, value)?;
    let (new, mut editor) = (tx.settings()?, Editor::new(tx, registry)?);
    let mut entries = Vec::new();
    if old.timezone != new.timezone {
        let followers = tx.triggers_in_zone(&old.timezone)?;
        let rows = tx.workflows_named(followers.iter().map(|trigger| &trigger.workflow))?;
        entries = Entry::load(tx, rows.into_values().collect())?;
        entries.iter_mut().for_each(|entry| editor.follow_site_zone(entry));
    } else if old.versioning == Versioning::Manual && new.versioning == Versioning::Automatic {
        let rows = tx.unpublished_workflows()?;
        entries = Entry::load(tx, rows)?;
        editor.counts_from_next_drain = true;
        for entry in &mut entries {
            editor.publish_draft(tx, entry)?;
        }
    }
    editor.store(tx, entries)
}
