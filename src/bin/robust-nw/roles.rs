//! The role of each column, and the library's settings for it.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use robust_nw::{Blur, Builder, Column, RobustNw, Screening, Seasonality};

use crate::args::{Args, Length, Period, ValidRange};
use crate::input::dates;
use crate::input::field::{Field, is_majority};
use crate::input::header::Header;
use crate::input::notation::{detect_date_order, detect_decimal};
use crate::input::numbers::Decimal;
use crate::input::scale::Scale;
use crate::input::table::Table;

/// How one y column is screened.
#[derive(Clone)]
pub struct ScreeningRules {
    pub screening: Screening,
    valid_range: Option<RangeInclusive<f64>>,
}

impl ScreeningRules {
    pub fn is_out_of_range(&self, y: f64) -> bool {
        self.valid_range.as_ref().is_some_and(|range| !y.is_nan() && !range.contains(&y))
    }
}

pub struct Roles {
    pub decimal: Option<Decimal>,
    /// Empty if x is the row number.
    pub x: Vec<Field>,
    /// One for each x, or for the row number.
    pub kinds: Vec<Column>,
    pub y: Vec<Field>,
    /// One for each y.
    pub rules: Vec<ScreeningRules>,
    /// `--longest-burst`, if it is a time.
    pub burst_seconds: Option<f64>,
    pub weights: Option<Field>,
    pub group_columns: Vec<usize>,
}

/// What a flag says about a column of x.
#[derive(Clone, Copy)]
enum Modifier<'a> {
    Log,
    Category,
    Period(&'a Period),
}

impl Roles {
    pub fn new(table: &Table, args: &Args) -> Result<Self> {
        let header = &table.layout.header;
        let modifiers = find_modifiers(header, args)?;
        let get_modifier =
            |column: usize| modifiers.iter().find(|entry| entry.0 == column).map(|entry| entry.1);
        let mut x_columns = header.find_columns(&args.x)?;
        for (column, _) in &modifiers {
            if !x_columns.contains(column) {
                x_columns.push(*column);
            }
        }
        let (mut y_columns, mut seen) = (header.find_columns(&args.y)?, HashSet::new());
        y_columns.retain(|&column| seen.insert(column));
        let weight_column = args.weights.as_deref().map(|name| header.find_column(name)).transpose()?;

        // A date and a time in two columns are one x.
        let find_column = |test: fn(&str) -> bool| {
            x_columns.iter().copied().find(|&column| {
                is_majority(table, column, test) && !matches!(get_modifier(column), Some(Modifier::Category))
            })
        };
        let pair = find_column(dates::is_day)
            .zip(find_column(dates::is_time_of_day).filter(|&clock| get_modifier(clock).is_none()));
        let pair = pair.filter(|&(day, _)| get_modifier(day).is_none());
        x_columns.retain(|&column| pair.is_none_or(|(_, clock)| column != clock));
        let get_clock = |column: usize| pair.and_then(|(day, clock)| (day == column).then_some(clock));
        let x_fields = x_columns
            .iter()
            .map(|&column| create_x_field(table, args, column, get_clock(column), get_modifier(column)));
        let (mut x, mut kinds): (Vec<Field>, Vec<Column>) = x_fields.collect::<Result<_>>()?;
        kinds.resize(x.len().max(1), Column::Continuous);

        let mut y: Vec<Field> = y_columns.iter().map(|&column| Field::from_numbers(table, column)).collect();
        let mut weights = weight_column.map(|column| Field::from_numbers(table, column));
        let decimal = assign_decimal(y.iter_mut().chain(&mut x).chain(&mut weights), table, args)?;
        let (rules, group_columns) =
            (create_rules(header, &y_columns, args)?, header.find_columns(&args.by)?);
        let burst_seconds = match args.screening.longest_burst {
            Some(Length::Seconds(seconds)) => Some(seconds),
            _ => None,
        };
        ensure!(
            burst_seconds.is_none() || matches!(x[..], [Field { scale: Scale::Date(_), .. }]),
            "--longest-burst is a time, so x must be one column of dates"
        );
        Ok(Self { decimal, x, kinds, y, rules, burst_seconds, weights, group_columns })
    }

    /// Every setting but the screening and the weights.
    pub fn create_builder(&self, args: &Args) -> Result<Builder<Screening>> {
        let fit = &args.fit;
        let builder =
            RobustNw::builder().kernel(fit.kernel).degree(fit.degree).empty_window(fit.empty_window);
        let builder = builder.noise(fit.noise).columns(&self.kinds).blur(self.parse_blur(args)?);
        let max_gap = args.screening.max_gap.as_ref().map(|value| self.parse_distance("--max-gap", value, 0));
        let builder = max_gap.transpose()?.into_iter().fold(builder, Builder::set_max_gap);
        Ok(fit.floor.into_iter().fold(builder.set_seasonality(self.parse_seasonality(args)?), Builder::floor))
    }

    /// The `value` of an `option`, as a distance along one column of x.
    fn parse_distance(&self, option: &str, value: &str, column: usize) -> Result<f64> {
        let (name, scale) = self.x.get(column).map_or(("row", Scale::Number), |x| (&x.name, x.scale));
        scale.parse_distance(value.trim()).with_context(|| format!("{option} {value}, for {name:?}"))
    }

