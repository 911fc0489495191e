//! Infers the formats of a stream's columns from its first rows, and revises them while those are few.

use anyhow::{Result, ensure};

use super::source::LineSource;
use crate::args::Args;
use crate::input::detection::{Detection, SAMPLE_LINE_COUNT};
use crate::input::layout::{Layout, LineClass};
use crate::input::records::{Record, RecordReader};
use crate::input::table::{Row, Table, reshape_row};
use crate::input::text::{Charset, MAX_LINE_LENGTH};
use crate::roles::Roles;

/// After this many rows without a header that has the requested columns, none is expected.
const MAX_ROWS_BEFORE_HEADER: usize = 20;
/// A column's format is revised for this many cells, and for this many with a point or a comma.
const MAX_EVIDENCE_COUNTS: [usize; 2] = [16, 4];

pub struct StreamFormat {
    pub roles: Roles,
    /// The rows from which `roles` was inferred.
    evidence: Table,
    /// For each used column, as in [`MAX_EVIDENCE_COUNTS`].
    evidence_counts: Vec<[usize; 2]>,
}

/// Reads the next line. A quoted cell spans lines only in the heading, so a stray quote costs one row.
pub fn read_line<'a>(layout: &Layout, reader: &mut RecordReader<'a>, record: &mut Record<'a>) -> bool {
    let is_heading =
        |record: &Record<'_>| layout.heading.iter().any(|line| line.line_number == record.line_number);
    let has_line = reader.read_record(layout.header.delimiter, record, is_heading);
    layout.restore_empty_cells(record);
    has_line
}

impl StreamFormat {
    /// Reads until it has the header and a row. Also returns the bytes that it read, and the layout.
    pub fn read_opening(source: &mut LineSource, args: &Args) -> Result<(Self, Layout, Vec<u8>)> {
        let (hints, mut bytes) = (args.get_hints(), Vec::new());
        loop {
            bytes.extend(source.read_lines());
            let is_last_attempt = source.is_finished || bytes.len() > MAX_LINE_LENGTH;
            let charset = Charset::detect(&bytes, args.input.encoding);
            ensure!(
                charset.encoding.is_ascii_compatible(),
                "--live cannot read {}; convert it to UTF-8",
                charset.encoding.name()
            );
            let content = &bytes[charset.bom_length..];
            let detection = Detection::new(content, charset, &hints);
            let is_ready = detection.as_ref().is_ok_and(|detection| {
                detection.row_count >= if detection.has_columns { 1 } else { MAX_ROWS_BEFORE_HEADER }
                    || detection.line_count >= SAMPLE_LINE_COUNT
            });
            if !is_ready && !is_last_attempt {
                continue;
            }
            let layout = detection?.into_layout(&hints)?;
            let x_columns = layout.header.find_columns(&args.x)?;
            let has_x = |row: &Record<'_>| {
                x_columns.iter().all(|&column| layout.detect_cell_type(&row.cells, column).is_value())
            };
            let rows = list_rows(&layout, content);
            let first_with_x = rows.iter().position(has_x);
            if first_with_x.is_some() || is_last_attempt || rows.len() >= SAMPLE_LINE_COUNT {
                // An ambiguous cell after the first row costs only its line, however soon it arrived.
                let first_rows = &rows[..first_with_x.map_or(rows.len(), |index| index + 1)];
                let format =
                    Self::infer(&layout, &rows, args).or_else(|_| Self::infer(&layout, first_rows, args))?;
                return Ok((format, layout, content.to_vec()));
            }
        }
    }

    fn infer(layout: &Layout, rows: &[Record<'_>], args: &Args) -> Result<Self> {
        let mut evidence = Table::new(layout.clone());
        rows.iter().for_each(|row| push_copy(&mut evidence, row.line_number, &row.cells));
        let evidence_counts = vec![[0; 2]; layout.used_columns.len()];
        Ok(Self { roles: infer_roles(&evidence, args)?, evidence, evidence_counts })
    }

    /// Infers the formats again if the row is new evidence. After an error they stay as they were.
    pub fn revise_roles(&mut self, row: Row<'_>, args: &Args) -> Result<()> {
        let mut is_evidence = false;
        for (&column, counts) in row.layout.used_columns.iter().zip(&mut self.evidence_counts) {
            let text = row.get_text(column);
            let applies = [!row.layout.missing.contains_word(&text), text.contains(['.', ','])];
            for index in 0..2 {
                if applies[index] && counts[index] < MAX_EVIDENCE_COUNTS[index] {
                    counts[index] += 1;
                    is_evidence = true;
                }
            }
        }
        let last_row = self.evidence.get_row_count().checked_sub(1).map(|index| self.evidence.get_row(index));
        if is_evidence && last_row.is_none_or(|last| last.line_number < row.line_number) {
            push_copy(&mut self.evidence, row.line_number, row.cells);
            self.roles = infer_roles(&self.evidence, args)?;
        }
        Ok(())
    }
}

/// The well-formed rows.
fn list_rows<'a>(layout: &Layout, bytes: &'a [u8]) -> Vec<Record<'a>> {
    let (mut reader, mut record) = (RecordReader { remaining: bytes, line_number: 1 }, Record::default());
    let mut rows = Vec::new();
    while read_line(layout, &mut reader, &mut record) {
        if layout.classify_line(&record) == LineClass::Data && reshape_row(layout, &mut record).is_ok() {
            rows.push(record.clone());
        }
    }
    rows
}

/// The evidence is bounded and lasts as long as the process, so its cells are leaked.
fn push_copy(table: &mut Table, line_number: usize, cells: &[&[u8]]) {
    table.push_row(line_number, cells.iter().map(|cell| &*cell.to_vec().leak()));
}

fn infer_roles(evidence: &Table, args: &Args) -> Result<Roles> {
    let roles = Roles::new(evidence, args)?;
    ensure!(roles.x.len() <= 1, "--live takes one x, or a date and a time");
    Ok(roles)
}
