//! Checking, planning and saving files. A server gets them in one request, with the files that they name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_core::source::{Files, NotedFiles, Report, Source, Sources, normalise};
use downbeat_core::view::{PlannedSave, Saved};
use downbeat_core::{DeployRequest, Error, Result, Reviewed};
use serde::de::DeserializeOwned;

use super::client::Verdict;
use super::request::Request;
use super::{Client, Site};
use crate::api::{Deployment, Review, SentFile};

impl Site {
    /// A local check has no store open, and looks into `store` only if the files name other workflows.
    pub async fn check(&self, sources: Sources, store: &Path) -> Result<Reviewed<String>> {
        match self {
            Self::Local(engine) => engine.review(sources, Some(store)).await,
            Self::Remote(client) => Parcel::pack(client, sources, DeployRequest::default()).await?.check(client).await,
        }
    }

    pub async fn plan(&self, sources: Sources, request: DeployRequest) -> Result<Reviewed<PlannedSave>> {
        match self {
            Self::Local(engine) => engine.plan(sources, request).await,
            Self::Remote(client) => Parcel::pack(client, sources, request).await?.send_whole(client, "plan").await,
        }
    }

    /// `progress` gets how many are saved, as far as that is known.
    pub async fn deploy(
        &self,
        sources: Sources,
        request: DeployRequest,
        progress: impl Fn(usize) + Send + Sync + 'static,
    ) -> Result<Reviewed<Saved>> {
        match self {
            Self::Local(engine) => engine.deploy(sources, request, progress).await,
            Self::Remote(client) => Parcel::pack(client, sources, request).await?.send_whole(client, "apply").await,
        }
    }
}

struct Parcel {
    body: Deployment,
    /// Of the files that could not be read here.
    unreadable: Vec<Report>,
}

impl Parcel {
    /// It finds the named files by checking the sources here, so a server cannot ask for a file. The verdict is the
    /// server's, which has the start types and the store.
    async fn pack(client: &Client, sources: Sources, request: DeployRequest) -> Result<Self> {
        let DeployRequest { allow_past, project, prune, allow_empty } = request;
        let mut body = Deployment { allow_past, project, prune, allow_empty, ..Deployment::default() };
        let mut unreadable = Vec::new();
        let noted = Arc::new(NotedFiles::default());
        let mut readable = Vec::new();
        for place in 0..sources.count() {
            match sources.read(place) {
                Ok(source) => {
                    body.files.push(SentFile { path: source.name.display().to_string(), text: source.text.clone() });
                    readable.push(Ok(Source { files: Files::Noted(noted.clone()), ..source }));
                }
                Err(report) => unreadable.push(report),
            }
        }
        client.reader.check(Sources::from_iter(readable), None).await?;
        for (path, content) in noted.take() {
            body.attached.push(SentFile { path: path.display().to_string(), text: content.text.to_string() });
        }
        Ok(Self { body, unreadable })
    }

    async fn check(self, client: &Client) -> Result<Reviewed<String>> {
        let mut reviewed = self.send(client, "check").await?;
        reviewed.reports.splice(..0, self.unreadable);
        Ok(reviewed)
    }

    /// If a file is missing from it, the others are only checked.
    async fn send_whole<T: DeserializeOwned>(self, client: &Client, route: &str) -> Result<Reviewed<T>> {
        if self.unreadable.is_empty() {
            self.send(client, route).await
        } else {
            Err(Error::Files(self.check(client).await?.reports))
        }
    }

    async fn send<T: DeserializeOwned>(&self, client: &Client, route: &str) -> Result<Reviewed<T>> {
        let verdict = client.send_files(Request::post(route, &[]).body(&self.body).repeatable()).await?;
        let reports = |findings: Vec<_>| {
            if findings.is_empty() {
                return Vec::new();
            }
            let files = self.body.attached.iter().chain(&self.body.files);
            let texts: HashMap<PathBuf, &str> =
                files.map(|file| (normalise(file.path.as_ref()), &*file.text)).collect();
            Report::from_located(&findings, |file| texts.get(&normalise(file.as_ref())).copied())
        };
        match verdict {
            Verdict::Accepted(Review { workflows, findings, .. }) => {
                Ok(Reviewed { workflows, reports: reports(findings) })
            }
            Verdict::Refused(findings) => Err(Error::Files(reports(findings))),
        }
    }
}
