//! A few neighbouring windows: summed, grown or refilled where they lack rows, and solved.

use super::{Fits, LeftOut, Output, ROUNDING_MARGIN, Smoother, polynomial};
use crate::data::kinds::Column;
use crate::data::rows::{self, Coords};
use crate::kernel::Kernel;
use crate::sums::{MomentAccumulator, MomentSpec, NeighborSearch, Sums, Terms, Windows};

const MIN_LABEL_WEIGHT: f64 = 1e-30;

pub(super) struct Block<'a> {
    pub smoother: &'a Smoother,
    pub terms: &'static Terms,
    pub centres: Vec<f64>,
    pub bandwidth_factor: Option<Vec<f64>>,
    pub left_out: Option<LeftOut<'a>>,
}

/// A window that the floor has grown.
#[derive(Clone, Copy)]
struct Growth {
    window: u32,
    factor: f64,
}

impl Block<'_> {
    pub fn fit(
        mut self,
        accumulator: MomentAccumulator<'_>,
        squared: Option<MomentAccumulator<'_>>,
        mut fits: Fits<&mut [f64]>,
    ) {
        let smoother = self.smoother;
        let mut sums = accumulator.compute_sums(&self.windows());
        if self.left_out.is_some() {
            (0..self.len()).for_each(|window| self.leave_out(&mut sums, window));
        }
        let mut empty = self.find_empty_windows(&sums, smoother.floor == 0 || !smoother.fill_empty);
        let mut growths = Vec::new();
        if smoother.floor > 0 && smoother.tree.count_numeric_columns() > 0 {
            growths = self.grow_sparse_windows(accumulator, &mut sums);
            if smoother.fill_empty {
                empty = self.find_empty_windows(&sums, false);
            }
        }
        if smoother.fill_empty {
            self.fill_from_nearest(&empty, &mut sums);
        }
        let mut squared = squared.map(|accumulator| accumulator.compute_sums(&self.windows()));
        if let Some(squared) = squared.as_mut().filter(|_| self.left_out.is_some()) {
            (0..self.len()).for_each(|window| self.leave_out(squared, window));
        }
        polynomial::solve(self.terms, &sums, squared.as_ref(), &mut fits);

        if smoother.degree == 0 && smoother.interpolates_gaps() {
            self.blend_with_lines(&growths, &mut fits);
        }

        let y_unit = smoother.tree.y_unit;
        for (window, slopes) in fits.slopes.chunks_mut(smoother.blur.len()).enumerate() {
            for (slope, blur) in slopes.iter_mut().zip(&smoother.blur) {
                *slope = *slope / (blur * self.get_bandwidth_factor(window)).max(f64::MIN_POSITIVE) * y_unit;
            }
        }
        if y_unit != 1.0 {
            fits.value.iter_mut().for_each(|value| *value = (*value * y_unit).clamp(f64::MIN, f64::MAX));
        }
        if let Some([min, max]) = smoother.bounds {
            fits.value.iter_mut().for_each(|value| *value = value.clamp(min, max));
        }
        for window in empty.into_iter().map(|window| window as usize) {
            if !smoother.fill_empty {
                fits.blank(window);
            } else if let Some(variance) = fits.variance.get_mut(window) {
                *variance = fits.leverage[window];
            }
        }
    }

    fn len(&self) -> usize {
        self.get_coords().len
    }

    fn get_coords(&self) -> Coords<'_> {
        Coords::new(&self.centres, self.smoother.blur.len())
    }

    fn windows(&self) -> Windows<'_> {
        Windows {
            centres: self.get_coords(),
            blur: &self.smoother.blur,
            bandwidth_factor: self.bandwidth_factor.as_deref(),
        }
    }

    fn get_bandwidth_factor(&self, window: usize) -> f64 {
        self.bandwidth_factor.as_ref().map_or(1.0, |bandwidth_factor| bandwidth_factor[window])
    }

    /// 1 if the window's nearest row is the one left out of it.
    fn count_left_out(&self, window: u32) -> usize {
        usize::from(self.left_out.is_some_and(|out| out.weight[window as usize] > 0.0))
    }

    /// A row at the centre has v = 0, so it is in the two plain sums alone.
    #[inline(always)]
    fn leave_out(&self, sums: &mut Sums, window: usize) {
        let Some(out) = self.left_out else { return };
        let weight = out.weight[window];
        let rest = sums.get(window, 0) - weight;
        *sums.get_mut(window, 0) = if rest > 1e-9 * weight { rest } else { 0.0 };
        *sums.get_mut(window, self.terms.response) -= out.y[window] * weight;
    }

    /// The windows whose mass is not over `mass`.
    fn select_by_max_mass(&self, sums: &Sums, mass: f64) -> Vec<u32> {
        if sums
            .iter_packets()
            .all(|packet| packet[0].iter().fold(true, |all, &window_mass| all & (window_mass > mass)))
        {
            return Vec::new();
        }
        rows::select_indices(self.len(), |window| sums.get(window, 0).max(0.0) <= mass)
    }

    /// The windows without weight. With `horizon`, also Gaussian ones with no row within theirs.
    fn find_empty_windows(&self, sums: &Sums, horizon: bool) -> Vec<u32> {
        let Smoother { kernel, tree, .. } = self.smoother;
        if !horizon || *kernel != Kernel::Gaussian {
            return self.select_by_max_mass(sums, f64::MIN_POSITIVE);
        }
        let low_mass = self.select_by_max_mass(
            sums,
            tree.get_weight_bound() * kernel.value(kernel.get_horizon()) / kernel.value(0.0),
        );
        let centres = self.get_coords().gather(&low_mass);
        let distances =
            self.smoother.compute_distances(Coords::new(&centres, tree.get_column_count()), |_| (1, 0.0));
        let is_empty = |window: usize, nearest: f64| {
            nearest > kernel.get_horizon() * self.get_bandwidth_factor(window)
                || sums.get(window, 0) <= f64::MIN_POSITIVE
        };
        low_mass
            .iter()
            .zip(distances)
            .filter(|(window, [nearest, _])| is_empty(**window as usize, *nearest))
            .map(|(&window, _)| window)
            .collect()
    }

    /// Moves the centres to within `margin` of their blurs of the data's box, and returns them.
    fn clamp_centres(&mut self, windows: &[u32], margin: f64) -> Vec<f64> {
        let (len, (low, high)) = (self.len(), self.smoother.tree.get_extent());
        let is_bounded =
            |column: &(usize, &f64)| self.smoother.tree.get_kinds().get_kind(column.0) == Column::Continuous;
        for (column, blur) in self.smoother.blur.iter().enumerate().filter(is_bounded) {
            for &window in windows {
                let margin = (margin * self.get_bandwidth_factor(window as usize) * blur).max(0.0);
                let centre = &mut self.centres[column * len + window as usize];
                *centre = centre.max(low[column] - margin).min(high[column] + margin);
            }
        }
        self.get_coords().gather(windows)
    }

    /// Sums some windows again at other sizes, in place of what they had.
    fn recompute_sums(
        &self,
        accumulator: MomentAccumulator<'_>,
        windows: &[u32],
        resized: &Windows<'_>,
        sums: &mut Sums,
        terms: &[[usize; 2]],
    ) {
        let new_sums = accumulator.compute_sums(resized);
        for (i, &window) in windows.iter().enumerate() {
            for &[from, to] in terms {
                *sums.get_mut(window as usize, to) = new_sums.get(i, from);
            }
            self.leave_out(sums, window as usize);
        }
    }

    /// Drops the windows of one column whose inner half holds `rows` rows, which the floor would
    /// not grow. On a series that is nearly all of them, and this is far faster than measuring.
    fn remove_filled_windows(&self, windows: &mut Vec<u32>, rows: usize) {
        let x = self.smoother.tree.get_points().values;
        let half = (0.5 + 1e-9) * self.smoother.kernel.get_reach() * self.smoother.blur[0];
        let mut first = usize::MAX;
        windows.retain(|&window| {
            let (centre, half) =
                (self.centres[window as usize], half * self.get_bandwidth_factor(window as usize));
            let is_before = |x: &f64| centre - x > half;
            if first == usize::MAX || x.get(first + 8).is_some_and(is_before) {
                first = x.partition_point(is_before);
            }
            while x.get(first).is_some_and(is_before) {
                first += 1;
            }
            !x.get(first + rows + self.count_left_out(window) - 1).is_some_and(|last| last - centre <= half)
        });
    }

    /// The floor. It applies gradually with the shortfall in mass, which keeps the curve continuous.
    fn grow_sparse_windows(&mut self, accumulator: MomentAccumulator<'_>, sums: &mut Sums) -> Vec<Growth> {
        let smoother = self.smoother;
        let rows = smoother.floor.saturating_add(self.terms.basis - 1).min(smoother.tree.len());
        let mut sparse = self.select_by_max_mass(sums, rows as f64);
        if smoother.tree.is_line() {
            self.remove_filled_windows(&mut sparse, rows);
        }
        if sparse.is_empty() {
            return Vec::new();
        }
        // Far outside the data the curve should stay level, not drift to the mean of all rows.
        let centres = self.clamp_centres(&sparse, smoother.kernel.get_horizon());
        let (column_count, reach) = (smoother.blur.len(), smoother.kernel.get_reach());
        let margin = |window: u32| 0.5 * reach * self.get_bandwidth_factor(window as usize);
        let requested = |i: usize| (rows + self.count_left_out(sparse[i]), margin(sparse[i]));
        let grow = |(&window, [nearest, furthest]): (&u32, [f64; 2])| {
            let bandwidth_factor = self.get_bandwidth_factor(window as usize);

            let growth =
                (furthest + margin(window).max((furthest - nearest) / 3.0)) / reach - bandwidth_factor;
            let shortfall = (rows as f64 - sums.get(window as usize, 0)).min(1.0);
            let grown = bandwidth_factor + shortfall * growth;
            (growth > 0.0).then_some((Growth { window, factor: grown / bandwidth_factor }, grown))
        };
        let distances = smoother.compute_distances(Coords::new(&centres, column_count), requested);
        let (growths, bandwidth_factors): (Vec<Growth>, Vec<f64>) =
            sparse.iter().zip(distances).filter_map(grow).unzip();
        let grown: Vec<u32> = growths.iter().map(|growth| growth.window).collect();
        let terms: Vec<_> = (0..self.terms.len()).map(|term| [term; 2]).collect();
        let centres = self.get_coords().gather(&grown);
        let resized = Windows {
            centres: Coords::new(&centres, column_count),
            blur: &smoother.blur,
            bandwidth_factor: Some(&bandwidth_factors),
        };
        self.recompute_sums(accumulator, &grown, &resized, sums, &terms);
        let len = self.len();
        let bandwidth_factor = self.bandwidth_factor.get_or_insert_with(|| vec![1.0; len]);
        grown
            .into_iter()
            .zip(bandwidth_factors)
            .for_each(|(window, grown)| bandwidth_factor[window as usize] = grown);
        growths
    }

    /// Turns a grown window's mean into a line, fully once it has doubled. Sparse rows are seldom
    /// spread evenly about the centre, and a mean would be biased towards the side that has more.
    fn blend_with_lines(&self, growths: &[Growth], fits: &mut Fits<&mut [f64]>) {
        if growths.is_empty() {
            return;
        }
        let Smoother { tree, kernel, blur, .. } = self.smoother;
        let (low, high) = tree.get_extent();
        let centres: Vec<f64> =
            growths.iter().map(|grown| self.centres[grown.window as usize].clamp(low[0], high[0])).collect();
        let bandwidth_factor: Vec<f64> =
            growths.iter().map(|grown| self.get_bandwidth_factor(grown.window as usize)).collect();
        let windows =
            Windows { centres: Coords::new(&centres, 1), blur, bandwidth_factor: Some(&bandwidth_factor) };
        let spec = MomentSpec { kernel: *kernel, terms: Terms::get_cached(1, 1), squared: false };
        let squared = (!fits.variance.is_empty()).then(|| {
            self.smoother.create_accumulator(MomentSpec { squared: true, ..spec }, 0).compute_sums(&windows)
        });
        let mut lines = Fits::zeros(Output::Variance, growths.len(), 1);
        for mut lines in lines.iter_blocks(growths.len(), 1) {
            polynomial::solve(
                spec.terms,
                &self.smoother.create_accumulator(spec, 0).compute_sums(&windows),
                squared.as_ref(),
                &mut lines,
            );
        }
        for (line, &Growth { window, factor }) in
            growths.iter().enumerate().filter(|(line, _)| lines.value[*line].is_finite())
        {
            let lists = [
                (&mut *fits.value, &lines.value),
                (fits.leverage, &lines.leverage),
                (fits.variance, &lines.variance),
            ];
            for (entry, of_line) in lists
                .into_iter()
                .filter_map(|(list, of_lines)| Some((list.get_mut(window as usize)?, of_lines[line])))
            {
                *entry += (of_line - *entry) * (factor - 1.0).min(1.0);
            }
        }
    }

    /// Gives each empty window the weighted mean of the rows nearest to it.
    fn fill_from_nearest(&mut self, empty: &[u32], sums: &mut Sums) {
        if empty.is_empty() {
            return;
        }
        let (smoother, column_count) = (self.smoother, self.smoother.blur.len());
        let centres = self.clamp_centres(empty, 0.0);
        let centres = Coords::new(&centres, column_count);
        let distances = smoother.compute_distances(centres, |i| (1 + self.count_left_out(empty[i]), 0.0));
        let bandwidth_factor: Vec<f64> = distances.map(|[_, distance]| distance * ROUNDING_MARGIN).collect();
        for &window in empty {
            (0..self.terms.len()).for_each(|term| *sums.get_mut(window as usize, term) = 0.0);
        }
        let accumulator = MomentAccumulator::new(
            &smoother.tree,
            MomentSpec { kernel: Kernel::Uniform, terms: Terms::get_cached(column_count, 0), squared: false },
        );
        // The nearest rows may be of a label that has no weight.
        let mut blur = smoother.blur.clone();
        blur[smoother.tree.count_numeric_columns()..]
            .iter_mut()
            .for_each(|weight| *weight = weight.max(MIN_LABEL_WEIGHT));
        self.recompute_sums(
            accumulator,
            empty,
            &Windows { centres, blur: &blur, bandwidth_factor: Some(&bandwidth_factor) },
            sums,
            &[[0, 0], [1, self.terms.response]],
        );
        // Distances of hundreds of orders of magnitude in blurs can round the window off its rows.
        for window in empty.iter().map(|&window| window as usize).filter(|_| self.left_out.is_none()) {
            if sums.get(window, 0) <= 0.0 {
                let point: Vec<f64> = self.get_coords().iter_point(window).collect();
                let [weight, weighted_y] = smoother
                    .tree
                    .get_row(NeighborSearch::new(&smoother.tree, &smoother.blur).find_rows(&point, 1)[0].1);
                (*sums.get_mut(window, 0), *sums.get_mut(window, self.terms.response)) = (weight, weighted_y);
            }
        }
    }
}
