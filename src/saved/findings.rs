//! The saved flags, periods and threshold, which a loaded model reports whatever a later screening would find.

use super::file::{FindingsRecord, Version, encode_floats};
use super::{LoadResult, ensure};
use crate::data::rows;
use crate::nw::NadarayaWatson;
use crate::progress::Monitor;
use crate::robust::{Findings, Flag, RobustNw, ScreeningDiagnostics, Seasonality};

impl FindingsRecord {
    pub fn new(model: &RobustNw) -> Self {
        let Findings { flags, periods, threshold } =
            Monitor::run_unmonitored(|monitor| model.get_findings(monitor));
        let ScreeningDiagnostics { seasonality, max_gap, paper_scores, .. } = &model.diagnostics;
        Self {
            flags: flags.iter().map(|&flag| flag as u8).collect(),
            limits: encode_floats(&[*threshold, max_gap.unwrap_or(f64::NAN)]),
            given_periods: match seasonality {
                Seasonality::Auto => None,
                Seasonality::None => Some(Vec::new()),
                Seasonality::Periods(periods) => Some(encode_floats(periods)),
            },
            periods: encode_floats(periods),
            scores: match &paper_scores[..] {
                [] => Vec::new(),
                scores => encode_floats(&model.sample.restore_input_order(scores, &[])),
            },
        }
    }

    pub fn load_model(
        &self,
        curve: NadarayaWatson,
        mut diagnostics: ScreeningDiagnostics,
    ) -> LoadResult<RobustNw> {
        let decode = |bits: &[u64]| Version::Three.decode_floats(bits);
        let [threshold, max_gap] = decode(&self.limits)[..] else {
            return Err("the findings' limits are invalid".into());
        };
        diagnostics.max_gap = (!max_gap.is_nan()).then_some(max_gap);
        diagnostics.seasonality = self
            .given_periods
            .as_ref()
            .map_or(Seasonality::Auto, |periods| Seasonality::Periods(decode(periods)));
        diagnostics.validate_settings()?;
        let (sample, scores) = (&curve.sample, decode(&self.scores));
        ensure(scores.is_empty() || scores.len() == sample.len, "the length of the scores")?;
        if !scores.is_empty() {
            diagnostics.paper_scores = rows::gather(&scores, &sample.source_indices);
        }

        let flags: Option<Vec<Flag>> =
            self.flags.iter().map(|&code| Flag::ALL.get(usize::from(code)).copied()).collect();
        let flags = flags.filter(|flags| flags.len() == sample.len).ok_or("the list of flags is invalid")?;
        let dropped = rows::select_indices(sample.rows.len(), |row| {
            flags[sample.source_indices[row] as usize].is_dropped()
        });
        ensure(dropped == curve.dropped, "the list of flags")?;
        let outliers = (0..flags.len()).filter(|&row| flags[row].is_dropped()).collect();
        let mut model = RobustNw::from_parts(curve, diagnostics, outliers);
        model.findings = Findings { flags, periods: decode(&self.periods), threshold }.into();
        Ok(model)
    }
}
