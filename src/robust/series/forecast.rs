//! What a fitted model expects at other points: the smoother, with each point as a skipped row.

use super::filter::{Role, Segment};
use super::model::SeriesModel;
use super::rounds::compute_sd;
use super::smoother::ForwardPass;
use crate::data::rows::Rows;
use crate::parallel;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Forecast {
    pub expected: f64,
    /// The standard deviation of a reading about `expected`.
    pub sd: f64,
    /// The part of it that is the reading's own noise.
    pub noise_sd: f64,
}

/// A point to forecast at.
#[derive(Clone, Copy)]
struct Query {
    index: usize,
    x: f64,
    variance: f64,
    /// The number of the model's rows that come before it.
    position: usize,
}

impl Query {
    fn get_previous_row(&self) -> usize {
        self.position.saturating_sub(1)
    }
}

impl SeriesModel {
    /// The forecast at each of the rows' x, for a reading of its weight.
    pub fn forecast_rows(&self, rows: &Rows) -> Vec<Forecast> {
        let create_query = |(index, &x): (usize, &f64)| {
            let position = self.adjusted.x.partition_point(|&other| other <= x);
            Query { index, x, variance: rows.get_weight(index).recip(), position }
        };
        let mut queries: Vec<Query> = rows.x.iter().enumerate().map(create_query).collect();
        queries.sort_by(|a, b| a.x.total_cmp(&b.x));
        let get_chunk = |query: &Query| query.get_previous_row() / self.chunks.size;
        let groups: Vec<&[Query]> = queries.chunk_by(|a, b| get_chunk(a) == get_chunk(b)).collect();
        let parts =
            parallel::map_jobs(16 * groups.len().saturating_sub(1) * self.chunks.size, groups, |group| {
                self.forecast_in_chunk(get_chunk(&group[0]), group)
            });
        let mut forecasts = vec![Forecast::default(); queries.len()];
        for (query, forecast) in queries.iter().zip(parts.into_iter().flatten()) {
            forecasts[query.index] = forecast;
        }
        forecasts
    }

    /// The position of a point after row `previous`, on the model's clock and relative to that row.
    fn measure_offset(&self, previous: usize, x: f64) -> f64 {
        let (clock, all_x) = (self.parameters.clock, &self.adjusted.x);
        let distance = x - all_x[previous];
        match all_x.get(previous + 1).map(|next| next - all_x[previous]) {
            Some(gap) if distance > 0.0 => clock.measure_part(distance, gap),
            _ => clock.measure(distance.abs()).copysign(distance),
        }
    }

    fn forecast_in_chunk(&self, chunk: usize, queries: &[Query]) -> Vec<Forecast> {
        let (window, rows) = (self.chunks.get_window(chunk), &self.adjusted);
        let own_steps = self.parameters.clock.compute_steps(&rows.x[window.clone()]);
        // The rows and the queries, merged. A query's reading is 0, so its residual is minus its forecast.
        let (mut steps, mut y, mut variances, mut roles) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut indices, mut pending) = (Vec::with_capacity(queries.len()), queries.iter().peekable());
        let mut offset = self.measure_offset(0, queries[0].x).min(0.0);
        for position in window.start..=window.end {
            while let Some(query) = pending.next_if(|query| query.position == position) {
                let new_offset = self.measure_offset(query.get_previous_row(), query.x);
                indices.push(steps.len());
                steps.push(new_offset - std::mem::replace(&mut offset, new_offset));
                y.push(0.0);
                variances.push(query.variance);
                roles.push(Role::Outlier);
            }
            if position < window.end {
                steps.push((own_steps[position - window.start] - std::mem::take(&mut offset)).max(0.0));
                y.push(rows.y[position]);
                variances.push(rows.get_weight(position).recip());
                roles.push(self.assessment.roles[position]);
            }
        }
        let (segment, dynamics) =
            (Segment { steps: &steps, y: &y, variances: &variances }, &self.parameters.dynamics);
        let errors = ForwardPass::new(segment, dynamics, &roles).compute_deletion_residuals(&roles);
        let create_forecast = |(query, index): (&Query, usize)| {
            let (row, scale) = (query.get_previous_row(), self.assessment.scales[query.get_previous_row()]);
            let seasonal: f64 = self
                .seasons
                .iter()
                .map(|season| season.by_slot[season.slots.locate(row, query.x - rows.x[row])])
                .sum();
            let level = -errors.values[index];
            Forecast {
                expected: level + seasonal,
                sd: compute_sd(scale, errors.variances[index], self.floors[chunk], level),
                noise_sd: compute_sd(scale, dynamics.observation * query.variance, self.floors[chunk], level),
            }
        };
        queries.iter().zip(indices).map(create_forecast).collect()
    }
}
