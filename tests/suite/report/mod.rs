//! Tests of the output formats and the HTML page.

pub mod browser;
pub mod chromium;
pub mod explorer;
pub mod formats;
pub mod page;
