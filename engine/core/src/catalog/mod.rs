//! What saving, publishing, enabling and the site's settings do to workflows and their triggers.

mod checker;
mod edit;
mod entry;
mod parts;
mod pruning;
mod rezoning;
mod save;
mod sensors;
mod skips;
mod stamps;
mod watched;

pub use checker::{Checker, Examination, Passed};
pub use edit::{Edit, Planned, commit, count_edits};
pub use entry::{Editor, Entry};
pub use pruning::Leftovers;
pub use rezoning::go_on_rezoning;
pub use save::{SaveKind, SaveOutcome, Saved, plan_save, refuse_past, refuse_stale};
pub use skips::{SkipChange, next_to_start, skip, undo_skip};
pub use stamps::{Restamping, note_stamps};
pub use watched::{ListedFile, Listing, Synced, sync_files};

use crate::Result;
use crate::base::time::Time;
use crate::extend::Registry;
use crate::model::settings::Versioning;
use crate::store::Tx;

/// Of more batches of files, an edit keeps neither the checked files nor its own parts in memory.
pub const MOST_BATCHES_HELD: usize = 16;

/// Plans a change to one workflow that exists.
pub fn plan_change<T>(
    tx: &mut Tx<'_>,
    registry: &Registry,
    id: &str,
    change: impl FnOnce(&mut Tx<'_>, &mut Editor<'_>, &mut Entry) -> Result<T>,
) -> Result<Planned<T>> {
    let mut editor = Editor::new(tx, registry)?;
    let row = tx.workflow(id)?;
    let mut entries = editor.load(tx, vec![row])?;
    let answer = change(tx, &mut editor, &mut entries[0])?;
    Ok(Planned { edit: editor.finish(entries), answer })
}

/// Plans the end of the disables whose time is up, the oldest first. Gives their workflows as they then are.
pub fn plan_lapses(tx: &mut Tx<'_>, registry: &Registry, most: usize) -> Result<Planned<Vec<Entry>>> {
    let mut editor = Editor::new(tx, registry)?;
    let rows = tx.disabled_until(Time(-1), tx.now, most)?;
    let entries = editor.load(tx, rows)?;
    Ok(Planned { edit: editor.finish(entries.clone()), answer: entries })
}

/// Plans a setting that [`SiteSettings::tidy`](crate::model::settings::SiteSettings::tidy) has passed, with its effects.
pub fn plan_setting(tx: &mut Tx<'_>, registry: &Registry, key: &str, value: &str) -> Result<Edit> {
    let old = tx.settings()?;
    let mut new = old.clone();
    new.set(key, value)?;
    let mut editor = Editor::new(tx, registry)?;
    editor.edit.setting = Some((key.into(), value.into()));
    let mut entries = Vec::new();
    if old.timezone != new.timezone {
        editor.edit.exclude_others(tx)?;
        entries = rezoning::plan_batch(tx, &mut editor, &new.timezone, tx.now, "")?;
    } else if old.versioning == Versioning::Manual && new.versioning == Versioning::Automatic {
        editor.edit.exclude_others(tx)?;
        let rows = tx.unpublished_workflows()?;
        entries = editor.load(tx, rows)?;
        editor.counts_from_next_drain = true;
        for entry in &mut entries {
            editor.publish_draft(tx, entry)?;
        }
    }
    Ok(editor.finish(entries))
}
