//! From a window's sums to its weighted least-squares polynomial, eight windows at once.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::Fits;
use crate::sums::{LANES, Lanes, Sums, Terms};

/// A term whose monomial the earlier ones explain to this fraction is left out.
const COLLINEAR: f64 = 1e-9;
/// A term that would multiply the estimate's variance by more than this fades out. The ends of the
/// data cost a factor of up to 5 a term, and extrapolating by half a blur about 30.
const MAX_INFLATION: f64 = 50.0;

/// For the triangular kernel, a fit's variance is about this fraction of its leverage.
const VARIANCE_PER_LEVERAGE: f64 = 2.0 / 3.0;

/// The standard deviation of a row's leave-one-out residual, in that of the noise.
#[inline]
pub(crate) fn compute_residual_sd(weight: f64, leverage: f64) -> f64 {
    (weight.recip() + leverage * VARIANCE_PER_LEVERAGE).sqrt()
}

/// Solves every window. Slopes are per blur. A variance needs the sums of the `squared` kernel.
pub(super) fn solve(terms: &Terms, sums: &Sums, squared: Option<&Sums>, fits: &mut Fits<&mut [f64]>) {
    dispatch!(Level::new(), simd => solve_all(simd, terms, sums, squared, fits));
}

#[inline(always)]
fn solve_all<S: Simd>(
    simd: S,
    terms: &Terms,
    sums: &Sums,
    squared: Option<&Sums>,
    fits: &mut Fits<&mut [f64]>,
) {
    let zero = f64x8::splat(simd, 0.0);
    let (lower, rows) =
        (&mut vec![zero; terms.basis.pow(2)][..], &mut vec![Term::blank(simd); terms.basis][..]);
    let mut factors = Factors { simd, shape: Shape::of(terms), lower, rows };
    let mut squared = squared.map(Sums::iter_packets);
    let column_count = fits.slopes.len() / fits.value.len().max(1);
    for (first, sums) in (0..).step_by(LANES).zip(sums.iter_packets()) {
        let [value, leverage] = factors.eliminate(sums);
        store(value, fits.value, first);
        store(leverage, fits.leverage, first);
        store(f64x8::load_array(simd, sums[0]), fits.mass, first);
        if squared.is_some() || column_count > 0 {
            factors.substitute();
        }
        if let Some(squared) = squared.as_mut().and_then(Iterator::next) {
            store(factors.variance(squared), fits.variance, first);
        }
        if column_count > 0 {
            for (lane, slopes) in
                fits.slopes[first * column_count..].chunks_mut(column_count).take(LANES).enumerate()
            {
                slopes
                    .iter_mut()
                    .zip(factors.rows[1..].iter().take(terms.column_count))
                    .for_each(|(slope, row)| *slope = row.response[lane]);
            }
        }
    }
}

/// The value and the leverage of eight lines, from their sums.
#[inline(always)]
pub(crate) fn solve_line<S: Simd>(simd: S, sums: [f64x8<S>; 5]) -> [f64x8<S>; 2] {
    const LINE: Shape<'_> = Shape { basis: 2, first_quadratic: 2, response: 3, products: &[0, 1, 1, 2] };
    let (lower, rows) = (&mut [f64x8::splat(simd, 0.0); 4], &mut [Term::blank(simd); 2]);
    Factors { simd, shape: LINE, lower, rows }.eliminate(&sums.map(|sum| sum.to_array()))
}

/// Writes as many lanes as fit in `list` from index `first` on.
#[inline(always)]
pub(crate) fn store<S: Simd>(lanes: f64x8<S>, list: &mut [f64], first: usize) {
    let rest = list.get_mut(first..).unwrap_or_default();
    match rest.first_chunk_mut() {
        Some(whole) => lanes.store_array(whole),
        None => rest.iter_mut().zip(lanes.as_slice()).for_each(|(slot, &lane)| *slot = lane),
    }
}

/// One term of the polynomial, as it is eliminated.
#[derive(Clone, Copy)]
struct Term<S: Simd> {
    /// 1 / its pivot.
    inverse: f64x8<S>,
    /// Scratch: the current term's factor on it, times its pivot.
    scaled: f64x8<S>,
    /// The right-hand side that becomes its coefficient.
    response: f64x8<S>,
    /// The right-hand side that becomes its weight in the equivalent kernel.
    unit: f64x8<S>,
}

