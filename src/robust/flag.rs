//! What the screening says about each row.

use ndarray::Array1;

/// The screening's finding on one row. See [`RobustNw::get_flags`](crate::RobustNw::get_flags).
///
/// `Burst`, `FlatLine` and `LevelShift` need an order along x, so only a series has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flag {
    /// Kept, with nothing against it.
    #[default]
    Good,
    /// x, y or the weight is NaN.
    Missing,
    /// The weight is 0.
    Masked,
    /// Dropped: outside [`valid_range`](crate::Screening::valid_range).
    OutOfRange,
    /// Dropped: one value, repeated, far from the rest, such as an error code.
    Sentinel,
    /// Dropped: one row that the model cannot explain.
    Spike,
    /// Dropped: one of several such rows in a run.
    Burst,
    /// Kept, though its score is past the threshold: a real feature may explain it, or
    /// [`direction`](crate::Screening::direction) spares it.
    Suspect,
    /// Kept: in a run of one value that is too long for the noise around it.
    FlatLine,
    /// Kept: in a long stretch between two opposite steps, which is unlike the rest of the record.
    LevelShift,
}

impl Flag {
    /// Every flag. A saved model stores the index in this list.
    pub const ALL: [Self; 10] = [
        Self::Good,
        Self::Missing,
        Self::Masked,
        Self::OutOfRange,
        Self::Sentinel,
        Self::Spike,
        Self::Burst,
        Self::Suspect,
        Self::FlatLine,
        Self::LevelShift,
    ];

    /// The flag of a kept row, from its score alone.
    pub(super) fn from_score(score: f64, threshold: f64) -> Self {
        if score.abs() > threshold { Self::Suspect } else { Self::Good }
    }

    /// Whether the row is among the [`outliers`](crate::RobustNw::outliers).
    pub const fn is_dropped(self) -> bool {
        matches!(self, Self::OutOfRange | Self::Sentinel | Self::Spike | Self::Burst)
    }

    /// Whether the row is kept, but may be a fault.
    pub const fn is_marked(self) -> bool {
        matches!(self, Self::Suspect | Self::FlatLine | Self::LevelShift)
    }
}

/// The reason for each input row's flag, in the units of y. See [`RobustNw::explain_rows`](crate::RobustNw::explain_rows).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The forecast from the other good rows.
    pub expected: Array1<f64>,
    /// The minimum reading that scores within the threshold.
    pub min_accepted: Array1<f64>,
    /// The maximum one.
    pub max_accepted: Array1<f64>,
}
