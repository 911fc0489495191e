//! Fits several series that share their x, in parallel.

use numpy::ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;
use robust_nw::{Error, Flag};

use crate::errors::{convert_error, create_value_error};
use crate::settings::Builder;
use crate::{Callback, work};

/// The names of [`SeriesResult::columns`].
const COLUMN_NAMES: [&str; 5] = ["fitted", "score", "cleaned", "lower", "upper"];

struct SeriesResult {
    /// Without a band, only the first three.
    columns: Vec<Array1<f64>>,
    flags: Vec<Flag>,
}

fn smooth_series(
    builder: &Builder,
    x: ArrayView2<'_, f64>,
    y: ArrayView1<'_, f64>,
    weights: Option<ArrayView1<'_, f64>>,
    level: Option<f64>,
) -> robust_nw::Result<SeriesResult> {
    let model = weights.iter().fold(builder.0.clone(), robust_nw::Builder::weights).fit(&x, &y)?;
    let mut columns = vec![model.try_fitted()?, model.try_scores()?, model.try_get_cleaned_values()?];
    if let Some(level) = level {
        let band = model.confidence_band(&x, level)?;
        columns.extend([band.lower, band.upper]);
    }
    Ok(SeriesResult { columns, flags: model.try_get_flags()?.to_vec() })
}

/// A dead channel does not stop the others: it gets NaN, and any readings that it has are out of range.
fn replace_dead_channel(
    result: robust_nw::Result<SeriesResult>,
    y: ArrayView1<'_, f64>,
    column_count: usize,
) -> robust_nw::Result<SeriesResult> {
    let flag = match result {
        Err(Error::NoRows { .. }) => Flag::Masked,
        Err(Error::NoValidRows { .. }) => Flag::OutOfRange,
        result => return result,
    };
    let flags = y.iter().map(|y| if y.is_nan() { Flag::Missing } else { flag }).collect();
    Ok(SeriesResult { columns: vec![Array1::from_elem(y.len(), f64::NAN); column_count], flags })
}

/// `y` has a series in each column, and `weights` has one column or as many. Each result has a row for each series.
#[pyfunction]
pub fn smooth<'py>(
    builder: &Builder,
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray2<'py, f64>,
    weights: Option<PyReadonlyArray2<'py, f64>>,
    level: Option<f64>,
    series_names: Option<Vec<String>>,
    progress: Callback,
) -> PyResult<Vec<(&'static str, Bound<'py, PyAny>)>> {
    let (py, x, y, weights) =
        (x.py(), x.as_array(), y.as_array(), weights.as_ref().map(|weights| weights.as_array()));
    let results: Vec<_> = work::run_job(py, [y.len(), x.ncols()], progress, |context| {
        let smooth_column = |index: usize| {
            let weights = weights.as_ref().map(|weights| weights.column(index % weights.ncols()));
            (!context.is_cancelled()).ok_or(Error::Cancelled)?;
            context.run_within(|| smooth_series(builder, x, y.column(index), weights, level))
        };
        Ok((0..y.ncols()).into_par_iter().map(smooth_column).collect())
    })?;

    let (has_model, column_count) = (results.iter().any(Result::is_ok), if level.is_some() { 5 } else { 3 });
    let mut columns = vec![Vec::new(); column_count];
    let mut flags = Array2::from_elem((y.ncols(), y.nrows()), Flag::Good);
    for (index, result) in results.into_iter().enumerate() {
        let result =
            if has_model { replace_dead_channel(result, y.column(index), column_count) } else { result };
        let result = result.map_err(|error| match &series_names {
            Some(names) if !matches!(error, Error::EmptyWindow { .. }) => {
                create_value_error(format!("{}: {error}", names[index]))
            }
            _ => convert_error(py, error),
        })?;
        flags.row_mut(index).assign(&ArrayView1::from(&result.flags));
        columns
            .iter_mut()
            .zip(result.columns)
            .for_each(|(column, values)| column.push(values.insert_axis(Axis(0))));
    }
    let stack_series = |series: Vec<Array2<f64>>| {
        let mut series = series.into_iter();
        let mut matrix = series.next().unwrap_or_default();
        series.try_for_each(|values| matrix.append(Axis(0), values.view())).map_err(create_value_error)?;
        Ok(matrix.into_pyarray(py).into_any())
    };
    let matrices: Vec<_> = columns.into_iter().map(stack_series).collect::<PyResult<_>>()?;
    let mut named: Vec<_> = COLUMN_NAMES.into_iter().zip(matrices).collect();
    named.insert(2, ("outlier", flags.mapv(Flag::is_dropped).into_pyarray(py).into_any()));
    named.insert(3, ("flag", flags.mapv(|flag| flag as u8).into_pyarray(py).into_any()));
    Ok(named)
}