impl<S: Simd> Term<S> {
    #[inline(always)]
    fn blank(simd: S) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        Self { inverse: zero, scaled: zero, response: zero, unit: zero }
    }
}

/// What solving needs of [`Terms`]. As a constant, it lets the loops unroll.
#[derive(Clone, Copy)]
struct Shape<'a> {
    basis: usize,
    first_quadratic: usize,
    response: usize,
    products: &'a [usize],
}

impl<'a> Shape<'a> {
    fn of(terms: &'a Terms) -> Self {
        let Terms { basis, column_count, response, ref products, .. } = *terms;
        Self { basis, first_quadratic: column_count + 1, response, products }
    }
}

/// The LDLᵀ factors of the normal equations. Terms enter by rising degree, so leaving out the
/// later ones gives the fit of a lower degree.
struct Factors<'a, S: Simd> {
    simd: S,
    shape: Shape<'a>,
    lower: &'a mut [f64x8<S>],
    rows: &'a mut [Term<S>],
}

impl<S: Simd> Factors<'_, S> {
    /// Returns the value and the leverage.
    #[inline(always)]
    fn eliminate(&mut self, sums: &[Lanes]) -> [f64x8<S>; 2] {
        let (simd, terms, size) = (self.simd, self.shape, self.shape.basis);
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (mass, total) = (f64x8::load_array(simd, sums[0]), f64x8::load_array(simd, sums[terms.response]));
        let (mut value, mut leverage) = (total / mass, one / mass);
        self.rows[0] = Term { inverse: leverage, scaled: zero, response: total, unit: one };
        let mut linear_fade = one;
        for k in 1..size {
            let products = &terms.products[k * size..];
            let square = f64x8::load_array(simd, sums[products[k]]);
            let (mut pivot, mut response, mut unit) =
                (square, f64x8::load_array(simd, sums[terms.response + k]), zero);
            for j in 0..k {
                let mut scaled = f64x8::load_array(simd, sums[products[j]]);
                for (row, &lower) in self.rows[..j].iter().zip(&self.lower[j * size..]) {
                    scaled -= row.scaled * lower;
                }
                let lower = scaled * self.rows[j].inverse;
                (self.rows[j].scaled, self.lower[k * size + j]) = (scaled, lower);
                pivot -= lower * scaled;
                response -= lower * self.rows[j].response;
                unit -= lower * self.rows[j].unit;
            }
            let usable = pivot.simd_gt((square * COLLINEAR).max(mass * 1e-200).max(f64::MIN_POSITIVE));
            let inverse = usable.select(one / pivot, zero);
            let excess = (unit * unit * inverse * mass * (1.0 / MAX_INFLATION)).max(one);
            let mut fade = one / (excess * excess);
            if k < terms.first_quadratic {
                linear_fade = linear_fade.min(fade);
            } else {
                fade *= linear_fade;
            }
            let inverse = inverse * fade;
            self.rows[k] = Term { inverse, scaled: zero, response, unit };
            value += unit * inverse * response;
            leverage += unit * inverse * unit;
        }
        [value, leverage]
    }

    #[inline(always)]
    fn substitute(&mut self) {
        let size = self.shape.basis;
        for k in (0..size).rev() {
            let Term { inverse, response, unit, .. } = self.rows[k];
            let (mut response, mut unit) = (response * inverse, unit * inverse);
            for j in k + 1..size {
                response -= self.lower[j * size + k] * self.rows[j].response;
                unit -= self.lower[j * size + k] * self.rows[j].unit;
            }
            (self.rows[k].response, self.rows[k].unit) = (response, unit);
        }
    }

    #[inline(always)]
    fn variance(&self, squared: &[Lanes]) -> f64x8<S> {
        let mut variance = f64x8::splat(self.simd, 0.0);
        for (row, products) in self.rows.iter().zip(self.shape.products.chunks_exact(self.shape.basis)) {
            for (other, &product) in self.rows.iter().zip(products) {
                variance += row.unit * (other.unit * f64x8::load_array(self.simd, squared[product]));
            }
        }
        variance
    }
}
