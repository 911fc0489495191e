//! The estimator written the slow and obvious way.

use robust_nw::{Column, Kernel};

/// Rows, each a point.
pub struct Data {
    pub x: Vec<Vec<f64>>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
    pub kinds: Vec<Column>,
}

/// One window's fit.
pub struct LocalFit {
    pub value: f64,
    pub slopes: Vec<f64>,
    /// The weighted mean of |y|.
    pub magnitude: f64,
    /// The weight of each row in the value.
    pub fractions: Vec<f64>,
    /// How many times the variance of the weighted mean the polynomial's terms cost.
    pub inflation: f64,
}

fn evaluate_kernel(kernel: Kernel, v: f64) -> f64 {
    match kernel {
        Kernel::Gaussian => (-0.5 * v * v).exp(),
        _ if v.abs() > 1.0 => 0.0,
        Kernel::Uniform => 1.0,
        _ if v.abs() == 1.0 => 0.0,
        Kernel::Triangular => 1.0 - v.abs(),
        Kernel::Epanechnikov => 1.0 - v * v,
        Kernel::Biweight => (1.0 - v * v).powi(2),
        Kernel::Triweight => (1.0 - v * v).powi(3),
        Kernel::Tricube => (1.0 - v.abs().powi(3)).powi(3),
        Kernel::Cosine => (std::f64::consts::FRAC_PI_2 * v).cos(),
    }
}

fn list_monomials(v: &[f64], degree: usize) -> Vec<f64> {
    let linear = v.iter().copied().filter(|_| degree >= 1);
    let quadratic = (0..v.len()).flat_map(|i| v[i..].iter().map(move |b| v[i] * b)).filter(|_| degree >= 2);
    std::iter::once(1.0).chain(linear).chain(quadratic).collect()
}

impl Data {
    /// Weighted least squares by Gram–Schmidt. `None` if the window is empty or nearly singular.
    pub fn fit(&self, kernel: Kernel, degree: usize, blur: &[f64], query: &[f64]) -> Option<LocalFit> {
        let (labels, smooth): (Vec<usize>, Vec<usize>) =
            (0..blur.len()).partition(|&j| self.kinds[j] == Column::Category);
        let offset = |row: usize, j: usize| match self.kinds[j] {
            Column::Periodic(period) => {
                let offset = self.x[row][j].rem_euclid(period) - query[j].rem_euclid(period);
                [offset, offset - period, offset + period]
                    .into_iter()
                    .min_by(|a, b| a.abs().total_cmp(&b.abs()))
                    .unwrap()
            }
            _ => self.x[row][j] - query[j],
        };
        let offsets = |row: usize| -> Vec<f64> { smooth.iter().map(|&j| offset(row, j) / blur[j]).collect() };
        let weight = |row: usize| {
            let of_labels: f64 =
                labels.iter().filter(|&&j| self.x[row][j] != query[j]).map(|&j| blur[j]).product();
            offsets(row).iter().map(|&v| evaluate_kernel(kernel, v)).product::<f64>()
                * of_labels
                * self.weights[row]
        };
        let inside: Vec<usize> = (0..self.y.len()).filter(|&row| weight(row) > 0.0).collect();
        inside.iter().find(|&&row| offsets(row).iter().all(|v| v.abs() <= 8.0))?;
        let w: Vec<f64> = inside.iter().map(|&row| weight(row)).collect();
        let y: Vec<f64> = inside.iter().map(|&row| self.y[row]).collect();
        let design: Vec<Vec<f64>> = inside.iter().map(|&row| list_monomials(&offsets(row), degree)).collect();
        let dot = |a: &[f64], b: &[f64]| (0..w.len()).map(|i| w[i] * a[i] * b[i]).sum::<f64>();

        // Each orthonormal polynomial: its values at the rows, then its coefficients.
        let (rows, terms) = (w.len(), design[0].len());
        let mut basis: Vec<Vec<f64>> = Vec::new();
        for term in 0..terms {
            let unit = (0..terms).map(|other| f64::from(u8::from(other == term)));
            let mut next: Vec<f64> = design.iter().map(|row| row[term]).chain(unit).collect();
            let before = dot(&next, &next);
            for earlier in &basis {
                let overlap = dot(&next, earlier);
                next.iter_mut().zip(earlier).for_each(|(next, earlier)| *next -= overlap * earlier);
            }
            let after = dot(&next, &next);
            if after <= 1e-3 * before {
                return None;
            }
            basis.push(next.iter().map(|value| value / after.sqrt()).collect());
        }
        let coefficient = |term: usize| basis.iter().map(|p| dot(p, &y) * p[rows + term]).sum::<f64>();
        let mut fractions = vec![0.0; self.y.len()];
        for (i, &row) in inside.iter().enumerate() {
            fractions[row] = basis.iter().map(|p| w[i] * p[i] * p[rows]).sum();
        }
        let total: f64 = w.iter().sum();
        Some(LocalFit {
            value: coefficient(0),
            slopes: (0..blur.len())
                .filter(|_| degree > 0)
                .map(|j| smooth.binary_search(&j).map_or(0.0, |index| coefficient(1 + index) / blur[j]))
                .collect(),
            magnitude: w.iter().zip(&y).map(|(w, y)| w * y.abs()).sum::<f64>() / total,
            fractions,
            inflation: total * basis.iter().map(|p| p[rows].powi(2)).sum::<f64>(),
        })
    }
}
