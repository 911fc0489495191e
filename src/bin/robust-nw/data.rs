//! The columns in use as numbers, and their groups of rows.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use ndarray::Array2;
use robust_nw::Column as ColumnKind;

use crate::clock::FoldResolver;
use crate::input::field::Field;
use crate::input::scale::Scale;
use crate::input::table::Table;
use crate::roles::Roles;

pub struct Column {
    pub field: Field,
    /// NaN where missing.
    pub values: Vec<f64>,
}

impl Column {
    /// Reads a column of readings or weights.
    fn read_values(field: &Field, table: &Table) -> Result<Self> {
        let mut values = field.read_column(table)?;
        values
            .iter_mut()
            .filter(|value| table.layout.missing.contains_code(**value))
            .for_each(|value| *value = f64::NAN);
        Ok(Self { field: field.clone(), values })
    }

    /// Reads a column of x. `series_columns` identify the rows that form one sequence in time.
    pub fn read_x(field: &Field, table: &Table, series_columns: &[usize]) -> Result<Self> {
        let mut column = Self { field: field.clone(), values: field.read_column(table)? };
        match field.scale {
            Scale::Number => column.remove_codes(table),
            Scale::Date(_) => column.resolve_folds(table, series_columns),
            _ => {}
        }
        Ok(column)
    }

    /// A counter passes through every number, so a code that lies between its neighbours is kept.
    fn remove_codes(&mut self, table: &Table) {
        let is_in_sequence = |values: &[f64], row: usize| match [row.wrapping_sub(1), row + 1]
            .map(|index| values.get(index))
        {
            [Some(&before), Some(&after)] => before < values[row] && values[row] < after,
            _ => values.is_sorted_by(|a, b| a < b) && values[row] >= 0.0,
        };
        for row in 0..self.values.len() {
            if table.layout.missing.contains_code(self.values[row]) && !is_in_sequence(&self.values, row) {
                self.values[row] = f64::NAN;
            }
        }
    }

    fn resolve_folds(&mut self, table: &Table, series_columns: &[usize]) {
        let folds: Vec<f64> = table.iter_rows().map(|row| self.field.get_fold_seconds(row)).collect();
        if folds.iter().all(|&seconds| seconds == 0.0) {
            return;
        }
        let groups = Groups::new(table, series_columns);
        for group in 0..groups.len() {
            let mut rows = groups.get_rows(group).to_vec();
            rows.retain(|&row| !self.values[row].is_nan());
            if rows
                .first()
                .zip(rows.last())
                .is_some_and(|(&first, &last)| self.values[first] > self.values[last] + folds[last])
            {
                rows.reverse();
            }
            let mut resolver = FoldResolver::default();
            rows.into_iter()
                .for_each(|row| self.values[row] = resolver.resolve_time(self.values[row], folds[row]));
        }
    }

    pub fn gather_values(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.values[row]).collect()
    }

    /// The minimum and maximum over these rows.
    pub fn find_extent(&self, rows: &[usize]) -> [f64; 2] {
        let values = rows.iter().map(|&row| self.values[row]);
        values.fold([f64::NAN; 2], |[min, max], value| [min.min(value), max.max(value)])
    }
}

/// One point for each of these rows.
pub fn gather_points(x: &[Column], rows: &[usize]) -> Array2<f64> {
    Array2::from_shape_fn((rows.len(), x.len()), |(index, column)| x[column].values[rows[index]])
}

/// The rows of each combination of cells in some columns, in order of first appearance.
pub struct Groups {
    rows: Vec<usize>,
    /// The start of each group in `rows`, and then the end.
    offsets: Vec<usize>,
}

impl Groups {
    pub fn new(table: &Table, columns: &[usize]) -> Self {
        let mut row_groups = vec![0; table.get_row_count()];
        for &column in columns {
            let mut indices = HashMap::new();
            for (group, row) in row_groups.iter_mut().zip(table.iter_rows()) {
                let next_index = indices.len();
                *group = *indices.entry((*group, row.get_text(column))).or_insert(next_index);
            }
        }
        let mut rows: Vec<usize> = (0..row_groups.len()).collect();
        rows.sort_by_key(|&row| row_groups[row]);
        let is_boundary = |&index: &usize| {
            index == 0 || index == rows.len() || row_groups[rows[index]] != row_groups[rows[index - 1]]
        };
        Self { offsets: (0..=rows.len()).filter(is_boundary).collect(), rows }
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn get_rows(&self, group: usize) -> &[usize] {
        &self.rows[self.offsets[group]..self.offsets[group + 1]]
    }
}

pub struct Data {
    pub table: Table,
    pub roles: Roles,
    pub x: Vec<Column>,
    pub y: Vec<Column>,
    pub weights: Option<Column>,
    pub groups: Groups,
}

impl Data {
    pub fn read(table: Table, roles: Roles) -> Result<Self> {
        ensure!(table.get_row_count() > 0, "the input has a header but no rows");
        let groups = Groups::new(&table, &roles.group_columns);
        let labels = roles.x.iter().filter(|field| field.scale == Scale::Label).map(|field| field.column);
        let series_columns: Vec<usize> = roles.group_columns.iter().copied().chain(labels).collect();
        let mut x: Vec<Column> = roles
            .x
            .iter()
            .map(|field| Column::read_x(field, &table, &series_columns))
            .collect::<Result<_>>()?;
        if x.is_empty() {
            // Rows are numbered within each group, so that other groups' rows leave no gaps.
            let mut values = vec![0.0; table.get_row_count()];
            for group in 0..groups.len() {
                groups
                    .get_rows(group)
                    .iter()
                    .zip(1..)
                    .for_each(|(&row, number)| values[row] = f64::from(number));
            }
            x.push(Column { field: Field::new("row", 0), values });
        }
        let y = roles.y.iter().map(|field| Column::read_values(field, &table)).collect::<Result<_>>()?;
        let weights = roles.weights.as_ref().map(|field| Column::read_values(field, &table)).transpose()?;
        if let Some(Column { field, values }) = &weights
            && let Some(row) = values.iter().position(|&weight| weight < 0.0)
        {
            bail!("{} is a negative weight", table.get_row(row).describe_cell(field.column));
        }
        Ok(Self { table, roles, x, y, weights, groups })
    }

    /// The group's cells in the `--by` columns, as in the input.
    pub fn iter_group_cells(&self, group: usize) -> impl Iterator<Item = &[u8]> {
        let row = self.table.get_row(self.groups.get_rows(group)[0]);
        self.roles.group_columns.iter().map(move |&column| row.cells[column])
    }

    pub fn iter_group_names(&self, group: usize) -> impl Iterator<Item = Cow<'_, str>> {
        self.iter_group_cells(group).map(|cell| self.table.layout.header.charset.decode_cell(cell))
    }

    /// The indices of the x columns that are not categories.
    pub fn iter_numeric_x(&self) -> impl Iterator<Item = usize> {
        (0..self.x.len()).filter(|&column| self.roles.kinds[column] != ColumnKind::Category)
    }
}
