//! Input bytes and their encoding. Cells stay bytes, and are decoded only to be parsed or displayed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// In bytes.
pub const MAX_LINE_LENGTH: usize = 1 << 20;
/// The bytes that the detector reads after the leading ASCII.
const DETECTION_LENGTH: usize = 1 << 18;

/// Opens a file, or standard input.
pub fn open_input(path: Option<&Path>) -> Result<Box<dyn Read + Send>> {
    Ok(match path.filter(|path| *path != Path::new("-")) {
        Some(path) => Box::new(File::open(path).with_context(|| path.display().to_string())?),
        None => Box::new(io::stdin()),
    })
}

/// Reads to the end, or fails at the first line over [`MAX_LINE_LENGTH`].
pub fn read_bytes(mut source: impl Read) -> Result<Vec<u8>> {
    let (mut bytes, mut line_start) = (Vec::new(), 0);
    loop {
        let limit = line_start + MAX_LINE_LENGTH + 1 - bytes.len();
        if source.by_ref().take(limit as u64).read_to_end(&mut bytes)? < limit {
            return Ok(bytes);
        }
        let Some(last_break) = bytes[line_start..].iter().rposition(is_line_break) else {
            bail!("line {} is longer than the limit of {MAX_LINE_LENGTH} bytes", 1 + count_lines(&bytes));
        };
        line_start += last_break + 1;
    }
}

pub fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub fn count_lines(bytes: &[u8]) -> usize {
    let ends_line = |i: usize| bytes[i] == b'\n' || bytes[i] == b'\r' && bytes.get(i + 1) != Some(&b'\n');
    (0..bytes.len()).filter(|&i| ends_line(i)).count()
}

#[derive(Clone, Copy)]
pub struct Charset {
    pub encoding: &'static Encoding,
    pub bom_length: usize,
}

impl Charset {
    /// A byte order mark overrides `requested`. Symbols such as µ fit many code pages, so the guess favours the Western one.
    pub fn detect(bytes: &[u8], requested: Option<&'static Encoding>) -> Self {
        let guess_encoding = || {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            let end = Encoding::ascii_valid_up_to(bytes) + DETECTION_LENGTH;
            detector.feed(&bytes[..end.min(bytes.len())], end >= bytes.len());
            detector.guess(Some(b"de"), Utf8Detection::Allow)
        };
        let (encoding, bom_length) =
            Encoding::for_bom(bytes).unwrap_or_else(|| (requested.unwrap_or_else(guess_encoding), 0));
        Self { encoding, bom_length }
    }

    /// Validates a file and removes its byte order mark. UTF-16 is transcoded, so that delimiters are single bytes.
    pub fn load_bytes(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        let (bytes, name) = (&bytes[self.bom_length..], self.encoding.name());
        let (text, has_errors) = self.encoding.decode_without_bom_handling(bytes);
        if has_errors {
            let line_number = 1 + count_lines(&text.as_bytes()[..text.find('\u{fffd}').unwrap_or(0)]);
            bail!(
                "line {line_number} has bytes that are not {name}; if it is in another encoding, give --encoding"
            );
        }
        ensure!(!text.contains('\0'), "the input is not text; save it as CSV, or give --encoding utf-16le");
        Ok(if self.encoding.is_ascii_compatible() {
            bytes.into()
        } else {
            text.into_owned().into_bytes().into()
        })
    }

    /// The encoding of the loaded bytes.
    pub fn get_cell_encoding(self) -> &'static Encoding {
        if self.encoding.is_ascii_compatible() { self.encoding } else { UTF_8 }
    }

    /// Returns a cell's text, without quotes or surrounding whitespace.
    pub fn decode_cell(self, cell: &[u8]) -> Cow<'_, str> {
        fn unquote_text(text: &str) -> Cow<'_, str> {
            match text.trim().strip_circumfix('"', '"') {
                Some(content) if content.contains('"') => content.trim().replace("\"\"", "\"").into(),
                content => content.unwrap_or(text).trim().into(),
            }
        }
        match self.get_cell_encoding().decode_without_bom_handling(cell).0 {
            Cow::Borrowed(text) => unquote_text(text),
            Cow::Owned(text) => unquote_text(&text).into_owned().into(),
        }
    }
}
