//! The rows of a file, and its other lines.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

use super::layout::{Layout, LineClass};
use super::quote_text;
use super::records::{Record, RecordReader, has_unclosed_quote, strip_comment_marker};
use super::text::{count_lines, is_line_break};

/// One cell for each column, as in the input.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub layout: &'a Layout,
    pub line_number: usize,
    pub cells: &'a [&'a [u8]],
}

impl<'a> Row<'a> {
    pub fn get_text(self, column: usize) -> Cow<'a, str> {
        self.layout.header.charset.decode_cell(self.cells[column])
    }

    /// A cell's position and text, as the start of a message.
    pub fn describe_cell(self, column: usize) -> String {
        let (name, text) =
            (quote_text(&self.layout.header.names[column]), quote_text(&self.get_text(column)));
        format!("line {}, column {name}: {text}", self.line_number)
    }
}

/// Leaves one cell for each column, even on an error: extra cells with content join the last one.
pub fn reshape_row(layout: &Layout, record: &mut Record<'_>) -> Result<()> {
    let (column_count, delimiter) = (layout.get_column_count(), layout.header.delimiter);
    let Record { line_number, bytes, ref mut cells, .. } = *record;
    let cell_count = cells.len();
    let extra_index =
        (column_count..cell_count).find(|&index| !layout.header.charset.decode_cell(cells[index]).is_empty());
    if let Some(index) = extra_index {
        let text = quote_text(&layout.header.charset.decode_cell(cells[index]));
        cells.truncate(column_count);
        let last_start = cells[column_count - 1].as_ptr().addr() - bytes.as_ptr().addr();
        cells[column_count - 1] = &bytes[last_start..];
        bail!(
            "line {line_number}, column {}: {text} lies beyond the header's {column_count} columns, {}; if that is wrong, give --delimiter",
            index + 1,
            delimiter.describe_split()
        );
    }
    cells.resize(column_count, b"");
    ensure!(
        !cells.iter().any(|cell| has_unclosed_quote(cell)),
        "line {line_number}: a quote is opened and never closed"
    );
    ensure!(
        !delimiter.is_spaces() || cell_count == column_count || cell_count == 0,
        "line {line_number} has {cell_count} cells for {column_count} columns, and spaces cannot show which are empty; write NA in them, or give --delimiter"
    );
    Ok(())
}

/// Refuses a multiline record that is several rows between two stray quotes.
fn check_stray_quotes(layout: &Layout, record: &Record<'_>) -> Result<()> {
    let unquoted: Vec<u8> = record.bytes.iter().copied().filter(|&byte| byte != b'"').collect();
    let is_row = |line: &&[u8]| {
        let cells = layout.header.delimiter.split_cells(line);
        cells.len() >= layout.get_column_count() && layout.has_used_value(&cells)
    };
    ensure!(
        unquoted.split(is_line_break).filter(is_row).count() < 2,
        "line {}: a quote is opened, and closed only on line {}, with rows in between; double both quotes or remove them",
        record.line_number,
        record.line_number + count_lines(record.bytes)
    );
    Ok(())
}

/// A line that is not data.
pub struct OtherLine {
    pub class: LineClass,
    pub line_number: usize,
    pub bytes: &'static [u8],
}

/// It borrows from the input, which is leaked because it is needed until the process exits.
pub struct Table {
    pub layout: Layout,
    pub other_lines: Vec<OtherLine>,
    /// In row-major order.
    cells: Vec<&'static [u8]>,
    line_numbers: Vec<usize>,
}

impl Table {
    pub fn new(layout: Layout) -> Self {
        Self { layout, other_lines: Vec::new(), cells: Vec::new(), line_numbers: Vec::new() }
    }

    pub fn parse(bytes: &'static [u8], layout: &Layout) -> Result<Self> {
        let mut table = Self::new(layout.clone());
        let (mut reader, mut record) = (RecordReader { remaining: bytes, line_number: 1 }, Record::default());
        // A quote in a comment opens no cell.
        let may_span_lines = |record: &Record<'_>| {
            strip_comment_marker(record.bytes).is_none() || layout.classify_line(record) == LineClass::Data
        };
        // The provisional footers and empty rows since the last row: they are rows only if another follows.
        let mut trailing: Vec<(LineClass, Record<'static>)> = Vec::new();
        while reader.read_record(layout.header.delimiter, &mut record, may_span_lines) {
            layout.restore_empty_cells(&mut record);
            match layout.classify_line(&record) {
                LineClass::Data if record.bytes.trim_ascii().is_empty() => {
                    trailing.push((LineClass::Blank, record.clone()))
                }
                LineClass::Footer => trailing.push((LineClass::Footer, record.clone())),
                LineClass::Data => {
                    trailing.drain(..).try_for_each(|(_, mut record)| table.push_record(&mut record))?;
                    table.push_record(&mut record)?;
                }
                class => table.push_other_line(class, &record),
            }
        }
        trailing.iter().for_each(|(class, record)| table.push_other_line(*class, record));
        table.other_lines.sort_by_key(|line| line.line_number);
        Ok(table)
    }

    fn push_other_line(&mut self, class: LineClass, record: &Record<'static>) {
        self.other_lines.push(OtherLine { class, line_number: record.line_number, bytes: record.bytes });
    }

    fn push_record(&mut self, record: &mut Record<'static>) -> Result<()> {
        if record.is_multiline {
            check_stray_quotes(&self.layout, record)?;
        }
        reshape_row(&self.layout, record)?;
        self.push_row(record.line_number, record.cells.iter().copied());
        Ok(())
    }

    pub fn push_row(&mut self, line_number: usize, cells: impl Iterator<Item = &'static [u8]>) {
        self.line_numbers.push(line_number);
        self.cells.extend(cells);
    }

    pub fn get_row_count(&self) -> usize {
        self.line_numbers.len()
    }

    pub fn get_row(&self, index: usize) -> Row<'_> {
        let column_count = self.layout.get_column_count();
        Row {
            layout: &self.layout,
            line_number: self.line_numbers[index],
            cells: &self.cells[index * column_count..][..column_count],
        }
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        (0..self.get_row_count()).map(|index| self.get_row(index))
    }

    /// The rows in which the column is not missing, each with the cell's text.
    pub fn iter_present(&self, column: usize) -> impl Iterator<Item = (Row<'_>, Cow<'_, str>)> + Clone {
        self.iter_rows()
            .map(move |row| (row, row.get_text(column)))
            .filter(|(_, text)| !self.layout.missing.contains_word(text))
    }
}
