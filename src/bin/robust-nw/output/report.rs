//! The columns that are added to the output table, and their values.

use anyhow::{Result, anyhow};
use ndarray::Array2;
use robust_nw::{Error, Flag, RobustNw};

use super::queries::{self, Queries};
use crate::args::{Args, ExtraColumn};
use crate::data::{self, Column, Data};
use crate::fit::GroupFit;
use crate::input::scale::Scale;
use crate::input::table::Table;

/// A column that is added for each y.
#[derive(Clone, Copy, PartialEq)]
pub enum AddedColumn {
    Fitted,
    Residual,
    Outlier,
    Score,
    Cleaned,
    Flag,
    Expected,
    MinAccepted,
    MaxAccepted,
    Lower,
    Upper,
    /// Along the x with this index.
    Slope(usize),
}

/// One group's part of the output.
pub struct GroupColumns {
    /// The added columns of each y in turn. Those of `outlier` and `flag` hold indices into [`Flag::ALL`].
    pub columns: Vec<Vec<f64>>,
    /// Empty unless the queries are a grid.
    pub grid: Array2<f64>,
}

pub struct Report<'a> {
    pub data: &'a Data,
    pub queries: Queries,
    pub added: Vec<AddedColumn>,
    level: f64,
}

impl<'a> Report<'a> {
    pub fn new(data: &'a Data, queries: Queries, args: &Args) -> Self {
        let mut added = match queries {
            Queries::InputRows => vec![AddedColumn::Fitted, AddedColumn::Residual, AddedColumn::Outlier],
            _ => vec![AddedColumn::Fitted, AddedColumn::Lower, AddedColumn::Upper],
        };
        let extras = args.output.add.iter().flat_map(|extra| match extra {
            ExtraColumn::Score => vec![AddedColumn::Score],
            ExtraColumn::Cleaned => vec![AddedColumn::Cleaned],
            ExtraColumn::Flag => vec![AddedColumn::Flag],
            ExtraColumn::Expected => vec![AddedColumn::Expected],
            ExtraColumn::MinAccepted => vec![AddedColumn::MinAccepted],
            ExtraColumn::MaxAccepted => vec![AddedColumn::MaxAccepted],
            ExtraColumn::Lower => vec![AddedColumn::Lower],
            ExtraColumn::Upper => vec![AddedColumn::Upper],
            ExtraColumn::Slope => data.iter_numeric_x().map(AddedColumn::Slope).collect(),
        });
        for column in extras {
            if !added.contains(&column) {
                added.push(column);
            }
        }
        Self { data, queries, added, level: args.output.level }
    }

    /// The maximum number of rows of one group's grid; 0 without a grid.
    pub fn get_grid_row_count(&self) -> usize {
        if let Queries::Grid { max_row_count, .. } = self.queries { max_row_count } else { 0 }
    }

    /// The table that gets the added columns, its x, and a group's rows in it. `None` for a grid.
    pub fn get_query_rows(&self, group: usize) -> Option<(&Table, &[Column], &[usize])> {
        match &self.queries {
            Queries::InputRows => Some((&self.data.table, &self.data.x, self.data.groups.get_rows(group))),
            Queries::File(file) => Some((&file.table, &file.x, &file.group_rows[group])),
            Queries::Grid { .. } => None,
        }
    }

    pub fn iter_added_names(&self) -> impl Iterator<Item = String> {
        let format_name = move |y_index: usize, added: AddedColumn| {
            let name = match added {
                AddedColumn::Fitted => "fitted",
                AddedColumn::Residual => "residual",
                AddedColumn::Outlier => "outlier",
                AddedColumn::Score => "score",
                AddedColumn::Cleaned => "cleaned",
                AddedColumn::Flag => "flag",
                AddedColumn::Expected => "expected",
                AddedColumn::MinAccepted => "min_accepted",
                AddedColumn::MaxAccepted => "max_accepted",
                AddedColumn::Lower => "lower",
                AddedColumn::Upper => "upper",
                AddedColumn::Slope(_) if self.data.iter_numeric_x().count() == 1 => "slope",
                AddedColumn::Slope(x_index) => &format!("slope_{}", self.data.x[x_index].field.name),
            };
            self.data.roles.format_added_name(y_index, name)
        };
        (0..self.data.y.len())
            .flat_map(move |y_index| self.added.iter().map(move |&added| format_name(y_index, added)))
    }

