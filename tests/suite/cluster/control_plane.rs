//! Starts etcd, kube-apiserver, kube-controller-manager and kube-scheduler from `PATH`, bound to
//! 127.0.0.1.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Exceeds the scheduler's maximum backoff.
const QUIESCENCE_PERIOD: Duration = Duration::from_secs(15);

/// A local control plane. `Drop` kills its processes.
pub struct ControlPlane {
    directory: TempDir,
    processes: Vec<Child>,
}

pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(240);
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "timed out waiting until {description}"
        );
        std::thread::sleep(Duration::from_millis(300));
    }
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with_controllers("deployment-controller,replicaset-controller", "")
    }

    pub fn start_with_controllers(controllers: &str, feature_gates: &str) -> Self {
        let mut cluster = Self {
            directory: TempDir::new().unwrap(),
            processes: Vec::new(),
        };
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [api, client, peer] = listeners.map(|listener| listener.local_addr().unwrap().port());

        cluster.run_command("openssl genrsa -out accounts.key 2048");
        cluster.run_command(
            "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=rollcheck \
             -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt",
        );
        let token = cluster.run_command("openssl rand -hex 16");
        cluster.write_file(
            "tokens.csv",
            &format!("{},test,test,system:masters", token.trim()),
        );
        let server = json!({"server": format!("https://127.0.0.1:{api}"), "certificate-authority": "server.crt"});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token.trim()}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        cluster.write_file("kubeconfig", &kubeconfig.to_string());

        let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        cluster.spawn_server(&format!(
            "etcd --data-dir=etcd --unsafe-no-fsync --initial-cluster=default={peer} \
             --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
        ));
        cluster.spawn_server(&format!(
            "kube-apiserver --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api} \
             --etcd-servers={client} --tls-cert-file=server.crt --tls-private-key-file=server.key \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --endpoint-reconciler-type=none \
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
             --service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.0.0.0/24 \
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition --feature-gates={feature_gates}"
        ));
        wait_until("the API server is ready", || {
            cluster
                .run_command_unchecked("kubectl get --raw /readyz")
                .status
                .success()
        });
        let common =
            "--kubeconfig=kubeconfig --leader-elect=false --bind-address=127.0.0.1 --secure-port=0";
        // With `SchedulerQueueingHints`, 1.34 takes five minutes to retry a pod that an old pod's
        // anti-affinity rejected.
        cluster.spawn_server(&format!("kube-scheduler {common} --emulated-version=1.33 --feature-gates=SchedulerQueueingHints=false"));
        cluster.spawn_server(&format!(
            "kube-controller-manager {common} --controllers={controllers} --feature-gates={feature_gates}"
        ));
        cluster
    }

    fn build_command(&self, line: &str) -> Command {
        let (mut arguments, directory) = (line.split_whitespace(), self.directory.path());
        let mut command = Command::new(arguments.next().unwrap());
        command.args(arguments).current_dir(directory);
        command
            .env("KUBECONFIG", directory.join("kubeconfig"))
            .env("KUBECACHEDIR", directory.join("cache"));
        command
    }

    fn spawn_server(&mut self, line: &str) {
        let log = File::create(
            self.directory
                .path()
                .join(format!("{}.log", self.processes.len())),
        )
        .unwrap();
        let server = self
            .build_command(line)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        self.processes
            .push(server.unwrap_or_else(|error| panic!("{line}: {error}")));
    }

    /// Records the watch events of all objects of `kind` to `file`.
    pub fn record_watch(&mut self, kind: &str, file: &std::path::Path) {
        let watch = format!("kubectl get {kind} -w --output-watch-events -o json");
        let watch = self
            .build_command(&watch)
            .stdout(File::create(file).unwrap())
            .spawn();
        self.processes.insert(0, watch.unwrap());
    }

    fn write_file(&self, file: &str, text: &str) {
        fs::write(self.directory.path().join(file), text).unwrap();
    }

    /// Runs `line`, split at whitespace, without checking the exit status.
    pub fn run_command_unchecked(&self, line: &str) -> Output {
        self.build_command(line)
            .output()
            .unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    pub fn run_command(&self, line: &str) -> String {
        let output = self.run_command_unchecked(line);
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn get_json(&self, resource: &str) -> Value {
        self.run_command(&format!("kubectl get {resource} -o json"))
            .parse()
            .unwrap()
    }

    /// Submits `object` with `kubectl <verb>`, where `verb` is `create` or `replace`.
    pub fn submit_object(&self, verb: &str, object: &Value) {
        self.write_file("object.json", &object.to_string());
        self.run_command(&format!("kubectl {verb} --validate=false -f object.json"));
    }

    /// Suspends the controller manager with SIGSTOP while `action` runs.
    pub fn with_controllers_suspended(&self, action: impl FnOnce()) {
        let manager = self.processes.last().unwrap().id();
        self.run_command(&format!("kill -STOP {manager}"));
        action();
        self.run_command(&format!("kill -CONT {manager}"));
    }

    /// Marks scheduled pending pods as ready and force-deletes terminating pods. Returns whether
    /// any pod changed.
    pub fn simulate_kubelet(&self) -> bool {
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        let mut has_changed = false;
        for pod in self.get_json("pods -A")["items"].as_array().unwrap() {
            let [namespace, name] =
                ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap());
            if pod["metadata"].get("deletionTimestamp").is_some() {
                self.run_command_unchecked(&format!(
                    "kubectl -n {namespace} delete pod {name} --force --grace-period=0"
                ));
            } else if pod["spec"].get("nodeName").is_some() && pod["status"]["phase"] == "Pending" {
                self.run_command_unchecked(&format!(
                    "kubectl -n {namespace} patch pod {name} --subresource=status -p {ready}"
                ));
            } else {
                continue;
            }
            has_changed = true;
        }
        has_changed
    }

    /// Simulates the kubelets until every Deployment satisfies [`is_complete`].
    pub fn wait_until_complete(&self) {
        wait_until("every Deployment is complete", || {
            self.simulate_kubelet();
            let deployments = self.get_json("deploy -A");
            deployments["items"]
                .as_array()
                .unwrap()
                .iter()
                .all(is_complete)
        });
    }

    /// Calls `reconcile` and simulates the kubelets until no Deployment or pod changes for
    /// `QUIESCENCE_PERIOD`.
    pub fn wait_until_quiescent(&self, reconcile: impl Fn()) {
        let (mut previous, mut last_change) = (Value::Null, Instant::now());
        wait_until("the cluster is quiescent", || {
            reconcile();
            let current = self.get_json("deploy -A");
            if self.simulate_kubelet() || current != previous {
                (previous, last_change) = (current, Instant::now());
            }
            last_change.elapsed() > QUIESCENCE_PERIOD
        });
    }
}

pub fn is_observed(deployment: &Value) -> bool {
    deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
}

/// Whether `deployment` has rolled out exactly two replicas.
pub fn is_complete(deployment: &Value) -> bool {
    let keys = ["replicas", "updatedReplicas", "availableReplicas"];
    is_observed(deployment) && keys.iter().all(|key| deployment["status"][key] == 2)
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        for server in self.processes.iter_mut().rev() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}
