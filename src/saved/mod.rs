//! Saved models. `docs/saving.md` describes the format.
//!
//! A file holds the rows and what was chosen from them. Loading checks all of it as a fit would,
//! and rebuilds the rest, so the curve and the outliers are never searched for again.

mod checksum;
mod file;
mod findings;
mod live;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::file::{
    File, FindingsRecord, Model, Rules, ScreeningRecord, ShapeRecord, Version, encode_count, encode_floats,
};
use crate::blur::correlation::Correlation;
use crate::blur::{BandwidthChoice, BlurSearch, Candidate};
use crate::data::input::{self, Table};
use crate::data::kinds::{Column, Kinds};
use crate::data::rows::{self, Rows};
use crate::data::sample::Sample;
use crate::error::Argument;
use crate::local::{BandwidthFactor, BlurField};
use crate::nw::NadarayaWatson;
use crate::robust::{Pass, RobustNw, Screening, ScreeningDiagnostics};
use crate::settings::{Blur, Degree, Settings};

/// The error says what is wrong with the file.
type LoadResult<T> = Result<T, Box<dyn std::error::Error>>;

fn ensure(is_valid: bool, field: &str) -> LoadResult<()> {
    if is_valid { Ok(()) } else { Err(format!("{field} is invalid").into()) }
}