    fn parse_seasonality(&self, args: &Args) -> Result<Seasonality> {
        Ok(match args.screening.seasonality.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] | ["auto"] => Seasonality::Auto,
            ["none"] => Seasonality::None,
            ref values => {
                ensure!(
                    self.kinds.len() == 1,
                    "--seasonality needs one x column, but there are {}",
                    self.kinds.len()
                );
                Seasonality::Periods(
                    values
                        .iter()
                        .map(|value| self.parse_distance("--seasonality", value, 0))
                        .collect::<Result<_>>()?,
                )
            }
        })
    }

    fn parse_blur(&self, args: &Args) -> Result<Blur> {
        let values: Vec<&str> = args.fit.blur.iter().map(|value| value.trim()).collect();
        let column_count = self.kinds.len();
        Ok(match values[..] {
            [] | ["auto"] => args.fit.neighbors.map_or(Blur::Auto, Blur::Neighbors),
            ["local"] => Blur::Local,
            _ => {
                ensure!(
                    values.len() == 1 || values.len() == column_count,
                    "--blur has {} values for {column_count} x columns",
                    values.len()
                );
                let parse_value =
                    |(column, value): (usize, &&str)| self.parse_distance("--blur", value, column);
                Blur::PerColumn(
                    (0..column_count).zip(values.iter().cycle()).map(parse_value).collect::<Result<_>>()?,
                )
            }
        })
    }

    /// The name of an output column for one y.
    pub fn format_added_name(&self, y_index: usize, name: &str) -> String {
        if self.y.len() == 1 { name.to_owned() } else { format!("{}_{name}", self.y[y_index].name) }
    }
}

/// Gives the fields of one table the decimal mark that their numeric columns show, and returns it.
pub fn assign_decimal<'a>(
    fields: impl Iterator<Item = &'a mut Field>,
    table: &Table,
    args: &Args,
) -> Result<Option<Decimal>> {
    let fields: Vec<&mut Field> =
        fields.filter(|field| !matches!(field.scale, Scale::Label | Scale::Date(_))).collect();
    let decimal = match args.input.decimal {
        None => detect_decimal(table, &fields.iter().map(|field| field.column).collect::<Vec<_>>())?,
        requested => requested,
    };
    fields.into_iter().for_each(|field| field.decimal = decimal);
    Ok(decimal)
}

fn find_modifiers<'a>(header: &Header, args: &'a Args) -> Result<Vec<(usize, Modifier<'a>)>> {
    let mut modifiers = Vec::new();
    modifiers.extend(header.find_columns(&args.log)?.into_iter().map(|column| (column, Modifier::Log)));
    modifiers
        .extend(header.find_columns(&args.category)?.into_iter().map(|column| (column, Modifier::Category)));
    for period in &args.period {
        modifiers.push((header.find_column(&period.column)?, Modifier::Period(period)));
    }
    let mut seen = HashSet::new();
    for &(column, _) in &modifiers {
        ensure!(
            seen.insert(column),
            "{:?} is named twice by --log, --category and --period",
            header.names[column]
        );
    }
    Ok(modifiers)
}

fn create_x_field(
    table: &Table,
    args: &Args,
    column: usize,
    clock_column: Option<usize>,
    modifier: Option<Modifier<'_>>,
) -> Result<(Field, Column)> {
    if let Some(Modifier::Category) = modifier {
        return Ok((Field::from_labels(table, column), Column::Category));
    }
    let has_dates =
        clock_column.is_some() || Field::has_dates(table, column, args.input.date_order.is_some());
    let mut field = Field::from_numbers(table, column);
    if has_dates {
        let order = match args.input.date_order {
            None => detect_date_order(table, column, None, args.live)?,
            requested => requested,
        };
        field = Field::from_dates(table, column, clock_column, order);
    } else {
        field.center_large_integers(table);
    }
    match modifier {
        Some(Modifier::Log) => {
            ensure!(!has_dates, "--log names {:?}, which holds dates", field.name);
            field.scale = Scale::Log;
        }
        Some(Modifier::Period(Period { column, length })) => {
            let period =
                field.scale.parse_distance(length).with_context(|| format!("--period {column}={length}"))?;
            if has_dates && period % dates::DAY == 0.0 {
                field.use_local_clock(table);
            }
            return Ok((field, Column::Periodic(period)));
        }
        _ => {}
    }
    Ok((field, Column::Continuous))
}

fn create_rules(header: &Header, y_columns: &[usize], args: &Args) -> Result<Vec<ScreeningRules>> {
    let screening = args.screening.create_screening();
    let restrict_range = |range: &RangeInclusive<f64>| ScreeningRules {
        screening: screening.valid_range(range.clone()),
        valid_range: Some(range.clone()),
    };
    let ranges = &args.screening.valid_range;
    let general =
        ranges.iter().rfind(|range| range.column.is_none()).map(|general| restrict_range(&general.range));
    let mut rules = vec![general.unwrap_or(ScreeningRules { screening, valid_range: None }); y_columns.len()];
    for ValidRange { column, range } in ranges {
        let Some(name) = column else { continue };
        let column = header.find_column(name)?;
        let y_index = y_columns.iter().position(|&y_column| y_column == column);
        rules[y_index.with_context(|| format!("--valid-range names {name}, which is not a -y column"))?] =
            restrict_range(range);
    }
    Ok(rules)
}