    pub fn evaluate_group(&self, fits: &[GroupFit]) -> Result<GroupColumns> {
        let (group, query_rows) = (fits[0].group, self.get_query_rows(fits[0].group));
        let points = match (&self.queries, query_rows) {
            (_, Some((_, x, rows))) => data::gather_points(x, rows),
            (&Queries::Grid { size, .. }, _) if fits.iter().any(|fit| fit.model.is_ok()) => {
                queries::create_grid(self.data, group, size)
            }
            _ => Array2::zeros((0, self.data.x.len())),
        };
        let locate_error = |error: Error| match (error, query_rows) {
            (Error::EmptyWindow { row, .. }, Some((table, x, rows))) => anyhow!(
                "{} has no row in its window",
                table.get_row(rows[row]).describe_cell(x[0].field.column)
            ),
            (error, _) => error.into(),
        };
        let mut columns = Vec::new();
        for fit in fits {
            match &fit.model {
                Ok(model) => columns.extend(self.evaluate_model(fit, model, &points).map_err(locate_error)?),
                Err(_) => columns.extend(self.added.iter().map(|added| match added {
                    AddedColumn::Outlier | AddedColumn::Flag => {
                        self.flag_unfitted_rows(fit).map(encode_flag).collect()
                    }
                    _ => vec![f64::NAN; points.nrows()],
                })),
            }
        }
        Ok(GroupColumns { columns, grid: if query_rows.is_some() { Array2::zeros((0, 0)) } else { points } })
    }

    fn evaluate_model(
        &self,
        fit: &GroupFit,
        model: &RobustNw,
        points: &Array2<f64>,
    ) -> robust_nw::Result<Vec<Vec<f64>>> {
        let y = self.data.y[fit.y_index].gather_values(self.data.groups.get_rows(fit.group));
        let fitted = if matches!(self.queries, Queries::InputRows) {
            model.try_fitted()?
        } else {
            model.predict(points)?
        };
        let has_band =
            self.added.iter().any(|added| matches!(added, AddedColumn::Lower | AddedColumn::Upper));
        let band = has_band.then(|| model.confidence_band(points, self.level)).transpose()?;
        let has_slopes = self.added.iter().any(|added| matches!(added, AddedColumn::Slope(_)));
        let slopes = has_slopes.then(|| model.slopes(points)).transpose()?;
        let is_explanation = |added: &AddedColumn| {
            matches!(added, AddedColumn::Expected | AddedColumn::MinAccepted | AddedColumn::MaxAccepted)
        };
        let explanation =
            self.added.iter().any(is_explanation).then(|| model.try_explain_rows()).transpose()?;
        let evaluate_column = |added: &AddedColumn| {
            Ok(match (*added, &band, &slopes, &explanation) {
                (AddedColumn::Residual, ..) => y.iter().zip(&fitted).map(|(y, fitted)| y - fitted).collect(),
                (AddedColumn::Outlier | AddedColumn::Flag, ..) => {
                    model.try_get_flags()?.iter().copied().map(encode_flag).collect()
                }
                (AddedColumn::Score, ..) => model.try_scores()?.to_vec(),
                (AddedColumn::Cleaned, ..) => model.try_get_cleaned_values()?.to_vec(),
                (AddedColumn::Expected, .., Some(explanation)) => explanation.expected.to_vec(),
                (AddedColumn::MinAccepted, .., Some(explanation)) => explanation.min_accepted.to_vec(),
                (AddedColumn::MaxAccepted, .., Some(explanation)) => explanation.max_accepted.to_vec(),
                (AddedColumn::Lower, Some(band), ..) => band.lower.to_vec(),
                (AddedColumn::Upper, Some(band), ..) => band.upper.to_vec(),
                (AddedColumn::Slope(x_index), _, Some(slopes), _) => {
                    let is_log = self.data.x[x_index].field.scale == Scale::Log;
                    let pairs = slopes.column(x_index).into_iter().zip(points.column(x_index));
                    pairs.map(|(&slope, x)| if is_log { slope / x.exp() } else { slope }).collect()
                }
                _ => fitted.to_vec(),
            })
        };
        self.added.iter().map(evaluate_column).collect()
    }

    /// The flags of a group that has no usable row.
    fn flag_unfitted_rows(&self, fit: &GroupFit) -> impl Iterator<Item = Flag> {
        let Data { x, y, weights, roles, groups, .. } = self.data;
        let y_index = fit.y_index;
        groups.get_rows(fit.group).iter().map(move |&row| {
            if roles.rules[y_index].is_out_of_range(y[y_index].values[row]) {
                Flag::OutOfRange
            } else if x.iter().chain([&y[y_index]]).chain(weights).any(|column| column.values[row].is_nan()) {
                Flag::Missing
            } else {
                Flag::Masked
            }
        })
    }
}

fn encode_flag(flag: Flag) -> f64 {
    f64::from(flag as u8)
}
