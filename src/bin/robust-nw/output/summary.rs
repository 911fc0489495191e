//! The summary on standard error.

use std::collections::BTreeMap;
use std::io::{self, Write};

use encoding_rs::UTF_8;
use robust_nw::{Column as ColumnKind, Error, Flag, Noise, RobustNw};

use crate::data::{Column, Data};
use crate::fit::GroupFit;
use crate::input::layout::LineClass;
use crate::input::numbers::format_rounded;
use crate::input::quote_text;
use crate::input::scale::Scale;
use crate::input::table::Table;
use crate::input::text::Charset;

/// A warning needs both this fraction and this number of outliers to be exceeded.
const WARNING_OUTLIER_FRACTION: f64 = 0.05;
const WARNING_OUTLIER_COUNT: usize = 3;
/// x is a clock if it has this many forward steps for each backward one.
const MIN_FORWARD_STEP_RATIO: usize = 10;

/// Ignores errors: a closed standard error must not cost any output.
pub fn print_message(message: &str) {
    let _ = io::stderr().write_all(message.as_bytes());
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The count of each class of line but data, and its first line.
pub struct InputSummary {
    charset: Charset,
    classes: BTreeMap<LineClass, (usize, String)>,
}

impl InputSummary {
    pub fn new(charset: Charset) -> Self {
        Self { charset, classes: BTreeMap::new() }
    }

    pub fn from_table(table: &Table) -> Self {
        let mut summary = Self::new(table.layout.header.charset);
        table
            .other_lines
            .iter()
            .for_each(|line| summary.count_line(line.class, line.line_number, line.bytes));
        summary
    }

    pub fn count_line(&mut self, class: LineClass, line_number: usize, bytes: &[u8]) {
        let encoding = self.charset.get_cell_encoding();
        let describe_line = || {
            (0, format!("line {line_number}: {}", quote_text(&encoding.decode_without_bom_handling(bytes).0)))
        };
        self.classes.entry(class).or_insert_with(describe_line).0 += 1;
    }

    pub fn format_lines(&self, prefix: &str, missing_cell_count: usize) -> String {
        let mut notes = Vec::new();
        if self.charset.encoding != UTF_8 {
            notes.push(format!("read as {}", self.charset.encoding.name()));
        }
        for (class, (count, first)) in &self.classes {
            let noun = format!("{class:?} line").to_lowercase();
            notes.push(format!(
                "{}, {} {first}",
                format_count(*count, &noun),
                if *count == 1 { "at" } else { "from" }
            ));
        }
        if missing_cell_count > 0 {
            notes.push(format!("{} taken as missing", format_count(missing_cell_count, "cell")));
        }
        notes.iter().map(|note| format!("{prefix}: {note}\n")).collect()
    }
}

/// The cells in use that are missing but not empty.
pub fn count_missing_cells(data: &Data) -> usize {
    let count_in_column = |Column { field, values }: &Column| {
        (0..values.len())
            .filter(|&row| values[row].is_nan() && !data.table.get_row(row).get_text(field.column).is_empty())
            .count()
    };
    data.x.iter().chain(&data.y).chain(&data.weights).map(count_in_column).sum()
}

/// The lines about one group's fits.
pub fn format_group(data: &Data, fits: &[GroupFit]) -> String {
    let mut text = format_clock_warning(data, fits[0].group).unwrap_or_default();
    for fit in fits {
        let (prefix, row_count) = (fit.format_prefix(data), data.groups.get_rows(fit.group).len());
        text += &match &fit.model {
            Ok(model) => format_model(data, fit, model),
            Err(Error::NoRows { .. }) => format!("{prefix}rows {row_count}, none usable\n"),
            Err(error) => format!("warning: {prefix}{error}\n"),
        };
    }
    text
}

fn format_model(data: &Data, fit: &GroupFit, model: &RobustNw) -> String {
    let (mut text, prefix) = (String::new(), fit.format_prefix(data));
    let (row_count, missing_count, outlier_count) =
        (model.row_count(), model.missing().len(), model.outliers().len());
    let outlier_fraction = outlier_count as f64 / (row_count - missing_count) as f64;
    if outlier_count > WARNING_OUTLIER_COUNT && outlier_fraction > WARNING_OUTLIER_FRACTION {
        let percent = 100.0 * outlier_fraction;
        text += &format!(
            "warning: {prefix}a large fraction of the rows is flagged, {percent:.0}%; check with --plot that they are faults\n"
        );
    }
    if let Some(findings) = format_findings(data, model) {
        text += &format!("{prefix}{findings}\n");
    }
    if data.x.len() > 1 {
        text += &format!("{prefix}{}\n", format_importances(data, model));
    }
    let [sigma, error, spread] =
        [model.sigma(), model.cross_validated_error(), model.spread()].map(|value| format_rounded(value, 4));
    let noise = match model.noise() {
        Noise::Correlated => format!("correlated noise ({:.2})", model.correlation()),
        _ => "independent noise".to_owned(),
    };
    let x_names: Vec<String> = data.x.iter().map(|x| quote_text(&x.field.name)).collect();
    text + &format!(
        "{prefix}rows {row_count}, missing {missing_count}, blur {}, degree {}, {} against {}, σ {sigma}, {noise}, \
         cross-validated error {error} beside a spread of {spread}, outliers {outlier_count}\n",
        format_blur(data, model),
        model.degree(),
        quote_text(&data.y[fit.y_index].field.name),
        x_names.join(" × "),
    )
}

/// The count of each flag that drops or marks rows, and the seasonal periods. `None` if there are neither.
fn format_findings(data: &Data, model: &RobustNw) -> Option<String> {
    let mut counts = [0; Flag::ALL.len()];
    model.get_flags().iter().for_each(|&flag| counts[flag as usize] += 1);
    let format_counts = |is_listed: fn(Flag) -> bool| {
        let listed = Flag::ALL.into_iter().zip(counts).filter(|&(flag, count)| count > 0 && is_listed(flag));
        listed.map(|(flag, count)| format!("{flag} {count}")).collect::<Vec<_>>()
    };
    let periods =
        model.get_seasonal_periods().iter().map(|&period| data.x[0].field.scale.format_distance(period));
    let lists = [
        ("dropped", format_counts(Flag::is_dropped)),
        ("kept but marked", format_counts(Flag::is_marked)),
        ("seasonal period", periods.collect()),
    ];
    let parts = lists.into_iter().filter(|(_, list)| !list.is_empty());
    parts
        .map(|(title, list)| format!("{title}: {}", list.join(", ")))
        .reduce(|text, part| text + "; " + &part)
}

/// In each column's units.
pub fn format_blur(data: &Data, model: &RobustNw) -> String {
    let dropped = model.dropped_columns();
    let format_column = |(column, &blur): (usize, &f64)| match data.x[column].field.scale {
        _ if dropped.contains(&column) => "∞".to_owned(),
        Scale::Label => format!("{} (the weight of other labels)", format_rounded(blur, 3)),
        scale => scale.format_distance(blur),
    };
    model.blur().iter().enumerate().map(format_column).collect::<Vec<_>>().join(" × ")
}

fn format_importances(data: &Data, model: &RobustNw) -> String {
    let dropped = model.dropped_columns();
    let format_column = |(column, importance): (usize, f64)| match quote_text(&data.x[column].field.name) {
        name if dropped.contains(&column) => format!("{name} dropped out"),
        name => format!("{name} +{:.0}%", 100.0 * importance),
    };
    let columns: Vec<String> = model.importances().into_iter().enumerate().map(format_column).collect();
    format!("the error without each column: {}", columns.join(", "))
}

/// A warning if x mostly increases but steps back, as when daylight saving ends.
fn format_clock_warning(data: &Data, group: usize) -> Option<String> {
    let is_clock = |&column: &usize| {
        data.roles.kinds[column] == ColumnKind::Continuous && data.x.len() == 1
            || matches!(data.x[column].field.scale, Scale::Date(_))
                && data.iter_numeric_x().count() == data.x.len()
                && !data.x[column].field.is_on_local_clock()
    };
    let x = &data.x[(0..data.x.len()).find(is_clock)?];
    let rows = data.groups.get_rows(group).iter().copied().filter(|&row| !x.values[row].is_nan());
    let steps = rows.clone().zip(rows.skip(1));
    let mut backward_steps = steps.clone().filter(|&(before, after)| x.values[after] < x.values[before]);
    let (before, after) = backward_steps.next()?;
    let backward_count = 1 + backward_steps.count();
    let forward_count = steps.filter(|&(before, after)| x.values[after] > x.values[before]).count();
    (backward_count * MIN_FORWARD_STEP_RATIO <= forward_count || backward_count == 1 && forward_count > 1)
        .then(|| {
            let prefix: String = data.iter_group_names(group).map(|name| quote_text(&name) + ": ").collect();
            format!(
                "warning: {prefix}the clock runs backwards {}, by {}, at {}\n",
                if backward_count == 1 {
                    "once".to_owned()
                } else {
                    format!("{backward_count} times, first")
                },
                x.field.scale.format_distance(x.values[before] - x.values[after]),
                data.table.get_row(after).describe_cell(x.field.clock_column.unwrap_or(x.field.column)),
            )
        })
}
