//! Checking, saving and managing workflows.

use super::{Engine, page};
use crate::access::Right;
use crate::catalog::{self, Entry, Listing, Saved, Synced};
use crate::runner::Shared;
use crate::source::{Report, Source};
use crate::store::{DisabledBy, Tx, WorkflowQuery, WorkflowRow, blocking};
use crate::view::{Page, VersionView, WorkflowView};
use crate::workflow::Checked;
use crate::{Error, Result};

impl Engine {
    /// Reads each source as this site would, or as one in `timezone`.
    pub async fn check(
        &self,
        sources: impl IntoIterator<Item = Result<Source, Report>> + Send + 'static,
        timezone: Option<String>,
    ) -> Result<Vec<Result<Checked, Report>>> {
        let (site_zone, now) = self.read(Right::Read, |tx, _| Ok((tx.settings()?.timezone, tx.now))).await?;
        let registry = self.shared.registry.clone();
        blocking(move || catalog::check_all(sources, &registry, &timezone.unwrap_or(site_zone), now)).await
    }

    pub(super) async fn check_one(&self, source: Source, timezone: Option<String>) -> Result<Checked> {
        self.check([Ok(source)], timezone).await?.remove(0).map_err(|report| Error::Files(vec![report]))
    }

    /// Saves all of them, or none.
    pub async fn apply(&self, files: Vec<Checked>, allow_past: bool) -> Result<Vec<Saved>> {
        self.caller.require(Right::Administer)?;
        self.create().await?;
        let apply = self.write(Right::Administer, move |tx, shared| {
            let mut refused = Vec::new();
            for file in files.iter().filter(|_| !allow_past) {
                refused.extend(catalog::refuse_past(tx, &shared.registry, file)?);
            }
            if refused.is_empty() { catalog::save(tx, &shared.registry, &files) } else { Err(Error::Files(refused)) }
        });
        apply.await
    }

    /// Applies the watched files whose text is new, and suspends the workflows of those that are gone.
    pub async fn sync_files(&self, listing: Listing) -> Result<Synced> {
        self.caller.require(Right::Administer)?;
        catalog::sync_files(&self.shared.store, &self.shared.registry, listing).await
    }

    pub async fn workflows(&self, query: WorkflowQuery) -> Result<Page<WorkflowView, String>> {
        let list = self.read(Right::Read, move |tx, shared| {
            let fetch =
                |after: Option<_>, limit| tx.workflows(&WorkflowQuery { after: after.or(query.after.clone()), limit });
            let Page { items, next } = page(query.limit, |row: &WorkflowRow| row.id.clone(), fetch)?;
            Ok(Page { items: views(tx, shared, items)?, next })
        });
        list.await
    }

    pub async fn workflow(&self, id: &str) -> Result<WorkflowView> {
        let id = id.to_owned();
        self.read(Right::Read, move |tx, shared| {
            tx.workflow(&id).and_then(|row| Ok(views(tx, shared, vec![row])?.remove(0)))
        })
        .await
    }

    pub async fn set_enabled(&self, id: &str, enabled: bool) -> Result<WorkflowView> {
        self.edit(id, move |_, editor, entry| {
            editor.set_disabled(entry, (!enabled).then_some(DisabledBy::Operator));
            Ok(())
        })
        .await
    }

    /// Puts the saved version into effect.
    pub async fn publish(&self, id: &str) -> Result<WorkflowView> {
        self.edit(id, |tx, editor, entry| {
            let saved = tx.version(&entry.row.id, entry.row.saved)?;
            editor.publish(entry, &saved.definition.0);
            Ok(())
        })
        .await
    }

    /// Its instances run on, and its history stays.
    pub async fn delete(&self, id: &str) -> Result<WorkflowView> {
        self.edit(id, |_, editor, entry| {
            editor.delete(entry);
            Ok(())
        })
        .await
    }

    async fn edit(
        &self,
        id: &str,
        change: impl FnOnce(&mut Tx<'_>, &mut catalog::Editor<'_>, &mut Entry) -> Result<()> + Send + 'static,
    ) -> Result<WorkflowView> {
        let id = id.to_owned();
        let edit = self.write(Right::Manage, move |tx, shared| {
            catalog::edit(tx, &shared.registry, &id, |tx, editor, entry| {
                if tx.tenant.is_some() && entry.row.tenant.is_none() {
                    return Err(Error::Forbidden(format!("every tenant shares `{id}`, and the key is bound to one")));
                }
                change(tx, editor, entry)?;
                Ok(WorkflowView::new(entry.row.clone(), &entry.triggers, &shared.registry, tx.now))
            })
        });
        edit.await
    }

    /// The source of a version, or of the latest.
    pub async fn export(&self, id: &str, version: Option<i64>) -> Result<String> {
        let id = id.to_owned();
        let export = self.read(Right::Read, move |tx, _| {
            let saved = tx.workflow_or_deleted(&id)?.saved;
            Ok(tx.version(&id, version.unwrap_or(saved))?.source)
        });
        export.await
    }

    /// Newest first.
    pub async fn versions(&self, id: &str) -> Result<Vec<VersionView>> {
        let id = id.to_owned();
        let versions = self.read(Right::Read, move |tx, _| {
            let published = tx.workflow_or_deleted(&id)?.published;
            let view = |row: crate::store::VersionHead| VersionView {
                version: row.number,
                saved_at: row.saved_at,
                published: published == Some(row.number),
                file: row.path,
            };
            Ok(tx.versions(&id)?.into_iter().map(view).collect())
        });
        versions.await
    }
}

fn views(tx: &mut Tx<'_>, shared: &Shared, rows: Vec<WorkflowRow>) -> Result<Vec<WorkflowView>> {
    let now = tx.now;
    let view = |Entry { row, triggers }| WorkflowView::new(row, &triggers, &shared.registry, now);
    Ok(Entry::load(tx, rows)?.into_iter().map(view).collect())
}
