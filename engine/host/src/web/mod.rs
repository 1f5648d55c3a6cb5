//! The pages. They are rendered on the server and work without scripts; `app.js` only keeps parts of them fresh.

mod diff;
mod editing;
mod fields;
mod form;
mod graph;
mod instances;
mod page;
mod session;
mod site;
mod timeline;
mod times;
mod workflows;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::middleware::{from_fn, map_response};
use axum::routing::{get, post};

use crate::http::App;

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/app.css", "text/css; charset=utf-8", include_str!("assets/app.css")),
    ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("assets/app.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub fn routes() -> Router<App> {
    let pages = Router::new()
        .route("/sign-in", get(session::sign_in_page).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/", get(workflows::list))
        .route("/new", get(editing::new_page).post(editing::create))
        .route("/workflows/{id}", get(workflows::overview))
        .route("/workflows/{id}/slots", get(workflows::slots))
        .route("/workflows/{id}/versions", get(workflows::versions))
        .route("/workflows/{id}/backfill", get(workflows::backfill_page).post(workflows::backfill))
        .route("/workflows/{id}/change", post(workflows::change))
        .route("/workflows/{id}/start", get(instances::start_page).post(instances::start))
        .route("/workflows/{id}/source", get(editing::source_page).post(editing::save_source))
        .route("/workflows/{id}/settings", get(editing::settings_page).post(editing::save_settings))
        .route("/workflows/{id}/preview", post(editing::preview))
        .route("/instances", get(instances::list))
        .route("/instances/{instance}", get(instances::show).post(instances::steer))
        .route("/timeline", get(timeline::show))
        .route("/status", get(site::status).post(site::pause))
        .fallback(page::not_found)
        .layer(map_response(page::rejection_as_page))
        .layer(from_fn(session::refuse_other_sites));
    ASSETS.into_iter().fold(pages, |pages, (path, kind, text)| {
        // Pages name an asset with its digest, so it can be kept for good.
        pages.route(path, get(async move || ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000")], text)))
    })
}
