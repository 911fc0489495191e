//! Goodness of fit, and the importance of each column.

use std::fmt;

use super::{NadarayaWatson, Noise};
use crate::data::kinds::Column;
use crate::{blur, stats};

impl NadarayaWatson {
    /// The root mean squared error in predicting a row from the others. Unless it is well under
    /// y's standard deviation, which the model's summary gives beside it, the fit explains nothing.
    pub fn cross_validated_error(&self) -> f64 {
        match &self.search {
            // The search allows for correlated noise, and in several columns has done the same work.
            Some(search)
                if self.get_correlation().is_some()
                    || self.in_use.column_count > 1 && self.smoother.is_fixed() =>
            {
                search.best.score
            }
            _ => blur::cross_validate(&self.in_use, &self.smoother, [self.smoother.blur.clone()])[0],
        }
    }

    /// The standard deviation of y over the rows in use, weighted if they are.
    pub fn spread(&self) -> f64 {
        let (weights, y) = (self.in_use.collect_weights(), &self.in_use.y);
        let total: f64 = weights.iter().sum();
        let mean: f64 = weights.iter().zip(y.iter()).map(|(weight, y)| weight / total * y).sum();
        2.0 * stats::compute_rms(&weights, &y.iter().map(|y| 0.5 * y - 0.5 * mean).collect::<Vec<_>>())
    }

    /// The columns that have no effect on the curve, ascending. With a chosen blur, these are the
    /// constant ones, and those of several that explain nothing.
    pub fn dropped_columns(&self) -> Vec<usize> {
        let blur = self.scale_blurs(&[1.0]);
        (0..blur.len())
            .filter(|&column| blur[column] == self.columns.kinds.get_kind(column).get_dropped_blur())
            .collect()
    }

    /// How much each column matters: the fraction by which the cross-validated error rises without it,
    /// while the other blurs stay as they are. 0 for a column that has dropped out.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let x: Vec<[i32; 2]> = (0..400).map(|row| [row, row * 37 % 101]).collect();
    /// let y: Vec<f64> = (0..400).map(|row| (f64::from(row) / 50.0).sin()).collect();
    /// let model = RobustNw::try_fit(&x, &y)?;
    /// assert!(model.importances()[0] > 1.0);
    /// assert_eq!(model.dropped_columns(), [1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn importances(&self) -> Vec<f64> {
        let (rows, blur) = (&self.in_use, &self.smoother.blur);
        let drop_column = |column: usize| {
            let mut blur = blur.clone();
            blur[column] = rows.kinds.get_kind(column).get_dropped_blur();
            blur
        };
        let blurs = std::iter::once(blur.clone()).chain((0..rows.column_count).map(drop_column));
        let errors = blur::cross_validate(rows, &self.smoother, blurs);
        let rises = errors[1..].iter().map(|error| (error / errors[0] - 1.0).max(0.0));
        self.columns.expand_values(rises.collect(), |_| 0.0)
    }

    fn write_columns(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dropped = self.dropped_columns();
        for (column, ((kind, &blur), rise)) in
            self.columns().into_iter().zip(self.blur()).zip(self.importances()).enumerate()
        {
            let (blur, rise) = (format_rounded(blur), 100.0 * rise);
            match kind {
                _ if dropped.contains(&column) => writeln!(f, "column {column}: dropped out")?,
                Column::Category => {
                    writeln!(f, "column {column}: other labels weigh {blur}; error +{rise:.0}% without it")?
                }
                _ => writeln!(f, "column {column}: blur {blur}; error +{rise:.0}% without it")?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for NadarayaWatson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (missing, in_use) = (self.missing().len(), self.in_use.len());
        writeln!(f, "rows: {} ({missing} missing, {in_use} in use)", self.sample.len)?;
        write!(f, "fit: {:?} kernel, {:?} degree", self.kernel(), self.degree())?;
        if self.sample.rows.is_series() {
            writeln!(f, ", blur {}", format_rounded(self.blur()[0]))?;
        } else {
            writeln!(f)?;
            self.write_columns(f)?;
        }
        match self.noise() {
            Noise::Correlated => writeln!(f, "noise: correlated, {:.2} from row to row", self.correlation())?,
            _ => writeln!(f, "noise: independent")?,
        }
        let [sigma, error, spread] =
            [self.sigma(), self.cross_validated_error(), self.spread()].map(format_rounded);
        write!(f, "σ: {sigma}; cross-validated error: {error}, beside a spread in y of {spread}")
    }
}

impl fmt::Debug for NadarayaWatson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NadarayaWatson")
            .field("rows", &self.sample.len)
            .field("kernel", &self.kernel())
            .field("degree", &self.degree())
            .field("blur", &self.blur())
            .finish_non_exhaustive()
    }
}

/// Four significant digits.
fn format_rounded(value: f64) -> String {
    format!("{:?}", format!("{value:.3e}").parse().unwrap_or(value))
}
