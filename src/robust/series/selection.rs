//! The likeliest dynamics, from a grid that is filtered in the lanes of a vector.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::filter::{Dynamics, Role, Segment, State, Transition};
use crate::stats::approximate_ln;

const LANES: usize = 8;
/// The rows that share one scale in the likelihood.
const BLOCK_SIZE: usize = 24;
/// The cost of taking an error for an outlier, besides the logarithm of its size.
const OUTLIER_COST: f64 = 4.5;
/// Beyond this many scales, all outliers cost the same, so that no model gains by shrinking them.
const MAX_OUTLIER_SIZE: f64 = 30.0;
/// The prior cost of each step towards a rougher model, which decides in small samples.
const ROUGHNESS_COST: f64 = 0.2;

/// Smooth curves, from heavy noise to none; then random walks with a damped slope.
const GRID: [Dynamics<[f64; LANES]>; 2] = [
    Dynamics {
        level: [0.0; LANES],
        slope: [1e-6, 3e-5, 5e-4, 5e-3, 0.04, 0.3, 1.0, 1.0],
        observation: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.3, 0.01],
        is_damped: false,
    },
    Dynamics {
        level: [0.003, 0.03, 0.3, 1.0, 1.0, 0.3, 1.0, 0.3],
        slope: [0.0, 0.0, 0.0, 0.0, 0.0, 0.1, 0.2, 1.0],
        observation: [1.0, 1.0, 1.0, 0.7, 0.05, 0.7, 0.05, 0.05],
        is_damped: true,
    },
];

/// The dynamics with the lowest mean negative log-likelihood, and that cost. The errors are taken as
/// Laplace, with a scale for each block of rows of at least `floor`.
pub(super) fn select_dynamics(
    segment: Segment<'_>,
    roles: &[Role],
    shows_noise: &[f64],
    floor: f64,
) -> (Dynamics, f64) {
    let candidates = GRID.iter().flat_map(|group| {
        let costs =
            dispatch!(Level::new(), simd => compute_costs(simd, group, segment, roles, shows_noise, floor));
        (0..LANES).map(move |lane| {
            let Dynamics { level, slope, observation, is_damped } = group;
            let dynamics = Dynamics {
                level: level[lane],
                slope: slope[lane],
                observation: observation[lane],
                is_damped: *is_damped,
            };
            (dynamics, (costs[lane] + ROUGHNESS_COST * lane as f64) / segment.len() as f64)
        })
    });
    // The margin keeps rounding from deciding between equal costs.
    candidates
        .reduce(|best, next| if next.1 < best.1 - 1e-5 { next } else { best })
        .expect("the grid is not empty")
}

#[inline(always)]
fn compute_costs<S: Simd>(
    simd: S,
    group: &Dynamics<[f64; LANES]>,
    segment: Segment<'_>,
    roles: &[Role],
    shows_noise: &[f64],
    floor: f64,
) -> [f64; LANES] {
    let one = f64x8::splat(simd, 1.0);
    let dynamics = Dynamics {
        level: f64x8::load_array(simd, group.level),
        slope: f64x8::load_array(simd, group.slope),
        observation: f64x8::load_array(simd, group.observation),
        is_damped: group.is_damped,
    };
    let mut state = State::new_diffuse(one, segment.find_first_inlier(roles));
    let mut transition = Transition::new(&dynamics, 1.0);
    let (mut costs, mut block) = ([0.0; LANES], Vec::with_capacity(2 * BLOCK_SIZE));
    let (mut total, mut count, mut warm_up) = (one * 0.0, 0.0, 2);
    for (row, &role) in roles.iter().enumerate() {
        if role == Role::Shift {
            (state, warm_up) = (State::new_diffuse(one, segment.y[row]), 2);
        }
        transition.set_step(&dynamics, segment.steps[row]);
        state = state.predict(&transition);
        let reading_variance = dynamics.observation * segment.variances[row];
        let (innovation, variance) =
            (one * segment.y[row] - state.level, state.level_variance + reading_variance);
        let precision = one / variance;
        let sd = variance.sqrt();
        let is_counted = warm_up == 0 && shows_noise[row] > 0.0;
        if is_counted {
            block.push([innovation.abs(), sd]);
        }
        if role != Role::Outlier {
            state = state.update(innovation, reading_variance, precision);
            if is_counted {
                (total, count) = (total + innovation.abs() * sd * precision, count + 1.0);
            } else if warm_up == 2 || warm_up == 1 && segment.steps[row] > 0.0 {
                warm_up -= 1;
            }
        }
        let remaining = roles.len() - 1 - row;
        if remaining == 0 || count >= BLOCK_SIZE as f64 && remaining >= BLOCK_SIZE / 2 {
            add_block_costs(&block, total * count.max(1.0).recip(), floor, &mut costs);
            block.clear();
            (total, count) = (one * 0.0, 0.0);
        }
    }
    costs
}

/// `block` has each row's absolute innovation and its relative standard deviation.
#[inline(always)]
fn add_block_costs<S: Simd>(block: &[[f64x8<S>; 2]], scale: f64x8<S>, floor: f64, costs: &mut [f64; LANES]) {
    for &[error, sd] in block {
        let spread = (sd * scale).max(floor);
        let (spreads, sizes): ([f64; LANES], [f64; LANES]) = (spread.into(), (error / spread).into());
        for lane in 0..LANES {
            let outlier_cost = OUTLIER_COST + approximate_ln(sizes[lane].clamp(1.0, MAX_OUTLIER_SIZE));
            costs[lane] += approximate_ln(spreads[lane]) + sizes[lane].min(outlier_cost);
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::prelude::*;

    use super::super::smoother::ForwardPass;
    use super::*;

    #[test]
    fn cost_matches_scalar_filter() {
        let rng = &mut StdRng::seed_from_u64(0);
        for curvature in [0.0, 0.02, 1.0] {
            // Two rows start the filter, and the others form one block.
            let y = Vec::from_fn(30, |row| rng.random::<f64>() + curvature * (row * row) as f64);
            let segment = Segment {
                steps: &Vec::from_fn(30, |_| rng.random_range(0.5..2.0)),
                y: &y,
                variances: &[1.0; 30],
            };
            let (dynamics, actual) = select_dynamics(segment, &[Role::Inlier; 30], &[1.0; 30], 1e-9);
            let errors = ForwardPass::new(segment, &dynamics, &[Role::Inlier; 30]).innovations;
            let scale =
                (2..30).map(|row| errors.values[row].abs() / errors.variances[row].sqrt()).sum::<f64>()
                    / 28.0;
            let compute_cost = |row: usize| {
                let spread = scale * errors.variances[row].sqrt();
                spread.ln() + errors.values[row].abs() / spread
            };
            let group = &GRID[usize::from(dynamics.is_damped)];
            let is_selected = |&lane: &usize| {
                [group.level, group.slope, group.observation].map(|lanes| lanes[lane])
                    == [dynamics.level, dynamics.slope, dynamics.observation]
            };
            let prior_cost = ROUGHNESS_COST * (0..LANES).find(is_selected).unwrap() as f64;
            assert_relative_eq!(
                actual,
                ((2..30).map(compute_cost).sum::<f64>() + prior_cost) / 30.0,
                epsilon = 1e-4
            );
        }
    }
}
