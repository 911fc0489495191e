//! The typed errors.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The argument that an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// The predictors.
    X,
    /// The response.
    Y,
    /// The row weights.
    Weights,
    /// The points at which a model is evaluated.
    Queries,
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X => "x",
            Self::Y => "y",
            Self::Weights => "weights",
            Self::Queries => "queries",
        })
    }
}

/// Why a fit or a prediction failed. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// A value is infinite.
    #[error("{argument} has {value} at row {row}, column {column}; use NaN for a missing value")]
    Infinite { argument: Argument, row: usize, column: usize, value: f64 },
    /// Every row is missing or masked, or there are none.
    #[error("no usable rows: of the {rows} given, none is free of NaN and has a positive weight")]
    NoRows { rows: usize },
    /// Every reading is outside [`Screening::valid_range`](crate::Screening::valid_range).
    #[error("none of the {rows} readings is within the valid range, {low} to {high}")]
    NoValidRows { rows: usize, low: f64, high: f64 },
    /// An argument does not have one entry for each row of x.
    #[error("x has {expected} rows but {argument} has {found}")]
    LengthMismatch { argument: Argument, expected: usize, found: usize },
    /// The rows differ in length.
    #[error("row {row} of {argument} has {found} columns but row 0 has {expected}")]
    Ragged { argument: Argument, row: usize, expected: usize, found: usize },
    /// There are no columns, or more than [`MAX_COLUMNS`](crate::MAX_COLUMNS).
    #[error("{argument} has {found} columns; it must have 1 to {limit}")]
    ColumnCount { argument: Argument, found: usize, limit: usize },
    /// There are more rows than [`MAX_ROWS`](crate::MAX_ROWS).
    #[error("{argument} has {found} rows; the limit is {limit}")]
    TooManyRows { argument: Argument, found: usize, limit: usize },
    /// There are more columns than [`MAX_QUADRATIC_COLUMNS`](crate::MAX_QUADRATIC_COLUMNS).
    #[error("x has {found} columns; a quadratic fit takes at most {limit}")]
    TooWideForQuadratic { found: usize, limit: usize },
    /// The queries have another number of columns than the model's x.
    #[error("the queries have {found} columns but the model has {expected}")]
    QueryWidth { expected: usize, found: usize },
    /// A blur is zero, negative, infinite or NaN.
    #[error("the blur for column {column} is {value}; it must be positive and finite")]
    InvalidBlur { column: usize, value: f64 },
    /// The weight that a [`Column::Category`](crate::Column::Category) gives other labels is out of range.
    #[error("column {column} is a category, so its blur is a weight from 0 to 1, not {value}")]
    InvalidCategoryWeight { column: usize, value: f64 },
    /// The length of a [`Column::Periodic`](crate::Column::Periodic) is zero, negative, infinite or NaN.
    #[error("the period of column {column} is {value}; it must be positive and finite")]
    InvalidPeriod { column: usize, value: f64 },
    /// One of the [`Seasonality::Periods`](crate::Seasonality::Periods) is zero, negative, infinite or NaN.
    #[error("the seasonal period at index {index} is {value}; it must be positive and finite")]
    InvalidSeasonalPeriod { index: usize, value: f64 },
    /// The list of kinds of column is not as long as x is wide.
    #[error("{found} kinds of column were given for {expected} columns")]
    KindCount { expected: usize, found: usize },
    /// The list of blurs is not as long as x is wide.
    #[error("{found} blurs were given for {expected} columns")]
    BlurCount { expected: usize, found: usize },
    /// A row weight is negative or infinite.
    #[error("the weight at row {row} is {value}; it must be finite and not negative")]
    InvalidWeight { row: usize, value: f64 },
    /// A setting is out of its range.
    #[error("`{setting}` must be {allowed}, got {value}")]
    InvalidSetting { setting: &'static str, value: f64, allowed: &'static str },
    /// A word is not the name of any of a setting's choices.
    #[error("`{setting}` must be one of {}, got {name:?}", known.join(", "))]
    UnknownName { setting: &'static str, name: String, known: &'static [&'static str] },
    /// A window holds no row, under [`EmptyWindow::Error`](crate::EmptyWindow::Error).
    #[error("no row lies in the window of query {row}, at {point:?}")]
    EmptyWindow { row: usize, point: Vec<f64> },
    /// A [`Live`](crate::Live) filter was given an x less than an earlier one.
    #[error("x is {value} at row {row}, after {previous}; it must not decrease")]
    DecreasingX { row: usize, value: f64, previous: f64 },
    /// The progress callback asked to stop.
    #[error("the work was cancelled")]
    Cancelled,
}

/// Refuses a setting unless it is `valid`.
pub(crate) fn require_setting(
    valid: bool,
    setting: &'static str,
    value: f64,
    allowed: &'static str,
) -> Result<()> {
    valid.ok_or(Error::InvalidSetting { setting, value, allowed })
}
