//! The command line.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum};
use encoding_rs::Encoding;
use robust_nw::{Degree, Direction, EmptyWindow, Kernel, Noise, Screening};

use crate::input::cells::MissingValues;
use crate::input::dates::{self, DateOrder};
use crate::input::detection::{HeaderLines, Hints};
use crate::input::numbers::Decimal;
use crate::input::records::Delimiter;

/// The options that `--live` does not support.
const BATCH_ONLY: [&str; 14] = [
    "plot",
    "grid",
    "at",
    "weights",
    "period",
    "category",
    "blur",
    "neighbors",
    "degree",
    "noise",
    "empty_window",
    "floor",
    "seasonality",
    "max_gap",
];

/// Fits a smooth curve to a CSV file and marks its bad rows.
///
/// Writes every row back with `fitted`, `residual` and `outlier` added, and a summary to standard
/// error. Columns are given by name or by number, from 1. A flag that may repeat also takes a list, such as `-x a,b`.
#[derive(Parser)]
#[command(version)]
pub struct Args {
    /// The file to read [default: standard input]
    pub file: Option<PathBuf>,
    /// A column of numbers or dates to smooth along; may repeat [default: the row number]
    #[arg(short, value_name = "COLUMN")]
    pub x: Vec<String>,
    /// A column of readings; may repeat, and each is fitted by itself
    #[arg(short, value_name = "COLUMN", required = true)]
    pub y: Vec<String>,
    /// Fit each group of this column separately; may repeat
    #[arg(long, value_name = "COLUMN")]
    pub by: Vec<String>,
    /// A column of row weights; 0 masks a row
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,
    /// An x that is periodic, such as hour=24, or for dates time=7d; give it once for each
    #[arg(long, value_name = "COLUMN=LENGTH", value_parser = parse_period)]
    pub period: Vec<Period>,
    /// An x that holds labels, which may be text; may repeat
    #[arg(long, value_name = "COLUMN")]
    pub category: Vec<String>,
    /// An x to smooth along the logarithm of; may repeat
    #[arg(long, value_name = "COLUMN")]
    pub log: Vec<String>,
    /// Write each row as soon as it is screened, from the rows so far
    #[arg(long, conflicts_with_all = BATCH_ONLY)]
    pub live: bool,
    /// With --live, screen each row this many rows later, to tell bursts from steps
    #[arg(long, value_name = "ROWS", default_value_t = 0, requires = "live")]
    pub delay: usize,

