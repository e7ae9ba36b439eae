//! Parses the output of `kubectl get KIND -w --output-watch-events -o json` into histories.
//! All kinds are assumed to share one etcd, so `resourceVersion` orders the events of all files.

#![allow(missing_docs)]

mod filter;
mod history;
mod revisions;
mod state;
mod stream;
mod template;
mod watch_event;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

pub use state::{Instance, ReplicaSetState, Revision, RevisionInfo, RevisionState, StateChange};
pub use state::{WorkloadHistory, WorkloadSpec, WorkloadState, WorkloadStatus, WriteEvent};
pub use template::ColocationConflict;

use self::watch_event::{EventType, ObservedObject, WatchEvent};
use self::{history::build_history, stream::WatchFile};
use super::object::Kind;
use crate::input::{InputError, InputStream, Origin, SkippedInput, sources::find_files};

const NOT_A_RECORDING: &str =
    "not a watch recording; create one with `kubectl get KIND -w --output-watch-events -o json`";

#[derive(Default)]
pub struct Recordings {
    pub workloads: Vec<WorkloadHistory>,
    pub skipped: Vec<SkippedInput>,
}

/// Kind, namespace and name.
type ObjectId<'a> = (Kind, &'a str, &'a str);

impl Recordings {
    /// The files in `paths` form one recording, and each directory or subdirectory forms another.
    pub fn from_paths(paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut groups: BTreeMap<Option<PathBuf>, Vec<PathBuf>> = BTreeMap::new();
        for path in paths {
            for file in find_files(path, &["json", "jsonl", "ndjson"])? {
                let directory = file.parent().filter(|_| path.is_dir()).map(Path::to_owned);
                groups.entry(directory).or_default().push(file);
            }
        }
        let mut recordings = Self::default();
        for (directory, files) in groups {
            let mut watches = read_watches_in_parallel(&files)?;
            for watch in watches.extract_if(.., |watch| watch.is_unrecognized) {
                if directory.is_none() {
                    return Err(InputError::new(&watch.name, Origin::File, NOT_A_RECORDING));
                }
                let skipped = SkippedInput::new_harmless(watch.name, NOT_A_RECORDING);
                recordings.skipped.push(skipped);
            }
            recordings.add_recording(watches);
        }
        Ok(recordings)
    }

    /// Reads `streams` as one recording.
    pub fn from_streams<'a>(
        streams: impl IntoIterator<Item = InputStream<'a>>,
    ) -> Result<Self, InputError> {
        let mut recordings = Self::default();
        let watches = streams.into_iter().map(WatchFile::from_stream);
        recordings.add_recording(watches.collect::<Result<_, _>>()?);
        Ok(recordings)
    }

    fn add_recording(&mut self, mut watches: Vec<WatchFile>) {
        let mut end = u64::MAX;
        for watch in &mut watches {
            let mut past_initial_list = BTreeSet::new();
            for event in &mut watch.events {
                let resource = (event.kind, event.namespace.clone());
                event.was_listed &= !past_initial_list.contains(&resource);
                if event.r#type != EventType::Added {
                    past_initial_list.insert(resource);
                }
            }
            let last_version = watch.events.iter().map(|event| event.version).max();
            if let Some(last) = last_version.filter(|_| watch.is_truncated) {
                end = end.min(last);
                let reason = format!(
                    "the watch is truncated; events after resourceVersion {last} are not checked"
                );
                let skipped = SkippedInput::new_harmless(&watch.name, reason);
                self.skipped.push(skipped);
            }
        }
        let mut events: Vec<_> = watches.iter().flat_map(|watch| &watch.events).collect();
        events.sort_by_key(|event| event.version);
        let versions = events.iter().map(|event| (event.kind, event.version));
        let last_versions: BTreeMap<_, _> = versions.collect();
        let is_unrecorded = |kind: &Kind| !last_versions.contains_key(kind);
        events.retain(|event| event.version <= end || event.was_listed);

        let (by_workload, mut owner_kinds) = group_by_workload(&events);
        let workload_count = self.workloads.len();
        for ((kind, namespace, name), events) in by_workload {
            let title = format!("{kind} {namespace}/{name}");
            let owned_kinds = [kind.get_replica_set_kind(), Some(kind.get_instance_kind())];
            if events.iter().all(|event| event.kind != kind) {
                owner_kinds.insert(kind);
            } else if let Some(missing) = owned_kinds.into_iter().flatten().find(is_unrecorded) {
                let reason = format_missing_kind(missing);
                self.skipped.push(SkippedInput::new_blocking(title, reason));
            } else {
                for lifetime in split_lifetimes(&events) {
                    let history = build_history(title.clone(), &lifetime, last_versions.clone());
                    self.workloads.extend(history);
                }
            }
        }
        // A pod watch includes the pods of unrelated workloads, so an unrecorded owner kind
        // prevents a passing result only if no workload was loaded from this recording.
        for kind in owner_kinds.into_iter().filter(is_unrecorded) {
            self.skipped.push(SkippedInput {
                name: format!("objects owned by a {kind}"),
                reason: format_missing_kind(kind),
                blocks_pass: self.workloads.len() == workload_count,
            });
        }
    }
}

