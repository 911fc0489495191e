//! A fitted model.

use numpy::ndarray::{Array1, ArrayView2};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use robust_nw::{Degree, RobustNw};

use crate::errors::create_load_error;
use crate::settings::Builder;
use crate::{Callback, Pickle, Vector, create_pickle, work};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Points<'py> = PyReadonlyArray2<'py, f64>;
type Values<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "robust_nw._core")]
pub struct Model {
    model: RobustNw,
    /// The rows and columns that it was fitted to.
    shape: [usize; 2],
}

impl Model {
    fn from_model(model: RobustNw) -> Self {
        Self { shape: [model.row_count(), model.columns().len()], model }
    }

    fn run_query<Output: Send>(
        &self,
        py: Python<'_>,
        progress: Callback,
        job: impl FnOnce(&RobustNw) -> robust_nw::Result<Output> + Send,
    ) -> PyResult<Output> {
        work::run_job(py, self.shape, progress, |_| job(&self.model))
    }

    fn run_query_at<Output: Send>(
        &self,
        x: Points<'_>,
        progress: Callback,
        job: impl FnOnce(&RobustNw, &ArrayView2<'_, f64>) -> robust_nw::Result<Output> + Send,
    ) -> PyResult<Output> {
        let points = x.as_array();
        work::run_job(x.py(), [self.shape[0].max(points.nrows()), self.shape[1]], progress, |_| {
            job(&self.model, &points)
        })
    }
}

fn convert_indices<'py>(py: Python<'py>, rows: &[usize]) -> Vector<'py, isize> {
    rows.iter().map(|&row| row as isize).collect::<Array1<_>>().into_pyarray(py)
}

#[pymethods]
impl Model {
    /// Loads what `__reduce__` saved.
    #[new]
    fn new(py: Python<'_>, saved: &[u8]) -> PyResult<Self> {
        let loaded =
            work::run_job(py, [saved.len(), 1], None, |_| Ok(postcard::from_bytes::<RobustNw>(saved)))?;
        let model = loaded.map_err(|cause| create_load_error("model", cause))?;
        Ok(Self::from_model(model.with_progress(work::report_progress)))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickle<'py>> {
        create_pickle(this, this.get().run_query(this.py(), None, |model| Ok(postcard::to_vec(model)))?)
    }

    #[staticmethod]
    fn fit(
        builder: &Builder,
        x: Points<'_>,
        y: Values<'_>,
        weights: Option<Values<'_>>,
        progress: Callback,
    ) -> PyResult<Self> {
        let (py, x, y, weights) =
            (x.py(), x.as_array(), y.as_array(), weights.as_ref().map(Values::as_array));
        let builder = weights.iter().fold(builder.0.clone(), robust_nw::Builder::weights);
        work::run_job(py, x.dim().into(), progress, |_| builder.fit(&x, &y).map(Self::from_model))
    }

    fn predict<'py>(&self, py: Python<'py>, x: Points<'py>, progress: Callback) -> PyResult<Vector<'py>> {
        Ok(self.run_query_at(x, progress, |model, x| model.predict(x))?.into_pyarray(py))
    }

    fn slopes<'py>(&self, py: Python<'py>, x: Points<'py>, progress: Callback) -> PyResult<Matrix<'py>> {
        Ok(self.run_query_at(x, progress, |model, x| model.slopes(x))?.into_pyarray(py))
    }

    fn blur_at<'py>(&self, py: Python<'py>, x: Points<'py>, progress: Callback) -> PyResult<Matrix<'py>> {
        Ok(self.run_query_at(x, progress, |model, x| model.blur_at(x))?.into_pyarray(py))
    }

    fn support<'py>(&self, py: Python<'py>, x: Points<'py>, progress: Callback) -> PyResult<Vector<'py>> {
        Ok(self.run_query_at(x, progress, |model, x| model.support(x))?.into_pyarray(py))
    }

