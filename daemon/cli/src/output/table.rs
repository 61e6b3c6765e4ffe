//! Aligned columns that fit the terminal.

use std::io;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::out::{self, DIM, PLAIN, paint};
use super::text::{clean, cut};

const GAP: usize = 2;

/// A column that would be narrower than this is dropped.
const MIN_WIDTH: usize = 8;

/// One line of sanitized text.
pub struct Cell(Style, String);

impl Cell {
    pub fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self(style, clean(text.as_ref()).replace(['\n', '\t'], " "))
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(PLAIN, text)
    }
}

pub struct Table<const N: usize> {
    rows: Vec<[Cell; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(headings: [&str; N]) -> Self {
        Self { rows: vec![headings.map(|heading| Cell::new(DIM, heading))] }
    }

    pub fn row(&mut self, cells: [Cell; N]) {
        self.rows.push(cells);
    }

    pub fn print(self) -> anyhow::Result<()> {
        out::write(&self.render(out::columns(io::stdout())))
    }

    /// Drops columns from the right to fit. The first is never cut, since users type its values.
    pub fn render(self, columns: Option<usize>) -> String {
        let mut room = columns.unwrap_or(usize::MAX);
        let mut widths = Vec::new();
        for column in 0..N {
            let wanted = self.rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0);
            if column > 0 && room < wanted.min(MIN_WIDTH) {
                break;
            }
            widths.push(if column == 0 { wanted } else { wanted.min(room) });
            room = room.saturating_sub(wanted + GAP);
        }
        let mut table = String::new();
        for row in self.rows {
            let mut padding = 0;
            for (Cell(style, mut text), &width) in row.into_iter().zip(&widths) {
                cut(&mut text, width);
                if !text.is_empty() {
                    table += &" ".repeat(std::mem::take(&mut padding));
                    table += &paint(style, &text);
                }
                padding += width - text.width() + GAP;
            }
            table.push('\n');
        }
        table
    }
}

/// A line for each label that has a value.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let line = |(label, value): (&str, Option<String>)| {
        let value = clean(&value?).replace('\n', " ");
        Some(format!("{}{value}\n", paint(DIM, &format!("{label:14}"))))
    };
    fields.into_iter().filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(columns: Option<usize>) -> String {
        let mut table = Table::new(["NAME", "STATE", "LAST"]);
        table.row(["漢字".into(), "running".into(), "a long\nlast line".into()]);
        table.row(["login".into(), "idle".into(), "".into()]);
        anstream::adapter::strip_str(&table.render(columns)).to_string()
    }

    #[test]
    fn a_narrow_terminal_loses_columns_from_the_right() {
        let whole = "NAME   STATE    LAST\n漢字   running  a long last line\nlogin  idle\n";
        assert_eq!(render(None), whole);
        assert_eq!(render(Some(26)), whole.replace("last line", "la…"));
        assert_eq!(render(Some(18)), "NAME   STATE\n漢字   running\nlogin  idle\n");
        assert_eq!(render(Some(2)), "NAME\n漢字\nlogin\n");
    }
}
