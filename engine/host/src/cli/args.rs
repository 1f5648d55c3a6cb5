//! The command line's words. Scripts depend on them, so none is ever renamed or removed.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use downbeat_core::access::Role;
use downbeat_core::time::{Millis, Time};
use downbeat_core::view::Status;
use downbeat_core::workflow::Data;

/// A workflow engine whose workflows say for themselves when they start.
#[derive(Parser)]
#[command(name = "downbeat", version, max_term_width = 110, after_help = "Example:\n  downbeat run workflows/")]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// A file or a postgres:// address, where everything is kept; it is made on first use
    #[arg(
        long,
        global = true,
        env = "DOWNBEAT_STORE",
        hide_env_values = true,
        default_value = "downbeat.db",
        value_name = "STORE",
        value_parser = OsStringValueParser::new().try_map(store)
    )]
    pub store: PathBuf,
    /// A folder of libraries with more start types
    #[arg(long, global = true, env = "DOWNBEAT_PLUGINS", hide_env_values = true, value_name = "DIR", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub plugins: Option<PathBuf>,
    /// Hold the clock at this time, to rehearse on a store that was created with this option
    #[arg(long, global = true, value_name = "TIME", value_parser = |text: &str| Time::parse(text, None))]
    pub now: Option<Time>,
    /// Answer in JSON; `run` logs in JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Log only warnings and errors
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Apply files and folders, watch them, and start and run workflows until stopped
    #[command(after_help = "Example:\n  downbeat run workflows/")]
    Run(Run),
    /// Find the mistakes in workflow files
    #[command(after_help = "Example:\n  downbeat check workflows/")]
    Check {
        /// A workflow file, or a folder of them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show the coming slots of a file or a saved workflow
    #[command(after_help = "Example:\n  downbeat next review.yaml --count 10 --timezone Europe/Paris")]
    Next(Next),
    /// Run a file once, now, and store nothing
    #[command(after_help = "Example:\n  downbeat test review.yaml --slot 2026-11-16T09:00")]
    Test {
        /// A workflow file
        file: PathBuf,
        /// Run it as if for this slot [default: its next]
        #[arg(long, value_name = "TIME")]
        slot: Option<String>,
        #[command(flatten)]
        data: WithData,
    },
    /// Save workflow files: all of them, or none
    #[command(after_help = "Example:\n  downbeat apply review.yaml invoices/")]
    Apply {
        /// A workflow file, or a folder of them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Also save a schedule that has no slot ahead
        #[arg(long)]
        allow_past: bool,
    },
    /// Start what is due, and run instances until each ends or parks
    #[command(
        after_help = "Example, in a crontab:\n  * * * * * downbeat drain --quiet --store /var/lib/downbeat/site.db"
    )]
    Drain {
        /// Leave the instances queued
        #[arg(long)]
        no_run: bool,
    },
    /// List the workflows
    #[command(after_help = "Example:\n  downbeat list --json")]
    List,
    /// Start a workflow by hand, and run it until it ends or parks
    #[command(after_help = "Example:\n  downbeat start review --data '{\"team\": \"sales\"}' --unique")]
    Start {
        /// The workflow's id, as `list` shows it
        id: String,
        #[command(flatten)]
        data: WithData,
        /// Refuse if an unfinished instance has equal data
        #[arg(long)]
        unique: bool,
        /// The tenant to start a shared workflow in
        #[arg(long)]
        tenant: Option<String>,
    },
    /// Start the workflows that listen for an event, and run them until each ends or parks
    #[command(after_help = "Example:\n  downbeat emit order_paid --data '{\"order\": 1017}'")]
    Emit {
        /// The event's name
        name: String,
        #[command(flatten)]
        data: WithData,
        /// Start only this tenant's workflows and the shared ones, in this tenant
        #[arg(long)]
        tenant: Option<String>,
    },
    /// Start a workflow's past slots that never started, oldest first
    #[command(after_help = "Example:\n  downbeat backfill report --from 2026-11-01 --to 2026-11-30 --dry-run")]
    Backfill(Backfill),
    /// Say what became of a slot, or why a time is none
    #[command(after_help = "Example:\n  downbeat why report 2026-11-16T09:00")]
    Why {
        /// The workflow's id, as `list` shows it
        id: String,
        /// A date or a time, on the schedule's clock [default: the latest slot]
        time: Option<String>,
    },
    /// List instances, newest first
    #[command(after_help = "Example:\n  downbeat instances review --limit 5")]
    Instances {
        /// Only those of this workflow
        id: Option<String>,
        /// Only those with this status
        #[arg(long, ignore_case = true, value_parser = word(Status::ALL, Status::word))]
        status: Option<Status>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show an instance's steps and their output
    #[command(after_help = "Example:\n  downbeat show 42 --follow")]
    Show {
        /// The instance's number, as `instances` shows it
        #[arg(value_parser = instance)]
        instance: i64,
        /// Print output as it comes, until the instance ends or parks
        #[arg(long, short)]
        follow: bool,
    },
    /// Resume a parked instance
    #[command(after_help = "Example:\n  downbeat signal 42 --data '{\"approved\": true}'")]
    Signal {
        /// The instance's number, as `instances` shows it
        #[arg(value_parser = instance)]
        instance: i64,
        #[command(flatten)]
        data: WithData,
        /// The wait to end, if there are several
        #[arg(long)]
        step: Option<String>,
    },
    /// Stop an instance
    #[command(after_help = "Example:\n  downbeat cancel 42")]
    Cancel {
        /// The instance's number, as `instances` shows it
        #[arg(value_parser = instance)]
        instance: i64,
    },
    /// Resume a failed instance at its failed step
    #[command(after_help = "Example:\n  downbeat retry 42")]
    Retry {
        /// The instance's number, as `instances` shows it
        #[arg(value_parser = instance)]
        instance: i64,
    },
    /// Show what became of a workflow's slots and why, newest first
    #[command(after_help = "Example:\n  downbeat slots review")]
    Slots {
        /// The workflow's id, as `list` shows it
        id: String,
        /// How many; 0 for all [default: 20, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Let a workflow start again, from its next slot
    #[command(after_help = "Example:\n  downbeat enable review")]
    Enable {
        /// The workflow's id, as `list` shows it
        id: String,
    },
    /// Keep a workflow from starting
    #[command(after_help = "Example:\n  downbeat disable review --note 'until the audit is over'")]
    Disable {
        /// The workflow's id, as `list` shows it
        id: String,
        /// Why; `list` and `why` show it
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Put a workflow's saved version into effect, under manual versioning
    #[command(after_help = "Example:\n  downbeat publish review")]
    Publish {
        /// The workflow's id, as `list` shows it
        id: String,
    },
    /// Delete a workflow; its history stays
    #[command(after_help = "Example:\n  downbeat delete review")]
    Delete {
        /// The workflow's id, as `list` shows it
        id: String,
    },
    /// Print a workflow's source as it was saved
    #[command(after_help = "Example:\n  downbeat export review --version 3 > review.yaml")]
    Export {
        /// The workflow's id, as `list` shows it
        id: String,
        /// Which version [default: the latest]
        #[arg(long, value_name = "N")]
        version: Option<i64>,
    },
    /// List a workflow's versions
    #[command(after_help = "Example:\n  downbeat versions review")]
    Versions {
        /// The workflow's id, as `list` shows it
        id: String,
    },
    /// Show or change the site's settings
    #[command(after_help = "Example:\n  downbeat config timezone Europe/Paris")]
    Config {
        /// The setting; with none, all are shown
        key: Option<String>,
        /// Its new value
        value: Option<String>,
    },
    /// Say whether anything needs attention; the exit status is 1 if so
    #[command(after_help = "Example:\n  downbeat status")]
    Status,
    /// List the start types, and where each came from
    #[command(after_help = "Example:\n  downbeat plugins --plugins ./plugins")]
    Plugins,
    /// Hold the whole site: no slot starts and no step begins
    #[command(after_help = "Example:\n  downbeat pause --note 'database upgrade'")]
    Pause {
        /// Why; `status` and `why` show it
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// End a pause; the slots in between follow `on_missed`
    #[command(after_help = "Example:\n  downbeat resume")]
    Resume,
    /// Manage the keys for the API and the pages
    #[command(subcommand, after_help = "Example:\n  downbeat key create --role operator")]
    Key(Key),
    /// Copy the whole site to a new store, also while it runs
    #[command(after_help = "Example:\n  downbeat copy --to backup.db")]
    Copy {
        /// A file or a postgres:// address that holds no site yet
        #[arg(long, value_name = "STORE", value_parser = OsStringValueParser::new().try_map(store))]
        to: PathBuf,
    },
    /// Turn another scheduler's jobs into workflow files
    #[command(subcommand, after_help = "Example:\n  downbeat import crontab --out workflows/")]
    Import(Import),
    /// Print a JSON Schema of workflow files, for editors
    #[command(after_help = "Example:\n  downbeat schema > workflow.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  downbeat completions bash > ~/.local/share/bash-completion/completions/downbeat"
    )]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the man page
    #[command(after_help = "Example:\n  downbeat man > ~/.local/share/man/man1/downbeat.1")]
    Man,
}

#[derive(Subcommand)]
pub enum Key {
    /// Make a key and print it; it cannot be shown again
    #[command(after_help = "Example:\n  downbeat key create --role operator --tenant acme --label 'order service'")]
    Create {
        /// An operator reads, starts, signals and cancels; an admin also saves workflows; a drain key only drains
        #[arg(long, ignore_case = true, value_parser = word(Role::ALL, Role::word))]
        role: Role,
        /// Let it see only this tenant's instances, and its own and the shared workflows
        #[arg(long)]
        tenant: Option<String>,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
    },
    /// List the keys, without their secrets
    #[command(after_help = "Example:\n  downbeat key list")]
    List,
    /// End a key, and sign out the browsers that used it
    #[command(after_help = "Example:\n  downbeat key revoke 3f9c2a71b0de")]
    Revoke {
        /// The key's id, as `key list` shows it, or the key itself
        id: String,
    },
}

#[derive(Subcommand)]
pub enum Import {
    /// Write a workflow file for each entry of a crontab
    #[command(after_help = "Example:\n  downbeat import crontab /etc/crontab --system --out workflows/")]
    Crontab {
        /// The crontab, or `-` for stdin [default: what is piped in, or else `crontab -l`]
        file: Option<PathBuf>,
        /// Each entry names a user before its command, as in /etc/crontab
        #[arg(long)]
        system: bool,
        /// The folder to write to; no file in it is overwritten
        #[arg(long, default_value = ".", value_name = "DIR")]
        out: PathBuf,
    },
}

impl Command {
    /// The saved workflow that it is about.
    pub fn workflow(&self) -> Option<&str> {
        match self {
            Self::Start { id, .. }
            | Self::Instances { id: Some(id), .. }
            | Self::Slots { id, .. }
            | Self::Enable { id }
            | Self::Disable { id, .. }
            | Self::Why { id, .. }
            | Self::Backfill(Backfill { id, .. })
            | Self::Publish { id }
            | Self::Delete { id }
            | Self::Export { id, .. }
            | Self::Versions { id } => Some(id),
            Self::Next(next) => next.workflow.to_str(),
            _ => None,
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// A workflow file, or a folder of them; with none, what is already saved runs
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How long running steps may take to finish after SIGTERM or Ctrl-C
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = duration)]
    pub grace: Millis,
    /// Also serve the pages and the API [default address: 127.0.0.1:8484]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = crate::server::USUAL_ADDRESS)]
    pub listen: Option<String>,
    /// Drain only when asked, by `POST /api/v1/drain` or `downbeat drain`
    #[arg(long)]
    pub external_drain: bool,
}

#[derive(Args)]
pub struct Backfill {
    /// The workflow's id, as `list` shows it
    pub id: String,
    /// The earliest slot, on the schedule's clock
    #[arg(long, value_name = "TIME")]
    pub from: String,
    /// The latest slot; a date alone includes its day
    #[arg(long, value_name = "TIME")]
    pub to: String,
    /// Only list the slots
    #[arg(long)]
    pub dry_run: bool,
    /// How many instances may run at once
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub at_once: u32,
    /// Go ahead even if an earlier timing started slots in the span, or its ledger was pruned
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Next {
    /// A workflow file, or the id of a saved workflow
    #[arg(value_name = "FILE|ID")]
    pub workflow: PathBuf,
    /// Show the slots after this time [default: now]
    #[arg(long, value_name = "TIME")]
    pub after: Option<String>,
    /// How many
    #[arg(long, default_value = "5", value_name = "N")]
    pub count: NonZeroUsize,
    /// Stands in for the site's timezone
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
}

#[derive(Args)]
pub struct WithData {
    /// A JSON object
    #[arg(long, value_name = "JSON", default_value = "{}", hide_default_value = true, value_parser = object)]
    pub data: Data,
}

#[derive(Args)]
pub struct Limit {
    /// How many; 0 for all
    #[arg(long, default_value_t = 20, value_name = "N")]
    pub limit: usize,
}

/// An empty variable is a slip in a script. Taking the default would start a second site without a word.
fn store(path: OsString) -> Result<PathBuf, &'static str> {
    if path.is_empty() { Err("`--store` or DOWNBEAT_STORE is empty; name a file") } else { Ok(path.into()) }
}

fn word<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    word: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find =
        move |text: String| all.iter().copied().find(|it| word(*it).eq_ignore_ascii_case(&text)).ok_or("unknown");
    PossibleValuesParser::new(all.iter().copied().map(word)).try_map(find)
}

fn duration(text: &str) -> Result<Millis, &'static str> {
    Millis::parse(text).ok_or("write a duration, such as `30s` or `5m`")
}

/// Logs write it as `#42`.
fn instance(text: &str) -> Result<i64, &'static str> {
    text.trim_start_matches('#').parse().map_err(|_| "write an instance's number; `downbeat instances` lists them")
}

fn object(text: &str) -> Result<Data, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("write a JSON object, such as '{{\"team\": \"sales\"}}' ({error})"))
}
