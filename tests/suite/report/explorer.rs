//! `rollcheck explore`: verdicts and messages match the report.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::report::chromium::dump_dom;

const LIVELOCK_MODEL: &str = "models/run-levels/late-definition-3010.yaml";
const SURGE_VIOLATION_MODEL: &str = "models/machine-deployment/surge-342.yaml";

struct ExplorerServer {
    child: Child,
    address: String,
}

impl ExplorerServer {
    fn start_server(arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollcheck"));
        command.args(["explore", "--port", "0"]).args(arguments);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stderr.take().unwrap()).lines().next();
        let line = line.unwrap().unwrap();
        let address = line.split_once("http://").expect(&line).1.split('/').next();
        let address = address.unwrap().to_owned();
        Self { child, address }
    }

    fn fetch_body(&self, path: &str) -> String {
        let (mut stream, mut response) =
            (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// Returns the only report entry embedded in the index page.
    fn fetch_entry(&self) -> Value {
        let page = self.fetch_body("/");
        let data = page.split_once("id=\"data\">").unwrap().1;
        let mut data: Value = data.split_once("</script>").unwrap().0.parse().unwrap();
        data["entries"][0].take()
    }

    fn fetch_verdict(&self, property: &str) -> String {
        let rows = self.fetch_entry()["rows"].take();
        let row = rows
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == property);
        row.unwrap()["verdict"].as_str().unwrap().to_owned()
    }
}

impl Drop for ExplorerServer {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn explorer_reports_livelock_as_violated_and_state_limit_as_incomplete() {
    assert!(
        ExplorerServer::start_server(&[LIVELOCK_MODEL])
            .fetch_verdict("converges")
            .starts_with("violated")
    );
    assert_eq!(
        ExplorerServer::start_server(&[SURGE_VIOLATION_MODEL, "--max-states", "2"])
            .fetch_verdict("surge-bound"),
        "incomplete"
    );
}

#[test]
fn counterexample_ends_with_violating_step() {
    let explorer = ExplorerServer::start_server(&[SURGE_VIOLATION_MODEL]);
    let trace = explorer.fetch_entry()["runs"][0].take();
    let path: Vec<String> = trace["path"]
        .as_array()
        .unwrap()
        .iter()
        .map(Value::to_string)
        .collect();
    let fetch_state =
        |path: &[String]| explorer.fetch_body(&format!("/.states/{}", path.join("/")));
    let (last, before) = path.split_last().unwrap();
    let (before, after): (Value, Value) = (
        fetch_state(before).parse().unwrap(),
        fetch_state(&path).parse().unwrap(),
    );

    let violating_choice = &before["choices"][last.parse::<usize>().unwrap()];
    let violation = format!(
        "surge-bound is violated: {}",
        trace["message"].as_str().unwrap()
    );
    assert_eq!(
        (
            &violating_choice["faults"][0],
            &after["run"]["faults"][0][1]
        ),
        (&violation.clone().into(), &violation.into())
    );
    assert_eq!(
        violating_choice["action"],
        trace["frames"][path.len() - 1]["action"]
    );
    assert_eq!(
        (&before["run"]["tone"], &after["run"]["tone"]),
        (&"open".into(), &"bad".into())
    );
    for invalid_path in ["999", "0/999", "0/x", ""] {
        assert_eq!(
            fetch_state(&[invalid_path.to_owned()]),
            "no execution at this path"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn browser_lists_enabled_actions() {
    let explorer = ExplorerServer::start_server(&[SURGE_VIOLATION_MODEL]);
    let page = dump_dom(&format!("http://{}/#path=0/0", explorer.address));
    let body = page.rsplit_once("</script>").unwrap().1;
    for expected in [
        "selected execution",
        "Enabled actions after step 1",
        "class=\"choice\" title=\"\"><b>MachineSet v",
    ] {
        assert!(body.contains(expected), "{expected}: {body}");
    }
}
