//! Column names, and lookup by name or number.

use std::collections::HashMap;

use anyhow::{Result, bail};
use encoding_rs::{UTF_8, WINDOWS_1252};

use super::quote_text;
use super::records::Delimiter;
use super::text::Charset;

#[derive(Clone)]
pub struct Header {
    pub delimiter: Delimiter,
    pub charset: Charset,
    /// As in the input.
    pub cells: Vec<Vec<u8>>,
    pub names: Vec<String>,
    /// By lowercase name, with and without a leading comment marker.
    indices: HashMap<String, Vec<usize>>,
}

impl Header {
    pub fn new(delimiter: Delimiter, charset: Charset, cells: &[impl AsRef<[u8]>]) -> Self {
        let cells: Vec<Vec<u8>> = cells.iter().map(|cell| cell.as_ref().to_vec()).collect();
        let names: Vec<String> = cells.iter().map(|cell| charset.decode_cell(cell).into_owned()).collect();
        let mut indices: HashMap<String, Vec<usize>> = HashMap::new();
        for (column, name) in names.iter().enumerate() {
            let unmarked = name.strip_prefix(['#', '%']).or(name.strip_prefix("//"));
            // `°C` and `µS` pass for Chinese, so a name also matches in the Western code page.
            let western = Charset { encoding: WINDOWS_1252, ..charset }.decode_cell(&cells[column]);
            for key in
                [name.as_str()].into_iter().chain(unmarked).chain((western != *name).then_some(&*western))
            {
                indices.entry(key.trim().to_lowercase()).or_default().push(column);
            }
        }
        Self { delimiter, charset, cells, names, indices }
    }

    fn find_named(&self, name: &str) -> &[usize] {
        self.indices.get(&name.trim().to_lowercase()).map_or_default(Vec::as_slice)
    }

    fn find_numbered(&self, name: &str) -> Option<usize> {
        name.trim().parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.names.len())
    }

    /// The column with this name, or else this number.
    pub fn find_column(&self, name: &str) -> Result<usize> {
        let named = self.find_named(name);
        let exact: Vec<usize> =
            named.iter().copied().filter(|&column| self.names[column] == name.trim()).collect();
        match (named, &exact[..], self.find_numbered(name)) {
            (&[column], ..) | (_, &[column], _) | ([], _, Some(column)) => Ok(column),
            ([first, second, ..], ..) => {
                bail!(
                    "columns {} and {} are both named {}; give its number",
                    first + 1,
                    second + 1,
                    quote_text(name)
                )
            }
            _ => {
                let names: Vec<String> = self.names.iter().take(100).map(|name| quote_text(name)).collect();
                let (name, names, split) =
                    (quote_text(name), names.join(", "), self.delimiter.describe_split());
                let encoding = self.charset.get_cell_encoding();
                let decoding = if encoding == UTF_8 {
                    String::new()
                } else {
                    format!("; read as {}, which --encoding changes", encoding.name())
                };
                bail!(
                    "there is no column {name}; the columns are {names} ({split}, which --delimiter changes{decoding})"
                )
            }
        }
    }

    /// Each argument is a name, a number, or a comma-separated list of those.
    pub fn find_columns(&self, arguments: &[String]) -> Result<Vec<usize>> {
        self.split_lists(arguments).map(|name| self.find_column(name)).collect()
    }

    /// Also true for a name that several columns have.
    pub fn has_columns(&self, arguments: &[String]) -> bool {
        self.split_lists(arguments)
            .all(|name| !self.find_named(name).is_empty() || self.find_numbered(name).is_some())
    }

    fn split_lists<'a>(&self, arguments: &'a [String]) -> impl Iterator<Item = &'a str> {
        arguments.iter().flat_map(|argument| {
            let is_list = self.find_named(argument).is_empty();
            argument.split(move |c| c == ',' && is_list)
        })
    }
}
