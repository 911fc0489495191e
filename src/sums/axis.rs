//! One column of eight windows: a row's offset along it, and its kernel weight.

use fearless_simd::{f64x8, prelude::*, u64x8};

use super::{LANES, Windows};
use crate::data::kinds::Column;
use crate::kernel::Kernel;

/// A cap on |v|, so that a weight of 0 times its powers is 0.
const MAX_OFFSET: f64 = 1e30;

#[derive(Clone, Copy)]
pub(crate) struct Axis<S: Simd> {
    pub kind: Column,
    pub centre: f64x8<S>,
    /// For a category, the weight of the other labels.
    pub blur: f64x8<S>,
    /// 1 / blur. For a category, the v² at which a Gaussian has that weight.
    pub inverse: f64x8<S>,
}

impl<S: Simd> Axis<S> {
    /// The windows from `first` on. Lanes past the last window repeat it.
    #[inline(always)]
    pub(super) fn load(simd: S, kind: Column, windows: &Windows<'_>, column: usize, first: usize) -> Self {
        let centre = load_padded(simd, &windows.centres.get_column(column)[first..]);
        let mut blur = f64x8::splat(simd, windows.blur[column]);
        if matches!(kind, Column::Category) {
            return Self {
                kind,
                centre,
                blur,
                inverse: f64x8::splat(simd, -2.0 * windows.blur[column].ln()),
            };
        }
        if let Some(bandwidth_factor) = windows.bandwidth_factor {
            blur *= load_padded(simd, &bandwidth_factor[first..]);
        }
        Self { kind, ..Self::new_continuous(centre, blur) }
    }

    #[inline(always)]
    pub fn new_continuous(centre: f64x8<S>, blur: f64x8<S>) -> Self {
        let blur = blur.max(f64::MIN_POSITIVE).min(f64::MAX);
        Self { kind: Column::Continuous, centre, blur, inverse: f64x8::splat(blur.simd, 1.0) / blur }
    }

    /// The kernel's weight, where this is the only column.
    #[inline(always)]
    pub fn compute_weight(self, kernel: Kernel, x: f64x8<S>) -> f64x8<S> {
        compute_weight(kernel, self.compute_factor::<false>(kernel, x, 0.0))
    }

    /// One of the windows, in every lane.
    #[inline(always)]
    pub fn broadcast_lane(&self, lane: usize) -> Self {
        let simd = self.centre.simd;
        Self {
            kind: self.kind,
            centre: f64x8::splat(simd, self.centre[lane]),
            blur: f64x8::splat(simd, self.blur[lane]),
            inverse: f64x8::splat(simd, self.inverse[lane]),
        }
    }

    /// The same windows, with x measured from `origin`.
    #[inline(always)]
    pub fn shift_origin(self, origin: f64) -> Self {
        Self { centre: self.centre - origin, ..self }
    }

    /// The period, if any, to subtract from an offset to take the shorter arc.
    #[inline(always)]
    pub fn compute_wrap(self, offset: f64x8<S>) -> f64x8<S> {
        let zero = f64x8::splat(offset.simd, 0.0);
        match self.kind {
            Column::Periodic(period) => {
                offset.abs().simd_gt(0.5 * period).select((zero + period).copysign(offset), zero)
            }
            _ => zero,
        }
    }

    #[inline(always)]
    fn compute_offset(self, x: f64x8<S>) -> f64x8<S> {
        let offset = x - self.centre;
        if matches!(self.kind, Column::Periodic(_)) { offset - self.compute_wrap(offset) } else { offset }
    }

    /// v: the offset in blurs.
    #[inline(always)]
    pub fn compute_scaled_offset(self, x: f64x8<S>) -> f64x8<S> {
        (self.compute_offset(x) * self.inverse).max(-MAX_OFFSET).min(MAX_OFFSET)
    }

    /// This column's factor in the kernel, which is 1 at the centre. For a Gaussian, its term v² instead.
    /// With `HALF`, the half of the kernel on one `side` (−1 or 1) is continued beyond its ends.
    #[inline(always)]
    pub fn compute_factor<const HALF: bool>(self, kernel: Kernel, x: f64x8<S>, side: f64) -> f64x8<S> {
        let (zero, one) = (f64x8::splat(x.simd, 0.0), f64x8::splat(x.simd, 1.0));
        let offset = self.compute_offset(x);
        match (matches!(self.kind, Column::Category), kernel) {
            (true, Kernel::Gaussian) => offset.simd_eq(zero).select(zero, self.inverse),
            (true, _) => offset.simd_eq(zero).select(one, self.blur),
            (false, Kernel::Gaussian) => (offset * self.inverse) * (offset * self.inverse),
            // Subtracting before scaling puts a row on the edge exactly there.
            _ if HALF => kernel.evaluate_profile((self.blur - offset * side) * self.inverse),
            (false, Kernel::Uniform) => offset.abs().simd_le(self.blur).select(one, zero),
            _ => kernel.evaluate_profile((self.blur - offset.abs()).max(zero) * self.inverse),
        }
    }
}

/// Takes one more column's [factor](Axis::compute_factor) into those so far.
#[inline(always)]
pub(super) fn combine_factors<S: Simd>(kernel: Kernel, so_far: f64x8<S>, factor: f64x8<S>) -> f64x8<S> {
    if kernel == Kernel::Gaussian { so_far + factor } else { so_far * factor }
}

/// The kernel's weight, from the joined factors of all columns.
#[inline(always)]
pub(super) fn compute_weight<S: Simd>(kernel: Kernel, joined: f64x8<S>) -> f64x8<S> {
    if kernel == Kernel::Gaussian { compute_exp(joined.simd, joined * -0.5) } else { joined }
}

/// Runs the code with the kernel as a constant, which gives each kernel its own loops.
macro_rules! with_constant {
    ($kernel:ident = $value:expr => $code:expr) => {
        with_constant!($kernel, $value, $code; Triangular Uniform Epanechnikov Biweight Triweight Tricube Cosine Gaussian)
    };
    ($kernel:ident, $value:expr, $code:expr; $($variant:ident)*) => {
        match $value {
            $(Kernel::$variant => {
                let $kernel = Kernel::$variant;
                $code
            })*
        }
    };
}
pub(crate) use with_constant;

/// The first eight values, with the last repeated if there are fewer.
#[inline(always)]
pub(super) fn load_padded<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    match values.first_chunk::<LANES>() {
        Some(&lanes) => f64x8::load_array(simd, lanes),
        None => f64x8::load_array(simd, std::array::from_fn(|lane| values[lane.min(values.len() - 1)])),
    }
}

/// eˣ for x ≤ 0, to a relative error of about 1e-13; 0 where it would underflow.
#[inline(always)]
fn compute_exp<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    // Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    const LOWEST: f64 = -700.0;
    let bounded = x.max(LOWEST);
    let rounded = bounded.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-std::f64::consts::LN_2, bounded);
    let mut series = f64x8::splat(simd, 1.0 / 39_916_800.0);
    for factorial in [3_628_800.0, 362_880.0, 40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(rest, 1.0 / factorial);
    }
    let power: f64x8<S> = (rounded.bitcast::<u64x8<S>>() << 52).bitcast();
    x.simd_gt(LOWEST).select(series * power, f64x8::splat(simd, 0.0))
}
