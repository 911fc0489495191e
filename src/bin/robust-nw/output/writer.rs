//! Writes the output table: a grid group by group, or a file's rows once every group is fitted.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::queries::Queries;
use robust_nw::Flag;

use super::report::{AddedColumn, GroupColumns, Report};
use super::sheet::Sheet;
use super::staging::Output;
use crate::data::Column;
use crate::input::layout::LineClass;
use crate::input::records::strip_comment_marker;
use crate::input::scale::Scale;
use crate::input::table::{OtherLine, Table};

/// The rows that one thread formats at a time.
const CHUNK_ROW_COUNT: usize = 1 << 13;
/// The chunks that are held in memory together.
const BATCH_CHUNK_COUNT: usize = 16;

pub struct TableWriter<'a> {
    report: &'a Report<'a>,
    output: Output,
    /// Always empty; each chunk starts from a clone.
    template: Sheet,
    /// The added columns, at the rows of a file.
    columns: Vec<Vec<f64>>,
    /// Whether the output replaces the file, so that its other lines must be kept.
    is_in_place: bool,
    is_started: bool,
}

impl Report<'_> {
    pub fn create_writer(&self, output: Output, is_in_place: bool) -> TableWriter<'_> {
        let template = match &self.queries {
            Queries::File(file) => Sheet::new(&file.table.layout, file.decimal),
            _ => Sheet::new(&self.data.table.layout, self.data.roles.decimal),
        };
        let row_count = self.get_query_rows(0).map_or(0, |(table, ..)| table.get_row_count());
        let columns = vec![vec![f64::NAN; row_count]; self.added.len() * self.data.y.len()];
        TableWriter { report: self, output, template, columns, is_in_place, is_started: false }
    }
}

impl TableWriter<'_> {
    pub fn add_group(&mut self, group: usize, values: GroupColumns) -> Result<()> {
        if let Some((_, _, rows)) = self.report.get_query_rows(group) {
            for (column, values) in self.columns.iter_mut().zip(values.columns) {
                rows.iter().zip(values).for_each(|(&row, value)| column[row] = value);
            }
            return Ok(());
        }
        let data = self.report.data;
        if !self.is_started && !values.grid.is_empty() {
            let cells: Vec<Vec<u8>> = data
                .roles
                .group_columns
                .iter()
                .map(|&column| data.table.layout.header.cells[column].clone())
                .collect();
            let mut sheet = self.start_output();
            sheet.write_header(
                &cells,
                data.x.iter().map(|x| x.field.name.clone()).chain(self.report.iter_added_names()),
            );
            self.output.write_bytes(&sheet.take_bytes())?;
        }
        write_chunks(&mut self.output, &self.template, values.grid.nrows(), |sheet, row| {
            data.iter_group_cells(group).for_each(|cell| sheet.write_cell(cell));
            for (Column { field, .. }, &value) in data.x.iter().zip(values.grid.row(row)) {
                match field.scale {
                    Scale::Label => sheet
                        .write_cell(data.table.get_row(field.label_rows[value as usize]).cells[field.column]),
                    scale => sheet.write_text(&scale.format_value(value, sheet.decimal)),
                }
            }
            values.columns.iter().for_each(|column| sheet.write_number(column[row]));
            sheet.end_row();
        })
    }

    fn start_output(&mut self) -> Sheet {
        self.is_started = true;
        let mut sheet = self.template.clone();
        sheet.write_bom(matches!(self.output, Output::Staged(_)));
        sheet
    }

    pub fn finish_table(mut self) -> Result<Output> {
        let report = self.report;
        let Some((table, ..)) = report.get_query_rows(0) else { return Ok(self.output) };
        let other_lines = if self.is_in_place { &table.other_lines[..] } else { &[] };
        let write_header =
            |sheet: &mut Sheet| sheet.write_header(&table.layout.header.cells, report.iter_added_names());
        let write_lines_before = |sheet: &mut Sheet, row: usize| {
            for line in &other_lines[find_lines_before(table, other_lines, row)] {
                if line.class == LineClass::Header {
                    sheet.write_verbatim(get_comment_prefix(line.bytes));
                    write_header(sheet);
                } else {
                    sheet.write_verbatim(line.bytes);
                    sheet.end_row();
                }
            }
        };
        let mut sheet = self.start_output();
        write_lines_before(&mut sheet, 0);
        if !other_lines.iter().any(|line| line.class == LineClass::Header) {
            write_header(&mut sheet);
        }
        self.output.write_bytes(&sheet.take_bytes())?;
        write_chunks(&mut self.output, &self.template, table.get_row_count(), |sheet, row| {
            table.get_row(row).cells.iter().for_each(|cell| sheet.write_cell(cell));
            for (column, added) in self.columns.iter().zip(report.added.iter().cycle()) {
                match added {
                    AddedColumn::Outlier => sheet.write_boolean(Flag::ALL[column[row] as usize].is_dropped()),
                    AddedColumn::Flag => sheet.write_cell(Flag::NAMES[column[row] as usize].as_bytes()),
                    _ => sheet.write_number(column[row]),
                }
            }
            sheet.end_row();
            write_lines_before(sheet, row + 1);
        })?;
        Ok(self.output)
    }
}

/// The indices of the lines between `row` and the row before it.
fn find_lines_before(table: &Table, lines: &[OtherLine], row: usize) -> Range<usize> {
    let count_lines_before = |row: usize| {
        lines.partition_point(|line| {
            row == table.get_row_count() || line.line_number < table.get_row(row).line_number
        })
    };
    row.checked_sub(1).map_or(0, count_lines_before)..count_lines_before(row)
}

/// The marker and the space before the names of a header that is a comment.
fn get_comment_prefix(line: &[u8]) -> &[u8] {
    let names = strip_comment_marker(line).and_then(|rest| rest.strip_prefix(b" "));
    &line[..names.map_or(0, |names| line.len() - names.len())]
}

/// Formats the rows in parallel, and writes them in order.
fn write_chunks(
    output: &mut Output,
    template: &Sheet,
    row_count: usize,
    write_row: impl Fn(&mut Sheet, usize) + Sync,
) -> Result<()> {
    let format_chunk = |&start: &usize| {
        let mut sheet = template.clone();
        (start..row_count.min(start + CHUNK_ROW_COUNT)).for_each(|row| write_row(&mut sheet, row));
        sheet.take_bytes()
    };
    let starts: Vec<usize> = (0..row_count).step_by(CHUNK_ROW_COUNT).collect();
    for batch in starts.chunks(BATCH_CHUNK_COUNT) {
        if !output.is_closed() {
            let chunks: Vec<Vec<u8>> = batch.par_iter().map(format_chunk).collect();
            chunks.iter().try_for_each(|chunk| output.write_bytes(chunk))?;
        }
    }
    Ok(())
}
