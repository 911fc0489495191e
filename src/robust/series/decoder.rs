//! Viterbi's search for the likeliest history of outliers and level shifts, with a filter on each path.
//!
//! Costs are negative log-probabilities. A path stores its events, and the paths are few, so time and
//! memory do not grow with `longest_burst`.

use super::filter::{Dynamics, Role, Segment, State, Transition, reverse};
use crate::stats::approximate_ln;

/// The cost of a jump to an outlier, besides the logarithm of its size.
const OUTLIER_COST: f64 = 3.0;
/// The same for a jump to a new level.
const SHIFT_COST: f64 = 4.0;
/// What a row of a burst adds if it jumps anew, or keeps the burst's offset only roughly.
const IRREGULARITY_COST: f64 = 1.0;
/// The total cost of continuing a burst to its maximum length.
const LONGEST_BURST_COST: f64 = 6.0;
/// The cost of ending in a burst, which no return confirms. With [`OUTLIER_COST`] it stays under that of a shift.
const OPEN_END_COST: f64 = 0.5;
/// An innovation under this many standard deviations is not tried as a jump.
const MIN_JUMP: f64 = 2.5;
/// A surprise adds this fraction of itself to the standard deviation of the next level, and half as much to the slope's.
const VOLATILITY: f64 = 0.7;
/// The standard deviation of a rough burst's offset, as a fraction of that offset.
const OFFSET_NOISE: f64 = 0.1;
/// A burst is abandoned when it costs this much more than the best inlier path.
const BEAM_WIDTH: f64 = 8.0;
/// The maximum number of bursts that are followed at once.
const MAX_OPEN_BURSTS: usize = 4;

pub(super) struct Decoder<'a> {
    pub segment: Segment<'a>,
    pub dynamics: &'a Dynamics,
    /// The local scale of the innovations.
    pub scales: &'a [f64],
    /// The minimum standard deviation of an innovation.
    pub floor: f64,
    pub longest_burst: usize,
}

/// A run of rows with one role, and the index of the event before it.
#[derive(Clone, Copy)]
struct Event {
    start: usize,
    end: usize,
    role: Role,
    previous: Option<usize>,
}

#[derive(Clone, Copy)]
struct Path {
    cost: f64,
    state: State,
    /// The variance that the last surprise adds to the level, in the units of y.
    excess_variance: f64,
    last_event: Option<usize>,
}

/// A path whose latest rows are outliers.
#[derive(Clone, Copy)]
struct Burst {
    /// Its state skips those rows.
    path: Path,
    /// A filter that follows them.
    offset_state: State,
    start: usize,
}

/// One row, as the paths see it.
#[derive(Clone, Copy)]
struct Reading {
    y: f64,
    variance: f64,
    squared_scale: f64,
    squared_floor: f64,
}

impl Reading {
    /// The innovation, and its variance in the units of y.
    #[inline(always)]
    fn compute_innovation(self, state: &State) -> (f64, f64) {
        let variance = self.squared_scale * (state.level_variance + self.variance);
        (self.y - state.level, variance.max(self.squared_floor))
    }

    #[inline(always)]
    fn is_surprising(self, state: &State) -> bool {
        let (innovation, variance) = self.compute_innovation(state);
        innovation * innovation > MIN_JUMP * MIN_JUMP * variance
    }

    #[inline(always)]
    fn update_state(self, state: State) -> State {
        state.update(self.y - state.level, self.variance, (state.level_variance + self.variance).recip())
    }

    /// The cost under Student's t with four degrees of freedom.
    #[inline(always)]
    fn compute_noise_cost(self, state: &State) -> f64 {
        let (innovation, variance) = self.compute_innovation(state);
        let base = 1.0 + (0.25 * innovation * innovation / variance).min(1e20);
        0.5 * approximate_ln(variance * base.powi(5))
    }

    /// The cost of a jump's size, whose logarithm is uniform.
    #[inline(always)]
    fn compute_jump_cost(self, state: &State) -> f64 {
        let (innovation, variance) = self.compute_innovation(state);
        0.5 * approximate_ln((innovation * innovation).max(MIN_JUMP * MIN_JUMP * variance))
    }

