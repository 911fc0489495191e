//! Eight windows that look back from the newest row, each fitted as a mean and as a line.
//!
//! A window holds a few bins, and a wider one has larger bins, so a reading always costs the same.
//! Bins are filled once and later discarded: no running total can drift.
//! The sixteen fits are blended by how well each has lately forecast the readings.

use fearless_simd::{f64x8, prelude::*};

use crate::kernel::Kernel;
use crate::local::solve_line;
use crate::sums::{Axis, LANES, Lanes, with_constant};

/// The full bins of a window. The oldest marks its edge.
const BINS: usize = 5;
/// The rows in a bin, by window.
const BIN_ROWS: Lanes = [1.0, 1.0, 3.0, 8.0, 21.0, 56.0, 150.0, 400.0];
/// The blur over the distance to the oldest bin. It is over 1 so that rows tied with that bin have weight.
/// The first window is as narrow as a line allows, for readings with hardly any noise.
const WINDOW_FACTORS: Lanes = [0.55, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1];
/// The time constant of the discounted losses, in rows.
const LOSS_WINDOW: f64 = 100.0;
/// The model weight is `(min_loss / loss)^(2^SQUARING_COUNT)`, so a loss that is 2% higher halves it.
const SQUARING_COUNT: usize = 5;
/// The maximum loss of one residual, in variances.
const MAX_LOSS: f64 = 1e4;

/// Rows merged into one, for each window.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bin {
    /// Their mean. In the open bin, their first.
    pub x: Lanes,
    pub rows: Lanes,
    pub total_y: Lanes,
}

/// The discounted squared errors of each window's mean, and of its line.
pub(crate) type Losses = [Lanes; 2];

#[derive(Clone, Debug, Default)]
pub(crate) struct Bank {
    /// Newest first.
    pub full: [Bin; BINS],
    pub open: Bin,
    /// The open bin's total of x past its first.
    pub open_offsets: Lanes,
    /// Since the last restart.
    pub rows: u64,
}

/// Each window's Σ Φ·w·vᵖ for p = 0, 1, 2, and Σ Φ·w·y·vᵖ for p = 0, 1.
#[derive(Clone, Copy)]
pub(super) struct Moments<S: Simd> {
    axis: Axis<S>,
    sums: [f64x8<S>; 5],
}

/// The sixteen fits' forecasts for a row that is not in them.
pub(super) struct Forecast<S: Simd> {
    values: [f64x8<S>; 2],
    /// The fraction that the row would have in each fit, once in it.
    self_weights: [f64x8<S>; 2],
    /// They add up to 1.
    model_weights: [f64x8<S>; 2],
    pub value: f64,
    pub self_weight: f64,
}

impl Bank {
    /// Windows centred on `x`. There must be a row.
    #[inline(always)]
    pub(super) fn moments<S: Simd>(&self, simd: S, kernel: Kernel, x: f64) -> Moments<S> {
        let (sizes, open_rows) = (f64x8::load_array(simd, BIN_ROWS), f64x8::load_array(simd, self.open.rows));
        // The edge moves on steadily as the open bin fills, and lies as far back as it will while rows are few.
        let oldest = f64x8::load_array(simd, self.full[BINS - 1].x);
        let edge = oldest + (f64x8::load_array(simd, self.full[BINS - 2].x) - oldest) * (open_rows / sizes);
        let unfilled = (sizes * (BINS as f64 / self.rows as f64)).max(1.0);
        let last = x - self.full[0].x[0];
        let blur =
            ((-edge + x) * unfilled * f64x8::load_array(simd, WINDOW_FACTORS)).max(WINDOW_FACTORS[1] * last);
        let axis = Axis::new_continuous(f64x8::splat(simd, x), blur * kernel.get_reach().recip());

        let mut moments = Moments { axis, sums: [f64x8::splat(simd, 0.0); 5] };
        let open_x = f64x8::load_array(simd, self.open.x)
            + f64x8::load_array(simd, self.open_offsets) / open_rows.max(1.0);
        with_constant!(kernel = kernel => {
            moments.add(kernel, open_x, open_rows, f64x8::load_array(simd, self.open.total_y));
            for bin in &self.full {
                let (rows, total_y) = (f64x8::load_array(simd, bin.rows), f64x8::load_array(simd, bin.total_y));
                moments.add(kernel, f64x8::load_array(simd, bin.x), rows, total_y);
            }
        });
        moments
    }

    #[inline(always)]
    pub(super) fn add<S: Simd>(&mut self, simd: S, [x, y]: [f64; 2]) {
        if self.rows == 0 {
            *self = Self { full: [Bin { x: [x; LANES], ..Bin::default() }; BINS], ..Self::default() };
        }
        self.rows = self.rows.saturating_add(1);
        let (zero, x) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, x));
        let rows = f64x8::load_array(simd, self.open.rows) + 1.0;
        let first = rows.simd_eq(1.0).select(x, f64x8::load_array(simd, self.open.x));
        let offsets = f64x8::load_array(simd, self.open_offsets) + (x - first);
        let total_y = f64x8::load_array(simd, self.open.total_y) + y;

        let is_full = rows.simd_ge(f64x8::load_array(simd, BIN_ROWS));
        let mut newer = [first + offsets / rows, rows, total_y];
        for bin in &mut self.full {
            for (list, newer) in [&mut bin.x, &mut bin.rows, &mut bin.total_y].into_iter().zip(&mut newer) {
                let current = f64x8::load_array(simd, *list);
                is_full.select(std::mem::replace(newer, current), current).store_array(list);
            }
        }
        first.store_array(&mut self.open.x);
        is_full.select(zero, rows).store_array(&mut self.open.rows);
        is_full.select(zero, offsets).store_array(&mut self.open_offsets);
        is_full.select(zero, total_y).store_array(&mut self.open.total_y);
    }
}

