//! Infers a file's [`Layout`] from its first lines: the delimiter, the header and the units.

use std::collections::BTreeSet;

use anyhow::{Context, Error, Result, anyhow};

use super::cells::{CellType, MissingValues, find_mode};
use super::header::Header;
use super::layout::{HeadingLine, Layout, LineClass};
use super::numbers::is_number;
use super::quote_text;
use super::records::{Delimiter, Record, RecordReader, strip_comment_marker};
use super::text::{Charset, count_lines};

/// The sampled lines, apart from those with a comment marker.
pub const SAMPLE_LINE_COUNT: usize = 200;
const MAX_MARKED_LINE_COUNT: usize = 5000;
/// The rows at the end of the sample that determine the columns' types.
const TYPICAL_ROW_COUNT: usize = 50;
const MAX_UNITS_LINE_COUNT: usize = 4;
/// In order of priority. A comma comes late because it may be a decimal mark.
const DELIMITER_BYTES: &[u8] = b"\t;|,^~";

/// The value of `--header`.
#[derive(Clone, Copy, PartialEq)]
pub enum HeaderLines {
    None,
    /// The names are on line `first`, and units run to line `last`.
    Range {
        first: usize,
        last: usize,
    },
}

/// What the command line says about a file.
pub struct Hints {
    pub delimiter: Option<Delimiter>,
    pub header_lines: Option<HeaderLines>,
    /// The arguments that select columns of numbers or dates, and of labels.
    pub value_columns: Vec<String>,
    pub label_columns: Vec<String>,
    pub missing: MissingValues,
}

/// The layout under one delimiter.
pub struct Detection {
    layout: Layout,
    ambiguity: Option<Error>,
    pub has_columns: bool,
    /// The sampled lines that are certainly rows.
    pub row_count: usize,
    /// The sampled lines without a comment marker.
    pub line_count: usize,
    /// Whether most rows have the table's shape, and used cells that parse.
    is_parseable: bool,
    /// The fraction of the rows' cells that are values or missing.
    parsed_fraction: f64,
}

impl Detection {
    /// Tries each delimiter, and keeps the one under which most cells parse.
    pub fn new(bytes: &[u8], charset: Charset, hints: &Hints) -> Result<Self> {
        let spaces = [false, true].map(|joins_times| Delimiter::Spaces { joins_times });
        let delimiters: Vec<Delimiter> = match hints.delimiter {
            Some(Delimiter::Spaces { .. }) => spaces.into(),
            Some(delimiter) => vec![delimiter],
            None => DELIMITER_BYTES
                .iter()
                .copied()
                .map(Delimiter::Byte)
                .chain(spaces)
                .chain([Delimiter::None])
                .collect(),
        };
        let get_rank = |detection: &Self| {
            let layout = &detection.layout;
            (
                detection.has_columns && detection.is_parseable,
                detection.has_columns,
                detection.parsed_fraction,
                !layout.heading.is_empty(),
                layout.get_column_count() > 1,
            )
        };
        let detections = delimiters
            .into_iter()
            .filter_map(|delimiter| Sample::read(bytes, delimiter, charset, hints)?.detect_layout());
        detections
            .reduce(|best, next| if get_rank(&next) > get_rank(&best) { next } else { best })
            .context("the input is empty, holds only comments, or lacks the line that --header gives")
    }

    pub fn into_layout(mut self, hints: &Hints) -> Result<Layout> {
        if let Some(ambiguity) = self.ambiguity {
            return Err(ambiguity);
        }
        self.layout.header.find_columns(&hints.value_columns)?;
        if hints.delimiter.is_none() && self.layout.get_column_count() == 1 {
            self.layout.header.delimiter = Delimiter::None;
        }
        Ok(self.layout)
    }
}

struct SampleLine<'a> {
    record: Record<'a>,
    is_marked: bool,
    cell_types: Vec<CellType>,
}

impl SampleLine<'_> {
    fn count_filled_cells(&self) -> usize {
        self.cell_types.iter().filter(|cell_type| **cell_type != CellType::Empty).count()
    }

    fn has_plain_value(&self) -> bool {
        self.cell_types.iter().any(|cell_type| *cell_type >= CellType::Number)
    }
}

