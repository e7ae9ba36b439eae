//! JSON output with terminal control characters escaped.

use std::io::{self, Write};

use serde::Serialize;

use crate::formatting::is_unprintable;

pub fn write_json(result: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(EscapingWriter(out), result)?;
    writeln!(out)
}

/// Escapes all characters that terminals interpret. serde_json escapes only U+0000 to U+001F.
struct EscapingWriter<'a>(&'a mut dyn Write);

impl Write for EscapingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            return self.0.write(bytes);
        }
        // `bytes` is valid UTF-8, because serde_json splits strings only at character boundaries.
        for c in str::from_utf8(bytes).map_err(io::Error::other)?.chars() {
            match is_unprintable(c) {
                true => write!(self.0, "\\u{:04x}", u32::from(c))?,
                false => write!(self.0, "{c}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
