//! Reads a crontab as Vixie cron does, and gives a workflow file for each entry.

mod command;
mod name;
mod workflow;

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;

use downbeat_core::source::{Findings, Span};

use command::Command;

/// Whoever imports, as whom the workflows are taken to run.
pub struct Account {
    pub name: String,
    pub home: Option<String>,
}

pub struct Job {
    /// Its line.
    pub span: Span,
    pub id: String,
    pub yaml: String,
}

/// An entry, with what the lines above it have set.
struct Entry<'a> {
    line: &'a str,
    comments: &'a [&'a str],
    variables: &'a [(&'a str, &'a str)],
    schedule: String,
    /// If it is not the importer.
    other_user: Option<&'a str>,
    command: Command,
    home: Option<&'a str>,
}

/// Each entry copies them all, so a file of nothing else would grow with its square.
const MOST_VARIABLES: usize = 200;

/// Variables that only cron itself acts on, each with what to use instead.
const CRONS_OWN: [(&str, &str); 5] = [
    ("MAILTO", "output is kept with each instance; to be told of failures, set `alert`"),
    ("MAILFROM", "Downbeat sends no mail"),
    ("CONTENT_TYPE", "Downbeat sends no mail"),
    ("CONTENT_TRANSFER_ENCODING", "Downbeat sends no mail"),
    ("RANDOM_DELAY", "set `jitter` in the start nodes"),
];

pub fn read(text: &str, has_users: bool, account: &Account, findings: &mut Findings) -> Vec<Job> {
    let (mut jobs, mut comments, mut variables) = (Vec::new(), Vec::new(), Vec::new());
    let (mut ids, mut namesakes) = (HashSet::new(), HashMap::new());
    let mut lines = lines(text).peekable();
    while let Some((line, span)) = lines.next() {
        if let Some(comment) = line.strip_prefix('#').map(|it| it.trim_matches(|c: char| c == '#' || c.is_whitespace()))
        {
            // A header, or an entry that is switched off, says nothing of the next one.
            if is_no_label(comment) {
                comments.clear()
            } else {
                comments.extend(Some(comment).filter(|it| !it.is_empty()))
            }
            continue;
        }
        if take_continuation(line, &mut lines) {
            findings
                .error(span, "not imported: this line ends in `\\`, but cron joins no lines")
                .help("write it on one line; cron ran only the part before the `\\`, so see that the whole is wanted");
        } else if let Some((name, value)) = assignment(line) {
            match CRONS_OWN.iter().find(|(own, _)| *own == name) {
                Some((_, help)) => findings.warning(span, format!("`{name}` is not carried over")).help(*help),
                None if variables.len() == MOST_VARIABLES => {
                    _ = findings.error(span, format!("there are more than {MOST_VARIABLES} variables"))
                }
                None => {
                    variables.retain(|(earlier, _)| *earlier != name);
                    variables.push((name, value));
                }
            }
        } else if let Some((schedule, user, command)) = fields(line, has_users, span, findings) {
            let other_user = user.filter(|user| *user != account.name);
            if let Some(user) = other_user {
                let help = format!(
                    "it is written with `enabled: false`; run Downbeat as `{user}`, or put `sudo -u` in its command"
                );
                findings
                    .warning(span, format!("this runs as `{user}`, but a workflow runs as the engine's user"))
                    .help(help);
            }
            let home = account.home.as_deref().filter(|_| other_user.is_none());
            let command = Command::read(command);
            if command.is_cut_short {
                findings
                    .warning(span, format!("cron ends the command at its first `%`, so it runs `{}`", command.text))
                    .help("it is imported as cron runs it; for a percent sign, write `\\%` and import it again");
            }
            let entry = Entry { line, comments: &comments, variables: &variables, schedule, other_user, command, home };
            let name = name::of(&entry.command.text);
            let count: &mut u32 = namesakes.entry(name.clone()).or_default();
            let numbered = std::iter::repeat_with(|| {
                *count += 1;
                if *count == 1 { name.clone() } else { format!("{name}-{count}") }
            });
            let id = { numbered }.find(|id| ids.insert(id.clone())).unwrap_or_default();
            jobs.push(Job { span, yaml: workflow::write(&id, &entry), id });
        }
        comments.clear();
    }
    jobs
}

