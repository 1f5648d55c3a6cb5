//! How the engine's loops sleep, ride out a failing store, and end.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use tokio_util::sync::CancellationToken;

use crate::base::one_line;
use crate::base::time::{Clock, Millis, Time};

/// A loop looks at the store at least this often, in case it missed a change or the clock has gone back.
const LONGEST_SLEEP: Millis = Millis::seconds(10);
/// Timers stand still while the machine is suspended and know nothing of clock steps, so the clock is read this often.
const GLANCE: Duration = Duration::from_millis(800);

/// Sleeps until that long has passed on the wall clock or on the steady one.
pub async fn sleep(length: Millis) {
    let clock = Clock::machine();
    let length = length.min(LONGEST_SLEEP);
    let wall = clock.now() + length;
    let steady = Instant::now() + length.to_std();
    loop {
        let left = (wall - clock.now()).to_std().min(steady.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            return tokio::task::yield_now().await;
        }
        tokio::time::sleep(left.min(GLANCE)).await;
    }
}

/// Blocks until the machine's clock shows that time, but no longer than `most`. The runtime's timers would overshoot by
/// a millisecond or two.
pub fn hold_until(time: Time, most: Millis) {
    let left = (UNIX_EPOCH + (time - Time(0)).to_std()).duration_since(SystemTime::now());
    std::thread::sleep(left.unwrap_or_default().min(most.to_std()));
}

/// The two stages of a shutdown. Clones share them.
#[derive(Clone, Debug)]
pub struct Shutdown {
    pub(crate) closing: CancellationToken,
    pub(crate) halting: CancellationToken,
}

impl Default for Shutdown {
    fn default() -> Self {
        let halting = CancellationToken::new();
        Self { closing: halting.child_token(), halting }
    }
}

impl Shutdown {
    /// No slot starts and no step begins from now on, but running steps may finish.
    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Running steps are stopped too, and count as interrupted.
    pub fn halt(&self) {
        self.close();
        self.halting.cancel();
    }

    pub async fn closed(&self) {
        self.closing.cancelled().await;
    }

    pub fn is_closed(&self) -> bool {
        self.closing.is_cancelled()
    }
}

/// Says once that a loop's work is failing, and once that it works again.
pub struct Outage {
    work: &'static str,
    since: Option<Instant>,
}

impl Outage {
    pub fn new(work: &'static str) -> Self {
        Self { work, since: None }
    }

    /// Gives how long to wait before trying again.
    pub fn go_on(&mut self, error: &dyn std::error::Error) -> Millis {
        if self.since.is_none() {
            tracing::error!("{} is held up, and will go on by itself: {}", self.work, one_line(&error.to_string()));
        }
        let length = self.since.get_or_insert_with(Instant::now).elapsed();
        Millis(i64::try_from(length.as_millis() / 2).unwrap_or(i64::MAX).clamp(50, 1000))
    }

    /// Hands `value` back.
    pub fn end<T>(&mut self, value: T) -> T {
        if self.since.take().is_some() {
            tracing::info!("{} goes on", self.work);
        }
        value
    }

    pub fn is_on(&self) -> bool {
        self.since.is_some()
    }

    pub fn length(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
