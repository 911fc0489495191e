//! The points at which the fits are evaluated: the input's rows, a grid, or the rows of another file.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use ndarray::Array2;

use super::summary::InputSummary;
use crate::args::{Args, Length};
use crate::data::{Column, Data, Groups};
use crate::input::detection::Hints;
use crate::input::field::Field;
use crate::input::notation::detect_date_order;
use crate::input::numbers::Decimal;
use crate::input::quote_text;
use crate::input::scale::Scale;
use crate::input::table::Table;
use crate::roles::assign_decimal;

/// For one group.
const MAX_GRID_ROW_COUNT: usize = 10_000_000;

pub enum Queries {
    InputRows,
    Grid { size: Length, max_row_count: usize },
    File(Box<QueryFile>),
}

/// The file of `--at`.
pub struct QueryFile {
    pub table: Table,
    pub x: Vec<Column>,
    pub decimal: Option<Decimal>,
    /// Its rows for each fitted group.
    pub group_rows: Vec<Vec<usize>>,
}

impl Queries {
    pub fn from_grid(size: Length, data: &Data) -> Result<Self> {
        let count_values = |Column { field, values }: &Column| match (field.scale, size) {
            (Scale::Label, _) => Ok(field.label_rows.len()),
            (_, Length::Count(count)) if count >= 2 => Ok(count),
            (_, Length::Count(count)) => bail!("--grid is {count}; it must be at least 2"),
            (Scale::Date(_), Length::Seconds(step)) => {
                let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
                Ok(((max - min) / step + 1.0) as usize)
            }
            (_, Length::Seconds(_)) => {
                bail!("--grid is a time, but {} holds no dates", quote_text(&field.name))
            }
        };
        let max_row_count =
            data.x.iter().try_fold(1, |total, x| anyhow::Ok(count_values(x)?.saturating_mul(total)))?;
        ensure!(
            max_row_count <= MAX_GRID_ROW_COUNT,
            "--grid would make {max_row_count} rows; it must make at most {MAX_GRID_ROW_COUNT} rows"
        );
        Ok(Self::Grid { size, max_row_count })
    }

    /// The file of `--at` must have the x and `--by` columns, under the input's names.
    pub fn get_hints(data: &Data, args: &Args) -> Hints {
        let get_name = |column: usize| data.table.layout.header.names[column].clone();
        let list_names = |has_labels: bool| {
            let fields = data.roles.x.iter().filter(move |field| (field.scale == Scale::Label) == has_labels);
            fields.flat_map(|field| [field.column].into_iter().chain(field.clock_column)).map(get_name)
        };
        let row_name = data.roles.x.is_empty().then(|| data.x[0].field.name.clone());
        Hints {
            header_lines: None,
            value_columns: list_names(false).chain(row_name).collect(),
            label_columns: list_names(true)
                .chain(data.roles.group_columns.iter().copied().map(get_name))
                .collect(),
            ..args.get_hints()
        }
    }

    pub fn from_table(table: Table, data: &Data, args: &Args) -> Result<Self> {
        let mut fields: Vec<Field> =
            data.x.iter().map(|x| relocate_field(&x.field, data, &table, args)).collect::<Result<_>>()?;
        let decimal = assign_decimal(fields.iter_mut(), &table, args)?;
        let find_column =
            |&column: &usize| table.layout.header.find_column(&data.table.layout.header.names[column]);
        let group_columns: Vec<usize> =
            data.roles.group_columns.iter().map(find_column).collect::<Result<_>>()?;
        let x = fields
            .iter()
            .map(|field| Column::read_x(field, &table, &group_columns))
            .collect::<Result<_>>()?;

        // A label matches by text or by bytes, since the two files' encodings are guessed separately.
        let mut fitted_groups: HashMap<Vec<_>, usize> = HashMap::new();
        for charset in [table.layout.header.charset, data.table.layout.header.charset] {
            let decode_key =
                |group: usize| data.iter_group_cells(group).map(|cell| charset.decode_cell(cell)).collect();
            fitted_groups.extend((0..data.groups.len()).map(|group| (decode_key(group), group)));
        }
        let (groups, mut group_rows) =
            (Groups::new(&table, &group_columns), vec![Vec::new(); data.groups.len()]);
        for rows in (0..groups.len()).map(|group| groups.get_rows(group)) {
            let first = table.get_row(rows[0]);
            let key: Vec<_> = group_columns.iter().map(|&column| first.get_text(column)).collect();
            let describe_unknown = || {
                format!(
                    "line {}: the fitted file has no group {}",
                    first.line_number,
                    quote_text(&key.join(", "))
                )
            };
            group_rows[*fitted_groups.get(&key).with_context(describe_unknown)?].extend(rows);
        }
        drop(fitted_groups);
        Ok(Self::File(QueryFile { table, x, decimal, group_rows }.into()))
    }

