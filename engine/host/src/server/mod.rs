//! The HTTP server that the API and the pages share: connections, limits, and the headers of every answer.

mod connections;
mod door;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use downbeat_core::{Engine, Error, Result, Shutdown};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use connections::Connections;
pub use door::{Door, Turned};

pub const USUAL_ADDRESS: &str = "127.0.0.1:8484";
/// Room for the largest workflow file, once a form has escaped it.
pub const BODY_BYTES: usize = 4 * 1024 * 1024;
/// For a request's head to arrive, which also bounds how long a connection may idle.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);
const REQUEST_PATIENCE: Duration = Duration::from_secs(120);
const READ_PATIENCE: Duration = Duration::from_secs(20);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
pub struct App {
    /// As the owner. Handlers get the caller's from the door.
    pub engine: Engine,
    pub door: Arc<Door>,
    pub watched: Arc<[PathBuf]>,
    pub drains: bool,
}

/// Where a request comes from.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

impl App {
    pub fn new(engine: Engine, watched: Arc<[PathBuf]>, drains: bool) -> Self {
        Self { door: Arc::new(Door::new(engine.clone())), engine, watched, drains }
    }

    pub async fn greet(&self, listener: &TcpListener) -> Result<()> {
        let mut address = listener.local_addr().map_err(|error| Error::Invalid(error.to_string()))?;
        tracing::info!("listening on http://{address}");
        if !address.ip().is_loopback() {
            tracing::warn!("keys cross the network in the clear unless a TLS proxy stands in front");
        }
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        if let Some(token) = self.door.invite().await? {
            tracing::warn!(
                "there is no key yet; sign in once, within an hour, at http://{address}/sign-in?token={token}"
            );
        }
        Ok(())
    }
}

/// A port alone is on this machine only.
pub fn bind(address: &str) -> Result<TcpListener> {
    let port = address.trim_start_matches(':').parse::<u16>();
    let full = port.map_or_else(|_| address.into(), |port| format!("127.0.0.1:{port}"));
    let places = full.to_socket_addrs().map_err(|_| {
        Error::Invalid(format!("`{address}` is not an address to listen on; write it like {USUAL_ADDRESS}"))
    })?;
    let listener = std::net::TcpListener::bind(places.as_slice()).and_then(|it| it.set_nonblocking(true).map(|()| it));
    let refuse = |error| Error::Conflict(format!("cannot listen on {full}: {error}; name another address"));
    listener.and_then(TcpListener::from_std).map_err(refuse)
}

pub async fn serve(app: App, listener: TcpListener, shutdown: Shutdown) {
    let routes = crate::api::routes().merge(crate::web::routes()).with_state(app);
    let routes = routes.layer(DefaultBodyLimit::max(BODY_BYTES)).layer(from_fn(frame));
    let (mut connections, open) = (Connections::new(), GracefulShutdown::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE).max_buf_size(64 * 1024);
    let accept = async {
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let connection = connections.admit().await;
            let layers = (Extension(Peer(peer)), from_fn_with_state(connection.clone(), connections::track));
            let service = TowerToHyperService::new(routes.clone().layer(layers));
            let served = open.watch(http.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move {
                tokio::select! {
                    _ = served => {}
                    () = connection.evicted() => {}
                }
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = shutdown.closed() => {}
    }
    drop(listener);
    let _ = tokio::time::timeout(Duration::from_secs(5), open.shutdown()).await;
}

async fn frame(request: Request, next: Next) -> Response {
    // A read has no body to wait for, so only the store can hold it up.
    let (patience, status, detail) = match request.method().is_safe() {
        true => (READ_PATIENCE, StatusCode::SERVICE_UNAVAILABLE, "the store does not answer"),
        false => (REQUEST_PATIENCE, StatusCode::REQUEST_TIMEOUT, "this took too long, and may yet take effect"),
    };
    let answer = tokio::time::timeout(patience, next.run(request)).await;
    let mut answer = answer.unwrap_or_else(|_| crate::api::Problem::new(status, detail).into_response());
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        answer.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    answer
}

pub fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Files(_) | Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::Missing(_) => StatusCode::NOT_FOUND,
        Error::Conflict(_) => StatusCode::CONFLICT,
        Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// What the store said names its file or its server, so that goes to the log only.
pub fn told(error: &Error) -> String {
    match error {
        Error::Store(said) => {
            tracing::error!("a request failed: {said}");
            "the store cannot be used at the moment; the server's log says why".into()
        }
        Error::Files(reports) => reports.iter().map(|report| report.summary()).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    }
}
