//! The decimal mark and the date order, by a vote of the cells in use. What they leave ambiguous is an error.

use anyhow::{Error, Result, anyhow, bail};

use super::dates::{self, DateOrder};
use super::numbers::{Decimal, split_unit};
use super::records::Delimiter;
use super::table::{Row, Table};

/// A vote ends once one choice leads by this many cells.
const DECISIVE_LEAD: usize = 32;

pub fn report_ambiguous_mark(row: Row<'_>, column: usize) -> Error {
    anyhow!(
        "{} is ambiguous: the mark may be decimal or separate thousands; give --decimal point or --decimal comma",
        row.describe_cell(column)
    )
}

/// `None` if no cell of these columns has a point or a comma.
pub fn detect_decimal(table: &Table, columns: &[usize]) -> Result<Option<Decimal>> {
    // Each pair is for the point, then the comma.
    let (mut votes, mut ambiguous_counts) = ([0usize; 2], [0; 2]);
    let (mut first_ambiguous, mut last_voter, mut has_mixed_column) = (None, None, false);
    'columns: for &column in columns {
        let (mut has_integer, mut has_ambiguous) = (false, false);
        for (row, text) in table.iter_present(column) {
            let digits = split_unit(&text).0;
            match [Decimal::Point, Decimal::Comma].map(|decimal| decimal.parse_number(&digits)) {
                [None, None] => {}
                [point, comma] if point == comma => {
                    has_integer |= point.is_some_and(|value| !table.layout.missing.contains_code(value))
                }
                [Some(_), Some(_)] => {
                    ambiguous_counts[usize::from(text.contains(','))] += 1;
                    first_ambiguous.get_or_insert((row, column));
                    has_ambiguous = true;
                }
                [point, _] => {
                    votes[usize::from(point.is_none())] += 1;
                    last_voter = Some((row, column));
                }
            }
            if votes[0].abs_diff(votes[1]) >= DECISIVE_LEAD {
                break 'columns;
            }
        }
        has_mixed_column |= has_integer && has_ambiguous;
    }
    // Semicolons separate cells where the comma is decimal.
    let delimiter = table.layout.header.delimiter;
    let prefers_comma = delimiter == Delimiter::Byte(b';');
    if let Some((row, column)) = last_voter {
        let is_comma = (votes[1], prefers_comma) > (votes[0], false);
        // One cell must not turn the marks of the others into thousands separators.
        if votes[usize::from(is_comma)] == 1 && ambiguous_counts[usize::from(!is_comma)] > 1 {
            bail!(
                "{} has another decimal mark than the other cells; correct it, or give --decimal point or --decimal comma",
                row.describe_cell(column)
            );
        }
        return Ok(Some(if is_comma { Decimal::Comma } else { Decimal::Point }));
    }
    let Some((row, column)) = first_ambiguous else { return Ok(None) };
    // Three decimals in every cell is a fixed format, but `996` beside `1.004` suggests thousands.
    let may_be_grouped = has_mixed_column && delimiter != Delimiter::Byte(b',');
    match ambiguous_counts {
        [0, _] if prefers_comma => Ok(Some(Decimal::Comma)),
        [_, 0] if !prefers_comma && !may_be_grouped => Ok(Some(Decimal::Point)),
        _ => Err(report_ambiguous_mark(row, column)),
    }
}

/// `None` if the order changes no date. `default` settles a tie. If `is_partial`, more rows will come, so any tie is ambiguous.
pub fn detect_date_order(
    table: &Table,
    column: usize,
    default: Option<DateOrder>,
    is_partial: bool,
) -> Result<Option<DateOrder>> {
    const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
    let cells = table.iter_present(column).filter(|(_, text)| !dates::starts_with_year(text));
    let parse_instant = |text: &str, order: DateOrder| {
        let is_possible = order != DateOrder::Ymd || dates::may_start_with_short_year(text);
        is_possible.then(|| dates::parse_moment(text, order)).flatten().map(|moment| moment.instant)
    };
    let mut votes = [0; 3];
    for (_, text) in cells.clone() {
        (0..3).for_each(|index| votes[index] += usize::from(parse_instant(&text, ORDERS[index]).is_some()));
        let mut sorted = votes;
        sorted.sort_unstable();
        if sorted[2] - sorted[1] >= DECISIVE_LEAD {
            break;
        }
    }
    let max_votes = votes.into_iter().fold(1, usize::max);
    let orders: Vec<DateOrder> =
        (0..3).filter(|&index| votes[index] == max_votes).map(|index| ORDERS[index]).collect();
    // Days that run in order are not years that jump about.
    let is_monotonic = |order: DateOrder| {
        let instants = cells.clone().filter_map(|(_, text)| parse_instant(&text, order));
        instants.clone().is_sorted() || instants.is_sorted_by(|a, b| a >= b)
    };
    match orders[..] {
        [] => return Ok(default),
        [order] => return Ok(Some(order)),
        [order, DateOrder::Ymd] if is_monotonic(order) && !is_monotonic(DateOrder::Ymd) => {
            return Ok(Some(order));
        }
        _ => {}
    }
    let is_ambiguous = |text: &str| {
        orders.iter().any(|&order| parse_instant(text, order) != parse_instant(text, orders[0]))
            || is_partial
                && parse_instant(text, orders[0]).is_some()
                && dates::has_numeric_day_and_month(text)
    };
    let Some((row, _)) = cells.clone().find(|(_, text)| default.is_none() && is_ambiguous(text)) else {
        return Ok(default);
    };
    let parts = if orders.contains(&DateOrder::Ymd) {
        "the day, the month or the year"
    } else {
        "the day or the month"
    };
    let flags: Vec<String> =
        orders.iter().map(|order| format!("--date-order {order:?}").to_lowercase()).collect();
    bail!("{} is ambiguous: {parts} may come first; give {}", row.describe_cell(column), flags.join(" or "))
}
