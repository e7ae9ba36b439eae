//! Loads pages in headless Chromium: `$CHROMIUM` if set, otherwise `chromium` from `PATH`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rollcheck::harness::{CheckReport, RunResult};
use rollcheck::report::save_result;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::REGISTRY;

/// Returns the DOM of `url` after its scripts have finished.
pub fn dump_dom(url: &str) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --dump-dom --virtual-time-budget=60000 --window-size=1280,800";
    chromium.args(flags.split_whitespace());
    // Chromium does not start as root with the sandbox enabled.
    if rustix::process::getuid().is_root() {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    String::from_utf8(
        chromium
            .arg(url)
            .output()
            .expect("Chromium is installed")
            .stdout,
    )
    .unwrap()
}

/// Opens `report.html` from a temporary output directory.
pub struct ReportViewer {
    pub directory: PathBuf,
    _parent_directory: TempDir,
}

impl ReportViewer {
    /// `save` writes the output directory, which is then renamed to a path that needs shell
    /// quoting.
    pub fn new(save: impl FnOnce(&Path)) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let (written, directory) = (parent.path().join("out"), parent.path().join("it's moved"));
        save(&written);
        fs::rename(written, &directory).unwrap();
        Self {
            directory,
            _parent_directory: parent,
        }
    }

    pub fn from_report(report: &CheckReport) -> Self {
        Self::new(|path| {
            save_result(RunResult::Check(report), path, &REGISTRY).unwrap();
        })
    }

    /// Returns a page snapshot after loading the URL `fragment`, and one after each of `actions`
    /// (see `browser_probe.js`).
    pub fn visit_page(&self, fragment: &str, actions: &[&str]) -> Vec<Value> {
        self.load_page(&self.inject_probe(actions), fragment)
    }

    /// Like `visit_page`, in a 390 px viewport. Uses an iframe, because Chromium's minimum window
    /// width is larger.
    pub fn visit_mobile_page(&self, actions: &[&str]) -> Vec<Value> {
        let page = self
            .inject_probe(actions)
            .replace('&', "&amp;")
            .replace('"', "&quot;");
        self.load_page(
            &format!("<body><iframe width=390 height=700 srcdoc=\"{page}\"></iframe>"),
            "",
        )
    }

    fn inject_probe(&self, actions: &[&str]) -> String {
        let page = fs::read_to_string(self.directory.join("report.html")).unwrap();
        let (probe, actions) = (include_str!("browser_probe.js"), json!(actions));
        format!("{page}<script>{probe}runProbe({actions})</script>")
    }

    fn load_page(&self, page: &str, fragment: &str) -> Vec<Value> {
        let path = self.directory.join("probed.html");
        fs::write(&path, page).unwrap();
        let document = dump_dom(&format!("file://{}{fragment}", path.display()));
        let (_, rest) = document
            .split_once("<!--snapshots")
            .expect("the probe completed");
        serde_json::from_str(rest.split_once("-->").unwrap().0).unwrap()
    }
}
