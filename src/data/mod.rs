//! Validates and sorts the caller's input.

pub(crate) mod columns;
pub(crate) mod input;
pub(crate) mod kinds;
pub(crate) mod mask;
pub(crate) mod rows;
pub(crate) mod sample;
pub(crate) mod sort;