/// Each line without its indentation, and where it stands.
fn lines(text: &str) -> impl Iterator<Item = (&str, Span)> {
    let mut start = 0;
    text.split('\n').map(move |line| {
        let span = Span::new(start, start + line.len());
        start = span.end + 1;
        (line.trim_start(), span)
    })
}

/// Whether the line is only the first part of what its author wrote. The other parts are then taken from `lines`.
fn take_continuation<'a>(line: &'a str, lines: &mut Peekable<impl Iterator<Item = (&'a str, Span)>>) -> bool {
    let ends_in_backslash = |line: &str| (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
    let goes_on = |(next, _): &(&str, Span)| !next.is_empty() && !next.starts_with('#') && !begins_with_schedule(next);
    // With nothing after it, a backslash can end a variable's value, or escape a last space.
    let mut is_partial = ends_in_backslash(line) && assignment(line).is_none();
    let mut last = line;
    while ends_in_backslash(last.trim_end())
        && let Some((next, _)) = lines.next_if(goes_on)
    {
        is_partial = true;
        last = next;
    }
    is_partial
}

fn begins_with_schedule(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().take(5).collect();
    let is_field = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || "*/,-|".contains(c));
    line.starts_with('@') || (words.len() == 5 && words[..2].iter().all(is_field))
}

fn is_no_label(comment: &str) -> bool {
    comment.split_whitespace().take(2).eq(["m", "h"]) || begins_with_schedule(comment)
}

/// Quotes around the value keep its spaces. Nothing in it is expanded.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').map(|(name, value)| (unquoted(name.trim()), unquoted(value.trim())))?;
    (!name.is_empty() && !name.contains(char::is_whitespace)).then_some((name, value))
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(text)
}

/// The schedule, the user and the command.
fn fields<'a>(
    line: &'a str,
    has_users: bool,
    span: Span,
    findings: &mut Findings,
) -> Option<(String, Option<&'a str>, &'a str)> {
    // A leading `-` only keeps the entry out of cron's log.
    let mut rest = Some(line.trim_start_matches('-')).filter(|_| !line.trim().is_empty())?;
    let count = if rest.starts_with('@') { 1 } else { 5 };
    let mut word = || {
        let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        rest = after.trim_start();
        word
    };
    let schedule = (0..count).map(|_| word()).collect::<Vec<_>>().join(" ");
    let user = has_users.then(word);
    // Cronie and the BSDs take these before the command.
    while let Some((flag @ ("-n" | "-q" | "-s"), after)) = rest.split_once(char::is_whitespace) {
        let help =
            if flag == "-s" { "set `overlap: skip` in its start node" } else { "it is about cron's mail and log" };
        findings.warning(span, format!("`{flag}` is not carried over")).help(help);
        rest = after.trim_start();
    }
    let is_field = |word: &str| word.chars().all(|c| c.is_ascii_digit() || "*/,-?".contains(c));
    if schedule.eq_ignore_ascii_case("@reboot") {
        let help = "a schedule names times; keep this entry in cron, or make it a service";
        findings.warning(span, "`@reboot` is not carried over").help(help);
    } else if rest.trim().is_empty() {
        let parts = if has_users { "five time fields, a user and a command" } else { "five time fields and a command" };
        findings
            .error(span, "not imported: this is neither an entry nor a variable")
            .help(format!("an entry has {parts}"));
    } else if user.or(rest.split_whitespace().next()).is_some_and(|word| is_field(word) && !word.starts_with('/')) {
        let help = "cron has five; for seconds, use `interval_start` or `scheduled_start`";
        findings.error(span, "not imported: this has a sixth time field").help(help);
    } else {
        if user.is_none() && rest.split_whitespace().next() == Some("root") {
            findings.warning(span, "the command begins with `root`").help("if that is a user, import with `--system`");
        }
        return Some((schedule, user, rest));
    }
    None
}
