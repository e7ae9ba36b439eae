//! Reads one file of watch events in blocks, since it may be far larger than the retained data.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, de::IgnoredAny};

use super::filter::FilteredNode;
use super::watch_event::{EventType, Interner, WatchEvent};
use crate::input::{Diagnostic, InputError, InputStream, Origin, json, yaml};
use crate::kubernetes::object::Object;

const BLOCK_BYTES: u64 = 4 << 20;
/// The API server stores no object above 1.5 MiB, and kubectl may indent it.
const MAX_EVENT_MIB: usize = 32;

#[derive(Deserialize)]
struct RawEvent<T> {
    r#type: EventType,
    object: T,
}

#[derive(Default)]
pub struct WatchFile {
    pub name: String,
    pub events: Vec<WatchEvent>,
    /// The file ends within an event, or with an `ERROR` event.
    pub is_truncated: bool,
    /// The first value in the file is not a watch event.
    pub is_unrecognized: bool,
}

impl WatchFile {
    pub fn from_stream(InputStream { name, reader }: InputStream) -> Result<Self, InputError> {
        let mut watch = Self::default();
        let mut decoder = DecodeReaderBytesBuilder::new();
        let reader = decoder.utf8_passthru(true).strip_bom(true).build(reader);
        let result = watch.read_events(reader);
        result.map_err(|error| error.with_file(&name))?;
        Ok(Self { name, ..watch })
    }

    fn read_events(&mut self, mut reader: impl Read) -> Result<(), Diagnostic> {
        let mut interner = Interner::default();
        let mut block = Vec::new();
        let mut lines_before_block = 0;
        let mut is_first = true;
        loop {
            let read = (&mut reader).take(BLOCK_BYTES).read_to_end(&mut block);
            let has_ended = read.map_err(|error| Diagnostic::new(Origin::File, error))? == 0;
            // Maps a 1-based line of `rest`, a suffix of `block`, to its line in the file.
            let to_origin = |rest: &[u8], line: u64| {
                let consumed = &block[..block.len() - rest.len()];
                Origin::Line(lines_before_block + count_lines(consumed) + line)
            };
            let mut rest = block.trim_ascii_start();
            while !rest.is_empty() && !self.is_truncated {
                let is_unrecognized = || parse_first_value::<RawEvent<IgnoredAny>>(rest).is_err();
                let (event, length) = match parse_first_value(rest) {
                    Ok(parsed) => parsed,
                    Err(error) if error.is_eof() => break,
                    Err(_) if is_first && is_unrecognized() => {
                        self.is_unrecognized = true;
                        return Ok(());
                    }
                    Err(error) => {
                        let origin = to_origin(rest, error.line() as u64);
                        return Err(Diagnostic::new(origin, json::describe_error(&error)));
                    }
                };
                if let Err(InputError { diagnostic, .. }) = self.add_event(event, &mut interner) {
                    let line = find_error_line(&rest[..length], &diagnostic).unwrap_or(1);
                    let origin = to_origin(rest, line);
                    return Err(Diagnostic::new(origin, diagnostic));
                }
                rest = rest[length..].trim_ascii_start();
                is_first = false;
            }
            self.is_truncated |= has_ended && !rest.is_empty();
            if has_ended || self.is_truncated {
                return Ok(());
            }
            if rest.len() > MAX_EVENT_MIB << 20 {
                let message = format!("watch event exceeds the limit of {MAX_EVENT_MIB} MiB");
                return Err(Diagnostic::new(to_origin(rest, 1), message));
            }
            let consumed_length = block.len() - rest.len();
            lines_before_block += count_lines(&block[..consumed_length]);
            block.drain(..consumed_length);
        }
    }

    fn add_event(
        &mut self,
        event: RawEvent<FilteredNode>,
        interner: &mut Interner,
    ) -> Result<(), InputError> {
        let object = Object::from_api_server("", event.object.0);
        if object.kind.is_empty() {
            return Err(object.get_path("kind").create_error("is required"));
        }
        match event.r#type {
            EventType::Bookmark => {}
            EventType::Error => self.is_truncated = true,
            r#type => {
                let event = WatchEvent::from_object(r#type, &object, interner)?;
                self.events.extend(event);
            }
        }
        Ok(())
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Returns the line of the field that `error` names within `event`. The JSON parser reports no
/// positions, so the event is parsed again as YAML.
fn find_error_line(event: &[u8], error: &Diagnostic) -> Option<u64> {
    let document = yaml::parse_documents(event).ok()?.pop()?;
    match document.find_origin(&format!("object.{}", error.key.as_ref()?)) {
        Origin::Line(line) => Some(line),
        _ => None,
    }
}

/// Returns the first JSON value in `bytes`, and its byte length.
fn parse_first_value<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    let first = values.next();
    let value = first.unwrap_or_else(|| serde_json::from_slice(bytes))?;
    Ok((value, values.byte_offset()))
}
