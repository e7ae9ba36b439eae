//! Child processes that terminate with rollcheck, even if rollcheck is killed.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

/// A shell command and its descendants.
pub struct ProcessGroup {
    /// The group leader, which kills the group when its stdin closes. This covers exits that run no
    /// destructors, such as SIGKILL.
    watchdog: Child,
    pub command: Child,
    is_killed: bool,
}

impl ProcessGroup {
    pub fn spawn(command: &str, planner: &str) -> io::Result<Self> {
        let create_shell = |script: &str, group: i32, output: fn() -> Stdio| {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", script]).process_group(group);
            shell.stdin(Stdio::piped());
            shell.stdout(output()).stderr(output());
            shell
        };
        let watchdog = create_shell("read -r _; kill -s KILL 0", 0, Stdio::null).spawn()?;
        let mut shell = create_shell(command, watchdog.id().cast_signed(), Stdio::piped);
        Ok(Self {
            command: shell.env("ROLLCHECK_PLANNER", planner).spawn()?,
            watchdog,
            is_killed: false,
        })
    }

    pub fn kill(&mut self) {
        // After `watchdog` is reaped, the process group ID may be reused.
        if !std::mem::replace(&mut self.is_killed, true) {
            let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
            let _ = self.command.kill();
            let _ = self.command.wait();
            let _ = self.watchdog.wait();
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}
