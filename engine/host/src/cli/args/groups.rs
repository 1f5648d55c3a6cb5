//! Arguments that are handed on together, or that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use downbeat_core::time::Millis;
use downbeat_core::workflow::Data;

use super::parse;

#[derive(Args)]
pub struct Run {
    /// A workflow file, or a folder of them; with none, what is already saved runs
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How long running steps may take to finish after SIGTERM or Ctrl-C
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = parse::duration)]
    pub grace: Millis,
    /// Also serve the pages and the API [default address: 127.0.0.1:8484]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = crate::http::DEFAULT_ADDRESS)]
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
    #[arg(long, value_name = "JSON", default_value = "{}", hide_default_value = true, value_parser = parse::object)]
    pub data: Data,
}

#[derive(Args)]
pub struct Limit {
    /// How many; 0 for all
    #[arg(long, default_value_t = 20, value_name = "N")]
    pub limit: usize,
}
