//! The class of each input line. This is the only code that decides whether a line is data.

use super::cells::{CellType, MissingValues};
use super::header::Header;
use super::records::{Delimiter, Record, strip_comment_marker};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineClass {
    Preamble,
    Header,
    Units,
    Data,
    Comment,
    /// No cell has any content.
    Blank,
    /// Provisional: if data follows, the line is a row that cannot be parsed.
    Footer,
}

/// The header line, or a units line.
#[derive(Clone)]
pub struct HeadingLine {
    pub class: LineClass,
    pub line_number: usize,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Layout {
    pub header: Header,
    pub heading: Vec<HeadingLine>,
    /// No earlier line is data.
    pub body_line_number: usize,
    pub column_types: Vec<CellType>,
    /// The columns that the command parses as numbers or dates.
    pub used_columns: Vec<usize>,
    pub missing: MissingValues,
    pub is_crlf: bool,
    /// Whether single spaces separate the header's names, so that a row may have empty cells.
    pub is_single_spaced: bool,
}

impl Layout {
    pub fn get_column_count(&self) -> usize {
        self.header.names.len()
    }

    pub fn classify_line(&self, record: &Record<'_>) -> LineClass {
        let (cells, is_in_body) = (&record.cells[..], record.line_number >= self.body_line_number);
        // A logger that restarts repeats its heading.
        let is_heading = |line: &&HeadingLine| {
            line.line_number == record.line_number || line.bytes == record.bytes && !self.is_parseable(cells)
        };
        if let Some(line) = self.heading.iter().find(is_heading) {
            line.class
        } else if cells.iter().all(|cell| self.header.charset.decode_cell(cell).is_empty()) {
            if is_in_body && self.get_column_count() == 1 { LineClass::Data } else { LineClass::Blank }
        } else if strip_comment_marker(record.bytes).is_some() {
            if is_in_body && self.is_labelled_row(record) { LineClass::Data } else { LineClass::Comment }
        } else if !is_in_body {
            LineClass::Preamble
        } else if self.is_footer(cells) {
            LineClass::Footer
        } else {
            LineClass::Data
        }
    }

    /// Whether the column holds numbers or dates, as opposed to labels.
    pub fn is_value_column(&self, column: usize) -> bool {
        self.column_types.get(column).is_some_and(CellType::is_value)
    }

    pub fn detect_cell_type(&self, cells: &[&[u8]], column: usize) -> CellType {
        let text = self.header.charset.decode_cell(cells.get(column).copied().unwrap_or_default());
        CellType::detect_in_column(
            &text,
            self.column_types.get(column).unwrap_or(&CellType::Word),
            &self.missing,
        )
    }

    /// Whether the line has every column, and no content beyond them.
    pub fn has_table_shape(&self, cells: &[&[u8]]) -> bool {
        let extra_cells = cells.get(self.get_column_count()..);
        extra_cells
            .is_some_and(|cells| cells.iter().all(|cell| self.header.charset.decode_cell(cell).is_empty()))
    }

    pub fn has_used_value(&self, cells: &[&[u8]]) -> bool {
        self.used_columns.iter().any(|&column| self.detect_cell_type(cells, column) > CellType::Word)
    }

    /// Whether the line has the table's shape, and each used cell is a value or missing.
    pub fn is_parseable(&self, cells: &[&[u8]]) -> bool {
        let mut cell_types = self.used_columns.iter().map(|&column| self.detect_cell_type(cells, column));
        self.has_table_shape(cells)
            && cell_types.all(|cell_type| cell_type.is_value() || cell_type.is_missing())
    }

    /// Whether the leading comment marker is part of a label, such as `#2` or `% Fat`.
    pub fn is_labelled_row(&self, record: &Record<'_>) -> bool {
        let rest = strip_comment_marker(record.bytes).unwrap_or_default();
        if self.is_value_column(0) {
            let unmarked_cells = self.header.delimiter.split_cells(rest);
            return self.is_parseable(&record.cells) && !self.detect_cell_type(&unmarked_cells, 0).is_value();
        }
        // A row with an invalid cell is still a row, so that it is reported.
        let is_invalid_row = || !rest.starts_with(b" ") || self.has_used_value(&record.cells);
        self.is_parseable(&record.cells) || self.has_table_shape(&record.cells) && is_invalid_row()
    }

    /// A footer starts with text that no row could start with, and has no reading.
    fn is_footer(&self, cells: &[&[u8]]) -> bool {
        let has_table_shape = self.has_table_shape(cells);
        if has_table_shape && cells.iter().all(|cell| !cell.is_empty()) {
            return false;
        }
        let first = self.header.charset.decode_cell(cells[0]);
        // Spaces split a sentence too, so its words are not in any column.
        let is_sentence = self.header.delimiter.is_spaces() && !has_table_shape;
        let is_end_marker = (cells.len() == 1 || is_sentence)
            && !first.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        (self.is_value_column(0) || is_end_marker)
            && self.detect_cell_type(cells, 0) == CellType::Word
            && !first.trim_start_matches('"').starts_with(|c: char| c.is_ascii_digit())
            && !self.is_parseable(cells)
            && (is_sentence || !self.has_used_value(cells))
    }

    /// Splits again at single spaces, if that gives a short line the table's shape.
    pub fn restore_empty_cells(&self, record: &mut Record<'_>) {
        if self.is_single_spaced && record.cells.len() < self.get_column_count() {
            let cells = Delimiter::Byte(b' ').split_cells(record.bytes);
            if cells.len() == self.get_column_count() && !cells[0].is_empty() {
                record.cells = cells;
            }
        }
    }
}
