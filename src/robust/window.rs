//! The default screening of a short series, as the live filter asks for it.

use super::result::ScreeningResult;
use super::screening::{Screening, Seasonality};
use crate::data::rows::Rows;
use crate::progress::Monitor;

pub(crate) struct WindowResult {
    /// For each row.
    pub is_dropped: Vec<bool>,
    /// Of the row in question.
    pub score: f64,
    pub threshold: f64,
    /// The minimum standard deviation of the noise.
    pub floor: f64,
    /// Whether the rows were scored on y's own scale alone.
    pub is_symmetric: bool,
}

impl WindowResult {
    /// The rows must be valid, and in order of x. `index` is that of the row in question.
    pub fn new(rows: impl Iterator<Item = [f64; 2]>, index: usize, screening: &Screening) -> Self {
        let (x, y) = rows.map(<(f64, f64)>::from).unzip();
        Monitor::run_unmonitored(|monitor| {
            let result = ScreeningResult::new(
                &Rows::new(1, x, y, None),
                &Screening { is_window: true, ..*screening },
                &Seasonality::None,
                monitor,
            )?;
            Ok(Self {
                is_dropped: result.flags.iter().map(|flag| flag.is_dropped()).collect(),
                score: result.compute_scores(monitor)?[index],
                threshold: result.threshold,
                floor: result.floor,
                is_symmetric: result.is_untransformed_series(),
            })
        })
    }
}