/// The first non-blank lines under one delimiter.
struct Sample<'a> {
    lines: Vec<SampleLine<'a>>,
    hints: &'a Hints,
    /// Without a header, and with the width and types of the typical rows.
    headless: Layout,
    min_filled_count: usize,
    row_count: usize,
}

impl<'a> Sample<'a> {
    fn read(bytes: &'a [u8], delimiter: Delimiter, charset: Charset, hints: &'a Hints) -> Option<Self> {
        let (mut reader, mut record) = (RecordReader { remaining: bytes, line_number: 1 }, Record::default());
        let (mut records, mut counts) = (Vec::new(), [0, 0]);
        let is_marked = |record: &Record<'_>| strip_comment_marker(record.bytes).is_some();
        let detect_type = |cell: &&[u8]| CellType::detect(&charset.decode_cell(cell), &hints.missing);
        // A quote in a comment opens no cell, but a row's label may start with a marker.
        let may_span_lines = |record: &Record<'_>| {
            !is_marked(record) || record.cells.iter().any(|cell| detect_type(cell) >= CellType::Number)
        };
        while counts[0] < SAMPLE_LINE_COUNT && reader.read_record(delimiter, &mut record, may_span_lines) {
            let count = &mut counts[usize::from(is_marked(&record))];
            if *count < MAX_MARKED_LINE_COUNT
                && record.cells.iter().any(|cell| !charset.decode_cell(cell).is_empty())
            {
                *count += 1;
                records.push(record.clone());
            }
        }
        let is_split =
            records.iter().any(|record| record.bytes.iter().any(|&byte| delimiter.matches_byte(byte)));
        (is_split || delimiter == Delimiter::None || hints.delimiter.is_some()).then_some(())?;
        let analyze_line = |record: Record<'a>| {
            let cell_types = record.cells.iter().map(detect_type);
            SampleLine { is_marked: is_marked(&record), cell_types: cell_types.collect(), record }
        };
        let lines: Vec<SampleLine<'a>> = records.into_iter().map(analyze_line).collect();

        // The first test that any line passes selects the typical rows.
        let tests: [fn(&SampleLine<'_>) -> bool; 4] = [
            |line| !line.is_marked && line.has_plain_value(),
            |line| !line.is_marked && line.cell_types.iter().any(CellType::is_value),
            |line| line.has_plain_value(),
            |line| !line.is_marked,
        ];
        let tier = tests.iter().position(|test| lines.iter().any(test))?;
        let rows: Vec<&SampleLine<'_>> =
            lines.iter().rev().filter(|line| tests[tier](line)).take(TYPICAL_ROW_COUNT).collect();
        let column_count = find_mode(rows.iter().map(|line| line.cell_types.len()))?;
        let detect_column_type = |column: usize| {
            let cell_types = rows.iter().filter_map(|line| line.cell_types.get(column));
            find_mode(cell_types.filter(|cell_type| !cell_type.is_missing()))
                .map_or(CellType::Missing, Clone::clone)
        };
        let names: Vec<String> = (1..=column_count).map(|number| format!("column{number}")).collect();
        let headless = Layout {
            header: Header::new(delimiter, charset, &names),
            heading: Vec::new(),
            body_line_number: 1,
            column_types: (0..column_count).map(detect_column_type).collect(),
            used_columns: Vec::new(),
            missing: hints.missing.clone(),
            is_crlf: lines[0].record.terminator == b"\r\n",
            is_single_spaced: false,
        };
        // A line of types such as `14n` passes for quantities, and a comment may have numbers.
        let row_count = if tier == 0 || tier < 3 && rows.len() > 1 && counts[0] > 0 { rows.len() } else { 0 };
        let min_filled_count = find_mode(rows.iter().map(|line| line.count_filled_cells()))?;
        Some(Self { lines, hints, headless, min_filled_count, row_count })
    }

    fn detect_layout(&self) -> Option<Detection> {
        let headless = self.build_layout(None);
        let first_row = self.find_first_row(&headless);
        let header_index = match self.hints.header_lines {
            Some(HeaderLines::None) => None,
            Some(HeaderLines::Range { first, .. }) => {
                Some(self.lines.iter().position(|line| line.record.line_number == first)?)
            }
            None => {
                self.find_named_header(first_row).or_else(|| self.find_unnamed_header(&headless, first_row))
            }
        };
        let (mut layout, ambiguity) = match header_index {
            Some(index) => self.complete_with_header(index),
            None => self.complete_without_header(headless),
        };
        let is_row = |line: &&SampleLine<'_>| {
            matches!(layout.classify_line(&line.record), LineClass::Data | LineClass::Footer)
        };
        let rows: Vec<&SampleLine<'_>> = self.lines.iter().filter(is_row).collect();
        let count_parsed_cells = |line: &&SampleLine<'_>| {
            let is_too_wide = line
                .cell_types
                .iter()
                .skip(layout.get_column_count())
                .any(|cell_type| *cell_type != CellType::Empty);
            let cell_types =
                line.cell_types.iter().take(if is_too_wide { 0 } else { layout.get_column_count() });
            // Text that starts with a number passes for a quantity, but its unit varies from row to row.
            let is_parsed = |(cell_type, column_type): &(&CellType, &CellType)| match cell_type {
                CellType::Quantity(_) => cell_type == column_type,
                _ => cell_type.is_value() || cell_type.is_missing(),
            };
            cell_types.zip(&layout.column_types).filter(is_parsed).count()
        };
        let parsed_count: usize = rows.iter().map(count_parsed_cells).sum();
        let parsed_fraction = parsed_count as f64 / (rows.len() * layout.get_column_count()).max(1) as f64;
        let parseable_count = rows.iter().filter(|line| layout.is_parseable(&line.record.cells)).count();
        let is_parseable = 2 * parseable_count > rows.len();
        layout.is_crlf =
            header_index.map_or(layout.is_crlf, |index| self.lines[index].record.terminator == b"\r\n");
        let has_columns = self.has_columns(&layout.header);
        let line_count = self.lines.iter().filter(|line| !line.is_marked).count();
        Some(Detection {
            layout,
            ambiguity,
            has_columns,
            is_parseable,
            line_count,
            row_count: self.row_count,
            parsed_fraction,
        })
    }

    fn has_columns(&self, header: &Header) -> bool {
        header.has_columns(&self.hints.value_columns) && header.has_columns(&self.hints.label_columns)
    }

    /// NumPy writes the header as a comment, and separates its names with spaces whatever the delimiter.
    fn parse_header(&self, line: &SampleLine<'_>) -> Header {
        let Header { delimiter, charset, .. } = self.headless.header;
        let comment = strip_comment_marker(line.record.bytes).filter(|rest| rest.starts_with(b" "));
        let mut cells = delimiter.split_cells(comment.map_or(line.record.bytes, <[u8]>::trim_ascii_start));
        if comment.is_some() && cells.len() == 1 && self.headless.get_column_count() > 1 {
            cells = Delimiter::SPACES.split_cells(cells[0]);
        }
        Header::new(delimiter, charset, &cells)
    }

    fn build_layout(&self, header_line: Option<&SampleLine<'_>>) -> Layout {
        let mut layout = self.headless.clone();
        if let Some(line @ SampleLine { record, .. }) = header_line {
            layout.header = self.parse_header(line);
            layout.heading.push(HeadingLine {
                class: LineClass::Header,
                line_number: record.line_number,
                bytes: record.bytes.to_vec(),
            });
            layout.body_line_number = record.line_number + count_lines(record.bytes) + 1;
            let is_exact = Delimiter::Byte(b' ').split_cells(record.bytes).len() == layout.get_column_count();
            layout.is_single_spaced = layout.header.delimiter.is_spaces() && is_exact;
        }
        let labels = layout.header.find_columns(&self.hints.label_columns).unwrap_or_default();
        layout.used_columns = layout.header.find_columns(&self.hints.value_columns).unwrap_or_default();
        layout.used_columns.retain(|column| !labels.contains(column));
        layout.column_types.resize(layout.get_column_count(), CellType::Missing);
        for &column in &layout.used_columns {
            if !layout.column_types[column].is_value() {
                layout.column_types[column] = CellType::Number;
            }
        }
        layout
    }

    /// The index of the first line that can only be a row: it is full width, with values and no misplaced word.
    fn find_first_row(&self, layout: &Layout) -> usize {
        let is_row = |line: &SampleLine<'_>| {
            line.cell_types.len() >= layout.get_column_count()
                && line
                    .cell_types
                    .iter()
                    .enumerate()
                    .any(|(column, cell_type)| cell_type.is_value() && layout.is_value_column(column))
                && list_misplaced_words(layout, line).next().is_none()
                && layout.classify_line(&line.record) == LineClass::Data
        };
        self.lines.iter().position(is_row).unwrap_or(self.lines.len())
    }

    /// A title fills fewer cells than the rows do. A header may leave the cell over the row names empty.
    fn is_full(&self, line: &SampleLine<'_>) -> bool {
        line.count_filled_cells() + usize::from(line.cell_types[0] == CellType::Empty)
            >= self.min_filled_count
    }

    /// The line with every requested name. Among comments, the one nearest to the rows.
    fn find_named_header(&self, first_row: usize) -> Option<usize> {
        let is_by_number =
            |argument: &String| argument.split(',').all(|name| name.trim().parse::<usize>().is_ok());
        let mut arguments = self.hints.value_columns.iter().chain(&self.hints.label_columns);
        let is_by_number = arguments.all(is_by_number);
        // A number is a name only beyond the table's width, as a wavelength is.
        if is_by_number && self.has_columns(&self.headless.header) {
            return None;
        }
        let candidates =
            self.lines.iter().enumerate().filter(|(index, line)| !line.is_marked || *index < first_row);
        let get_rank = |(index, line): (usize, &SampleLine<'_>)| {
            let header = Some(self.parse_header(line)).filter(|header| self.has_columns(header))?;
            (!is_by_number || header.names[1..].iter().any(|name| is_number(name))).then_some(())?;
            let is_misshapen = header.names.len() != self.headless.get_column_count();
            let is_title = if line.is_marked { is_misshapen } else { !self.is_full(line) };
            Some((
                is_title,
                line.is_marked,
                is_misshapen,
                if line.is_marked { first_row - index } else { index },
                index,
            ))
        };
        candidates.filter_map(get_rank).min().map(|rank| rank.4)
    }

    /// The first full line of words above the rows.
    fn find_unnamed_header(&self, headless: &Layout, first_row: usize) -> Option<usize> {
        let is_header = |line: &SampleLine<'_>| {
            !line.is_marked
                && !line.has_plain_value()
                && self.is_full(line)
                && (list_misplaced_words(headless, line).next().is_some()
                    || self.row_count == 0 && line.cell_types.contains(&CellType::Word))
        };
        let candidates = (0..first_row).filter(|&index| is_header(&self.lines[index]));
        candidates.min_by_key(|&index| self.lines[index].cell_types.len() != headless.get_column_count())
    }

    fn complete_with_header(&self, header_index: usize) -> (Layout, Option<Error>) {
        let mut layout = self.build_layout(Some(&self.lines[header_index]));
        let (header_number, mut ambiguity) = (layout.heading[0].line_number, None);
        let last_given =
            if let Some(HeaderLines::Range { last, .. }) = self.hints.header_lines { last } else { 0 };
        for line @ SampleLine { record, cell_types, .. } in &self.lines[header_index + 1..] {
            if record.line_number > last_given {
                if matches!(layout.classify_line(record), LineClass::Comment | LineClass::Header) {
                    continue;
                }
                let words: BTreeSet<&[u8]> =
                    list_misplaced_words(&layout, line).map(|column| record.cells[column]).collect();
                let is_text = |column| {
                    matches!(layout.detect_cell_type(&record.cells, column), CellType::Empty | CellType::Word)
                };
                if words.is_empty()
                    || !(0..cell_types.len()).all(is_text)
                    || layout.heading.len() > MAX_UNITS_LINE_COUNT
                {
                    break;
                }
                // A label followed by one word could also be a row with an invalid reading.
                let starts_like_row = cell_types[0] != CellType::Empty && !layout.is_value_column(0);
                if words.len() == 1 && (starts_like_row || layout.get_column_count() == 1) {
                    let (number, text) = (record.line_number, self.quote_line(line));
                    ambiguity = Some(anyhow!(
                        "line {number}: {text} is ambiguous: it may be units or an invalid reading; give --header {header_number}-{number} for units, or give the word to --missing"
                    ));
                    break;
                }
            }
            layout.heading.push(HeadingLine {
                class: LineClass::Units,
                line_number: record.line_number,
                bytes: record.bytes.to_vec(),
            });
        }
        // A rotated log starts with rows, and has its header further down.
        let is_numeric = |line: &SampleLine<'_>| {
            layout.is_parseable(&line.record.cells)
                && line.has_plain_value()
                && !line.cell_types.contains(&CellType::Word)
        };
        if self.hints.header_lines.is_none() && header_index > 0 && is_numeric(&self.lines[0]) {
            layout.body_line_number = 1;
        }
        (layout, ambiguity)
    }

    fn complete_without_header(&self, headless: Layout) -> (Layout, Option<Error>) {
        let may_be_row = |line: &SampleLine<'_>| {
            let has_row_content =
                line.has_plain_value() || list_misplaced_words(&headless, line).next().is_none();
            headless.classify_line(&line.record) != LineClass::Comment
                && (line.cell_types.len() >= headless.get_column_count() && has_row_content
                    || headless.is_value_column(0) && line.cell_types[0] == headless.column_types[0])
        };
        let Some(first_index) = self.lines.iter().position(may_be_row) else { return (headless, None) };
        let first = &self.lines[first_index];
        let comments = self.lines[..first_index].iter().rev().take_while(|line| line.is_marked);
        let is_name = |name: &String| {
            CellType::detect(name.trim_start_matches(['#', '%', '/']), &headless.missing) < CellType::Number
                && !name.ends_with([',', ':', '.'])
        };
        let is_header = |line: &&SampleLine<'_>| {
            // Prose may have as many words as the table has columns, so only a tab may be absent from the names.
            let is_delimited = line.cell_types.len() >= headless.get_column_count()
                || headless.header.delimiter == Delimiter::Byte(b'\t');
            let names = self.parse_header(line).names;
            is_delimited
                && names.len() == headless.get_column_count()
                && names.iter().all(is_name)
                && self.hints.header_lines.is_none()
        };
        let mut layout = self.build_layout(comments.filter(is_header).last());
        layout.body_line_number = first.record.line_number;

        let (number, text) = (first.record.line_number, self.quote_line(first));
        let may_be_header =
            list_misplaced_words(&headless, first).next().is_some() || is_pandas_header(&first.record.cells);
        let may_be_one_column = layout.heading.is_empty()
            && layout.get_column_count() > 1
            && layout.used_columns == [0]
            && self.lines[first_index..].iter().all(|line| {
                line.is_marked || is_number(&headless.header.charset.decode_cell(line.record.bytes))
            });
        let ambiguity = if may_be_header && self.hints.header_lines.is_none() {
            Some(anyhow!(
                "line {number}: {text} is ambiguous: it may be a header or a row; give --header {number} or --header none"
            ))
        } else if may_be_one_column && self.hints.delimiter.is_none() {
            Some(anyhow!(
                "line {number}: {text} is ambiguous: it may be one number or several; give --delimiter none for one, or the delimiter"
            ))
        } else {
            None
        };
        (layout, ambiguity)
    }

    fn quote_line(&self, line: &SampleLine<'_>) -> String {
        quote_text(&self.headless.header.charset.get_cell_encoding().decode(line.record.bytes).0)
    }
}

/// The columns of numbers or dates in which the line has a word.
fn list_misplaced_words(layout: &Layout, line: &SampleLine<'_>) -> impl Iterator<Item = usize> {
    (0..line.cell_types.len()).filter(move |&column| {
        layout.is_value_column(column)
            && layout.detect_cell_type(&line.record.cells, column) == CellType::Word
    })
}

/// Whether the cells are pandas' default names: `,0,1` or `0,1,2`. A bare `0,1` is far more often a row.
fn is_pandas_header(cells: &[&[u8]]) -> bool {
    let names = cells.strip_prefix(&[&b""[..]]).unwrap_or(cells);
    (cells.len() > 2 || names.len() < cells.len())
        && names.iter().zip(0..).all(|(name, index)| *name == format!("{index}").as_bytes())
}
