//! Turns SIGTERM and Ctrl-C into a shutdown.

use std::io;

use downbeat_core::Shutdown;
use downbeat_core::time::Millis;
use tokio::signal::unix::{SignalKind, signal};

/// The first signal lets running steps finish for `grace`. After that, or a second signal, they are stopped.
pub fn shutdown(grace: Option<Millis>) -> io::Result<Shutdown> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = Shutdown::default();
    let stages = shutdown.clone();
    tokio::spawn(async move {
        let mut signalled = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        signalled().await;
        if let Some(grace) = grace {
            stages.close();
            tracing::info!("stopping: running steps have {grace} to finish, and a second signal stops them now");
            let _ = tokio::time::timeout(grace.to_std(), signalled()).await;
        }
        stages.halt();
        // The way out when the store hangs. The next start finds what was cut off.
        signalled().await;
        std::process::exit(1);
    });
    Ok(shutdown)
}
