//! Splits bytes into records and cells. Cells keep their quotes, so they can be written back unchanged.

use super::dates;
use super::text::{count_lines, is_line_break};

#[derive(Clone, Copy, PartialEq)]
pub enum Delimiter {
    Byte(u8),
    /// Runs of spaces. `joins_times` keeps a date and the time after it in one cell.
    Spaces {
        joins_times: bool,
    },
    /// The file has one column.
    None,
}

impl Delimiter {
    pub const SPACES: Self = Self::Spaces { joins_times: false };

    pub fn is_spaces(self) -> bool {
        matches!(self, Self::Spaces { .. })
    }

    pub fn matches_byte(self, byte: u8) -> bool {
        self == Self::Byte(byte) || self.is_spaces() && byte == b' '
    }

    pub fn describe_split(self) -> String {
        match self {
            Self::Byte(byte) => format!("split at {:?}", char::from(byte)),
            Self::Spaces { .. } => "split at spaces".to_owned(),
            Self::None => "not split".to_owned(),
        }
    }

    /// The length of the first cell. It spans lines only if its closing quote ends the cell.
    pub fn measure_cell(self, bytes: &[u8]) -> usize {
        let ends_cell = |byte: &u8| self.matches_byte(*byte) || is_line_break(byte);
        let is_valid =
            |&end: &usize| bytes.get(end).is_none_or(ends_cell) || !bytes[..end].iter().any(is_line_break);
        let start = measure_quoted(bytes).filter(is_valid).unwrap_or(0);
        bytes[start..].iter().position(ends_cell).map_or(bytes.len(), |length| start + length)
    }

    /// Replaces `cells` with those of the first record, and returns its length without the line break.
    pub fn split_into<'a>(self, bytes: &'a [u8], cells: &mut Vec<&'a [u8]>) -> usize {
        cells.clear();
        let (mut start, mut previous_start) = (0, 0);
        loop {
            let end = start + self.measure_cell(&bytes[start..]);
            match cells.last_mut() {
                _ if self.is_spaces() && end == start => {}
                Some(day) if self.joins_cells(day, &bytes[start..end]) => *day = &bytes[previous_start..end],
                _ => {
                    cells.push(&bytes[start..end]);
                    previous_start = start;
                }
            }
            if bytes.get(end).is_none_or(is_line_break) {
                return end;
            }
            start = end + 1;
        }
    }

    pub fn split_cells(self, bytes: &[u8]) -> Vec<&[u8]> {
        let mut cells = Vec::new();
        self.split_into(bytes, &mut cells);
        cells
    }

    fn joins_cells(self, day: &[u8], clock: &[u8]) -> bool {
        self == Self::Spaces { joins_times: true }
            && str::from_utf8(clock).is_ok_and(dates::is_time_of_day)
            && str::from_utf8(day).is_ok_and(dates::is_day)
    }
}

/// The length through the closing quote, if the bytes start with a quote that is closed.
fn measure_quoted(bytes: &[u8]) -> Option<usize> {
    let mut end = 0;
    // A doubled quote closes one section and opens the next.
    while bytes.get(end) == Some(&b'"') {
        end += 2 + bytes[end + 1..].iter().position(|&byte| byte == b'"')?;
    }
    (end > 0).then_some(end)
}

pub fn has_unclosed_quote(cell: &[u8]) -> bool {
    cell.starts_with(b"\"") && measure_quoted(cell).is_none()
}

/// Returns the bytes after a leading comment marker.
pub fn strip_comment_marker(line: &[u8]) -> Option<&[u8]> {
    // A leading tab is a delimiter, so only spaces are skipped.
    let line = &line[line.iter().take_while(|&&byte| byte == b' ').count()..];
    let rest = ["#", "%", "//"].iter().find_map(|marker| line.strip_prefix(marker.as_bytes()));
    rest.filter(|_| !line.starts_with(b"#N/A"))
}

/// One line, or several if a quoted cell spans them.
#[derive(Clone, Default)]
pub struct Record<'a> {
    pub line_number: usize,
    /// Without the terminator.
    pub bytes: &'a [u8],
    pub terminator: &'a [u8],
    pub cells: Vec<&'a [u8]>,
    pub is_multiline: bool,
}

pub struct RecordReader<'a> {
    pub remaining: &'a [u8],
    /// That of the next record, from 1.
    pub line_number: usize,
}

impl<'a> RecordReader<'a> {
    /// Reads into `record`, or returns false at the end. A multiline record that `accept` rejects is cut to its first line.
    pub fn read_record(
        &mut self,
        delimiter: Delimiter,
        record: &mut Record<'a>,
        accept: impl Fn(&Record<'a>) -> bool,
    ) -> bool {
        let bytes = self.remaining;
        record.line_number = self.line_number;
        record.bytes = &bytes[..delimiter.split_into(bytes, &mut record.cells)];
        let first_break = record.bytes.iter().position(is_line_break);
        record.is_multiline = first_break.is_some() && accept(record);
        match first_break {
            Some(_) if record.is_multiline => self.line_number += count_lines(record.bytes),
            Some(end) => record.bytes = &bytes[..delimiter.split_into(&bytes[..end], &mut record.cells)],
            None => {}
        }
        let rest = &bytes[record.bytes.len()..];
        let terminator_length = if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
        (record.terminator, self.remaining) = rest.split_at(terminator_length);
        self.line_number += 1;
        !bytes.is_empty()
    }
}