    #[command(flatten, next_help_heading = "Output")]
    pub output: OutputArgs,
    #[command(flatten, next_help_heading = "Fit")]
    pub fit: FitArgs,
    #[command(flatten, next_help_heading = "Screening")]
    pub screening: ScreeningArgs,
    #[command(flatten, next_help_heading = "Input (detected unless given)")]
    pub input: InputArgs,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write to this file, or with `-` to standard output [default: -]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// More columns to write, with commas between
    #[arg(long, value_enum, value_name = "COLUMNS", value_delimiter = ',')]
    pub add: Vec<ExtraColumn>,
    /// Draw the fit in this SVG file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// Write the curve and its band at this many evenly spaced values of each x, not the rows. For dates, also a step such as 15min
    #[arg(long, value_name = "POINTS", conflicts_with = "at", value_parser = parse_length)]
    pub grid: Option<Length>,
    /// Write the curve and its band at the rows of this file, which has the same x columns
    #[arg(long, value_name = "FILE")]
    pub at: Option<PathBuf>,
    /// The confidence level of the band
    #[arg(long, default_value_t = 0.95)]
    pub level: f64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ExtraColumn {
    /// Why the row is kept or dropped: good, spike, sentinel and so on
    Flag,
    /// The forecast from the other good rows
    Expected,
    /// The minimum reading that scores within the threshold
    #[value(name = "min_accepted")]
    MinAccepted,
    /// The maximum one
    #[value(name = "max_accepted")]
    MaxAccepted,
    /// How far out the reading is, in standard deviations of the noise
    Score,
    /// The reading if it is kept, and otherwise its best estimate
    Cleaned,
    /// The lower limit of the confidence band
    Lower,
    /// Its upper limit
    Upper,
    /// The curve's slope, per unit of x, or per second for dates
    Slope,
}

#[derive(clap::Args)]
pub struct FitArgs {
    /// auto, local, a number, or for dates a time such as 2h; give one, or one for each x
    #[arg(long, value_delimiter = ',', allow_negative_numbers = true)]
    pub blur: Vec<String>,
    /// Take the distance to this nearest row as the blur
    #[arg(long, value_name = "K", conflicts_with = "blur")]
    pub neighbors: Option<usize>,
    /// The shape of the window
    #[arg(long, value_parser = create_enum_parser::<Kernel>(Kernel::NAMES), default_value_t)]
    pub kernel: Kernel,
    /// The polynomial fitted in each window
    #[arg(long, value_parser = create_enum_parser::<Degree>(Degree::NAMES), default_value_t)]
    pub degree: Degree,
    /// Whether the noise is autocorrelated
    #[arg(long, value_parser = create_enum_parser::<Noise>(Noise::NAMES), default_value_t)]
    pub noise: Noise,
    /// What a window without rows gives
    #[arg(long, value_parser = create_enum_parser::<EmptyWindow>(EmptyWindow::NAMES), default_value_t)]
    pub empty_window: EmptyWindow,
    /// Grow thin windows to this many rows [default: 3 for a chosen blur, else 0]
    #[arg(long, value_name = "ROWS")]
    pub floor: Option<usize>,
}

#[derive(clap::Args)]
pub struct ScreeningArgs {
    /// How outliers are found
    #[arg(long, value_enum, default_value = "default")]
    screening: ScreeningName,
    /// Drop rows beyond this many local standard deviations [default: about 4 to 8, by the data]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// The side of the curve on which rows may be outliers
    #[arg(long, value_parser = create_enum_parser::<Direction>(Direction::NAMES), default_value_t)]
    direction: Direction,
    /// The minimum standard deviation of the noise, in the units of y
    #[arg(long, value_name = "SD", default_value_t = 0.0, allow_negative_numbers = true)]
    noise_floor: f64,
    /// The readings that are possible; either end may be left empty. Towards a given end, no reading is taken for a sentinel
    #[arg(long, value_name = "[COLUMN=]LOW,HIGH", value_parser = parse_valid_range, allow_hyphen_values = true)]
    pub valid_range: Vec<ValidRange>,
    /// The longest run of rows that can count as one fault. For dates, also a time such as 2h [default: 12]
    #[arg(long, value_name = "ROWS", value_parser = parse_length)]
    pub longest_burst: Option<Length>,
    /// The cycles of a series: auto, none, or periods with commas between, such as 1d,7d [default: auto]
    #[arg(long, value_name = "PERIODS", value_delimiter = ',', allow_negative_numbers = true)]
    pub seasonality: Vec<String>,
    /// The longest gap that `cleaned` imputes, such as 6h [default: 24 rows or two periods]
    #[arg(long, value_name = "LENGTH", allow_negative_numbers = true)]
    pub max_gap: Option<String>,
    /// The 2 of the rule r² > 2σ²
    #[arg(long, allow_negative_numbers = true)]
    factor: Option<f64>,
    /// The maximum number of passes of that rule
    #[arg(long)]
    passes: Option<usize>,
}

#[derive(clap::Args)]
pub struct InputArgs {
    /// The character between cells, or `tab`, `space` for aligned columns, or `none` for one column
    #[arg(long, value_parser = parse_delimiter)]
    pub delimiter: Option<Delimiter>,
    /// The line of the column names, such as 3; with lines of units under it, 3-5; or `none`
    #[arg(long, value_name = "LINES", value_parser = parse_header_lines)]
    header: Option<HeaderLines>,
    /// The decimal mark
    #[arg(long, value_enum)]
    pub decimal: Option<Decimal>,
    /// The order of day, month and year in dates such as 03/04/2025
    #[arg(long, value_enum)]
    pub date_order: Option<DateOrder>,
    /// The encoding, such as utf-8, windows-1250 or shift_jis
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// One more spelling of a missing value, or a code such as 7999; may repeat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,
}

/// Parses one of a library enum's names.
fn create_enum_parser<Choice>(names: &'static [&'static str]) -> impl TypedValueParser<Value = Choice>
where
    Choice: FromStr<Err = robust_nw::Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names.iter().copied()).try_map(|name| name.parse())
}

fn parse_delimiter(text: &str) -> Result<Delimiter> {
    Ok(match text.as_bytes() {
        b"tab" | b"\\t" => Delimiter::Byte(b'\t'),
        b"space" | b" " => Delimiter::SPACES,
        b"none" => Delimiter::None,
        &[byte] => Delimiter::Byte(byte),
        _ => bail!("give one ASCII character, `tab`, `space` or `none`"),
    })
}

