//! Converts errors to Python exceptions.

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use robust_nw::Error;

pub fn create_value_error(message: impl Display) -> PyErr {
    PyValueError::new_err(message.to_string())
}

/// An error about x also carries the encoded values, which `_errors.py` shows as dates or labels.
pub fn convert_error(py: Python<'_>, error: Error) -> PyErr {
    let exception = create_value_error(&error);
    let encoded_x = match error {
        Error::DecreasingX { row, value, previous } => ("decreasing_x", row, vec![value, previous]),
        Error::EmptyWindow { row, point } => ("empty_window", row, point),
        _ => return exception,
    };
    exception.value(py).setattr("encoded_x", encoded_x).err().unwrap_or(exception)
}

pub fn create_load_error(subject: &str, cause: impl Display) -> PyErr {
    create_value_error(format!(
        "cannot load the {subject}, which is damaged or from a newer release: {cause}"
    ))
}