    fn restart_level(self, state: State) -> State {
        State { level: self.y, level_variance: self.variance, covariance: 0.0, ..state }
    }

    fn compute_excess_variance(self, state: &State) -> f64 {
        let (innovation, variance) = self.compute_innovation(state);
        VOLATILITY * VOLATILITY * (innovation * innovation - MIN_JUMP * MIN_JUMP * variance).max(0.0)
    }

    /// `variance`, which is in the units of y, relative to the local scale. The cap keeps the filter finite.
    fn convert_variance(self, variance: f64) -> f64 {
        (variance / self.squared_scale).min(1e100)
    }

    /// Extends a path with this row as an inlier.
    #[inline(always)]
    fn follow_path(self, path: &Path) -> Path {
        let (mut state, excess) = (path.state, self.convert_variance(path.excess_variance));
        state.level_variance += excess;
        state.covariance += 0.5 * excess;
        state.slope_variance += 0.25 * excess;
        Path {
            cost: path.cost + self.compute_noise_cost(&state),
            state: self.update_state(state),
            excess_variance: self.compute_excess_variance(&path.state),
            last_event: path.last_event,
        }
    }

    /// Whether the row is far from the trend, or at least nearer to the burst's offset.
    fn may_continue(self, burst: &Burst) -> bool {
        self.is_surprising(&burst.path.state)
            || (self.y - burst.offset_state.level).abs() < (self.y - burst.path.state.level).abs()
    }

    /// Extends a burst with this row, in the cheapest way: at its offset, roughly so, or by a new jump.
    fn extend_burst(self, burst: &mut Burst, continuation_cost: f64, has_moved: bool) {
        let (trend, exact) = (burst.path.state, burst.offset_state);
        let offset_variance = self.convert_variance((OFFSET_NOISE * (exact.level - trend.level)).powi(2));
        let rough = State { level_variance: exact.level_variance + offset_variance, ..exact };
        let mut best = (IRREGULARITY_COST + self.compute_jump_cost(&trend), None);
        for (extra_cost, state) in [(0.0, exact), (IRREGULARITY_COST, rough)] {
            let cost = continuation_cost + extra_cost + self.compute_noise_cost(&state);
            if has_moved && cost < best.0 {
                best = (cost, Some(state));
            }
        }
        burst.offset_state =
            best.1.map_or_else(|| self.restart_level(trend), |state| self.update_state(state));
        burst.path.cost += best.0;
    }
}

impl Decoder<'_> {
    /// The role of each row in the likeliest history.
    pub fn decode_roles(&self, is_series_start: bool) -> Vec<Role> {
        let mut roles = self.decode_forwards();
        if is_series_start {
            // A filter cannot judge its first rows, so those are decoded from the other side.
            let head_len = (self.longest_burst + 4).min(roles.len() / 2);
            let head = self.decode_backwards(roles.len().min(4 * head_len));
            roles[..head_len].copy_from_slice(&head[..head_len]);
        }
        roles
    }

    fn decode_backwards(&self, len: usize) -> Vec<Role> {
        let scales = &reverse(&self.scales[..len]);
        let mut roles = reverse(
            &self
                .segment
                .with_reversed_head(len, |segment| Decoder { segment, scales, ..*self }.decode_forwards()),
        );
        // A shift belongs to the inlier on the other side of its step.
        let mut is_after_shift = false;
        for role in roles.iter_mut().filter(|role| **role != Role::Outlier) {
            let is_shift = std::mem::replace(&mut is_after_shift, *role == Role::Shift);
            *role = if is_shift { Role::Shift } else { Role::Inlier };
        }
        roles
    }

    fn decode_forwards(&self) -> Vec<Role> {
        let mut roles = vec![Role::Inlier; self.segment.len()];
        let state = State::new_diffuse(1.0, self.segment.y[0]);
        let mut search = Search {
            inlier: Path { cost: 0.0, state, excess_variance: 0.0, last_event: None },
            bursts: Vec::new(),
            events: Vec::new(),
            longest_burst: self.longest_burst,
        };
        let mut transition = Transition::new(self.dynamics, 1.0);
        for (row, &step) in self.segment.steps.iter().enumerate() {
            transition.set_step(self.dynamics, step);
            search.predict(&transition);
            let reading = Reading {
                y: self.segment.y[row],
                variance: self.dynamics.observation * self.segment.variances[row],
                squared_scale: self.scales[row] * self.scales[row],
                squared_floor: self.floor * self.floor,
            };
            let Path { state, excess_variance, .. } = search.inlier;
            if search.bursts.is_empty() && excess_variance == 0.0 && !reading.is_surprising(&state) {
                // With one path, there is no cost to compare.
                search.inlier.state = reading.update_state(state);
            } else {
                search.branch_paths(row, reading, step > 0.0);
            }
        }
        search.write_roles(&mut roles);
        roles
    }
}

