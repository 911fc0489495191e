//! Filters a stream, and writes each row as soon as it is screened.

mod format;
mod series;
mod source;

use std::collections::{HashMap, VecDeque};
use std::process::ExitCode;

use anyhow::{Error, Result, anyhow, ensure};
use robust_nw::{Live, Reading};

use self::format::{StreamFormat, read_line};
use self::series::{Reversal, Series};
use self::source::LineSource;
use crate::args::{Args, ExtraColumn};
use crate::input::dates;
use crate::input::layout::{Layout, LineClass};
use crate::input::records::{Record, RecordReader};
use crate::input::table::{Row, reshape_row};
use crate::input::text::{self, MAX_LINE_LENGTH};
use crate::output::destination::Destination;
use crate::output::sheet::Sheet;
use crate::output::staging::Output;
use crate::output::summary::{InputSummary, print_message};
use crate::roles::ScreeningRules;

/// `cleaned` is empty after this many consecutive rows without a good reading, so that no outage is imputed.
const MAX_IMPUTED_ROW_COUNT: usize = 12;

pub fn run_stream(args: &Args) -> Result<ExitCode> {
    let destination = Destination::new(args.output.output.as_deref())?;
    ensure!(!destination.is_input(args.file.as_deref()), "--live cannot write to the file that it reads");
    let mut source = LineSource::start(text::open_input(args.file.as_deref())?)?;
    let (format, layout, mut bytes) = match StreamFormat::read_opening(&mut source, args) {
        Ok(opening) => opening,
        Err(error) => return source.into_status().and(Err(error)),
    };
    let mut stream = Stream::new(format, &layout, args)?;
    let mut output = Output::open_unstaged(&destination)?;
    stream.write_header(matches!(destination, Destination::File(_)));
    loop {
        let is_input_complete = source.is_finished && !source.is_interrupted();
        stream.process_lines(&bytes, is_input_complete)?;
        if source.is_finished {
            stream.restart_groups();
        }
        output.write_bytes(&stream.sheet.take_bytes())?;
        if source.is_finished || output.is_closed() {
            break;
        }
        bytes = source.read_lines();
    }
    if !output.is_closed() {
        print_message(&stream.format_summary());
    }
    source.into_status().map(ExitCode::from)
}

struct Group {
    series: Series,
    /// The cells of the rows that have not been answered.
    waiting: VecDeque<Vec<Vec<u8>>>,
    row_count: u64,
    /// For each y, the rows since its last good reading.
    gap_lengths: Vec<usize>,
}

struct Stream<'a> {
    args: &'a Args,
    layout: &'a Layout,
    format: StreamFormat,
    /// For each y, a filter that has seen no row.
    new_filters: Vec<Live>,
    group_indices: HashMap<Vec<Vec<u8>>, usize>,
    groups: Vec<Group>,
    sheet: Sheet,
    line_number: usize,
    /// Whether the previous bytes ended within a line that is too long.
    is_in_long_line: bool,
    input_summary: InputSummary,
    missing_cell_count: usize,
    invalid_row_count: usize,
    /// For each y.
    outlier_counts: Vec<usize>,
}

impl<'a> Stream<'a> {
    fn new(format: StreamFormat, layout: &'a Layout, args: &'a Args) -> Result<Self> {
        let create_filter = |rules: &ScreeningRules| {
            Live::builder().delay(args.delay).kernel(args.fit.kernel).screening(rules.screening).build()
        };
        Ok(Self {
            args,
            layout,
            new_filters: format.roles.rules.iter().map(create_filter).collect::<Result<_, _>>()?,
            group_indices: HashMap::new(),
            groups: Vec::new(),
            sheet: Sheet::new(layout, format.roles.decimal),
            line_number: 1,
            is_in_long_line: false,
            input_summary: InputSummary::new(layout.header.charset),
            missing_cell_count: 0,
            invalid_row_count: 0,
            outlier_counts: vec![0; format.roles.y.len()],
            format,
        })
    }

