//! Reads the JSON files that rollcheck writes. Trace length is unbounded, so there is no size
//! limit: parsing is streamed, and stops at the first invalid token.

use std::io::BufReader;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

use super::{InputError, InputStream, Origin};
use crate::formatting::rewrite_serde_error;

/// Parses the concatenated values in `stream`. `hint` is appended to a parse error.
pub fn read_values<T: DeserializeOwned>(
    stream: InputStream,
    hint: &str,
) -> Result<Vec<T>, InputError> {
    let text = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(stream.reader);
    let values = serde_json::Deserializer::from_reader(BufReader::new(text)).into_iter();
    values.collect::<Result<_, _>>().map_err(|error| {
        if error.is_io() {
            return InputError::new(&stream.name, Origin::File, std::io::Error::from(error));
        }
        let (cause, column) = (describe_error(&error), error.column());
        let message = format!("{cause} at column {column}; {hint}");
        InputError::new(&stream.name, Origin::Line(error.line() as u64), message)
    })
}

/// Formats `error` without the position that serde_json appends.
pub fn describe_error(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    rewrite_serde_error(error.to_string().trim_end_matches(&position))
}