/// The best path that ends in an inlier, and the best few that end in a burst.
struct Search {
    inlier: Path,
    bursts: Vec<Burst>,
    events: Vec<Event>,
    longest_burst: usize,
}

impl Search {
    #[inline(always)]
    fn predict(&mut self, transition: &Transition) {
        self.inlier.state = self.inlier.state.predict(transition);
        for burst in &mut self.bursts {
            burst.path.state = burst.path.state.predict(transition);
            burst.offset_state = burst.offset_state.predict(transition);
        }
    }

    fn record_event(
        &mut self,
        rows: std::ops::Range<usize>,
        role: Role,
        previous: Option<usize>,
    ) -> Option<usize> {
        self.events.push(Event { start: rows.start, end: rows.end, role, previous });
        Some(self.events.len() - 1)
    }

    /// Extends every path by one row. Rows at one x have no order, so nothing carries on between them.
    #[inline(never)]
    fn branch_paths(&mut self, row: usize, reading: Reading, has_moved: bool) {
        if !has_moved {
            self.inlier.excess_variance = 0.0;
        }
        // The best inlier path, whether it shifts here, and the start of the burst that it ends.
        let mut best = (reading.follow_path(&self.inlier), false, None);
        let sources = self.bursts.iter().map(|burst| (&burst.path, Some(burst.start)));
        for (path, burst_start) in [(&self.inlier, None)].into_iter().chain(sources) {
            if burst_start.is_some()
                && let next = reading.follow_path(path)
                && next.cost < best.0.cost
            {
                best = (next, false, burst_start);
            }
            let cost = path.cost + SHIFT_COST + reading.compute_jump_cost(&path.state);
            if has_moved && cost < best.0.cost {
                let excess_variance = reading.compute_excess_variance(&path.state);
                best = (
                    Path { cost, state: reading.restart_level(path.state), excess_variance, ..*path },
                    true,
                    burst_start,
                );
            }
        }
        let (mut inlier, is_shift, burst_start) = best;
        if let Some(start) = burst_start {
            inlier.last_event = self.record_event(start..row, Role::Outlier, inlier.last_event);
        }
        if is_shift {
            inlier.last_event = self.record_event(row..row + 1, Role::Shift, inlier.last_event);
        }
        self.extend_bursts(row, reading, has_moved);
        self.bursts.retain(|burst| burst.path.cost < inlier.cost + BEAM_WIDTH);
        if self.bursts.len() > MAX_OPEN_BURSTS {
            self.bursts.sort_by(|a, b| a.path.cost.total_cmp(&b.path.cost));
            self.bursts.truncate(MAX_OPEN_BURSTS);
        }
        self.inlier = inlier;
    }

    fn extend_bursts(&mut self, row: usize, reading: Reading, has_moved: bool) {
        let continuation_cost = LONGEST_BURST_COST / self.longest_burst as f64;
        self.bursts.retain(|burst| row - burst.start < self.longest_burst && reading.may_continue(burst));
        self.bursts.iter_mut().for_each(|burst| reading.extend_burst(burst, continuation_cost, has_moved));
        let Path { cost, state, last_event, .. } = self.inlier;
        if reading.is_surprising(&state) {
            let cost = cost + OUTLIER_COST + reading.compute_jump_cost(&state);
            let path = Path { cost, state, excess_variance: 0.0, last_event };
            self.bursts.push(Burst { path, offset_state: reading.restart_level(state), start: row });
        }
    }

