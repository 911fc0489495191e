//! A saved live filter: all of its state, so that it resumes bit for bit.

use std::collections::VecDeque;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::checksum::Checksum;
use super::file::{Bits, Rules, Version, encode_count, encode_floats};
use super::{LoadResult, decode_count, ensure};
use crate::kernel::Kernel;
use crate::live::judge::Judge;
use crate::live::{Live, LiveBuilder};

/// The one version of this format.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
struct VersionOne;

impl From<VersionOne> for u32 {
    fn from(_: VersionOne) -> Self {
        1
    }
}

impl TryFrom<u32> for VersionOne {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        let unknown = || format!("the filter is in format version {version}; this release reads version 1");
        (version == 1).then_some(Self).ok_or_else(unknown)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "SavedLive", deny_unknown_fields)]
struct File {
    version: VersionOne,
    kernel: Kernel,
    delay: u64,
    rules: Rules,
    /// Each is stored in place of a float's bits.
    counts: Bits,
    noise: Bits,
    /// x and y of each row in turn.
    history: Bits,
    waiting: Bits,
    windows: Bits,
    checksum: u64,
}

fn encode_rows(rows: &VecDeque<[f64; 2]>) -> Bits {
    rows.iter().flat_map(|row| encode_floats(row)).collect()
}

fn decode_rows(bits: &[u64]) -> VecDeque<[f64; 2]> {
    Version::Two.decode_floats(bits).as_chunks().0.iter().copied().collect()
}

/// Every number of the bins and of the losses, in the order in which they are saved.
fn iter_window_values(live: &mut Live) -> impl Iterator<Item = &mut f64> {
    let bins = live.bank.full.iter_mut().chain([&mut live.bank.open]);
    let lists = bins.flat_map(|bin| [&mut bin.x, &mut bin.rows, &mut bin.total_y]);
    lists.chain([&mut live.bank.open_offsets]).chain(live.losses.iter_mut().flatten()).flatten()
}

impl File {
    fn new(live: &Live) -> Self {
        let Judge {
            ref history,
            bad_run,
            rows,
            size,
            abs_residuals,
            floor,
            threshold,
            trusted_until,
            extremes,
        } = live.judge;
        let file = Self {
            version: VersionOne,
            kernel: live.settings.kernel,
            delay: encode_count(live.settings.delay),
            rules: Rules::new(&live.settings.screening),
            counts: encode_floats(
                &[live.emitted_count, live.bank.rows, rows, abs_residuals, trusted_until, bad_run as u64]
                    .map(f64::from_bits),
            ),
            noise: encode_floats(&[size, floor, threshold, extremes[0], extremes[1], live.last_x]),
            history: encode_rows(history),
            waiting: encode_rows(&live.waiting),
            windows: iter_window_values(&mut live.clone())
                .flat_map(|value| encode_floats(&[*value]))
                .collect(),
            checksum: 0,
        };
        Self { checksum: file.compute_checksum(), ..file }
    }

    fn compute_checksum(&self) -> u64 {
        let mut checksum = Checksum::new();
        checksum.add(&[self.kernel as u64, self.delay]);
        self.rules.add_to(&mut checksum);
        for list in [&self.counts, &self.noise, &self.history, &self.waiting, &self.windows] {
            checksum.add(list);
        }
        checksum.get_truncated()
    }

    fn load_filter(&self) -> LoadResult<Live> {
        ensure(self.checksum == self.compute_checksum(), "the checksum")?;
        let settings = LiveBuilder {
            delay: decode_count(self.delay),
            kernel: self.kernel,
            screening: self.rules.load_screening()?,
        };
        let mut live = settings.build()?;
        let decode_array = |field: &str, bits: &[u64]| {
            <[f64; 6]>::try_from(Version::Two.decode_floats(bits))
                .map_err(|values| format!("`{field}` has {} values; expected 6", values.len()))
        };
        let [emitted_count, in_bank, judged, abs_residuals, trusted_until, bad_run] =
            decode_array("counts", &self.counts)?.map(f64::to_bits);
        let [noise, floor, threshold, min, max, last_x] = decode_array("noise", &self.noise)?;
        (live.emitted_count, live.bank.rows, live.last_x, live.waiting) =
            (emitted_count, in_bank, last_x, decode_rows(&self.waiting));
        live.judge = Judge {
            history: decode_rows(&self.history),
            bad_run: decode_count(bad_run),
            rows: judged,
            size: noise,
            abs_residuals,
            floor,
            threshold,
            trusted_until,
            extremes: [min, max],
        };
        let saved = Version::Two.decode_floats(&self.windows);
        ensure(saved.len() == iter_window_values(&mut live).count(), "the number of windows")?;
        iter_window_values(&mut live).zip(saved).for_each(|(value, saved)| *value = saved);

        let Live { judge: Judge { history, bad_run, .. }, waiting, .. } = &live;
        let indices = history.iter().chain(waiting).map(|row| row[0]).filter(|x| !x.is_nan());
        let are_rows = history.iter().flatten().all(|value| value.is_finite())
            && !waiting.iter().flatten().any(|value| value.is_infinite())
            && indices.chain([last_x]).is_sorted();
        ensure(are_rows && *bad_run <= history.len() && waiting.len() <= settings.delay, "the list of rows")?;
        Ok(live)
    }
}

impl Serialize for Live {
    fn serialize<S: Serializer>(&self, target: S) -> Result<S::Ok, S::Error> {
        File::new(self).serialize(target)
    }
}

impl<'de> Deserialize<'de> for Live {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        File::deserialize(source)?
            .load_filter()
            .map_err(|error| D::Error::custom(format!("cannot load the filter: {error}")))
    }
}
