//! Quantiles of the normal distribution and of Student's t.

use std::f64::consts::{PI, TAU};

/// The z that a standard normal variable exceeds with probability `tail`, for `tail` up to ½.
pub(crate) fn compute_normal_quantile(tail: f64) -> f64 {
    // Newton's method on the logarithm of the tail, which is concave, from above the root.
    let mut z = (-2.0 * (2.0 * tail).ln()).max(0.0).sqrt();
    for _ in 0..6 {
        let density = (-0.5 * z * z).exp() / TAU.sqrt();
        let mills_ratio = if z < 4.0 {
            let series = (1..50).rev().fold(1.0, |sum, k| 1.0 + sum * (z * z / f64::from(2 * k + 1)));
            0.5 / density - z * series
        } else {
            1.0 / (1..30).rev().fold(z, |rest, k| z + f64::from(k) / rest)
        };
        let step = (density * mills_ratio / tail).ln() * mills_ratio;
        z += step;
        if step.abs() < 1e-7 {
            break;
        }
    }
    z
}

/// The same for Student's t with at least one degree of freedom, which need not be an integer.
pub(crate) fn compute_t_quantile(tail: f64, degrees_of_freedom: f64) -> f64 {
    // The Cornish–Fisher expansion starts Newton's method, and with many degrees is exact itself.
    let z = compute_normal_quantile(tail);
    let (first, second) = ((z.powi(3) + z) / 4.0, (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0);
    let mut t = z + (first + second / degrees_of_freedom) / degrees_of_freedom;
    if degrees_of_freedom > 1e4 || t < 1e-9 {
        return t;
    }
    let peak = compute_gamma_ratio(0.5 * degrees_of_freedom) / (PI * degrees_of_freedom).sqrt();
    for _ in 0..30 {
        let square = t * t / degrees_of_freedom;
        let slope = t * peak * (1.0 + square).powf(-0.5 * (degrees_of_freedom + 1.0));
        let beyond = if t < 2.0 {
            0.5 - slope * evaluate_beta_fraction(0.5, 0.5 * degrees_of_freedom, square / (1.0 + square))
        } else {
            slope / degrees_of_freedom
                * evaluate_beta_fraction(0.5 * degrees_of_freedom, 0.5, 1.0 / (1.0 + square))
        };
        // On logarithmic axes the tail is concave, and nearly straight.
        let step = (beyond / tail).ln() * beyond / slope;
        t *= step.exp();
        if step.abs() < 1e-7 {
            break;
        }
    }
    t
}

/// Γ(a + ½) / Γ(a), by its asymptotic series once the recurrence has made `a` large.
fn compute_gamma_ratio(a: f64) -> f64 {
    if a < 20.0 {
        return compute_gamma_ratio(a + 1.0) * a / (a + 0.5);
    }
    a.sqrt() * (-1.0 / (8.0 * a) + 1.0 / (192.0 * a.powi(3)) - 1.0 / (640.0 * a.powi(5))).exp()
}

/// The continued fraction of the incomplete beta function Iₓ(a, b) (DLMF 8.17.22).
fn evaluate_beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    let rest = (0..40).rev().map(f64::from).fold(1.0, |rest, m| {
        let odd = -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0));
        let even = (m + 1.0) * (b - m - 1.0) * x / ((a + 2.0 * m + 1.0) * (a + 2.0 * m + 2.0));
        1.0 + odd * (rest / (rest + even))
    });
    rest.recip()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn quantiles_match_the_tables() {
        for (tail, z) in [(0.5, 0.0), (0.025, 1.959_964), (1e-3, 3.090_232), (1e-7, 5.199_338)] {
            assert_relative_eq!(compute_normal_quantile(tail), z, epsilon = 1e-6);
        }
        for (tail, degrees_of_freedom, t) in [
            (0.025, 1.0, 12.706_205),
            (0.005, 3.0, 5.840_909),
            (0.025, 10.0, 2.228_139),
            (0.025, 1e3, 1.962_339),
        ] {
            assert_relative_eq!(compute_t_quantile(tail, degrees_of_freedom), t, epsilon = 1e-6);
        }
    }

    #[test]
    fn one_and_two_degrees_match_their_closed_forms() {
        for tail in [0.499, 0.3, 0.1, 1e-3, 1e-9, 1e-16] {
            assert_relative_eq!(
                compute_t_quantile(tail, 1.0),
                (PI * tail).tan().recip(),
                max_relative = 1e-9
            );
            let two = (1.0 - 2.0 * tail) / (2.0 * tail * (1.0 - tail)).sqrt();
            assert_relative_eq!(compute_t_quantile(tail, 2.0), two, max_relative = 1e-9);
        }
    }
}
