//! Aligns cells in columns.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::formatting::escape_unprintable;

#[derive(Default)]
pub struct TextTable {
    rows: Vec<Vec<(Style, String)>>,
    /// Lines that follow the row at each index, and do not affect the column widths.
    details: Vec<(usize, Style, String)>,
}

impl TextTable {
    /// Appends a row, with unprintable characters escaped.
    pub fn add_row<Text: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = (Style, Text)>) {
        let escape = |(style, text): (_, Text)| (style, escape_unprintable(text.as_ref()).into());
        self.rows.push(cells.into_iter().map(escape).collect());
    }

    /// Appends a line below the last row, indented to its second column.
    pub fn add_detail(&mut self, style: Style, text: &str) {
        self.details
            .push((self.rows.len() - 1, style, escape_unprintable(text).into()));
    }

    /// Writes the rows with a two-space indent and two spaces between columns.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let column_count = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let measure_column = |column| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|(_, text): &(Style, String)| text.width()).max()
        };
        let widths: Vec<usize> = (0..column_count).filter_map(measure_column).collect();
        let mut details = self.details.iter().peekable();
        for (index, row) in self.rows.iter().enumerate() {
            let mut padding = 2;
            for ((style, text), width) in row.iter().zip(&widths) {
                if !text.is_empty() {
                    write!(out, "{}{style}{text}{style:#}", " ".repeat(padding))?;
                    padding = 0;
                }
                padding += width - text.width() + 2;
            }
            writeln!(out)?;
            while let Some((_, style, text)) = details.next_if(|detail| detail.0 == index) {
                writeln!(out, "{}{style}{text}{style:#}", " ".repeat(widths[0] + 6))?;
            }
        }
        Ok(())
    }
}
