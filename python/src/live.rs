//! The live filter.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use robust_nw::{Argument, Error, Live, Reading};

use crate::errors::{convert_error, create_load_error, create_value_error};
use crate::settings::{Screening, convert_count, parse_choice};
use crate::{Pickle, Vector, create_pickle, work};

/// The rows that are pushed between two checks for a signal.
const CHUNK_ROW_COUNT: usize = 1 << 16;

/// A row's index, y, fitted value, score and outlier flag.
type ReadingTuple = (usize, f64, f64, f64, bool);
/// The same for many rows, without y.
type ReadingColumns<'py> = (Vector<'py, isize>, Vector<'py>, Vector<'py>, Vector<'py, bool>);

fn convert_reading(Reading { row, y, fitted, score, outlier, .. }: Reading) -> ReadingTuple {
    (row, y, fitted, score, outlier)
}

/// `None` once it is finished.
#[pyclass(module = "robust_nw._core")]
pub struct Filter(Option<Live>);

impl Filter {
    fn get_live(&mut self) -> PyResult<&mut Live> {
        self.0.as_mut().ok_or_else(|| create_value_error("the filter is finished"))
    }
}

#[pymethods]
impl Filter {
    /// Loads what `__reduce__` saved.
    #[new]
    fn new(saved: &[u8]) -> PyResult<Self> {
        postcard::from_bytes(saved).map(Self).map_err(|cause| create_load_error("filter", cause))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickle<'py>> {
        create_pickle(this, postcard::to_vec(&this.try_borrow()?.0))
    }

    #[staticmethod]
    fn start(screening: &Screening, delay: &Bound<'_, PyAny>, kernel: &str) -> PyResult<Self> {
        let builder = Live::builder()
            .screening(screening.0)
            .delay(convert_count("delay", delay)?)
            .kernel(parse_choice(kernel)?);
        Ok(Self(Some(builder.build().map_err(create_value_error)?)))
    }

    fn push(&mut self, py: Python<'_>, x: f64, y: f64) -> PyResult<Option<ReadingTuple>> {
        Ok(self.get_live()?.push(x, y).map_err(|error| convert_error(py, error))?.map(convert_reading))
    }

    /// Pushes all of the rows, or none.
    fn extend<'py>(
        &mut self,
        py: Python<'py>,
        x: PyReadonlyArray1<'py, f64>,
        y: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<ReadingColumns<'py>> {
        let (x, y, mut live) = (x.as_array(), y.as_array(), self.get_live()?.clone());
        if x.len() != y.len() {
            return Err(create_value_error(Error::LengthMismatch {
                argument: Argument::Y,
                expected: x.len(),
                found: y.len(),
            }));
        }
        let mut columns = (
            Vec::with_capacity(x.len()),
            Vec::with_capacity(x.len()),
            Vec::with_capacity(x.len()),
            Vec::with_capacity(x.len()),
        );
        for first in (0..x.len()).step_by(CHUNK_ROW_COUNT) {
            work::run_job(py, [CHUNK_ROW_COUNT, 1], None, |_| {
                for row in first..x.len().min(first + CHUNK_ROW_COUNT) {
                    let reading = live.push(x[row], y[row])?;
                    columns.extend(reading.map(|reading| {
                        (reading.row as isize, reading.fitted, reading.score, reading.outlier)
                    }));
                }
                Ok(())
            })?;
            py.check_signals()?;
        }
        self.0 = Some(live);
        let (rows, fitted, scores, outliers) = columns;
        Ok((
            rows.into_pyarray(py),
            fitted.into_pyarray(py),
            scores.into_pyarray(py),
            outliers.into_pyarray(py),
        ))
    }

    fn finish(&mut self) -> Vec<ReadingTuple> {
        self.0.take().into_iter().flat_map(Live::finish).map(convert_reading).collect()
    }
}