    fn write_header(&mut self, is_file: bool) {
        let extras = self
            .args
            .output
            .add
            .iter()
            .map(|extra| if *extra == ExtraColumn::Score { "score" } else { "cleaned" });
        let (names, roles) =
            (["fitted", "residual", "outlier"].into_iter().chain(extras), &self.format.roles);
        let added = (0..roles.y.len())
            .flat_map(|y_index| names.clone().map(move |name| roles.format_added_name(y_index, name)));
        self.sheet.write_bom(is_file);
        self.sheet.write_header(&self.layout.header.cells, added);
    }

    /// An unterminated last line is whole only if `is_input_complete`.
    fn process_lines(&mut self, bytes: &[u8], is_input_complete: bool) -> Result<()> {
        let (mut reader, mut record) =
            (RecordReader { remaining: bytes, line_number: self.line_number }, Record::default());
        while read_line(self.layout, &mut reader, &mut record) {
            let (line_number, is_cut) =
                (record.line_number, record.terminator.is_empty() && !is_input_complete);
            self.line_number = reader.line_number - usize::from(is_cut);
            let is_too_long =
                std::mem::replace(&mut self.is_in_long_line, is_cut) || record.bytes.len() > MAX_LINE_LENGTH;
            match self.layout.classify_line(&record) {
                // A stream cannot show that no row will follow, so a footer is a row.
                LineClass::Data | LineClass::Footer => {
                    let error = match reshape_row(self.layout, &mut record) {
                        _ if is_too_long => Some(anyhow!(
                            "line {line_number} is longer than the limit of {MAX_LINE_LENGTH} bytes"
                        )),
                        _ if is_cut => Some(anyhow!("line {line_number} is incomplete")),
                        result => result.err(),
                    };
                    self.process_row(Row { layout: self.layout, line_number, cells: &record.cells }, error)?;
                }
                class => self.input_summary.count_line(class, line_number, record.bytes),
            }
        }
        Ok(())
    }

    fn process_row(&mut self, row: Row<'_>, shape_error: Option<Error>) -> Result<()> {
        let index = self.find_group(row);
        self.groups[index].row_count += 1;
        let mut errors = Vec::from_iter(shape_error);
        let (x, y) = if errors.is_empty() {
            self.parse_row(row, index, &mut errors)
        } else {
            (f64::NAN, vec![f64::NAN; self.new_filters.len()])
        };

        let (group, mut answers) = (&mut self.groups[index], Vec::new());
        group.waiting.push_back(row.cells.iter().map(|cell| cell.to_vec()).collect());
        if let Some(reversal) = group.series.push_row(x, &y, &self.new_filters, &mut answers)? {
            let field = &self.format.roles.x[0];
            let cell = row.describe_cell(field.clock_column.unwrap_or(field.column));
            match reversal {
                Reversal::Rejected => errors.push(anyhow!("{cell} is earlier than a row before it")),
                Reversal::JumpUndone => print_message(&format!(
                    "warning: {cell} is earlier than the previous row, whose x is taken as wrong\n"
                )),
                Reversal::Restarted => print_message(&format!(
                    "warning: {cell} continues from an earlier time, so the filter restarts\n"
                )),
            }
        }
        self.invalid_row_count += usize::from(!errors.is_empty());
        errors
            .iter()
            .for_each(|error| print_message(&format!("warning: {error}; passed through as missing\n")));
        self.write_answers(index, answers);
        Ok(())
    }

    fn find_group(&mut self, row: Row<'_>) -> usize {
        // Bytes, because the encoding was guessed before these labels arrived.
        let get_label = |&column: &usize| {
            row.cells[column].trim_ascii().iter().copied().filter(|&byte| byte != b'"').collect()
        };
        let key = self.format.roles.group_columns.iter().map(get_label).collect();
        *self.group_indices.entry(key).or_insert_with(|| {
            let (series, gap_lengths) = (Series::new(&self.new_filters), vec![0; self.new_filters.len()]);
            self.groups.push(Group { series, waiting: VecDeque::new(), row_count: 0, gap_lengths });
            self.groups.len() - 1
        })
    }

