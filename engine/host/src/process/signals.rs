//! Turns SIGTERM, Ctrl-C and a closed terminal into a shutdown.

use std::io;

use downbeat_core::Shutdown;
use downbeat_core::base::time::Millis;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind, signal};

/// The signals that ask this process to stop.
pub struct StopSignals {
    terminate: unix::Signal,
    interrupt: unix::Signal,
    /// `None` under `nohup`.
    hangup: Option<unix::Signal>,
}

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        let hangup = if is_hangup_ignored() { None } else { Some(signal(SignalKind::hangup())?) };
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())?, hangup })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.terminate.recv() => Signal::TERM,
            _ = self.interrupt.recv() => Signal::INT,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Signal::HUP,
        }
    }

    /// A terminal that closes can bring SIGHUP twice, from the shell and from the kernel, so that one does not count.
    async fn next_deliberate(&mut self) {
        while self.next().await == Signal::HUP {}
    }
}

#[allow(unsafe_code)]
fn is_hangup_ignored() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The first signal lets running steps finish for `grace`. After that, or a second signal, they are stopped.
pub fn shutdown(grace: Option<Millis>) -> io::Result<Shutdown> {
    let mut signals = StopSignals::listen()?;
    let shutdown = Shutdown::default();
    let stages = shutdown.clone();
    tokio::spawn(async move {
        signals.next().await;
        if let Some(grace) = grace {
            stages.close();
            tracing::info!("stopping: running steps have {grace} to finish, and a second signal stops them now");
            let _ = tokio::time::timeout(grace.to_std(), signals.next_deliberate()).await;
        }
        stages.halt();
        // The way out when the store hangs. The next start finds what was cut off.
        signals.next_deliberate().await;
        super::stderr::flush();
        std::process::exit(1);
    });
    Ok(shutdown)
}
