//! Reads, fits and writes a whole file.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::args::Args;
use crate::data::Data;
use crate::fit::{self, GroupFit};
use crate::input::detection::{Detection, Hints};
use crate::input::table::Table;
use crate::input::text::{self, Charset};
use crate::output::destination::Destination;
use crate::output::plot;
use crate::output::queries::Queries;
use crate::output::report::Report;
use crate::output::staging::{self, Output};
use crate::output::summary::{self, InputSummary};
use crate::roles::Roles;

fn read_table(path: Option<&Path>, hints: &Hints, args: &Args) -> Result<Table> {
    let file_bytes = text::read_bytes(text::open_input(path)?)?.leak();
    let charset = Charset::detect(file_bytes, args.input.encoding);
    let bytes = match charset.load_bytes(file_bytes)? {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => bytes.leak(),
    };
    Table::parse(bytes, &Detection::new(bytes, charset, hints)?.into_layout(hints)?)
}

/// Refuses to overwrite an input, unless the output holds all of its lines. Returns whether it does overwrite one.
fn check_destinations(table: &Destination, plot: Option<&Destination>, args: &Args) -> Result<bool> {
    let at = args.output.at.as_deref();
    let is_input = |destination: &Destination| destination.is_input(args.file.as_deref());
    let is_at_file = |destination: &Destination| at.is_some() && destination.is_input(at);
    if let Some(plot) = plot {
        ensure!(!plot.is_same_as(table), "--plot and the output both name one file");
        ensure!(!is_input(plot) && !is_at_file(plot), "--plot names an input file, which it would erase");
    }
    let is_file = matches!(table, Destination::File(_));
    let keeps_input_rows = args.output.grid.is_none() && (at.is_none() || is_at_file(table));
    ensure!(
        !(is_file && is_input(table)) || keeps_input_rows,
        "-o names the input, whose rows --grid and --at do not write; give another file"
    );
    Ok(is_file && (is_input(table) || is_at_file(table)))
}

pub fn run_batch(args: &Args) -> Result<()> {
    let destination = Destination::new(args.output.output.as_deref())?;
    let plot_destination =
        args.output.plot.as_deref().map(|path| Destination::new(Some(path))).transpose()?;
    let is_in_place = check_destinations(&destination, plot_destination.as_ref(), args)?;

    let table = read_table(args.file.as_deref(), &args.get_hints(), args)?;
    let roles = Roles::new(&table, args)?;
    let builder = roles.create_builder(args)?;
    let data = &Data::read(table, roles)?;
    let mut messages =
        InputSummary::from_table(&data.table).format_lines("input", summary::count_missing_cells(data));
    let queries = match (&args.output.at, args.output.grid) {
        (Some(path), _) => read_table(Some(path), &Queries::get_hints(data, args), args)
            .and_then(|table| Queries::from_table(table, data, args))
            .with_context(|| format!("--at {}", path.display()))?,
        (_, Some(size)) => Queries::from_grid(size, data)?,
        _ => Queries::InputRows,
    };
    messages += &queries.format_notes();

    let report = Report::new(data, queries, args);
    let plot_output = plot_destination.map(Output::create).transpose()?;
    let mut writer = report.create_writer(Output::create(destination)?, is_in_place);
    let max_plotted = if plot_output.is_some() { plot::get_max_group_count(data) } else { 0 };
    let mut plotted: Vec<Vec<GroupFit>> = Vec::new();
    let evaluate = |fits: &[GroupFit]| Ok((report.evaluate_group(fits)?, summary::format_group(data, fits)));
    fit::for_each_group(data, builder, report.get_grid_row_count(), evaluate, |fits, (columns, summary)| {
        messages += &summary;
        writer.add_group(fits[0].group, columns)?;
        if plotted.len() < max_plotted && fits.iter().any(|fit| fit.model.is_ok()) {
            plotted.push(fits);
        }
        Ok(())
    })?;

    let mut outputs = Vec::new();
    if let Some(mut output) = plot_output {
        output.write_bytes(plot::draw_plot(data, &plotted, args.output.level)?.as_bytes())?;
        outputs.push(output);
        if data.groups.len() > max_plotted {
            messages +=
                &format!("the plot shows the first {} of {} groups\n", plotted.len(), data.groups.len());
        }
    }
    let output = writer.finish_table()?;
    let is_closed = output.is_closed();
    outputs.push(output);
    staging::commit_outputs(outputs)?;
    if !is_closed {
        summary::print_message(&messages);
    }
    Ok(())
}
