//! The one way to stderr, for the log, errors and reports.
//!
//! Under `run` it goes through a queue, so that a reader that has stopped cannot stop the scheduler. Other commands
//! write directly, which keeps their stderr in order with their stdout.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use downbeat_core::base::one_line;
use downbeat_core::source::Report;

use super::log_queue::LogQueue;

static QUEUE: OnceLock<&'static LogQueue> = OnceLock::new();

/// Each write must be whole lines.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        match QUEUE.get() {
            Some(queue) => queue.push(lines),
            None => io::stderr().write_all(lines)?,
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// From now on, no write waits for the reader.
pub fn stop_blocking() -> io::Result<()> {
    let _ = QUEUE.set(LogQueue::start()?);
    Ok(())
}

/// Gives the reader a limited time to take what is still queued.
pub fn flush() {
    if let Some(queue) = QUEUE.get() {
        queue.flush();
    }
}

/// Flushes on every way out of its scope, a panic included.
pub struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        flush();
    }
}

pub fn has_colour() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}

pub fn print_error(error: &impl Display) {
    let style = AnsiColor::Red.on_default().bold();
    print_styled(&format!("{style}error{style:#}: {}\n", one_line(&error.to_string())));
}

pub fn print_report(report: &Report) {
    print_styled(&format!("{}\n", report.render(true)));
}

fn print_styled(text: &str) {
    let text = if has_colour() { text.into() } else { anstream::adapter::strip_str(text).to_string() };
    // There is nowhere to tell of a failure.
    let _ = Stderr.write_all(text.as_bytes());
}
