//! Serves the built-in planners over the planner protocol.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use super::messages::{describe_json_error, write_response};
use crate::planner::{Planner, PlannerKind};

const MAX_REQUEST_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("unknown planner `{0}`")]
    UnknownPlanner(String),
    #[error("stdin:{line}: {message}")]
    InvalidRequest { line: usize, message: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn serve_planner<K: PlannerKind>(
    name: &str,
    input: &mut dyn Read,
    output: &mut dyn Write,
) -> Result<(), ServeError> {
    let planner =
        Planner::<K>::from_name(name).ok_or_else(|| ServeError::UnknownPlanner(name.to_owned()))?;
    let mut reasons = Vec::new();
    serve_lines(input, output, &mut |request, response| {
        let view = serde_json::from_slice(request).map_err(describe_json_error)?;
        K::validate_view(planner.version().algorithm, &view)?;
        reasons.clear();
        let plan = planner.compute_built_in_plan(&view, &mut reasons);
        write_response::<K>(&view, plan, &reasons, response);
        Ok(())
    })
}

/// Appends the response to a request.
type Responder<'a> = &'a mut dyn FnMut(&[u8], &mut Vec<u8>) -> Result<(), String>;

/// Flushes `output` before a read blocks.
fn serve_lines(
    input: &mut dyn Read,
    output: &mut dyn Write,
    respond: Responder,
) -> Result<(), ServeError> {
    let mut input = BufReader::with_capacity(1 << 16, input);
    let mut output = BufWriter::with_capacity(1 << 16, output);
    let (mut request, mut response) = (Vec::new(), Vec::new());
    for line in 1.. {
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        request.clear();
        let mut bounded = input.by_ref().take(MAX_REQUEST_BYTES);
        if bounded.read_until(b'\n', &mut request)? == 0 {
            break;
        }
        let to_error = |message| ServeError::InvalidRequest { line, message };
        if bounded.limit() == 0 {
            return Err(to_error("request exceeds the limit of 16 MiB".to_owned()));
        }
        let json = request.strip_prefix("\u{feff}".as_bytes());
        let json = json.unwrap_or(&request).trim_ascii();
        if !json.is_empty() {
            response.clear();
            respond(json, &mut response).map_err(to_error)?;
            output.write_all(&response)?;
        }
    }
    Ok(output.flush()?)
}
