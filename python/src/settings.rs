//! Keyword arguments as the library's settings.

use std::str::FromStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use robust_nw::{Blur, Column, Degree, RobustNw, Seasonality};

use crate::errors::create_value_error;
use crate::work;

pub fn parse_choice<Choice: FromStr<Err = robust_nw::Error>>(name: &str) -> PyResult<Choice> {
    name.parse().map_err(create_value_error)
}

/// PyO3's own errors would not name the setting, and would report a negative value as an overflow.
pub fn convert_count(setting: &str, value: &Bound<'_, PyAny>) -> PyResult<usize> {
    let message = || format!("`{setting}` must be a non-negative integer, got {value:?}");
    let integer: i64 = value.extract().map_err(|_| PyTypeError::new_err(message()))?;
    usize::try_from(integer).map_err(|_| create_value_error(message()))
}

#[derive(FromPyObject)]
enum WordOr<Value> {
    Word(String),
    Value(Value),
}

#[pyclass(frozen, module = "robust_nw._core")]
pub struct Screening(pub robust_nw::Screening);

#[pymethods]
impl Screening {
    #[new]
    #[pyo3(signature = (*, screening="default", threshold=None, direction="both", noise_floor=0.0, valid_range=None, longest_burst=None, factor=None, passes=None))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        screening: &str,
        threshold: Option<f64>,
        direction: &str,
        noise_floor: f64,
        valid_range: Option<[Option<f64>; 2]>,
        longest_burst: Option<&Bound<'_, PyAny>>,
        factor: Option<f64>,
        passes: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        use robust_nw::Screening;
        let mut rules = match screening {
            "default" => Screening::default(),
            "paper" => Screening::PAPER,
            "off" => Screening::OFF,
            _ => {
                return Err(create_value_error(format!(
                    "`screening` must be one of default, paper, off, got {screening:?}"
                )));
            }
        };
        if let Some([low, high]) = valid_range {
            rules = rules.valid_range(low.unwrap_or(f64::NEG_INFINITY)..=high.unwrap_or(f64::INFINITY));
        }
        if let Some(rows) = longest_burst {
            rules = rules.longest_burst(convert_count("longest_burst", rows)?);
        }
        if let Some(passes) = passes {
            rules = rules.passes(convert_count("passes", passes)?);
        }
        let rules = threshold.into_iter().fold(rules, Screening::threshold);
        let rules = factor.into_iter().fold(rules, Screening::factor);
        Ok(Self(rules.direction(parse_choice(direction)?).noise_floor(noise_floor)))
    }
}

#[pyclass(frozen, module = "robust_nw._core")]
pub struct Builder(pub robust_nw::Builder<robust_nw::Screening>);

#[pymethods]
impl Builder {
    #[new]
    #[pyo3(signature = (screening, *, kernel="triangular", blur=None, neighbors=None, degree=None, noise="auto", empty_window="nearest", floor=None, columns=None, seasonality=None, max_gap=None))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        screening: &Screening,
        kernel: &str,
        blur: Option<WordOr<Vec<f64>>>,
        neighbors: Option<&Bound<'_, PyAny>>,
        degree: Option<&Bound<'_, PyAny>>,
        noise: &str,
        empty_window: &str,
        floor: Option<&Bound<'_, PyAny>>,
        columns: Option<Vec<WordOr<f64>>>,
        seasonality: Option<Vec<f64>>,
        max_gap: Option<f64>,
    ) -> PyResult<Self> {
        let mut builder = RobustNw::builder().screening(screening.0).progress(work::report_progress);
        builder = builder
            .kernel(parse_choice(kernel)?)
            .noise(parse_choice(noise)?)
            .empty_window(parse_choice(empty_window)?);
        builder = builder
            .blur(convert_blur(blur, neighbors)?)
            .degree(degree.map_or(Ok(Degree::Constant), convert_degree)?);
        if let Some(rows) = floor {
            builder = builder.floor(convert_count("floor", rows)?);
        }
        if let Some(columns) = columns {
            builder = builder.columns(columns.into_iter().map(convert_kind).collect::<PyResult<Vec<_>>>()?);
        }
        builder = builder.set_seasonality(seasonality.map_or(Seasonality::Auto, Seasonality::Periods));
        Ok(Self(max_gap.into_iter().fold(builder, robust_nw::Builder::set_max_gap)))
    }
}

fn convert_blur(blur: Option<WordOr<Vec<f64>>>, neighbors: Option<&Bound<'_, PyAny>>) -> PyResult<Blur> {
    let blur = match blur {
        None => Blur::Auto,
        Some(WordOr::Word(word)) if word == "auto" => Blur::Auto,
        Some(WordOr::Word(word)) if word == "local" => Blur::Local,
        Some(WordOr::Word(word)) => {
            return Err(create_value_error(format!(
                "`blur` must be auto, local, or one or more numbers, got {word:?}"
            )));
        }
        Some(WordOr::Value(blurs)) => Blur::PerColumn(blurs),
    };
    match neighbors {
        None => Ok(blur),
        Some(k) if blur == Blur::Auto => Ok(Blur::Neighbors(convert_count("neighbors", k)?)),
        Some(_) => Err(create_value_error("`neighbors` sets the blur, so it cannot be combined with `blur`")),
    }
}

fn convert_degree(degree: &Bound<'_, PyAny>) -> PyResult<Degree> {
    let message = || format!("`degree` must be the integer 0, 1 or 2, or \"auto\", got {degree:?}");
    match degree.extract::<WordOr<i64>>().map_err(|_| PyTypeError::new_err(message()))? {
        WordOr::Word(name) => parse_choice(&name),
        WordOr::Value(0) => Ok(Degree::Constant),
        WordOr::Value(1) => Ok(Degree::Linear),
        WordOr::Value(2) => Ok(Degree::Quadratic),
        WordOr::Value(_) => Err(create_value_error(message())),
    }
}

fn convert_kind(kind: WordOr<f64>) -> PyResult<Column> {
    match kind {
        WordOr::Value(period) => Ok(Column::Periodic(period)),
        WordOr::Word(word) if word == "continuous" => Ok(Column::Continuous),
        WordOr::Word(word) if word == "category" => Ok(Column::Category),
        WordOr::Word(word) => Err(create_value_error(format!(
            "each kind in `columns` must be continuous, category, or the length of a period, got {word:?}"
        ))),
    }
}
