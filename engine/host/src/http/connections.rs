//! Bounds the open connections, and sees to it that those that stall cannot keep new ones out.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// Well below the usual limit on open files, which the steps and the store need too.
const MAX_CONNECTIONS: usize = 256;
/// A client has this long to send a request or to take an answer, even while others wait for room.
const MIN_CLIENT_TIME: Duration = Duration::from_secs(1);
const EVICTION_INTERVAL: Duration = Duration::from_millis(50);

pub struct Connections {
    permits: Arc<Semaphore>,
    open: Vec<Weak<Connection>>,
}

/// Takes up its place until it is dropped.
pub struct Connection {
    permit: OwnedSemaphorePermit,
    activity: Mutex<Activity>,
    evicted: CancellationToken,
}

struct Activity {
    /// When it opened, its request began or its answer was ready. Bytes that trickle in do not move this.
    since: Instant,
    waits_for_client: bool,
}

impl Connections {
    pub fn new() -> Self {
        Self { permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)), open: Vec::new() }
    }

    /// Waits for a place. If there is none, it closes the connection whose client has kept it waiting the longest.
    pub async fn admit(&mut self) -> Arc<Connection> {
        let permit = loop {
            if self.permits.available_permits() == 0 {
                self.evict_slowest();
            }
            if let Ok(Ok(permit)) = tokio::time::timeout(EVICTION_INTERVAL, self.permits.clone().acquire_owned()).await
            {
                break permit;
            }
        };
        let activity = Mutex::new(Activity { since: Instant::now(), waits_for_client: true });
        let connection = Arc::new(Connection { permit, activity, evicted: CancellationToken::new() });
        self.open.retain(|open| open.strong_count() > 0);
        self.open.push(Arc::downgrade(&connection));
        connection
    }

    fn evict_slowest(&self) {
        let open = self.open.iter().filter_map(Weak::upgrade);
        let waiting = open.filter_map(|connection| Some((connection.waited()?, connection)));
        if let Some((waited, slowest)) = waiting.max_by_key(|(waited, _)| *waited)
            && waited >= MIN_CLIENT_TIME
        {
            slowest.evicted.cancel();
        }
    }
}

impl Connection {
    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }

    /// How long it has waited for its client. `None` while the server is at work on its request.
    fn waited(&self) -> Option<Duration> {
        let activity = self.activity();
        if activity.waits_for_client { Some(activity.since.elapsed()) } else { None }
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Notes at each stage of a request whether the client or the server is next to act.
pub async fn track(State(connection): State<Arc<Connection>>, request: Request, next: Next) -> Response {
    *connection.activity() = Activity { since: Instant::now(), waits_for_client: false };
    let request = request.map(|body| tracked(body, connection.clone()));
    let mut answer = next.run(request).await;
    *connection.activity() = Activity { since: Instant::now(), waits_for_client: true };
    // Clients that keep asking never stall, and would otherwise keep every place for good.
    if connection.permit.semaphore().available_permits() == 0 {
        answer.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    answer
}

fn tracked(body: Body, connection: Arc<Connection>) -> Body {
    let mut chunks = body.into_data_stream();
    Body::from_stream(stream::poll_fn(move |context| {
        let chunk = chunks.poll_next_unpin(context);
        connection.activity().waits_for_client = chunk.is_pending();
        chunk
    }))
}
