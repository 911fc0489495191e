//! The fields of a saved model, in each version, and their checksum.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::checksum::Checksum;
use crate::kernel::Kernel;
use crate::robust::{Direction, Stop};
use crate::settings::EmptyWindow;

/// The fields of [`File`], in order. Version 1 has the first 15, and version 2 the first 16.
const FIELDS: [&str; 18] = [
    "version",
    "kernel",
    "empty_window",
    "degree",
    "floor",
    "blur",
    "neighbors",
    "knots",
    "x",
    "y",
    "weights",
    "candidates",
    "at_limit",
    "screening",
    "checksum",
    "model",
    "findings",
    "shape",
];

/// Floats as their bits, since text formats lose NaN and may round.
pub(super) type Bits = Vec<u64>;

/// Each float as its high and its low 32 bits, which JavaScript's numbers hold exactly.
pub(super) fn encode_floats(values: &[f64]) -> Bits {
    values.iter().flat_map(|value| [value.to_bits() >> 32, value.to_bits() & u64::from(u32::MAX)]).collect()
}

/// A count that JavaScript holds exactly. No sample has more rows, so a larger one means the same.
pub(super) fn encode_count(count: usize) -> u64 {
    u32::try_from(count).unwrap_or(u32::MAX).into()
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(super) enum Version {
    One = 1,
    Two = 2,
    Three = 3,
}

impl Version {
    fn get_field_count(self) -> usize {
        match self {
            Self::One => 15,
            Self::Two => 16,
            Self::Three => FIELDS.len(),
        }
    }

    pub fn decode_floats(self, bits: &[u64]) -> Vec<f64> {
        match self {
            Self::One => bits.iter().copied().map(f64::from_bits).collect(),
            Self::Two | Self::Three => {
                bits.as_chunks().0.iter().map(|[high, low]| f64::from_bits(high << 32 | low)).collect()
            }
        }
    }
}

impl From<Version> for u32 {
    fn from(version: Version) -> Self {
        version as Self
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        let known = [Self::One, Self::Two, Self::Three].into_iter().find(|&known| known as u32 == version);
        known.ok_or_else(|| {
            format!("the model is in format version {version}; this release reads versions 1 to 3")
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Saved", deny_unknown_fields)]
pub(super) struct File {
    pub version: Version,
    pub kernel: Kernel,
    pub empty_window: EmptyWindow,
    pub degree: u64,
    pub floor: u64,
    pub blur: Bits,
    /// 0 unless the blur is the distance to this neighbour.
    pub neighbors: u64,
    /// A local blur's knots: each column, then the doublings.
    pub knots: Bits,
    /// In input order, column after column.
    pub x: Bits,
    pub y: Bits,
    pub weights: Bits,
    /// Each candidate's degree, score and blur; the best is repeated first.
    pub candidates: Bits,
    pub at_limit: bool,
    pub screening: Option<ScreeningRecord>,
    pub checksum: u64,
    /// From version 2 on.
    #[serde(default)]
    pub model: Option<Model>,
    /// From version 3 on, for a screened model.
    #[serde(default)]
    pub findings: Option<FindingsRecord>,
    /// From version 3 on.
    #[serde(default)]
    pub shape: Option<ShapeRecord>,
}

/// What the screening found in each row, and the settings of a series.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FindingsRecord {
    /// Each input row's index in `Flag::ALL`.
    pub flags: Vec<u8>,
    /// The threshold, and `max_gap` or NaN.
    pub limits: Bits,
    /// The periods that were given, which may be none. `None` if they are searched for.
    pub given_periods: Option<Bits>,
    pub periods: Bits,
    /// Under the paper's rule, each input row's score.
    pub scores: Bits,
}

/// Constraints on the curve. This release writes the defaults, which are all empty or 0, and refuses others.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ShapeRecord {
    /// The x at which the curve breaks.
    pub change_points: Bits,
    /// Empty for the mean.
    pub quantile: Bits,
    /// 0 for none, 1 for increasing and 2 for decreasing.
    pub monotonicity: u8,
    /// 0 to extend the curve, 1 for NaN and 2 for an error.
    pub extrapolation: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "SavedScreening", deny_unknown_fields)]
pub(super) struct ScreeningRecord {
    pub outliers: Vec<u64>,
    /// Only in version 1, where the scores needed it.
    pub spared: Vec<u64>,
    pub sigmas: Bits,
    pub dropped: Vec<u64>,
    pub stop: Stop,
    /// Only in version 1: it is among the [`Rules`] now.
    pub noise_floor: u64,
}

/// The assumptions about the data.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Model {
    /// For each column: 0 if continuous, its period, or −1 for a category. Empty if all are continuous.
    pub columns: Bits,
    /// The noise's correlation between neighbouring rows, and the fraction of its variance that has it.
    /// Empty if it is independent.
    pub correlation: Bits,
    /// Whether the blur was chosen from the data, which bounds the curve and bridges its gaps.
    pub is_automatic: bool,
    pub rules: Option<Rules>,
}

/// The screening's settings, from which the scores are recomputed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rules {
    pub review: bool,
    pub direction: Direction,
    pub passes: u64,
    pub longest_burst: u64,
    /// The factor, the noise floor, the threshold and the ends of the valid range; NaN where not set.
    pub limits: Bits,
}

