//! The log on stderr: a line for each event, for people or as JSON.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use downbeat_core::base::one_line;
use downbeat_core::base::time::Clock;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use super::stderr::{self, Stderr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Plain,
    Json,
}

pub fn start(format: Format, level: Level, clock: Clock) {
    let ours = Targets::new().with_target("downbeat", level);
    let log = tracing_subscriber::fmt().with_writer(|| Stderr).log_internal_errors(false);
    match format {
        Format::Json => log.json().flatten_event(true).with_target(false).finish().with(ours).init(),
        Format::Plain => log.event_format(Plain { has_colour: stderr::has_colour(), clock }).finish().with(ours).init(),
    }
}

struct Plain {
    has_colour: bool,
    clock: Clock,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Plain {
    fn format_event(&self, _: &FmtContext<'_, S, F>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line::default();
        event.record(&mut line);
        let (level, colour) = match *event.metadata().level() {
            Level::ERROR => ("error", AnsiColor::Red),
            Level::WARN => ("warn ", AnsiColor::Yellow),
            _ => ("info ", AnsiColor::Green),
        };
        let styles = [Style::new().dimmed(), colour.on_default(), Style::new().bold()];
        let [dim, colour, bold] = if self.has_colour { styles } else { [Style::new(); 3] };
        write!(out, "{dim}{}{dim:#} {colour}{level}{colour:#} ", self.clock.now())?;
        if !line.subject.is_empty() {
            write!(out, "{bold}{}{bold:#}: ", one_line(&line.subject))?;
        }
        writeln!(out, "{}", one_line(&line.message))
    }
}

#[derive(Default)]
struct Line {
    subject: String,
    message: String,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "workflow" => write!(self.subject, "{value:?}"),
            "instance" => write!(self.subject, " #{value:?}"),
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.message, " {name}={value:?}"),
        };
    }
}
