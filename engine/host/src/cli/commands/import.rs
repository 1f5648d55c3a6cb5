//! `import crontab`: reads the crontab, has each entry's workflow checked, and writes the files.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use downbeat_core::Error;
use downbeat_core::base::limits;
use downbeat_core::source::{Findings, Report, Source};
use serde_json::json;

use super::Session;
use crate::cli::table::table;
use crate::cli::{CommandResult, Failure};
use crate::crontab::{self, Account, Layout};
use crate::process::stderr::print_report;

const MAX_LINES: usize = 5000;

impl Session {
    pub async fn import_crontab(&self, file: Option<PathBuf>, layout: Layout, folder: &Path) -> CommandResult {
        let source = read(file)?;
        if source.text.lines().count() > MAX_LINES {
            return Err(
                Error::Invalid(format!("the crontab has more than {MAX_LINES} lines; import it in parts")).into()
            );
        }
        let name = Command::new("id").arg("-un").output().map(|it| String::from_utf8_lossy(&it.stdout).trim().into());
        let account = Account { name: name.unwrap_or_default(), home: std::env::var("HOME").ok() };
        let mut findings = Findings::default();
        let jobs = crontab::read(&source.text, layout, &account, &mut findings);
        let path = |job: &crontab::Job| folder.join(format!("{}.yaml", job.id));
        let sources: Vec<_> = jobs.iter().map(|job| Source::decode(&path(job), job.yaml.as_bytes())).collect();
        let mut valid = Vec::new();
        for (job, checked) in jobs.iter().zip(self.engine.check(sources, None).await?) {
            match checked.err().and_then(|report| report.located().next()) {
                Some(first) => findings.error(job.span, format!("not imported: {}", first.message)).help = first.help,
                None => valid.push(job),
            }
        }
        let is_taken = |job: &&&crontab::Job| std::fs::read(path(job)).is_ok_and(|there| there != job.yaml.as_bytes());
        if let Some(taken) = valid.iter().find(is_taken).map(|job| path(job)) {
            let message = format!(
                "{} is already there, so nothing was written; name an empty folder with `--out`",
                taken.display()
            );
            return Err(Error::Conflict(message).into());
        }
        for job in &valid {
            let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path(job), &job.yaml));
            written.map_err(|error| Error::Invalid(format!("{} cannot be written: {error}", path(job).display())))?;
        }
        let report = Report::whole(&source, findings);
        if !report.findings.is_empty() {
            print_report(&report);
        }
        let row =
            |job: &&crontab::Job| (source.position(job.span.start).0, job.id.clone(), path(job).display().to_string());
        let workflows: Vec<_> =
            valid.iter().map(row).map(|(line, id, file)| json!({"line": line, "id": id, "file": file})).collect();
        let findings: Vec<_> = report.located().collect();
        self.output.answer(&json!({"workflows": workflows, "findings": findings}), |_| {
            let rows = valid.iter().map(row).map(|(line, id, file)| [line.to_string(), id, file]);
            table(["LINE", "ID", "FILE"], rows, "No entry was imported.")
        })?;
        if report.has_errors() { Err(Failure::Reported) } else { Ok(()) }
    }
}

fn read(file: Option<PathBuf>) -> CommandResult<Source> {
    let stdin = std::io::stdin();
    let source = match file {
        Some(file) if file != Path::new("-") => Source::read(&file),
        None if stdin.is_terminal() => {
            let listed = Command::new("crontab").arg("-l").output().ok().filter(|it| it.status.success());
            let listed = listed.ok_or_else(|| Error::Missing("`crontab -l` gives no crontab; name a file".into()))?;
            Source::decode(Path::new("crontab"), &listed.stdout)
        }
        _ => {
            let mut bytes = Vec::new();
            stdin.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Source::decode(Path::new("crontab"), &bytes)
        }
    };
    Ok(source.map_err(|report| Error::Files(vec![report]))?)
}
