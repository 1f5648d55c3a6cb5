//! `~/.pgpass`, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Once;

pub struct Passfile {
    path: PathBuf,
    warning: Once,
}

impl Passfile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, warning: Once::new() }
    }

    /// `wanted` is a host, a port, a database and a user. The file is read each time, so a password can be changed
    /// under a running server.
    pub fn password(&self, wanted: [&str; 4]) -> Option<String> {
        let file = self.path.metadata().ok().filter(|file| file.is_file())?;
        if file.mode() & 0o077 != 0 {
            let path = self.path.display();
            self.warning.call_once(|| tracing::warn!("{path} is ignored, since others can use it; `chmod 600` it"));
            return None;
        }
        find(&String::from_utf8_lossy(&std::fs::read(&self.path).ok()?), wanted)
    }
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|mut line| {
        for wanted in wanted {
            let is_any = line.starts_with("*:");
            let (field, rest) = take_field(line);
            if !is_any && field != wanted {
                return None;
            }
            line = rest?;
        }
        Some(take_field(line).0)
    })
}

/// Gives a field without its escapes, and what follows its `:` if it has one.
fn take_field(line: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match letter {
            ':' => return (field, Some(letters.as_str())),
            '\\' => field.push(letters.next().unwrap_or('\\')),
            _ => field.push(letter),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text = "\u{feff}db:5432:site:ops:a\\:b\\\\\r\n#*:*:*:*:comment\n\\*:*:*:*:star\n*:*:*:ops\n\\:\\:1:*:*:*:six\n*:*:*:ops:any";
        for (wanted, password) in [
            (["db", "5432", "site", "ops"], Some("a:b\\")),
            (["db", "5433", "site", "ops"], Some("any")),
            (["::1", "5432", "site", "ops"], Some("six")),
            (["db", "5432", "site", "other"], None),
        ] {
            assert_eq!(find(text, wanted).as_deref(), password, "{wanted:?}");
        }
    }
}
