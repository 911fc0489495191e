//! Robust Nadaraya–Watson kernel regression: the curve through noisy readings, and the bad rows
//! among them, with nothing to tune.
//!
//! ```
//! use robust_nw::RobustNw;
//!
//! let x: Vec<f64> = (0..100).map(f64::from).collect();
//! let mut y: Vec<f64> = x.iter().map(|x| (x / 20.0).sin()).collect();
//! y[40] = -9999.0;
//!
//! let curve = RobustNw::fit(&x, &y).predict(&[10.0, 40.0, 70.0])?;
//! assert!((curve[1] - 2f64.sin()).abs() < 0.01);
//! # Ok::<(), robust_nw::Error>(())
//! ```
//!
//! # The method
//!
//! With kernel Φ and a blur cⱼ for each column, the estimate at x is
//!
//! ```text
//! wᵢ(x) = Πⱼ Φ((xⱼ − xᵢⱼ) / cⱼ)        ŷ(x) = Σ wᵢ(x)·yᵢ / Σ wᵢ(x)
//! ```
//!
//! [`NadarayaWatson`] computes it exactly, and chooses the blur by leave-one-out cross-validation.
//! [`RobustNw`] drops the bad rows first. [`Screening::PAPER`] is the rule of Sopova and Chernova (2017): take
//! rᵢ = yᵢ − ŷ(xᵢ) and σ² = mean(rᵢ²), drop the rows with rᵢ² > 2σ², and refit. The default runs that loop on a
//! running median instead, as a pilot for a model of the trend, the seasons and the noise, and gives each row a [`Flag`].
//!
//! [`Live`] does the same for a feed, a reading at a time.
//!
//! Start with the [`tutorial`]. Every setting is a method of [`Builder`].
//!
//! # Features
//!
//! | feature | what it adds |
//! | --- | --- |
//! | `parallel` (default) | threads, by rayon; results are bit-identical for any number of them |
//! | `serde` | `Serialize` and `Deserialize` for both models and the live filter |
//! | `cli` | the `robust-nw` command |

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod blur;
mod data;
mod error;
pub mod kernel;
mod live;
mod local;
mod names;
mod noise;
pub mod nw;
mod parallel;
mod progress;
pub mod robust;
#[cfg(feature = "serde")]
mod saved;
mod settings;
mod stats;
mod sums;

#[doc = include_str!("../docs/tutorial.md")]
pub mod tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "serde"))]
#[doc = include_str!("../docs/saving.md")]
struct Saving;

pub use data::input::{MAX_COLUMNS, MAX_ROWS, Points, Values};
pub use data::kinds::Column;
pub use error::{Argument, Error, Result};
pub use kernel::Kernel;
pub use live::{Live, LiveBuilder, Reading};
/// The version of ndarray whose arrays this crate takes and returns.
pub use ndarray;
pub use nw::{Band, Blur, BlurSearch, Builder, Candidate, Degree, EmptyWindow, NadarayaWatson, Noise};
pub use progress::{Progress, Stage};
pub use robust::{
    Direction, Explanation, Fit, Flag, MAX_BURST, MAX_PERIOD_COUNT, Pass, RobustNw, Screening, Seasonality,
    Stop,
};
pub use settings::MAX_QUADRATIC_COLUMNS;
