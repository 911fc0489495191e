//! The compiled part of the Python package. It takes arrays of floats; `py/` converts all other input to those.

#![forbid(unsafe_code)]

mod errors;
mod live;
mod model;
mod settings;
mod smooth;
mod work;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

type Vector<'py, Value = f64> = Bound<'py, PyArray1<Value>>;
type Callback = Option<Py<PyAny>>;
/// The result of `__reduce__`: the class, and the bytes that its constructor loads.
type Pickle<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

fn create_pickle<'py>(
    object: &Bound<'py, PyAny>,
    saved: Result<Vec<u8>, impl std::fmt::Display>,
) -> PyResult<Pickle<'py>> {
    Ok((
        object.get_type().into_any(),
        (PyBytes::new(object.py(), &saved.map_err(errors::create_value_error)?),),
    ))
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::live::Filter;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::settings::{Builder, Screening};

    #[pymodule_export]
    const FLAG_NAMES: &[&str] = robust_nw::Flag::NAMES;

    #[pymodule_export]
    use crate::smooth::smooth;

    #[pymodule_init]
    fn initialize_module(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::work::record_process_id();
        Ok(())
    }
}
