//! Text rendering of a sweep grid.

use std::io::{self, Write};

use super::table::TextTable;
use super::{BOLD, DIM, PLAIN, apply_style};
use crate::formatting::escape_unprintable;
use crate::harness::ModelResult;
use crate::report::grid::{PropertySymbols, SweepGrid};

const MAX_ROWS: usize = 24;
const MAX_COLUMNS: usize = 24;

pub fn write_grid(model: &ModelResult, out: &mut dyn Write) -> io::Result<()> {
    let Some(mut grid) = SweepGrid::from_model(model) else {
        return Ok(());
    };
    let is_truncated = grid.truncate(MAX_ROWS, MAX_COLUMNS);
    if grid.is_empty() {
        return Ok(());
    }

    let symbols = PropertySymbols::from_model(model);
    let mut table = TextTable::default();
    let keys = grid.row_axes.iter().map(|axis| axis.key.clone());
    let keys = keys.chain([format!("{}:", grid.column_axis.key)]);
    table.add_row(keys.chain(grid.headings).map(|text| (BOLD, text)));
    for row in grid.rows {
        let labels = row.labels.into_iter().chain([String::new()]);
        let cells = row.cells.iter().map(|check| match check {
            Some(check) => {
                let (severity, symbol) = symbols.classify_cell(check);
                let violated = symbols.list_violations(check);
                let letters = violated.iter().map(|(letter, ..)| letter);
                apply_style((severity, String::from_iter(letters) + symbol))
            }
            None => (PLAIN, String::new()),
        });
        table.add_row(labels.map(|text| (PLAIN, text)).chain(cells));
    }
    writeln!(out)?;
    table.write(out)?;

    let mut legend = symbols.build_legend(model);
    if is_truncated {
        legend.push("(truncated to the first failures; --format json lists all)".to_owned());
    }
    let legend = legend.join("   ");
    writeln!(out, "  {DIM}{}{DIM:#}", escape_unprintable(&legend))
}
