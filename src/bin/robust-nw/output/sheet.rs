//! Formats rows in the input's dialect and encoding, with a guard against spreadsheet formulas.

use std::collections::HashSet;

use encoding_rs::{UTF_16BE, UTF_16LE};

use crate::input::layout::Layout;
use crate::input::numbers::{Decimal, find_unit};
use crate::input::records::{Delimiter, has_unclosed_quote};
use crate::input::text::Charset;

/// A buffer of output rows.
#[derive(Clone)]
pub struct Sheet {
    pub decimal: Decimal,
    delimiter: u8,
    is_crlf: bool,
    charset: Charset,
    /// In the encoding of the input's cells.
    bytes: Vec<u8>,
    is_row_started: bool,
    number_text: String,
}

impl Sheet {
    pub fn new(layout: &Layout, decimal: Option<Decimal>) -> Self {
        let decimal = decimal.unwrap_or(Decimal::Point);
        let delimiter = match (layout.header.delimiter, decimal) {
            (Delimiter::Byte(byte), _) => byte,
            (Delimiter::Spaces { .. }, _) => b' ',
            (Delimiter::None, Decimal::Comma) => b';',
            (Delimiter::None, Decimal::Point) => b',',
        };
        let (is_crlf, charset) = (layout.is_crlf, layout.header.charset);
        Self {
            decimal,
            delimiter,
            is_crlf,
            charset,
            bytes: Vec::new(),
            is_row_started: false,
            number_text: String::new(),
        }
    }

    /// UTF-16 needs its byte order mark anywhere. That of UTF-8 is for spreadsheets, so only a file gets it.
    pub fn write_bom(&mut self, is_file: bool) {
        if self.charset.bom_length > 0 && (is_file || !self.charset.encoding.is_ascii_compatible()) {
            self.write_verbatim("\u{feff}".as_bytes());
        }
    }

    pub fn write_verbatim(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// An added name that is already taken gets a numeric suffix.
    pub fn write_header(&mut self, cells: &[Vec<u8>], added_names: impl IntoIterator<Item = String>) {
        let mut taken: HashSet<String> =
            cells.iter().map(|cell| self.charset.decode_cell(cell).to_lowercase()).collect();
        cells.iter().for_each(|cell| self.write_cell(cell));
        for name in added_names {
            let numbered = (2..).map(|number| format!("{name}_{number}"));
            let mut candidates = [name.clone()].into_iter().chain(numbered);
            self.write_text(&candidates.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default());
        }
        self.end_row();
    }

    /// Writes an input cell unchanged. It gains quotes only if it would not read back as one cell.
    pub fn write_cell(&mut self, cell: &[u8]) {
        let is_one_cell =
            Delimiter::Byte(self.delimiter).measure_cell(cell) == cell.len() && !has_unclosed_quote(cell);
        let quoted;
        let cell = if is_one_cell {
            cell
        } else {
            quoted = quote_bytes(cell);
            &quoted
        };
        self.start_cell();
        let start = self.bytes.len();
        self.write_verbatim(cell);
        if self.needs_guard(cell) {
            self.bytes.insert(start + usize::from(cell[0] == b'"'), b'\'');
        }
    }

    fn needs_guard(&self, cell: &[u8]) -> bool {
        let first = cell.iter().find(|&&byte| byte != b'"' && !byte.is_ascii_whitespace());
        first.is_some_and(|byte| b"=+-@".contains(byte))
            && is_formula(self.charset.decode_cell(cell).replace('"', "").trim())
    }

    /// Encodes and quotes text that is not an input cell.
    pub fn write_text(&mut self, text: &str) {
        let bytes = self.charset.get_cell_encoding().encode(text).0;
        if text.contains('"') { self.write_cell(&quote_bytes(&bytes)) } else { self.write_cell(&bytes) }
    }

    pub fn write_number(&mut self, value: f64) {
        self.start_cell();
        self.decimal.format_into(value, &mut self.number_text);
        let text = self.number_text.as_bytes();
        match text {
            // An empty cell between spaces is invisible to most readers.
            [] if self.delimiter == b' ' => self.bytes.extend_from_slice(b"NaN"),
            _ if text.contains(&self.delimiter) => self.bytes.extend(quote_bytes(text)),
            _ => self.bytes.extend_from_slice(text),
        }
    }

    pub fn write_boolean(&mut self, value: bool) {
        self.start_cell();
        self.write_verbatim(if value { b"true" } else { b"false" });
    }

    fn start_cell(&mut self) {
        if std::mem::replace(&mut self.is_row_started, true) {
            self.bytes.push(self.delimiter);
        }
    }

    pub fn end_row(&mut self) {
        self.write_verbatim(if self.is_crlf { b"\r\n" } else { b"\n" });
        self.is_row_started = false;
    }

    /// Empties the buffer, and returns its content in the encoding of the input file.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        let (bytes, encoding) = (std::mem::take(&mut self.bytes), self.charset.encoding);
        if encoding.is_ascii_compatible() {
            return bytes;
        }
        let text = String::from_utf8_lossy(&bytes);
        match encoding {
            _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => encoding.encode(&text).0.into_owned(),
        }
    }
}

fn quote_bytes(bytes: &[u8]) -> Vec<u8> {
    let escaped = bytes.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
    b"\"".iter().copied().chain(escaped).chain(*b"\"").collect()
}

/// Whether it starts with `=`, or starts with `+`, `-` or `@` and can call or refer to something.
fn is_formula(cell: &str) -> bool {
    if !cell.starts_with(['+', '-', '@']) || !cell.contains(char::is_alphabetic) && !cell.contains(['|', '!'])
    {
        return cell.starts_with('=');
    }
    // Another program, sheet or workbook.
    if cell.contains('|') || cell.trim_end_matches('!').contains('!') || cell.contains("'[") {
        return true;
    }
    // A word right after a number is a unit, and would be an error in a formula.
    if find_unit(cell).is_some_and(|unit| {
        unit.starts_with(|c: char| c.is_alphabetic() || c == '°') && !unit.contains(['+', '*', '&', '='])
    }) {
        return false;
    }
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '$');
    cell.match_indices(|c| "+-@*/^&=<>(,;:{".contains(c)).any(|(index, _)| {
        let operand = cell[index + 1..].trim_start();
        let (name, rest) = operand.split_at(operand.find(|c| !is_in_name(c)).unwrap_or(operand.len()));
        let address = name.replace('$', "");
        let letter_count = address.bytes().take_while(u8::is_ascii_alphabetic).count();
        let is_address = (1..=3).contains(&letter_count)
            && address[letter_count..].bytes().all(|byte| byte.is_ascii_digit())
            && (address.len() > letter_count || rest.starts_with(':'));
        is_address
            || name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && rest.trim_start().starts_with(['(', '['])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_only_calls_and_references_as_formulas() {
        for cell in
            ["=1", "=", "@SUM(A1)", "-2+3+cmd|x", "+A1", "-$B$2", "-1*sum (1)", "+Sheet2!x", "-2%+A1", "+A:A"]
        {
            assert!(is_formula(cell), "{cell}");
        }
        for cell in [
            "-5%",
            "-$3.50",
            "+44 20 7946 0000",
            "+1 (555) 010",
            "@timestamp",
            "-",
            "-1+1",
            "-1e5",
            "-0.5 g/m3",
            "+ve",
            "- wow!",
        ] {
            assert!(!is_formula(cell), "{cell}");
        }
    }
}