fn decode_count(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

impl File {
    fn new(
        model: &NadarayaWatson,
        diagnostics: Option<&ScreeningDiagnostics>,
        findings: Option<FindingsRecord>,
    ) -> Self {
        let (sample, smoother) = (&*model.sample, &model.smoother);
        let (x, y) = model.training_rows();
        // Unless they are missing, excluded rows are masked.
        let masked =
            |row: &u32| if sample.missing.binary_search(&(*row as usize)).is_ok() { f64::NAN } else { 0.0 };
        let excluded_weights: Vec<f64> = sample.excluded_indices.iter().map(masked).collect();
        let candidates =
            model.search.iter().flat_map(|search| [&search.best].into_iter().chain(&search.candidates));
        let (neighbors, knots) = match &smoother.bandwidth_factor {
            BandwidthFactor::Fixed => (0, Vec::new()),
            BandwidthFactor::Neighbors(k) => (encode_count(*k), Vec::new()),
            BandwidthFactor::Field(field) => {
                (0, [encode_floats(&field.knots.x), encode_floats(&field.knots.y)].concat())
            }
        };
        let file = Self {
            version: Version::Three,
            kernel: smoother.kernel,
            empty_window: model.empty_window,
            degree: encode_count(smoother.degree),
            floor: encode_count(smoother.floor),
            blur: encode_floats(&model.scale_blurs(&[1.0])),
            neighbors,
            knots,
            x: encode_floats(&x.t().iter().copied().collect::<Vec<_>>()),
            y: encode_floats(&y.to_vec()),
            weights: sample.rows.weights.as_ref().map_or_else(Vec::new, |weights| {
                encode_floats(&sample.restore_input_order(weights, &excluded_weights))
            }),
            // The degree is stored in place of a float's bits.
            candidates: candidates
                .flat_map(|one| {
                    encode_floats(
                        &[&[f64::from_bits(encode_count(one.power())), one.score], &one.blur[..]].concat(),
                    )
                })
                .collect(),
            at_limit: model.search.as_ref().is_some_and(|search| search.at_limit),
            screening: diagnostics.map(|diagnostics| ScreeningRecord::new(model, diagnostics)),
            checksum: 0,
            findings,
            shape: Some(ShapeRecord::default()),
            model: Some(Model {
                rules: diagnostics.map(|diagnostics| Rules::new(&diagnostics.screening)),
                correlation: model
                    .get_correlation()
                    .map_or_else(Vec::new, |noise| encode_floats(&[noise.rho, noise.fraction])),
                is_automatic: smoother.bounds.is_some(),
                columns: if model.columns.kinds.are_continuous() {
                    Vec::new()
                } else {
                    encode_floats(&model.columns().into_iter().map(encode_kind).collect::<Vec<_>>())
                },
            }),
        };
        Self { checksum: file.compute_checksum(), ..file }
    }

    fn decode_floats(&self, bits: &[u64]) -> Vec<f64> {
        self.version.decode_floats(bits)
    }

    fn load_plain_model(&self) -> LoadResult<NadarayaWatson> {
        ensure(self.checksum == self.compute_checksum(), "the checksum")?;
        if self.shape.as_ref().is_some_and(|shape| *shape != ShapeRecord::default()) {
            return Err("its `shape` needs a later release".into());
        }
        let (blur, x, y) =
            (self.decode_floats(&self.blur), self.decode_floats(&self.x), self.decode_floats(&self.y));
        let column_count = blur.len();
        input::check_shape(y.len(), column_count, Argument::X)?;
        ensure(x.len() == y.len() * column_count, "the length of x")?;
        let kinds = self.decode_floats(self.model.as_ref().map_or(&[], |model| &model.columns));
        let settings = Settings {
            kernel: self.kernel,
            blur: Blur::PerColumn(blur.clone()),
            degree: decode_degree(self.degree).ok_or("the degree is invalid")?,
            empty_window: self.empty_window,
            floor: Some(decode_count(self.floor)),
            columns: (!kinds.is_empty()).then(|| kinds.into_iter().map(decode_kind).collect()),
            ..Settings::default()
        };
        let weights = Some(self.decode_floats(&self.weights)).filter(|weights| !weights.is_empty());
        let (x, y) = (Table { values: x.into(), column_count }, Table { values: y.into(), column_count: 1 });
        let sample = Sample::new(x, settings.resolve_kinds(column_count)?, &y, weights.as_deref())?;
        settings.validate_settings(&sample.rows)?;
        let is_automatic = self.model.as_ref().is_some_and(|model| model.is_automatic);
        let settings = if is_automatic { Settings { blur: Blur::Auto, ..settings } } else { settings };

        let listed = self.screening.as_ref().map_or(&[][..], |record| &record.outliers);
        let is_listed = |index: usize| listed.binary_search(&sample.source_indices[index].into()).is_ok();
        let dropped = rows::select_indices(sample.rows.len(), is_listed);
        ensure(dropped.len() == listed.len() && dropped.len() < sample.rows.len(), "the list of outliers")?;

        let correlation =
            match self.decode_floats(self.model.as_ref().map_or(&[], |model| &model.correlation))[..] {
                [] => None,
                [rho, fraction] if (0.0..1.0).contains(&rho) && (0.0..=1.0).contains(&fraction) => {
                    Some(Correlation { rho, fraction })
                }
                _ => return Err("the correlation is invalid".into()),
            };
        let kept = sample.rows.exclude_rows(&dropped);
        let columns = settings.select_candidate_columns(&kept);
        let columns = if is_automatic { columns.retain_effective(&blur) } else { columns };
        let blur = columns.project_values(&blur);
        let (bandwidth_factor, search) = (
            self.load_bandwidth_factor(&blur, columns.collect_used_kinds())?,
            self.load_search(column_count)?,
        );
        let choice = BandwidthChoice {
            degree: decode_count(self.degree),
            blur,
            bandwidth_factor,
            search,
            is_automatic,
            correlation,
        };
        let mut model = NadarayaWatson::new(sample.into(), dropped, &kept, columns, choice, &settings);
        model.correlation = correlation.into();
        Ok(model)
    }

    fn load_search(&self, column_count: usize) -> LoadResult<Option<BlurSearch>> {
        let candidate = |numbers: &[f64]| {
            let degree = decode_degree(numbers[0].to_bits()).filter(|_| numbers.len() == column_count + 2)?;
            Some(Candidate { degree, score: numbers[1], blur: numbers[2..].to_vec() })
        };
        let candidates: Option<Vec<Candidate>> =
            self.decode_floats(&self.candidates).chunks(column_count + 2).map(candidate).collect();
        let mut candidates = candidates.ok_or("the search is invalid")?;
        Ok((!candidates.is_empty()).then(|| BlurSearch {
            best: candidates.remove(0),
            candidates,
            at_limit: self.at_limit,
        }))
    }

    fn load_bandwidth_factor(&self, blur: &[f64], kinds: Kinds) -> LoadResult<BandwidthFactor> {
        let mut x = self.decode_floats(&self.knots);
        ensure(
            x.len().is_multiple_of(blur.len() + 1) && x.iter().all(|value| value.is_finite()),
            "the local blur",
        )?;
        let doublings = x.split_off(x.len() / (blur.len() + 1) * blur.len());
        Ok(match self.neighbors {
            0 if x.is_empty() => BandwidthFactor::Fixed,
            0 => BandwidthFactor::Field(
                BlurField::new(Rows { kinds, ..Rows::new(blur.len(), x, doublings, None) }, blur).into(),
            ),
            k => BandwidthFactor::Neighbors(decode_count(k)),
        })
    }

    fn load_robust_model(&self) -> LoadResult<RobustNw> {
        let record = self.screening.as_ref().ok_or("it is a NadarayaWatson, not a RobustNw")?;
        let model = self.load_plain_model()?;
        let screening = match self.model.as_ref().and_then(|model| model.rules.as_ref()) {
            Some(rules) => rules.load_screening()?,
            None => Screening::default().noise_floor(f64::from_bits(record.noise_floor)),
        };
        screening.validate_settings()?;
        screening.check_readings(&model.sample.rows.y)?;
        let passes = self.decode_floats(&record.sigmas).into_iter().zip(&record.dropped);
        let passes = passes.map(|(sigma, &dropped)| Pass { sigma, dropped: decode_count(dropped) }).collect();
        let diagnostics =
            ScreeningDiagnostics { passes, stop: record.stop, screening, ..ScreeningDiagnostics::default() };
        match &self.findings {
            Some(findings) => findings.load_model(model, diagnostics),
            None => Ok(RobustNw::from_parts(model, diagnostics, Vec::new())),
        }
    }
}

fn encode_kind(kind: Column) -> f64 {
    match kind {
        Column::Continuous => 0.0,
        Column::Periodic(period) => period,
        Column::Category => -1.0,
    }
}

fn decode_kind(number: f64) -> Column {
    match number {
        0.0 => Column::Continuous,
        -1.0 => Column::Category,
        period => Column::Periodic(period),
    }
}

fn decode_degree(power: u64) -> Option<Degree> {
    Degree::BY_POWER.get(decode_count(power)).copied()
}

impl ScreeningRecord {
    fn new(model: &NadarayaWatson, diagnostics: &ScreeningDiagnostics) -> Self {
        let mut outliers: Vec<u64> =
            model.dropped.iter().map(|&index| model.sample.source_indices[index as usize].into()).collect();
        outliers.sort_unstable();
        Self {
            outliers,
            spared: Vec::new(),
            sigmas: diagnostics.passes.iter().flat_map(|pass| encode_floats(&[pass.sigma])).collect(),
            dropped: diagnostics.passes.iter().map(|pass| encode_count(pass.dropped)).collect(),
            stop: diagnostics.stop,
            noise_floor: 0,
        }
    }
}

impl Rules {
    fn new(screening: &Screening) -> Self {
        let [low, high] = screening.valid_range.unwrap_or([f64::NAN; 2]);
        Self {
            review: screening.review,
            direction: screening.direction,
            passes: encode_count(screening.passes),
            longest_burst: encode_count(screening.longest_burst),
            limits: encode_floats(&[
                screening.factor,
                screening.noise_floor,
                screening.threshold.unwrap_or(f64::NAN),
                low,
                high,
            ]),
        }
    }

    fn load_screening(&self) -> LoadResult<Screening> {
        let [factor, noise_floor, threshold, low, high] = Version::Two.decode_floats(&self.limits)[..] else {
            return Err("the screening's limits are invalid".into());
        };
        Ok(Screening {
            review: self.review,
            factor,
            passes: decode_count(self.passes),
            threshold: (!threshold.is_nan()).then_some(threshold),
            direction: self.direction,
            noise_floor,
            valid_range: (!low.is_nan()).then_some([low, high]),
            longest_burst: decode_count(self.longest_burst),
            is_window: false,
        })
    }
}

fn load<'de, D: Deserializer<'de>, Loaded>(
    source: D,
    build: fn(&File) -> LoadResult<Loaded>,
) -> Result<Loaded, D::Error> {
    build(&File::read(source)?).map_err(|error| D::Error::custom(format!("cannot load the model: {error}")))
}

impl Serialize for NadarayaWatson {
    fn serialize<S: Serializer>(&self, target: S) -> Result<S::Ok, S::Error> {
        // The fit inside a `RobustNw` must keep its outliers out.
        File::new(self, (!self.dropped.is_empty()).then_some(&ScreeningDiagnostics::default()), None)
            .serialize(target)
    }
}

impl Serialize for RobustNw {
    fn serialize<S: Serializer>(&self, target: S) -> Result<S::Ok, S::Error> {
        File::new(self, Some(&self.diagnostics), Some(FindingsRecord::new(self))).serialize(target)
    }
}

impl<'de> Deserialize<'de> for NadarayaWatson {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        load(source, File::load_plain_model)
    }
}

impl<'de> Deserialize<'de> for RobustNw {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        load(source, File::load_robust_model)
    }
}