fn format_missing_kind(kind: Kind) -> String {
    let resource = format!("{kind}s").to_lowercase();
    let command = format!("kubectl get {resource} -w --output-watch-events -o json");
    format!("the recording has no {kind} events; add the output of `{command}`")
}

fn read_watches_in_parallel(files: &[PathBuf]) -> Result<Vec<WatchFile>, InputError> {
    const MAX_THREADS: usize = 4;
    let read_watch = |file: &Path| WatchFile::from_stream(InputStream::open(file)?);
    let mut watches = Vec::new();
    for files in files.chunks(MAX_THREADS) {
        std::thread::scope(|scope| {
            let threads = files.iter().map(|file| scope.spawn(|| read_watch(file)));
            for thread in threads.collect::<Vec<_>>() {
                watches.push(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
        });
    }
    watches.into_iter().collect()
}

/// Groups `events` by owning workload. Also returns the kinds (ReplicaSet, MachineSet) that own a
/// recorded instance.
fn group_by_workload<'a>(
    events: &[&'a WatchEvent],
) -> (BTreeMap<ObjectId<'a>, Vec<&'a WatchEvent>>, BTreeSet<Kind>) {
    let get_id = |event: &'a WatchEvent| (event.kind, &*event.namespace, &*event.name);
    let get_controller = |event: &'a WatchEvent| {
        let (kind, name) = event.controller.as_ref()?;
        Some((*kind, &*event.namespace, &**name))
    };
    let mut set_owners = HashMap::new();
    for event in events {
        if let (ObservedObject::ReplicaSet(_), Some(owner)) = (&event.body, get_controller(event)) {
            set_owners.insert(get_id(event), owner);
        }
    }
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    let mut set_kinds = BTreeSet::new();
    for &event in events {
        let workload = match (&event.body, get_controller(event)) {
            (ObservedObject::Workload(_), _) => Some(get_id(event)),
            (ObservedObject::Instance(_), Some(set @ (kind, namespace, name)))
                if matches!(kind, Kind::ReplicaSet | Kind::MachineSet) =>
            {
                set_kinds.insert(kind);
                let owner_kind = match kind {
                    Kind::ReplicaSet => Kind::Deployment,
                    _ => Kind::MachineDeployment,
                };
                // An unrecorded ReplicaSet or MachineSet is assumed to be named
                // `<workload>-<suffix>`.
                let by_name = || Some((owner_kind, namespace, name.rsplit_once('-')?.0));
                set_owners.get(&set).copied().or_else(by_name)
            }
            (_, owner) => owner,
        };
        if let Some(workload) = workload.filter(|(kind, ..)| kind.is_workload()) {
            by_workload.entry(workload).or_default().push(event);
        }
    }
    (by_workload, set_kinds)
}

/// Splits `events` at each deletion of the workload, and drops the garbage collection that follows.
fn split_lifetimes<'a>(events: &[&'a WatchEvent]) -> Vec<Vec<&'a WatchEvent>> {
    let mut lifetimes = vec![Vec::new()];
    let mut exists = true;
    for &event in events {
        if let ObservedObject::Workload(observed) = &event.body {
            let existed = exists;
            exists = event.r#type != EventType::Deleted && !observed.is_deleting;
            lifetimes.extend((exists && !existed).then(Vec::new));
        }
        if let Some(lifetime) = lifetimes.last_mut().filter(|_| exists) {
            lifetime.push(event);
        }
    }
    lifetimes
}