    fn standard_errors<'py>(
        &self,
        py: Python<'py>,
        x: Points<'py>,
        progress: Callback,
    ) -> PyResult<Vector<'py>> {
        Ok(self.run_query_at(x, progress, |model, x| model.standard_errors(x))?.into_pyarray(py))
    }

    fn confidence_band<'py>(
        &self,
        py: Python<'py>,
        x: Points<'py>,
        level: f64,
        progress: Callback,
    ) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let band = self.run_query_at(x, progress, |model, x| model.confidence_band(x, level))?;
        Ok((band.lower.into_pyarray(py), band.upper.into_pyarray(py)))
    }

    fn prediction_band<'py>(
        &self,
        py: Python<'py>,
        x: Points<'py>,
        level: f64,
        progress: Callback,
    ) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let band = self.run_query_at(x, progress, |model, x| model.prediction_band(x, level))?;
        Ok((band.lower.into_pyarray(py), band.upper.into_pyarray(py)))
    }

    fn score_rows<'py>(
        &self,
        py: Python<'py>,
        x: Points<'py>,
        y: Values<'py>,
        progress: Callback,
    ) -> PyResult<Vector<'py>> {
        let y = y.as_array();
        Ok(self.run_query_at(x, progress, |model, x| model.score_rows(x, &y))?.into_pyarray(py))
    }

    fn fitted<'py>(&self, py: Python<'py>, progress: Callback) -> PyResult<Vector<'py>> {
        Ok(self.run_query(py, progress, |model| model.try_fitted())?.into_pyarray(py))
    }

    fn residuals<'py>(&self, py: Python<'py>, progress: Callback) -> PyResult<Vector<'py>> {
        // `try_fitted` does the slow part cancellably, and caches it.
        Ok(self
            .run_query(py, progress, |model| model.try_fitted().map(|_| model.residuals()))?
            .into_pyarray(py))
    }

    fn scores<'py>(&self, py: Python<'py>, progress: Callback) -> PyResult<Vector<'py>> {
        Ok(self.run_query(py, progress, RobustNw::try_scores)?.into_pyarray(py))
    }

    /// Each row's index in `FLAG_NAMES`.
    fn get_flags<'py>(&self, py: Python<'py>, progress: Callback) -> PyResult<Vector<'py, u8>> {
        let encode_flags =
            |model: &RobustNw| Ok(model.try_get_flags()?.iter().map(|&flag| flag as u8).collect::<Vec<_>>());
        Ok(self.run_query(py, progress, encode_flags)?.into_pyarray(py))
    }

    fn get_cleaned_values<'py>(&self, py: Python<'py>, progress: Callback) -> PyResult<Vector<'py>> {
        Ok(self.run_query(py, progress, RobustNw::try_get_cleaned_values)?.into_pyarray(py))
    }

    fn get_seasonal_periods<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        // `try_get_flags` does the slow part cancellably, and caches it.
        let list_periods =
            |model: &RobustNw| model.try_get_flags().map(|_| model.get_seasonal_periods().to_vec());
        Ok(self.run_query(py, None, list_periods)?.into_pyarray(py))
    }

    fn explain_rows<'py>(&self, py: Python<'py>, progress: Callback) -> PyResult<[Vector<'py>; 3]> {
        let explanation = self.run_query(py, progress, RobustNw::try_explain_rows)?;
        Ok([explanation.expected, explanation.min_accepted, explanation.max_accepted]
            .map(|values| values.into_pyarray(py)))
    }

    fn training_rows<'py>(&self, py: Python<'py>) -> PyResult<(Matrix<'py>, Vector<'py>)> {
        let (x, y) = self.run_query(py, None, |model| Ok(model.training_rows()))?;
        Ok((x.into_pyarray(py), y.into_pyarray(py)))
    }

    fn blur<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(self.run_query(py, None, |model| Ok(model.blur().to_vec()))?.into_pyarray(py))
    }

    fn importances<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(self.run_query(py, None, |model| Ok(model.importances()))?.into_pyarray(py))
    }

    fn outliers<'py>(&self, py: Python<'py>) -> Vector<'py, isize> {
        convert_indices(py, self.model.outliers())
    }

    fn missing<'py>(&self, py: Python<'py>) -> Vector<'py, isize> {
        convert_indices(py, self.model.missing())
    }

    fn dropped_columns<'py>(&self, py: Python<'py>) -> Vector<'py, isize> {
        convert_indices(py, &self.model.dropped_columns())
    }

    fn degree(&self) -> usize {
        match self.model.degree() {
            Degree::Quadratic => 2,
            Degree::Linear => 1,
            _ => 0,
        }
    }

    fn noise(&self, py: Python<'_>) -> PyResult<String> {
        self.run_query(py, None, |model| Ok(model.noise().to_string()))
    }

    fn correlation(&self, py: Python<'_>) -> PyResult<f64> {
        self.run_query(py, None, |model| Ok(model.correlation()))
    }

    fn threshold(&self, py: Python<'_>) -> PyResult<f64> {
        self.run_query(py, None, RobustNw::try_threshold)
    }

    fn sigma(&self, py: Python<'_>) -> PyResult<f64> {
        self.run_query(py, None, |model| model.try_fitted().map(|_| model.sigma()))
    }

    fn degrees_of_freedom(&self, py: Python<'_>) -> PyResult<f64> {
        self.run_query(py, None, |model| Ok(model.degrees_of_freedom()))
    }

    fn cross_validated_error(&self, py: Python<'_>) -> PyResult<f64> {
        self.run_query(py, None, |model| Ok(model.cross_validated_error()))
    }

    fn summary(&self, py: Python<'_>) -> PyResult<String> {
        self.run_query(py, None, |model| model.try_fitted().map(|_| model.to_string()))
    }
}