    /// Returns x and each y. An invalid cell is NaN, and adds to `errors`.
    fn parse_row(&mut self, row: Row<'_>, group_index: usize, errors: &mut Vec<Error>) -> (f64, Vec<f64>) {
        let get_x_format =
            |format: &StreamFormat| format.roles.x.first().map(|field| (field.scale, field.date_order));
        let old_x_format = get_x_format(&self.format);
        let revision = self.format.revise_roles(row, self.args);
        if get_x_format(&self.format) != old_x_format {
            self.restart_groups();
        }
        let (roles, group) = (&self.format.roles, &mut self.groups[group_index]);
        self.sheet.decimal = roles.decimal.unwrap_or(self.sheet.decimal);

        let mut x = group.row_count as f64;
        if let Some(field) = roles.x.first() {
            x = field
                .read_cell(row)
                .map_err(|error| errors.push(revision.err().unwrap_or(error)))
                .unwrap_or(f64::NAN);
            x = group.series.fold_resolver.resolve_time(x, field.get_fold_seconds(row));
            if x.is_finite() && field.is_time_of_day && dates::is_time_of_day(&row.get_text(field.column)) {
                x = group.series.unwrap_time_of_day(x);
            }
        }
        let y = roles.y.iter().map(|field| match field.read_cell(row) {
            Ok(value) if value.is_nan() || row.layout.missing.contains_code(value) => {
                self.missing_cell_count += usize::from(!row.get_text(field.column).is_empty());
                f64::NAN
            }
            result => result.map_err(|error| errors.push(error)).unwrap_or(f64::NAN),
        });
        (x, y.collect())
    }

    /// Answers every waiting row.
    fn restart_groups(&mut self) {
        for index in 0..self.groups.len() {
            let mut answers = Vec::new();
            self.groups[index].series.restart_filters(&self.new_filters, &mut answers);
            self.write_answers(index, answers);
        }
    }

    fn write_answers(&mut self, group_index: usize, answers: Vec<Vec<Reading>>) {
        let Group { waiting, gap_lengths, .. } = &mut self.groups[group_index];
        for (cells, readings) in waiting.drain(..answers.len()).zip(answers) {
            cells.iter().for_each(|cell| self.sheet.write_cell(cell));
            for (y_index, Reading { y, fitted, score, outlier, .. }) in readings.into_iter().enumerate() {
                let is_outlier = outlier || self.format.roles.rules[y_index].is_out_of_range(y);
                self.outlier_counts[y_index] += usize::from(is_outlier);
                let gap_length = &mut gap_lengths[y_index];
                *gap_length = if is_outlier || y.is_nan() { gap_length.saturating_add(1) } else { 0 };
                self.sheet.write_number(fitted);
                self.sheet.write_number(y - fitted);
                self.sheet.write_boolean(is_outlier);
                for extra in &self.args.output.add {
                    self.sheet.write_number(match (extra, *gap_length) {
                        (ExtraColumn::Score, _) => score,
                        (_, 0) => y,
                        (_, ..=MAX_IMPUTED_ROW_COUNT) => fitted,
                        _ => f64::NAN,
                    });
                }
            }
            self.sheet.end_row();
        }
    }

    fn format_summary(&self) -> String {
        let mut summary = self.input_summary.format_lines("input", self.missing_cell_count);
        let row_count: u64 = self.groups.iter().map(|group| group.row_count).sum();
        let x_name = self.format.roles.x.first().map_or("row", |x| &x.name);
        for (y, outlier_count) in self.format.roles.y.iter().zip(&self.outlier_counts) {
            summary += &format!(
                "rows {row_count}, not read {}, {:?} against {x_name:?}, outliers {outlier_count}\n",
                self.invalid_row_count, y.name
            );
        }
        summary
    }
}