    /// The summary's lines about the file of `--at`.
    pub fn format_notes(&self) -> String {
        let Self::File(file) = self else { return String::new() };
        let mut notes = InputSummary::from_table(&file.table).format_lines("--at", 0);
        for Column { field, values } in file.x.iter().filter(|x| x.field.scale == Scale::Label) {
            let mut unknown_rows = (0..values.len()).filter(|&row| values[row] < 0.0);
            if let Some(first) = unknown_rows.next() {
                let (cell, row_count) =
                    (file.table.get_row(first).describe_cell(field.column), 1 + unknown_rows.count());
                notes += &format!(
                    "warning: --at: {cell} is a label that no fitted row has; such rows ({row_count}) get the curve of all labels pooled\n"
                );
            }
        }
        notes
    }
}

/// The same field in the file of `--at`.
fn relocate_field(field: &Field, data: &Data, table: &Table, args: &Args) -> Result<Field> {
    let find_column = |column: usize| {
        let name =
            if data.roles.x.is_empty() { &field.name } else { &data.table.layout.header.names[column] };
        table.layout.header.find_column(name)
    };
    let mut relocated = field.clone();
    relocated.column = find_column(field.column)?;
    relocated.clock_column = field.clock_column.map(find_column).transpose()?;
    if matches!(field.scale, Scale::Date(_)) && args.input.date_order.is_none() {
        relocated.date_order = detect_date_order(table, relocated.column, field.date_order, false)?;
    }
    for (index, &row) in field.label_rows.iter().enumerate() {
        let text = table.layout.header.charset.decode_cell(data.table.get_row(row).cells[field.column]);
        relocated.label_indices.entry(text.into_owned()).or_insert(index);
    }
    Ok(relocated)
}

/// Evenly spaced values over the group's range of each x, combined with each of its labels.
pub fn create_grid(data: &Data, group: usize, size: Length) -> Array2<f64> {
    let rows = data.groups.get_rows(group);
    let list_values = |column: &Column| match (column.field.scale, size) {
        (Scale::Label, _) => {
            let mut labels: Vec<f64> =
                column.gather_values(rows).into_iter().filter(|label| !label.is_nan()).collect();
            labels.sort_by_key(|&label| column.field.label_rows[label as usize]);
            labels.dedup();
            labels
        }
        (_, Length::Count(count)) => space_evenly(column.find_extent(rows), count),
        (scale, Length::Seconds(step)) => {
            // The steps fall on round times, such as each quarter of an hour.
            let origin =
                if let Scale::Date(origin) = scale { origin.as_duration().as_secs_f64() } else { 0.0 };
            let [min, max] = column.find_extent(rows);
            let first = min + (-(origin + min)).rem_euclid(step);
            (0..).map(|index| first + f64::from(index) * step).take_while(|&x| x <= max).collect()
        }
    };
    compute_cartesian_product(&data.x.iter().map(list_values).collect::<Vec<_>>())
}

/// `count` evenly spaced values, both ends included.
pub fn space_evenly([min, max]: [f64; 2], count: usize) -> Vec<f64> {
    Vec::from_fn(count, |index| {
        let fraction = index as f64 / (count - 1) as f64;
        if index + 1 == count { max } else { min + (max * fraction - min * fraction) }
    })
}

/// Every combination of the columns' values. The last column varies fastest.
pub fn compute_cartesian_product(values: &[Vec<f64>]) -> Array2<f64> {
    let count_combinations = |values: &[Vec<f64>]| values.iter().map(Vec::len).product::<usize>();
    Array2::from_shape_fn((count_combinations(values), values.len()), |(point, column)| {
        values[column][point / count_combinations(&values[column + 1..]) % values[column].len()]
    })
}
