//! Columns that line up, whatever the cells hold.

use std::fmt::Write;

use anstyle::Style;
use downbeat_core::base::one_line;
use unicode_width::UnicodeWidthStr;

use super::output::{BOLD, style_of};

/// A wider cell runs on, so that it does not push every other row apart.
const MAX_COLUMN_WIDTH: usize = 60;
/// These are coloured by what they say.
const STATUS_COLUMNS: [&str; 2] = ["STATUS", "OUTCOME"];

/// A column that is empty in every row is left out. With no rows, there is only `if_empty`.
pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]> + Clone,
    if_empty: &str,
) -> String {
    // They are made twice, since a million of them would take more memory than the text.
    let rows = rows.map(|row| row.map(|cell| one_line(&cell).into_owned()));
    let widths = rows.clone().map(|row| row.map(|cell| cell.width()));
    let Some(widths) = widths.reduce(|most, own| std::array::from_fn(|at| most[at].max(own[at]))) else {
        return format!("{if_empty}\n");
    };
    let widest = |column: usize| Some(widths[column]).filter(|width| *width > 0);
    let columns: Vec<_> =
        (0..N).filter_map(|at| Some((at, widest(at)?.min(MAX_COLUMN_WIDTH).max(titles[at].len())))).collect();
    let mut text = String::new();
    for (number, row) in [titles.map(String::from)].into_iter().chain(rows).enumerate() {
        for (at, width) in &columns {
            let style = match number {
                0 => BOLD,
                _ if STATUS_COLUMNS.contains(&titles[*at]) => style_of(&row[*at]),
                _ => Style::new(),
            };
            let _ =
                write!(text, "{style}{}{style:#}{}  ", row[*at], " ".repeat(width.saturating_sub(row[*at].width())));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

/// A cell that may have nothing to show.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A cell that is empty unless the condition holds.
pub fn cell_if(condition: bool, value: impl ToString) -> String {
    if condition { value.to_string() } else { String::new() }
}
