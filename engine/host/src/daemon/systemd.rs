//! Tells systemd when `run` is ready and when it stops, and feeds its watchdog. Without systemd it does nothing.

use std::convert::Infallible;
use std::future::pending;

use downbeat_core::{Busy, Shutdown};
use sd_notify::NotifyState;

/// systemd advises two in each period of its watchdog. More leave room for a late one.
const PINGS_PER_PERIOD: u32 = 4;

/// Must share a task with the runner's loop, so that the pings end if that task is blocked.
pub async fn report(shutdown: &Shutdown) -> Infallible {
    if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
        tracing::warn!("systemd cannot be reached at NOTIFY_SOCKET: {error}");
        return pending().await;
    }
    let stopping = async {
        shutdown.closed().await;
        notify(NotifyState::Stopping);
    };
    tokio::join!(stopping, feed_watchdog());
    pending().await
}

async fn feed_watchdog() {
    let Some(period) = sd_notify::watchdog_enabled().filter(|period| !period.is_zero()) else { return };
    let mut was_stuck = false;
    loop {
        let stuck = Busy::longest().filter(|work| work.began.elapsed() > period);
        match stuck {
            None => notify(NotifyState::Watchdog),
            Some(_) if was_stuck => {}
            Some(work) => {
                tracing::error!("{} has not ended in {period:?}, so systemd's watchdog goes unfed", work.what)
            }
        }
        was_stuck = stuck.is_some();
        tokio::time::sleep(period / PINGS_PER_PERIOD).await;
    }
}

/// If a message is lost, systemd's own time limits deal with that.
fn notify(state: NotifyState<'_>) {
    let _ = sd_notify::notify(&[state]);
}
