//! Manifest parsing never panics, and gives the same result with a BOM and CRLF line endings.

#![no_main]

use rollcheck_fuzz::load_configs;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let expected = load_configs(bytes);
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(['\r', '\u{feff}', '\0'])
    {
        let crlf_text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(load_configs(crlf_text.as_bytes()), expected);
    }
});
