//! The kernel functions Φ.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};
use std::ops::{Add, Mul, Sub};

/// A bell-shaped kernel Φ(v), where v is a row's distance from the query in units of the blur.
///
/// Each integrates to 1. All but the Gaussian are 0 where |v| > 1.
///
/// ```
/// use robust_nw::Kernel;
///
/// assert_eq!(Kernel::Triangular.value(0.25), 0.75);
/// assert_eq!(Kernel::Epanechnikov.variance(), 0.2);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Kernel {
    /// 1 − |v|: the paper's kernel.
    #[default]
    Triangular,
    /// ½, the edge included.
    Uniform,
    /// ¾ (1 − v²).
    Epanechnikov,
    /// 15/16 (1 − v²)².
    Biweight,
    /// 35/32 (1 − v²)³.
    Triweight,
    /// 70/81 (1 − |v|³)³.
    Tricube,
    /// π/4 cos(πv/2).
    Cosine,
    /// The standard normal density, so the blur is its standard deviation.
    Gaussian,
}

/// A number, or a vector of them.
pub(crate) trait Real:
    Copy + Mul<Output = Self> + Add<f64, Output = Self> + Sub<f64, Output = Self> + Mul<f64, Output = Self>
{
}
impl<T: Copy + Mul<Output = T> + Add<f64, Output = T> + Sub<f64, Output = T> + Mul<f64, Output = T>> Real
    for T
{
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 8] = [
        Self::Triangular,
        Self::Uniform,
        Self::Epanechnikov,
        Self::Biweight,
        Self::Triweight,
        Self::Tricube,
        Self::Cosine,
        Self::Gaussian,
    ];

    /// Φ(v).
    pub fn value(self, v: f64) -> f64 {
        let [peak, ..] = self.get_constants();
        match self {
            Self::Gaussian => peak * (-0.5 * v * v).exp(),
            _ if v.abs() > 1.0 => 0.0,
            _ => peak * self.evaluate_profile(1.0 - v.abs()),
        }
    }

    /// The half-width of the support: 1, or infinity for the Gaussian.
    pub fn support(self) -> f64 {
        if self == Self::Gaussian { f64::INFINITY } else { 1.0 }
    }

    /// The second moment, ∫ v² Φ(v) dv.
    pub fn variance(self) -> f64 {
        self.get_constants()[1]
    }

    /// The roughness, ∫ Φ(v)² dv.
    pub fn roughness(self) -> f64 {
        self.get_constants()[2]
    }

    /// The asymptotic efficiency, relative to the Epanechnikov kernel.
    pub fn efficiency(self) -> f64 {
        let loss = |kernel: Self| kernel.variance().sqrt() * kernel.roughness();
        loss(Self::Epanechnikov) / loss(self)
    }

    /// (roughness / variance²)^⅕. Two kernels smooth alike when their blurs are in this ratio.
    pub fn canonical_blur(self) -> f64 {
        (self.roughness() / self.variance().powi(2)).powf(0.2)
    }

    /// Φ(0), the variance and the roughness.
    fn get_constants(self) -> [f64; 3] {
        match self {
            Self::Triangular => [1.0, 1.0 / 6.0, 2.0 / 3.0],
            Self::Uniform => [0.5, 1.0 / 3.0, 0.5],
            Self::Epanechnikov => [0.75, 0.2, 0.6],
            Self::Biweight => [15.0 / 16.0, 1.0 / 7.0, 5.0 / 7.0],
            Self::Triweight => [35.0 / 32.0, 1.0 / 9.0, 350.0 / 429.0],
            Self::Tricube => [70.0 / 81.0, 35.0 / 243.0, 175.0 / 247.0],
            Self::Cosine => [FRAC_PI_4, 1.0 - 8.0 / (PI * PI), PI * PI / 16.0],
            Self::Gaussian => [1.0 / TAU.sqrt(), 1.0, 0.5 / PI.sqrt()],
        }
    }

    /// Φ(v) / Φ(0) of a compact kernel, from `depth` = 1 − |v|, which keeps the small weights at
    /// the edge accurate. For depths from −½ to 1½ it continues the same smooth function.
    #[inline(always)]
    pub(crate) fn evaluate_profile<T: Real>(self, depth: T) -> T {
        let parabola = depth * (depth * -1.0 + 2.0);
        match self {
            Self::Triangular => depth,
            Self::Epanechnikov => parabola,
            Self::Biweight => parabola * parabola,
            Self::Triweight => parabola * parabola * parabola,
            Self::Tricube => {
                let cubic = depth * (depth * (depth - 3.0) + 3.0);
                cubic * cubic * cubic
            }
            Self::Cosine => {
                // The sine of the depth by its series, as vectors have no sine.
                let angle = depth * FRAC_PI_2;
                let square = angle * angle;
                let mut series = square * (-1.0 / (22.0 * 23.0)) + 1.0;
                for k in [20.0, 18.0, 16.0, 14.0, 12.0, 10.0, 8.0, 6.0, 4.0, 2.0] {
                    series = series * (square * (-1.0 / (k * (k + 1.0)))) + 1.0;
                }
                angle * series
            }
            Self::Uniform | Self::Gaussian => depth * 0.0 + 1.0,
        }
    }

    /// The degree of a polynomial that matches the kernel between its kinks, to rounding error.
    pub(crate) fn get_polynomial_degree(self) -> usize {
        match self {
            Self::Uniform => 0,
            Self::Triangular => 1,
            Self::Epanechnikov => 2,
            Self::Biweight => 4,
            Self::Triweight => 6,
            Self::Tricube => 9,
            Self::Cosine => 15,
            Self::Gaussian => 23,
        }
    }

    /// The distance, in blurs, within which rows carry most of the weight.
    pub(crate) fn get_reach(self) -> f64 {
        if self == Self::Gaussian { 6f64.sqrt() } else { 1.0 }
    }

    /// The distance, in blurs, within which a window must hold a row not to be empty.
    pub(crate) fn get_horizon(self) -> f64 {
        self.support().min(8.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_are_the_integrals() {
        for kernel in Kernel::ALL {
            let step = kernel.get_horizon() / 20_000.0;
            let integral = |f: &dyn Fn(f64) -> f64| -> f64 {
                (-20_000..20_000).map(|i| f((f64::from(i) + 0.5) * step) * step).sum()
            };
            assert!((integral(&|v| kernel.value(v)) - 1.0).abs() < 1e-8, "{kernel:?}");
            assert!((integral(&|v| v * v * kernel.value(v)) - kernel.variance()).abs() < 1e-8);
            assert!((integral(&|v| kernel.value(v).powi(2)) - kernel.roughness()).abs() < 1e-8);
            assert!((0.92..=1.0).contains(&kernel.efficiency()));
        }
    }
}
