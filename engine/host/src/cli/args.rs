//! The command line's words. Scripts depend on them, so none is ever renamed or removed.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use downbeat_core::time::{Millis, Time};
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
    /// Where everything is kept; it is made on first use
    #[arg(
        long,
        global = true,
        env = "DOWNBEAT_STORE",
        hide_env_values = true,
        default_value = "downbeat.db",
        value_name = "FILE"
    )]
    pub store: PathBuf,
    /// A folder of libraries with more start types
    #[arg(long, global = true, env = "DOWNBEAT_PLUGINS", value_name = "DIR")]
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
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show the coming slots of a file or a saved workflow
    #[command(after_help = "Example:\n  downbeat next review.yaml --count 10 --timezone Europe/Paris")]
    Next(Next),
    /// Run a file once, now, and store nothing
    #[command(after_help = "Example:\n  downbeat test review.yaml --slot 2026-11-16T09:00")]
    Test {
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
    /// List instances, newest first
    #[command(after_help = "Example:\n  downbeat instances review --limit 5")]
    Instances {
        /// Only those of this workflow
        id: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show an instance's steps and their output
    #[command(after_help = "Example:\n  downbeat show 42 --follow")]
    Show {
        instance: i64,
        /// Print output as it comes, until the instance ends or parks
        #[arg(long, short)]
        follow: bool,
    },
    /// Resume a parked instance
    #[command(after_help = "Example:\n  downbeat signal 42 --data '{\"approved\": true}'")]
    Signal {
        instance: i64,
        #[command(flatten)]
        data: WithData,
        /// The wait to end, if there are several
        #[arg(long)]
        step: Option<String>,
    },
    /// Stop an instance
    #[command(after_help = "Example:\n  downbeat cancel 42")]
    Cancel { instance: i64 },
    /// Resume a failed instance at its failed step
    #[command(after_help = "Example:\n  downbeat retry 42")]
    Retry { instance: i64 },
    /// Show what became of a workflow's slots and why, newest first
    #[command(after_help = "Example:\n  downbeat slots review")]
    Slots {
        id: String,
        /// How many; 0 for all [default: 20, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Let a workflow start again, from its next slot
    #[command(after_help = "Example:\n  downbeat enable review")]
    Enable { id: String },
    /// Keep a workflow from starting
    #[command(after_help = "Example:\n  downbeat disable review")]
    Disable { id: String },
    /// Put a workflow's saved version into effect, under manual versioning
    #[command(after_help = "Example:\n  downbeat publish review")]
    Publish { id: String },
    /// Delete a workflow; its history stays
    #[command(after_help = "Example:\n  downbeat delete review")]
    Delete { id: String },
    /// Print a workflow's source as it was saved
    #[command(after_help = "Example:\n  downbeat export review --version 3 > review.yaml")]
    Export {
        id: String,
        /// [default: the latest]
        #[arg(long, value_name = "N")]
        version: Option<i64>,
    },
    /// List a workflow's versions
    #[command(after_help = "Example:\n  downbeat versions review")]
    Versions { id: String },
    /// Show or change the site's settings
    #[command(after_help = "Example:\n  downbeat config timezone Europe/Paris")]
    Config { key: Option<String>, value: Option<String> },
    /// Say whether anything needs attention; the exit status is 1 if so
    #[command(after_help = "Example:\n  downbeat status")]
    Status,
    /// List the start types, and where each came from
    #[command(after_help = "Example:\n  downbeat plugins --plugins ./plugins")]
    Plugins,
}

#[derive(Args)]
pub struct Run {
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How long running steps may take to finish after SIGTERM or Ctrl-C
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = duration)]
    pub grace: Millis,
}

#[derive(Args)]
pub struct Next {
    #[arg(value_name = "FILE|ID")]
    pub workflow: PathBuf,
    /// [default: now]
    #[arg(long, value_name = "TIME")]
    pub after: Option<String>,
    #[arg(long, default_value_t = 5, value_name = "N")]
    pub count: usize,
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

fn duration(text: &str) -> Result<Millis, &'static str> {
    Millis::parse(text).ok_or("write a duration, such as `30s` or `5m`")
}

fn object(text: &str) -> Result<Data, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("write a JSON object, such as '{{\"team\": \"sales\"}}' ({error})"))
}