    fn write_roles(mut self, roles: &mut [Role]) {
        let best_burst = self.bursts.iter().copied().min_by(|a, b| a.path.cost.total_cmp(&b.path.cost));
        let mut next = match best_burst.filter(|burst| burst.path.cost + OPEN_END_COST < self.inlier.cost) {
            Some(burst) => self.record_event(burst.start..roles.len(), Role::Outlier, burst.path.last_event),
            None => self.inlier.last_event,
        };
        while let Some(event) = next.map(|index| self.events[index]) {
            roles[event.start..event.end].fill(event.role);
            next = event.previous;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_distr::StandardNormal;

    use super::*;

    const DYNAMICS: Dynamics = Dynamics { level: 0.1, slope: 0.01, observation: 1.0, is_damped: true };

    /// The cost of one history, or infinity if it takes an ordinary row for the start of a burst.
    fn compute_history_cost(y: &[f64], roles: &[Role]) -> f64 {
        let mut path =
            Path { cost: 0.0, state: State::new_diffuse(1.0, y[0]), excess_variance: 0.0, last_event: None };
        let (transition, mut offset_state) = (Transition::new(&DYNAMICS, 1.0), None);
        for (&y, &role) in y.iter().zip(roles) {
            let reading = Reading { y, variance: 1.0, squared_scale: 1.0, squared_floor: 0.0 };
            path.state = path.state.predict(&transition);
            let jump_cost = path.cost + reading.compute_jump_cost(&path.state);
            match (role, offset_state.take().map(|state: State| state.predict(&transition))) {
                (Role::Inlier, _) => path = reading.follow_path(&path),
                (Role::Shift, _) => {
                    let (state, excess_variance) =
                        (reading.restart_level(path.state), reading.compute_excess_variance(&path.state));
                    path = Path { cost: jump_cost + SHIFT_COST, state, excess_variance, ..path };
                }
                (Role::Outlier, None) if reading.is_surprising(&path.state) => {
                    path = Path { cost: jump_cost + OUTLIER_COST, excess_variance: 0.0, ..path };
                    offset_state = Some(reading.restart_level(path.state));
                }
                (Role::Outlier, None) => return f64::INFINITY,
                (Role::Outlier, Some(state)) => {
                    let mut burst = Burst { path, offset_state: state, start: 0 };
                    reading.extend_burst(&mut burst, LONGEST_BURST_COST / 12.0, true);
                    (path, offset_state) = (burst.path, Some(burst.offset_state));
                }
            }
        }
        path.cost + if offset_state.is_some() { OPEN_END_COST } else { 0.0 }
    }

    #[test]
    fn search_nearly_matches_exhaustive_minimum() {
        let rng = &mut StdRng::seed_from_u64(0);
        let compute_excess_cost = |_| {
            let mut y = Vec::from_fn(10, |_| rng.sample::<f64, _>(StandardNormal));
            for _ in 0..2 {
                let (start, offset) = (rng.random_range(3..10), rng.random_range(-40.0..40.0));
                y[start..rng.random_range(start + 1..=10)].iter_mut().for_each(|y| *y += offset);
            }
            let segment = Segment { steps: &[1.0; 10], y: &y, variances: &[1.0; 10] };
            let decoder =
                Decoder { segment, dynamics: &DYNAMICS, scales: &[1.0; 10], floor: 0.0, longest_burst: 12 };
            let histories = (0..3usize.pow(7)).map(|code| {
                let get_digit =
                    |row: usize| row.checked_sub(3).map_or(0, |digit| code / 3usize.pow(digit as u32) % 3);
                Vec::from_fn(10, |row| [Role::Inlier, Role::Shift, Role::Outlier][get_digit(row)])
            });
            let min_cost =
                histories.map(|roles| compute_history_cost(&y, &roles)).fold(f64::INFINITY, f64::min);
            compute_history_cost(&y, &decoder.decode_forwards()) - min_cost
        };
        // One filter for each path is an approximation.
        let excess_costs: Vec<f64> = (0..100).map(compute_excess_cost).collect();
        assert!(excess_costs.iter().filter(|&&cost| cost < 1e-9).count() >= 80, "{excess_costs:?}");
        assert!(excess_costs.iter().sum::<f64>() < 30.0, "{excess_costs:?}");
    }
}
