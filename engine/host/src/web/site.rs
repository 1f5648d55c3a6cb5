//! What `status` and `plugins` say.

use serde_json::json;

use super::page::{Page, redirect};
use super::session::{Posted, Visitor};

pub async fn status(visitor: Visitor) -> Page {
    let health = visitor.engine.health().await?;
    let settings = visitor.engine.settings().await?.entries();
    let values = json!({"health": health, "settings": settings, "servers": visitor.engine.servers().await?, "plugins": visitor.engine.plugins(), "version": env!("CARGO_PKG_VERSION")});
    visitor.page("status", values).await
}

pub async fn pause(Posted(visitor, form): Posted) -> Page {
    match form.text("action") {
        "pause" => drop(visitor.engine.pause(form.given("note")).await?),
        _ => visitor.engine.resume().await?,
    }
    redirect("/status")
}
