//! The kinds of column.

use std::sync::Arc;

use crate::error::{Error, Result};

/// The blur of a column that has dropped out. It is so wide that every row weighs the same, and no
/// slope can be measured across it.
const DROPPED_BLUR: f64 = 1e307;

/// The kind of a column of x. See [`Builder::columns`](crate::Builder::columns).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Column {
    /// A number on a line.
    #[default]
    Continuous,
    /// A position on a circle of this length, such as 24 for an hour or 360 for a bearing. Values are taken
    /// modulo the length, and distance is measured along the shorter arc.
    Periodic(f64),
    /// A label. Rows with the query's label have weight 1, and the others a weight from 0 to 1, which
    /// replaces the column's blur. Polynomials have no terms in it, so its slope is 0.
    ///
    /// A label that no row has differs from all of them alike, and so gets the fit of all groups together.
    Category,
}

impl Column {
    /// The blur at which the column has no effect.
    pub(crate) fn get_dropped_blur(self) -> f64 {
        if self == Self::Category { 1.0 } else { DROPPED_BLUR }
    }

    pub(crate) fn validate_period(self, column: usize) -> Result<()> {
        match self {
            Self::Periodic(value) if !(value.is_finite() && value > 0.0) => {
                Err(Error::InvalidPeriod { column, value })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_blur(self, column: usize, value: f64) -> Result<()> {
        match self {
            Self::Category if (0.0..=1.0).contains(&value) => Ok(()),
            Self::Category => Err(Error::InvalidCategoryWeight { column, value }),
            _ if value.is_finite() && value > 0.0 => Ok(()),
            _ => Err(Error::InvalidBlur { column, value }),
        }
    }
}

/// The kind of every column. Cloning shares them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kinds(Option<Arc<[Column]>>);

impl FromIterator<Column> for Kinds {
    fn from_iter<I: IntoIterator<Item = Column>>(kinds: I) -> Self {
        let kinds: Vec<Column> = kinds.into_iter().collect();
        Self(kinds.iter().any(|&kind| kind != Column::Continuous).then(|| kinds.into()))
    }
}

impl Kinds {
    #[inline]
    pub fn get_kind(&self, column: usize) -> Column {
        self.0.as_ref().map_or(Column::Continuous, |kinds| kinds[column])
    }

    #[inline]
    pub fn are_continuous(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_category(&self, column: usize) -> bool {
        self.get_kind(column) == Column::Category
    }

    pub fn count_categories(&self) -> usize {
        self.0.as_ref().map_or(0, |kinds| kinds.iter().filter(|&&kind| kind == Column::Category).count())
    }

    /// The blurs of windows `factor` times as wide. Categories keep their weights, and dropped columns stay out.
    pub fn scale_blurs(&self, blur: &[f64], factor: f64) -> Vec<f64> {
        let scaled = |(column, &blur): (usize, &f64)| {
            if self.is_category(column) || blur == DROPPED_BLUR {
                blur
            } else {
                (blur * factor).min(f64::MAX)
            }
        };
        blur.iter().enumerate().map(scaled).collect()
    }
}