impl Rules {
    pub fn add_to(&self, checksum: &mut Checksum) {
        checksum.add(&[self.review.into(), self.direction as u64, self.passes, self.longest_burst]);
        checksum.add(&self.limits);
    }
}

impl File {
    pub fn compute_checksum(&self) -> u64 {
        let mut checksum = Checksum::new();
        let mut add = |list: &[u64]| checksum.add(list);
        let (kernel, empty_window) = (self.kernel as u64, self.empty_window as u64);
        add(&[kernel, empty_window, self.degree, self.floor, self.neighbors, self.at_limit.into()]);
        for list in [&self.blur, &self.knots, &self.x, &self.y, &self.weights, &self.candidates] {
            add(list);
        }
        if let Some(record) = &self.screening {
            for list in [&record.outliers, &record.spared, &record.sigmas, &record.dropped] {
                add(list);
            }
            add(&[record.stop as u64, record.noise_floor]);
        }
        if let Some(model) = &self.model {
            add(&model.columns);
            add(&model.correlation);
            add(&[model.is_automatic.into()]);
            if let Some(rules) = &model.rules {
                rules.add_to(&mut checksum);
            }
        }
        if self.version == Version::Three {
            checksum.add(&[self.version as u64]);
        }
        if let Some(findings) = &self.findings {
            checksum.add(&findings.flags.iter().copied().map(u64::from).collect::<Vec<_>>());
            for list in [&findings.limits, &findings.periods, &findings.scores]
                .into_iter()
                .chain(&findings.given_periods)
            {
                checksum.add(list);
            }
        }
        if let Some(shape) = &self.shape {
            checksum.add(&shape.change_points);
            checksum.add(&shape.quantile);
            checksum.add(&[shape.monotonicity.into(), shape.extrapolation.into()]);
        }
        if self.version == Version::One { checksum.get_full() } else { checksum.get_truncated() }
    }

    /// Reads any version, also from formats that do not name or count a struct's fields.
    pub fn read<'de, D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_struct("Saved", &FIELDS, AnyVersion)
    }
}

struct AnyVersion;

impl<'de> Visitor<'de> for AnyVersion {
    type Value = File;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved model")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<File, A::Error> {
        File::deserialize(MapAccessDeserializer::new(fields))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rest: A) -> Result<File, A::Error> {
        let version = rest.next_element()?.ok_or(A::Error::missing_field("version"))?;
        File::deserialize(SeqAccessDeserializer::new(FieldsOf { version, rest, read: 0 }))
    }
}

/// A sequence of fields that ends where its version's do.
struct FieldsOf<A> {
    version: Version,
    rest: A,
    read: usize,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for FieldsOf<A> {
    type Error = A::Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, A::Error> {
        self.read += 1;
        match self.read {
            1 => seed.deserialize(u32::from(self.version).into_deserializer()).map(Some),
            read if read > self.version.get_field_count() => Ok(None),
            _ => self.rest.next_element_seed(seed),
        }
    }
}
