//! One instance, with its steps and what they printed.

use std::collections::HashMap;
use std::fmt::Write;

use downbeat_core::source::one_line;
use downbeat_core::time::{Slot, Time};
use downbeat_core::view::{AttemptOutcome, InstanceDetail, Status, StepStatus, StepView};
use downbeat_core::workflow::DEFAULT_TENANT;

use super::Session;
use crate::cli::Done;
use crate::cli::output::{BAD, BOLD, DIM, print_styled, styled};

/// Of a value, in characters. `--json` has all of it.
const LONGEST_VALUE: usize = 400;

/// How much of an instance people are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    NoOutput,
    /// It is not stored, so its number would name some other instance.
    Test,
}

impl Session {
    pub async fn print_instance(&self, detail: &InstanceDetail, extent: Extent) -> Done {
        let zone = self.engine.zone().await?;
        Ok(self.output.answer(detail, |detail| describe(detail, extent, &|at| at.on(&zone)))?)
    }

    pub async fn show(&self, id: i64, follows: bool) -> Done {
        let (mut changes, mut seen) = (follows.then(|| self.engine.changes()), HashMap::new());
        loop {
            let detail = self.engine.instance(id).await?;
            let is_moving = matches!(detail.instance.status, Status::Queued | Status::Running);
            if follows && !self.output.as_json {
                print_styled(&news(&detail, &mut seen))?;
            }
            match changes.as_mut().filter(|_| is_moving) {
                Some(changes) => drop(changes.changed().await),
                None => {
                    return self.print_instance(&detail, if follows { Extent::NoOutput } else { Extent::Whole }).await;
                }
            }
        }
    }
}

/// The output that has come since the last look. `seen` has the bytes already shown of each attempt's streams.
fn news(detail: &InstanceDetail, seen: &mut HashMap<(String, u32, usize), u64>) -> String {
    let mut text = String::new();
    for (step, attempt) in detail.steps.iter().flat_map(|step| step.attempts.iter().map(move |it| (step, it))) {
        for (stream, kept) in [&attempt.stdout, &attempt.stderr].into_iter().enumerate() {
            let shown = seen.entry((step.id.clone(), attempt.number, stream)).or_default();
            let new = kept.since(*shown);
            // Half a line waits for its other half.
            let is_open = |c| attempt.outcome == AttemptOutcome::Running && c != '\n' && c != '\r';
            let lines = new.trim_end_matches(is_open);
            *shown = kept.printed() - (new.len() - lines.len()) as u64;
            quote(&mut text, &format!("{} {}", one_line(&step.id), ["│", "!"][stream]), lines);
        }
    }
    text
}

/// A step's output is shown, and never obeyed by the terminal.
fn quote(text: &mut String, margin: &str, output: &str) {
    for line in anstream::adapter::strip_str(output).to_string().lines() {
        // A progress bar rewrites its line after a carriage return.
        let line = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        let _ = writeln!(text, "{DIM}{margin}{DIM:#} {}", one_line(&line.replace('\t', "    ")));
    }
}

fn short(value: &serde_json::Value) -> String {
    let text = value.to_string();
    let shown = &text[..text.floor_char_boundary(LONGEST_VALUE)];
    format!("{}{}", one_line(shown), if shown.len() < text.len() { "…" } else { "" })
}

fn describe(
    InstanceDetail { instance: it, steps }: &InstanceDetail,
    extent: Extent,
    local: &dyn Fn(Time) -> Slot,
) -> String {
    let number = if extent == Extent::Test { "(test)".into() } else { format!("#{}", it.id) };
    let mut text = format!("{BOLD}{} {number}{BOLD:#} {}\n", it.workflow, styled(it.status));
    let facts = [
        ("slot", it.slot.map(|slot| slot.to_string())),
        ("set off", it.parent.map(|parent| format!("by the {} of instance {parent}", it.origin))),
        ("jitter", it.not_before.filter(|_| it.started_at.is_none()).map(|at| format!("until {}", local(at)))),
        ("version", (extent != Extent::Test).then(|| it.version.to_string())),
        ("tenant", (it.tenant != DEFAULT_TENANT).then(|| it.tenant.clone())),
        ("data", (!it.data.is_empty()).then(|| short(&it.data.clone().into()))),
        ("started", it.started_at.map(|at| local(at).to_string())),
        ("took", it.started_at.zip(it.ended_at).map(|(started, ended)| (ended - started).to_string())),
        ("output", steps.iter().flat_map(|it| &it.attempts).any(|it| it.pruned).then(|| "pruned".into())),
        ("error", it.error.as_deref().map(|error| one_line(error).into())),
    ];
    for (name, value) in facts.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        let _ = writeln!(text, "  {DIM}{name:8}{DIM:#}{value}");
    }
    text.extend((!steps.is_empty()).then_some('\n'));
    steps.iter().for_each(|step| describe_step(&mut text, step, extent != Extent::NoOutput, local));
    let hint = match it.status {
        Status::Waiting | Status::Queued if extent == Extent::Test => "A test ends where its instance parks.".into(),
        Status::Waiting if steps.iter().any(|step| step.status == StepStatus::Waiting && step.due_at.is_none()) => {
            format!("`downbeat signal {}` resumes it.", it.id)
        }
        Status::Waiting => "It goes on at that time, under `downbeat run` or `downbeat drain`.".into(),
        Status::Queued => "It runs when its turn comes, under `downbeat run` or `downbeat drain`.".into(),
        _ => return text,
    };
    text + &format!("\n{DIM}{hint}{DIM:#}\n")
}

fn describe_step(text: &mut String, step: &StepView, with_output: bool, local: &dyn Fn(Time) -> Slot) {
    let until = step
        .due_at
        .map(local)
        .map(|at| format!(" {} {at}", if step.status == StepStatus::Ready { "at" } else { "until" }));
    let (id, status) = (one_line(&step.id), styled(step.status));
    let _ = writeln!(text, "{BOLD}{id}{BOLD:#} {DIM}({}){DIM:#} {status}{}", step.kind, until.unwrap_or_default());
    for attempt in &step.attempts {
        if step.attempts.len() > 1 || attempt.outcome == AttemptOutcome::Interrupted {
            let _ = writeln!(
                text,
                "  attempt {} at {}: {}",
                attempt.number,
                local(attempt.started_at),
                styled(attempt.outcome)
            );
        }
        if with_output {
            quote(text, "  │", &attempt.stdout.to_string());
            quote(text, "  !", &attempt.stderr.to_string());
        }
        attempt.error.iter().for_each(|error| _ = writeln!(text, "  {BAD}{}{BAD:#}", one_line(error)));
    }
    // A command's value only repeats its output, and a signal with no data says nothing.
    let is_news = |value: &&serde_json::Value| match step.kind.as_str() {
        "command" => false,
        "wait" => value.as_object().is_some_and(|data| !data.is_empty()),
        _ => true,
    };
    if let Some(value) = step.value.as_ref().filter(is_news) {
        let _ = writeln!(text, "  {DIM}={DIM:#} {}", short(value));
    }
}
