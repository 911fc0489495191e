//! From the bytes of a file to columns of numbers. Each module imports only those listed before it.

pub mod numbers;

pub mod dates;

pub mod text;

pub mod cells;

pub mod records;

pub mod header;

pub mod layout;

pub mod detection;

pub mod table;

pub mod notation;

pub mod scale;

pub mod field;

/// Quotes, escapes and truncates a cell for a message.
pub fn quote_text(text: &str) -> String {
    let prefix: String = text.chars().take(60).collect();
    format!("{prefix:?}{}", if prefix.len() < text.len() { "…" } else { "" })
}
