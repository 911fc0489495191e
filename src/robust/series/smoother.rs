//! Each row's error from the rows before it, and from all the others, by de Jong's (1989) smoother.

use super::filter::{DIFFUSE_VARIANCE, Dynamics, Role, Segment, State, Transition, reverse};

/// The rows from which those before the first inlier are forecast.
const HEAD_SIZE: usize = 128;

/// Each row's reading minus a forecast, and that error's variance relative to the local scale.
#[derive(Clone, Debug, Default)]
pub(super) struct Errors {
    pub values: Vec<f64>,
    pub variances: Vec<f64>,
}

/// The filter's pass over a segment.
pub(super) struct ForwardPass {
    pub innovations: Errors,
    records: Vec<Record>,
    /// Of the rows before the first inlier, from a filter that runs backwards. The smoother would lose their variances.
    leading: Errors,
}

/// What the backward pass needs of one row.
#[derive(Clone, Copy, Default)]
struct Record {
    /// The covariance of the predicted level with itself and with the slope.
    covariances: [f64; 2],
    precision: f64,
    rise: f64,
    decay: f64,
}

impl ForwardPass {
    pub fn new(segment: Segment<'_>, dynamics: &Dynamics, roles: &[Role]) -> Self {
        let start = roles.iter().position(|&role| role != Role::Outlier).unwrap_or(0);
        let mut pass = Self::run_filter(segment, dynamics, roles, start);
        if start > 0 {
            let len = roles.len().min(start + HEAD_SIZE);
            let run_backwards =
                |head: Segment<'_>| Self::run_filter(head, dynamics, &reverse(&roles[..len]), 0);
            let Errors { values, variances } = segment.with_reversed_head(len, run_backwards).innovations;
            pass.leading = Errors {
                values: reverse(&values[len - start..]),
                variances: reverse(&variances[len - start..]),
            };
        }
        pass
    }

    /// The state stays diffuse up to row `start`.
    fn run_filter(segment: Segment<'_>, dynamics: &Dynamics, roles: &[Role], start: usize) -> Self {
        let len = segment.len();
        let (steps, variances, roles) = (&segment.steps[..len], &segment.variances[..len], &roles[..len]);
        let mut innovations = Errors { values: vec![0.0; len], variances: vec![0.0; len] };
        let mut records = Vec::with_capacity(len);
        let mut state = State::new_diffuse(1.0, segment.find_first_inlier(roles));
        let mut transition = Transition::new(dynamics, 1.0);
        for row in 0..len {
            transition.set_step(dynamics, if row > start { steps[row] } else { 0.0 });
            state = state.predict(&transition);
            if roles[row] == Role::Shift {
                std::hint::cold_path();
                (state.level, state.level_variance) =
                    (segment.y[row], state.level_variance + DIFFUSE_VARIANCE);
            }
            let reading_variance = dynamics.observation * variances[row];
            let (innovation, variance) =
                (segment.y[row] - state.level, state.level_variance + reading_variance);
            (innovations.values[row], innovations.variances[row]) = (innovation, variance);
            let (precision, Transition { rise, decay, .. }) = (variance.recip(), transition);
            records.push(Record {
                covariances: [state.level_variance, state.covariance],
                precision,
                rise,
                decay,
            });
            if roles[row] != Role::Outlier {
                state = state.update(innovation, reading_variance, precision);
            }
        }
        Self { innovations, records, leading: Errors::default() }
    }