impl<S: Simd> Moments<S> {
    #[inline(always)]
    fn add(&mut self, kernel: Kernel, x: f64x8<S>, rows: f64x8<S>, total_y: f64x8<S>) {
        let (weight, v) = (self.axis.compute_weight(kernel, x), self.axis.compute_scaled_offset(x));
        let [mass, first, second, level, slope] = &mut self.sums;
        *mass = weight.mul_add(rows, *mass);
        *first = (weight * v).mul_add(rows, *first);
        *second = (weight * v * v).mul_add(rows, *second);
        *level = weight.mul_add(total_y, *level);
        *slope = (weight * v).mul_add(total_y, *slope);
    }

    /// The same windows with later rows too.
    #[inline(always)]
    pub fn with_rows(mut self, kernel: Kernel, rows: &[[f64; 2]]) -> Self {
        let simd = self.axis.centre.simd;
        with_constant!(kernel = kernel => {
            for &[x, y] in rows {
                self.add(kernel, f64x8::splat(simd, x), f64x8::splat(simd, 1.0), f64x8::splat(simd, y));
            }
        });
        self
    }

    #[inline(always)]
    pub fn forecast(&self, losses: &Losses) -> Forecast<S> {
        let simd = self.axis.centre.simd;
        let (one, [mass, _, _, level, _]) = (f64x8::splat(simd, 1.0), self.sums);
        let [line, leverage] = solve_line(simd, self.sums);
        let (values, self_weights) =
            ([level / mass, line], [one / (mass + 1.0), leverage / (leverage + 1.0)]);

        let mut model_weights = [f64x8::load_array(simd, losses[0]), f64x8::load_array(simd, losses[1])];
        let min = model_weights[0].min(model_weights[1]).reduce_min();
        for model_weight in &mut model_weights {
            // Far worse fits are cut off before their weight could underflow.
            *model_weight = (one * min / *model_weight).max(0.1);
            for _ in 0..SQUARING_COUNT {
                *model_weight *= *model_weight;
            }
        }
        let per_total = (model_weights[0] + model_weights[1]).reduce_sum().recip();
        let model_weights = [model_weights[0] * per_total, model_weights[1] * per_total];
        Forecast {
            value: blend(model_weights, values),
            self_weight: blend(model_weights, self_weights),
            values,
            self_weights,
            model_weights,
        }
    }
}

impl<S: Simd> Forecast<S> {
    /// The blend of the fits once the row is in them.
    #[inline(always)]
    pub fn with_reading(&self, y: f64) -> f64 {
        let [mean, line] = self.values;
        self.value
            + blend(
                self.model_weights,
                [(-mean + y) * self.self_weights[0], (-line + y) * self.self_weights[1]],
            )
    }

    /// Adds each fit's squared residual, in units of `sd`, to its loss.
    #[inline(always)]
    pub fn update_losses(&self, losses: &mut Losses, y: f64, sd: f64) {
        for (losses, value) in losses.iter_mut().zip(self.values) {
            let residual = (value - y) * sd.recip();
            let loss = (residual * residual).min(MAX_LOSS).max(f64::EPSILON);
            f64x8::load_array(residual.simd, *losses)
                .mul_add(1.0 - 1.0 / LOSS_WINDOW, loss)
                .store_array(losses);
        }
    }
}

#[inline(always)]
fn blend<S: Simd>(model_weights: [f64x8<S>; 2], values: [f64x8<S>; 2]) -> f64 {
    (model_weights[0] * values[0] + model_weights[1] * values[1]).reduce_sum()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use fearless_simd::{Level, dispatch};
    use rand::prelude::*;

    use super::*;
    use crate::data::rows::{Coords, Rows};
    use crate::local::Smoother;

    #[test]
    fn windows_match_the_batch_fit_of_their_bins() {
        let rng = &mut StdRng::seed_from_u64(0);
        let rows: Vec<[f64; 2]> =
            (0..3333).map(|row| [f64::from(row) + rng.random::<f64>(), rng.random()]).collect();
        for (kernel, lane) in Kernel::ALL.into_iter().zip((0..LANES).rev()) {
            let mut bank = Bank::default();
            let (blur, actual) = dispatch!(Level::new(), simd => {
                rows.iter().for_each(|&row| bank.add(simd, row));
                let moments = bank.moments(simd, kernel, 3333.5);
                (moments.axis.blur[lane], moments.forecast(&[[1.0; LANES]; 2]).values.map(|values| values[lane]))
            });
            let size = BIN_ROWS[lane] as usize;
            let bins: Vec<&[[f64; 2]]> = rows[(rows.len() / size - BINS) * size..].chunks(size).collect();
            let means = |part: usize| {
                bins.iter()
                    .map(|bin| bin.iter().map(|row| row[part]).sum::<f64>() / bin.len() as f64)
                    .collect()
            };
            let bins =
                Rows::new(1, means(0), means(1), Some(bins.iter().map(|bin| bin.len() as f64).collect()));
            for (degree, actual) in actual.into_iter().enumerate() {
                let smoother = Smoother { kernel, degree, ..Smoother::new_local_mean(&bins, vec![blur], 0) };
                assert_relative_eq!(
                    actual,
                    smoother.compute_values(Coords::new(&[3333.5], 1))[0],
                    epsilon = 1e-9
                );
            }
        }
    }
}