fn parse_header_lines(text: &str) -> Result<HeaderLines> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(HeaderLines::Range { first, last }),
        _ if text == "none" => Ok(HeaderLines::None),
        _ => bail!("give a line number from 1, a range such as 3-5, or `none`"),
    }
}

fn parse_encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .context("give a name such as utf-8, utf-16le or windows-1250")
}

#[derive(Clone)]
pub struct Period {
    pub column: String,
    pub length: String,
}

fn parse_period(text: &str) -> Result<Period> {
    let (column, length) = text.rsplit_once('=').context("give COLUMN=LENGTH, such as hour=24")?;
    Ok(Period { column: column.to_owned(), length: length.trim().to_owned() })
}

#[derive(Clone)]
pub struct ValidRange {
    /// `None` for every column of readings.
    pub column: Option<String>,
    pub range: RangeInclusive<f64>,
}

fn parse_valid_range(text: &str) -> Result<ValidRange> {
    let (column, ends) =
        text.rsplit_once('=').map_or((None, text), |(column, ends)| (Some(column.to_owned()), ends));
    let (low, high) = ends.split_once(',').context("give LOW,HIGH, such as 0,14")?;
    let parse_bound = |text: &str, open: f64| match text.trim() {
        "" => Ok(open),
        text => text.parse().with_context(|| format!("`{text}` is not a number with a decimal point")),
    };
    Ok(ValidRange { column, range: parse_bound(low, f64::NEG_INFINITY)?..=parse_bound(high, f64::INFINITY)? })
}

/// A number of rows or points, or a time along a column of dates.
#[derive(Clone, Copy)]
pub enum Length {
    Count(usize),
    Seconds(f64),
}

fn parse_length(text: &str) -> Result<Length> {
    let parse_seconds = || dates::parse_duration(text).filter(|&seconds| seconds > 0.0).map(Length::Seconds);
    text.parse()
        .ok()
        .map(Length::Count)
        .or_else(parse_seconds)
        .context("give a whole number, or a positive time such as 2h")
}

#[derive(Clone, Copy, ValueEnum)]
enum ScreeningName {
    Default,
    Paper,
    Off,
}

impl Args {
    /// Checks what does not depend on the input.
    pub fn validate_options(&self) -> Result<()> {
        let OutputArgs { plot, level, add, grid, at, .. } = &self.output;
        if let Some(plot) = plot {
            let is_svg = plot.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
            ensure!(is_svg, "--plot writes SVG, so {} must end in .svg", plot.display());
        }
        ensure!(*level > 0.0 && *level < 1.0, "--level is {level}; it must be between 0 and 1");
        ensure!(
            !self.live || add.iter().all(|extra| matches!(extra, ExtraColumn::Score | ExtraColumn::Cleaned)),
            "with --live, --add takes only score and cleaned"
        );
        ensure!(
            !self.live || !matches!(self.screening.longest_burst, Some(Length::Seconds(_))),
            "with --live, --longest-burst is a number of rows"
        );
        let has_readings = grid.is_none() && at.is_none();
        ensure!(
            has_readings
                || add.iter().all(|extra| matches!(
                    extra,
                    ExtraColumn::Lower | ExtraColumn::Upper | ExtraColumn::Slope
                )),
            "--grid and --at write no readings, so --add takes only lower, upper and slope"
        );
        Ok(())
    }

    pub fn get_hints(&self) -> Hints {
        let periods = self.period.iter().map(|period| &period.column);
        let value_columns = self.x.iter().chain(&self.y).chain(&self.log).chain(periods).chain(&self.weights);
        Hints {
            delimiter: self.input.delimiter,
            header_lines: self.input.header,
            value_columns: value_columns.cloned().collect(),
            label_columns: self.category.iter().chain(&self.by).cloned().collect(),
            missing: MissingValues::new(&self.input.missing, self.input.decimal),
        }
    }
}

impl ScreeningArgs {
    /// Every setting but the valid range, and a `--longest-burst` that is a time.
    pub fn create_screening(&self) -> Screening {
        let screening = match self.screening {
            ScreeningName::Default => Screening::default(),
            ScreeningName::Paper => Screening::PAPER,
            ScreeningName::Off => Screening::OFF,
        };
        let screening = match self.longest_burst {
            Some(Length::Count(row_count)) => screening.longest_burst(row_count),
            _ => screening,
        };
        let screening = self.threshold.into_iter().fold(screening, Screening::threshold);
        let screening = self.factor.into_iter().fold(screening, Screening::factor);
        let screening = self.passes.into_iter().fold(screening, Screening::passes);
        screening.direction(self.direction).noise_floor(self.noise_floor)
    }
}
