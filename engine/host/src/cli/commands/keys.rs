//! The keys for the API and the pages.

use downbeat_core::KeyRequest;
use downbeat_core::view::KeyView;

use super::Session;
use crate::cli::CommandResult;
use crate::cli::args::Key;
use crate::cli::table::{cell, table};

impl Session {
    pub async fn key(&self, command: Key) -> CommandResult {
        Ok(match command {
            Key::Create { role, tenant, label } => {
                let new = self.engine.create_key(KeyRequest { role, tenant, label }).await?;
                tracing::info!("made the {role} key {}; it is shown only this once", new.view.id);
                self.output.answer(&new, |new| format!("{}\n", new.key))
            }
            Key::List => {
                let zone = self.engine.zone().await?;
                let row = |it: &KeyView| {
                    [
                        it.id.clone(),
                        it.role.to_string(),
                        cell(it.tenant.as_ref()),
                        cell(it.label.as_ref()),
                        it.created_at.on(&zone).to_string(),
                        cell(it.revoked_at.map(|at| at.on(&zone))),
                    ]
                };
                let titles = ["ID", "ROLE", "TENANT", "LABEL", "CREATED", "REVOKED"];
                let none =
                    self.empty_list_message("There are no keys. Make one with `downbeat key create --role admin`.");
                self.output.answer(&self.engine.keys().await?, |keys| table(titles, keys.iter().map(row), &none))
            }
            Key::Revoke { id } => {
                self.output.answer(&self.engine.revoke_key(&id).await?, |it| format!("revoked {}\n", it.id))
            }
        }?)
    }
}
