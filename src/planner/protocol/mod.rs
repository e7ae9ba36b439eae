//! The planner protocol: JSON Lines, with one response per request.

mod external;
mod messages;
mod pipes;
mod planner_process;
mod process_group;
mod serve;
mod view_key;
mod worker_pool;

pub use messages::{write_line, write_response};
pub use pipes::ResponseTimeout;
pub use planner_process::{PlannerProcess, ProtocolError, lock_mutex};
pub use serve::{ServeError, serve_planner};
pub use view_key::ViewKey;
pub use worker_pool::{Worker, WorkerPool};
