//! Moves the triggers that follow the site's zone to a new one, a batch at a time, so that no slot waits for all of them.
//!
//! The store notes how far that has come. If the command that changed the zone is cut off, a drain does the rest.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Editor, Entry, Planned, commit};
use crate::base::time::Time;
use crate::extend::Registry;
use crate::store::{BATCH, Store, Tx};
use crate::{Error, Result};

/// A walker whom another has overtaken stays out of the way for this long.
const AFTER_OVERTAKEN: Duration = Duration::from_millis(500);

/// The last workflow that has been moved, before an edit and after it. `None` while no move is under way.
#[derive(Serialize, Deserialize)]
pub(super) struct Rezoning {
    pub before: Option<String>,
    pub after: Option<String>,
    pub changed_at: Time,
}

/// Gives the entries that it has changed: those of the first batch after that workflow.
pub(super) fn plan_batch(
    tx: &mut Tx<'_>,
    editor: &mut Editor<'_>,
    zone: &str,
    changed_at: Time,
    after: &str,
) -> Result<Vec<Entry>> {
    let workflows = tx.scheduled_after(after, BATCH)?;
    let before = tx.site()?.rezoned_up_to().map(String::from);
    editor.edit.rezoning = Some(Rezoning { before, after: workflows.get(BATCH - 1).cloned(), changed_at });
    let mut followers = tx.triggers_of(&workflows)?;
    followers.retain(|trigger| trigger.must_move_to(zone));
    let rows = tx.readable_workflows(followers.iter().map(|trigger| &trigger.workflow))?;
    let mut entries = editor.load(tx, rows)?;
    for entry in &mut entries {
        editor.follow_site_zone(entry, zone, changed_at);
    }
    Ok(entries)
}

/// Does one more batch, if a move is under way. Gives whether one was.
pub async fn go_on_rezoning(store: &Store, registry: &Arc<Registry>) -> Result<bool> {
    let Some(after) = store.read(|tx| Ok(tx.site()?.rezoned_up_to().map(String::from))).await? else {
        return Ok(false);
    };
    let plugins = registry.clone();
    let plan = move |tx: &mut Tx<'_>| {
        let mut editor = Editor::new(tx, &plugins)?;
        // The command and the servers all see the work. If they raced for each batch, the losers would hold up the drain.
        let is_overtaken = tx.site()?.rezoned_up_to() != Some(&after);
        let zone = tx.settings()?.timezone;
        let changed_at = tx.site()?.rezoned_at().unwrap_or(tx.now);
        let entries = if is_overtaken { Vec::new() } else { plan_batch(tx, &mut editor, &zone, changed_at, &after)? };
        Ok(Planned { edit: editor.finish(entries), answer: is_overtaken })
    };
    match commit(store, registry, plan).await {
        Ok(false) => {}
        // After a conflict, the batch's cursors have moved each time. The zone is set, so the walk must go on.
        Ok(true) | Err(Error::Conflict(_)) => tokio::time::sleep(AFTER_OVERTAKEN).await,
        Err(error) => return Err(error),
    }
    Ok(true)
}
