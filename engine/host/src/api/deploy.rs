//! Checking, planning and saving many files in one request.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use downbeat_core::access::Right;
use downbeat_core::base::limits;
use downbeat_core::source::{Files, Located, Report, SentFiles, Source, Sources, absolute};
use downbeat_core::view::{PlannedSave, Saved};
use downbeat_core::{DeployRequest, Reviewed};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::request::{Caller, trimmed};
use super::{Answer, Problem};
use crate::http::App;
use crate::http::body::{self, BodyError};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(check)).routes(routes!(plan)).routes(routes!(apply))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SentFile {
    /// As the sender knows it. Its ending picks the format, and its stem is the default id.
    #[schema(example = "flows/review.yaml")]
    pub path: String,
    #[schema(example = "nodes: {n_start: {type: start}}")]
    pub text: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    /// The workflow files.
    pub files: Vec<SentFile>,
    /// The files that they name, such as holidays and defaults. No file on the server is read.
    #[serde(default)]
    pub attached: Vec<SentFile>,
    /// Also save a schedule that has no slot ahead.
    #[serde(default)]
    pub allow_past: bool,
    pub project: Option<String>,
    /// Delete the project's workflows that are not among the files.
    #[serde(default)]
    pub prune: bool,
    /// Prune even if there is no workflow among the files.
    #[serde(default)]
    pub allow_empty: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Review<T> {
    /// No finding is an error.
    pub ok: bool,
    pub workflows: Vec<T>,
    pub findings: Vec<Located>,
}

impl<T> From<Reviewed<T>> for Review<T> {
    fn from(Reviewed { workflows, reports }: Reviewed<T>) -> Self {
        let ok = !reports.iter().any(Report::has_errors);
        Self { ok, workflows, findings: reports.iter().flat_map(Report::located).collect() }
    }
}

/// Find the mistakes in files, beside each other and the store
#[utoipa::path(
    post, path = "/check", request_body = Deployment,
    responses((status = 200, description = "The ids that pass, and what was found", body = Review<String>))
)]
async fn check(Caller(engine): Caller, request: Request) -> Answer<Review<String>> {
    engine.caller().require(Right::Plan)?;
    let (sources, _) = receive(request).await?;
    Ok(Json(engine.review(sources, None).await?.into()))
}

/// Say what saving the files would change, and save nothing
#[utoipa::path(
    post, path = "/plan", request_body = Deployment,
    responses((status = 200, description = "What would become of each workflow", body = Review<PlannedSave>))
)]
async fn plan(Caller(engine): Caller, request: Request) -> Answer<Review<PlannedSave>> {
    engine.caller().require(Right::Plan)?;
    let (sources, request) = receive(request).await?;
    Ok(Json(engine.plan(sources, request).await?.into()))
}

/// Save all of the files, or none
#[utoipa::path(
    post, path = "/apply", request_body = Deployment,
    responses((status = 200, description = "What became of each workflow", body = Review<Saved>))
)]
async fn apply(Caller(engine): Caller, request: Request) -> Answer<Review<Saved>> {
    engine.caller().require(Right::Administer)?;
    let (sources, request) = receive(request).await?;
    Ok(Json(engine.deploy(sources, request, |_| {}).await?.into()))
}

/// The body can be large, so the caller's right is checked before this.
async fn receive(request: Request) -> Result<(Sources, DeployRequest), Problem> {
    let (head, body) = request.into_parts();
    let too_large = || {
        let (mebibytes, files) = (limits::DEPLOY_BYTES >> 20, limits::DEPLOY_FILES);
        let detail = format!("one request carries at most {files} files and {mebibytes} MiB; split them into projects");
        Problem::new(BodyError::TooLarge.status(), detail)
    };
    let bytes = body::read_up_to(limits::DEPLOY_BYTES, &head.headers, body).await.map_err(|error| match error {
        BodyError::TooLarge => too_large(),
        BodyError::Interrupted(_) => error.into(),
    })?;
    let parsed = tokio::task::block_in_place(|| serde_json::from_slice(trimmed(&bytes)));
    let Deployment { files, attached, allow_past, project, prune, allow_empty } =
        parsed.map_err(|error| Problem::invalid(format!("the body cannot be read: {error}")))?;
    if files.len().max(attached.len()) > limits::DEPLOY_FILES {
        return Err(too_large());
    }
    let attached = Arc::new(SentFiles::new(attached.iter().map(|file| (&file.path, &file.text))));
    let folder = absolute(Path::new("."));
    let sources = Sources::new(files.len(), move |place| source(&files[place], &folder, &attached));
    Ok((sources, DeployRequest { allow_past, project, prune, allow_empty }))
}

/// It counts as lying in the server's working folder, whatever folder its sender has it in.
fn source(SentFile { path, text }: &SentFile, folder: &Path, attached: &Arc<SentFiles>) -> Result<Source, Report> {
    let name = PathBuf::from(path);
    let file_name = name.file_name().filter(|it| it.len() <= 255 && !it.as_encoded_bytes().contains(&0));
    let file_name = file_name.ok_or_else(|| Report::about(&name, "is not the path of a file"))?;
    let source = Source::decode(&name, text.as_bytes())?;
    Ok(Source { path: folder.join(file_name), files: Files::Sent(attached.clone()), ..source })
}