    /// Each row's error from all the other inliers.
    #[inline(always)]
    pub fn compute_deletion_residuals(self, roles: &[Role]) -> Errors {
        let Self { innovations: mut errors, records, leading } = self;
        // The gradient and the curvature of the later rows' log-likelihood in the level and the slope.
        let ([mut r0, mut r1], [mut n00, mut n01, mut n11]) = ([0.0; 2], [0.0; 3]);
        let rows = errors.values.iter_mut().zip(&mut errors.variances).zip(records.iter().zip(roles));
        for ((error, variance), (record, &role)) in rows.rev() {
            let Record { covariances: [p00, p01], precision, rise, decay } = *record;
            let (level_gain, slope_gain) = (p00 * precision, p01 * precision);
            let (m0, m1) = (n00 * level_gain + n01 * slope_gain, n01 * level_gain + n11 * slope_gain);
            let weighted_error = *error * precision - (level_gain * r0 + slope_gain * r1);
            let explained = level_gain * m0 + slope_gain * m1;
            if role == Role::Outlier {
                *error -= p00 * r0 + p01 * r1;
                *variance = (*variance - *variance * *variance * explained)
                    .max(*variance - p00)
                    .max(f64::MIN_POSITIVE);
            } else {
                let total_precision = precision + explained.max(0.0);
                *variance = total_precision.recip();
                *error = weighted_error * *variance;
                r0 += weighted_error;
                (n00, n01) = (n00 + total_precision - 2.0 * m0, n01 - m1);
            }
            r1 = rise * r0 + decay * r1;
            let mixed = rise * n00 + decay * n01;
            (n01, n11) = (mixed, rise * mixed + decay * (rise * n01 + decay * n11));
        }
        errors.values[..leading.values.len()].copy_from_slice(&leading.values);
        errors.variances[..leading.variances.len()].copy_from_slice(&leading.variances);
        errors
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use ndarray::{Array1, Array2, array};
    use rand::prelude::*;

    use super::*;

    /// The covariance of the readings, from the model's definition.
    fn compute_covariances(segment: Segment<'_>, dynamics: &Dynamics, roles: &[Role]) -> Array2<f64> {
        let mut covariances =
            Array2::from_diag(&(Array1::from(segment.variances.to_vec()) * dynamics.observation));
        let mut state_covariance = Array2::eye(2) * DIFFUSE_VARIANCE;
        // The covariance of the current state with each earlier level.
        let mut with_levels: Vec<Array1<f64>> = Vec::new();
        for (row, &step) in segment.steps.iter().enumerate() {
            let Transition { rise, decay, noise: [level, both, slope], .. } = Transition::new(dynamics, step);
            let shift = if roles[row] == Role::Shift { DIFFUSE_VARIANCE } else { 0.0 };
            let matrix = array![[1.0, rise], [0.0, decay]];
            state_covariance =
                matrix.dot(&state_covariance).dot(&matrix.t()) + array![[level + shift, both], [both, slope]];
            for (earlier, covariance) in with_levels.iter_mut().enumerate() {
                *covariance = matrix.dot(covariance);
                (covariances[[row, earlier]], covariances[[earlier, row]]) = (covariance[0], covariance[0]);
            }
            covariances[[row, row]] += state_covariance[[0, 0]];
            with_levels.push(state_covariance.column(0).to_owned());
        }
        covariances
    }

    /// A row's error and its variance, after conditioning on each of the `given` rows in turn.
    fn condition_on_rows(
        mut covariances: Array2<f64>,
        mut errors: Array1<f64>,
        row: usize,
        given: &[usize],
    ) -> [f64; 2] {
        for &other in given {
            let column = covariances.column(other).to_owned();
            errors = &errors - &column * (errors[other] / column[other]);
            covariances
                .indexed_iter_mut()
                .for_each(|((a, b), value)| *value -= column[a] * column[b] / column[other]);
        }
        [errors[row], covariances[[row, row]]]
    }

    #[test]
    fn errors_match_dense_gaussian_conditioning() {
        let rng = &mut StdRng::seed_from_u64(0);
        for case in 0..40 {
            let mut draw = |min: f64, max: f64| Vec::from_fn(14, |_| rng.random_range(min..max));
            let (mut steps, y, variances) = (draw(0.2, 3.0), draw(-3.0, 3.0), draw(0.2, 5.0));
            (steps[0], steps[5]) = (0.0, 0.0);
            let dynamics = Dynamics {
                level: rng.random(),
                slope: rng.random(),
                observation: 0.5,
                is_damped: case % 2 == 0,
            };
            let mut roles = [Role::Inlier; 14];
            (roles[case % 14], roles[(case * 3) % 14], roles[8]) =
                (Role::Outlier, Role::Outlier, Role::Shift);
            let segment = Segment { steps: &steps, y: &y, variances: &variances };
            let pass = ForwardPass::new(segment, &dynamics, &roles);
            let (innovations, residuals) =
                (pass.innovations.clone(), pass.compute_deletion_residuals(&roles));

            let covariances = compute_covariances(segment, &dynamics, &roles);
            let centred = Array1::from(y.clone()) - segment.find_first_inlier(&roles);
            for row in 0..14 {
                for (actual, end) in [(&innovations, row), (&residuals, 14)] {
                    let given: Vec<usize> =
                        (0..end).filter(|&other| other != row && roles[other] != Role::Outlier).collect();
                    let [error, variance] =
                        condition_on_rows(covariances.clone(), centred.clone(), row, &given);
                    // An error from a diffuse state has no meaning, and a damped slope differs backwards.
                    if variance < 100.0 && !(dynamics.is_damped && roles[0] == Role::Outlier && row == 0) {
                        assert_relative_eq!(actual.values[row], error, epsilon = 2e-3);
                        assert_relative_eq!(actual.variances[row], variance, max_relative = 1e-3);
                    }
                }
            }
        }
    }

    #[test]
    fn two_steps_equal_their_sum() {
        for is_damped in [false, true] {
            let dynamics = Dynamics { level: 0.3, slope: 0.7, observation: 1.0, is_damped };
            let start =
                State { level: 1.0, slope: 2.0, level_variance: 3.0, covariance: 0.5, slope_variance: 1.0 };
            let [split, whole] = [&[0.4, 2.6][..], &[3.0]].map(|steps| {
                steps.iter().fold(start, |state, &step| state.predict(&Transition::new(&dynamics, step)))
            });
            assert_relative_eq!(split.level, whole.level, max_relative = 1e-12);
            assert_relative_eq!(split.level_variance, whole.level_variance, max_relative = 1e-12);
            assert_relative_eq!(split.covariance, whole.covariance, max_relative = 1e-12);
            assert_relative_eq!(split.slope_variance, whole.slope_variance, max_relative = 1e-12);
        }
    }
}
