use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use clap::Args;
use tiny_http::{Header, Response, Server};

use super::flags::{LimitFlags, OverrideFlags};
use super::output::print_stderr;
use super::{CommandResult, progress};
use crate::checker::SearchOptions;
use crate::formatting::escape_unprintable;
use crate::harness::{Registry, RunStatus};
use crate::report::{render_explorer_page, serialize_explorer_position};

/// Default for `--max-states`, small enough for the server to start within seconds.
const DEFAULT_MAX_STATES: usize = 2_000_000;

/// Check one combination, and step through its executions in a browser
#[derive(Args)]
#[command(mut_arg("max_states", |arg| arg.help("Maximum number of states to search [default: 2000000]")))]
#[command(after_help = "\
Example:
  rollcheck explore model.yaml --set replicas=2")]
pub struct Arguments {
    /// Model file or manifest; for a sweep, only the first combination is used
    path: PathBuf,
    #[command(flatten)]
    settings: OverrideFlags,
    /// Port on 127.0.0.1; 0 selects an unused port
    #[arg(long, default_value = "3000")]
    port: u16,
    #[command(flatten)]
    limits: LimitFlags,
}

pub fn run_explore(arguments: &Arguments, registry: &Registry) -> CommandResult {
    let runner = arguments.limits.create_runner(None);
    let overrides = arguments.settings.to_overrides();
    let load = || registry.load_paths(std::slice::from_ref(&arguments.path), &overrides);
    let mut inputs = progress::run_with_limits(&runner.budget, load)?;
    inputs.sweeps.truncate(1);
    let Some(sweep) = inputs.sweeps.first_mut() else {
        return Err("nothing to explore: the input contains no model".into());
    };
    sweep.combinations.truncate(1);
    // One combination of a sweep cannot prove that an expected violation no longer occurs.
    inputs.overridden |= std::mem::replace(&mut sweep.info.combinations, 1) > 1;

    let port = arguments.port;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        format!("cannot listen on port {port}: {error}; select another with --port")
    })?;
    let address = listener.local_addr()?;
    let options = SearchOptions {
        max_states: arguments.limits.max_states.unwrap_or(DEFAULT_MAX_STATES),
        ..SearchOptions::DEFAULT
    };
    let report = progress::run_with_progress(&runner, || {
        runner.run_checks(&inputs, |system, budget| {
            system.check_properties(options, budget)
        })
    });
    let configured = &inputs.sweeps[0].combinations[0].configured;
    let page = render_explorer_page(&report, registry, |trace| configured.find_path(trace));

    let server = Server::from_listener(listener, None).map_err(|error| error.to_string())?;
    print_stderr(format_args!(
        "Exploring {} at http://{address}/ (press Ctrl-C to stop)",
        escape_unprintable(&report.checks[0].name)
    ));
    let serialize_position = |url: &str| {
        let segments = url.strip_prefix("/.states/")?.split('/');
        let path: Vec<usize> = segments.map(str::parse).collect::<Result<_, _>>().ok()?;
        let position = configured.execute_path(&path)?;
        Some(serialize_explorer_position(&path, position))
    };
    for request in server.incoming_requests() {
        let (status, content_type, body) = match (request.url(), serialize_position(request.url()))
        {
            ("/", _) => (200, "text/html; charset=utf-8", page.clone()),
            ("/.status", _) => (200, "application/json", serde_json::to_string(&report)?),
            (_, Some(json)) => (200, "application/json", json),
            _ => (404, "text/plain", "no execution at this path".to_owned()),
        };
        let header = Header::from_bytes("Content-Type", content_type).expect("the header is ASCII");
        let response = Response::from_string(body).with_header(header);
        // Ignore write errors from a client that has disconnected.
        let _ = request.respond(response.with_status_code(status));
    }
    Ok(RunStatus::Pass)
}
