//! Formats fits as tables, a summary and a plot, and writes them to their destinations.

mod axis;
pub mod destination;
pub mod plot;
pub mod queries;
pub mod report;
pub mod sheet;
pub mod staging;
pub mod summary;
mod writer;
