//! Control planes made of plain processes on loopback, over one etcd. They end when they are dropped.
//!
//! `etcd`, `kube-apiserver`, `kube-controller-manager`, `kube-scheduler`, `kubectl` and `openssl` come from PATH.

mod kubelet;

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, LazyLock, Mutex};
use std::time::{Duration, Instant};

use fleet_twin_real::cluster::{Cluster, Kind, Target};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// The arguments with which openssl writes `key.pem` and `cert.pem`.
pub const SELF_SIGNED: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem \
    -out cert.pem -subj /CN=test -days 2 -addext subjectAltName=IP:127.0.0.1";

/// The controllers that workloads need. Without the node controller, fake nodes need no heartbeat.
const CONTROLLERS: &str =
    "deployment,replicaset,daemonset,statefulset,job,garbagecollector,namespace,serviceaccount";
/// How long to wait for something that takes seconds on an idle machine.
const PATIENCE: Duration = Duration::from_secs(240);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// How many API servers are starting.
static STARTING: Mutex<usize> = Mutex::new(0);
static STARTED: Condvar = Condvar::new();

/// The right to start an API server. Starting keeps a core busy, and a server that it takes too long for gives up.
/// So no more start at once than there are cores.
struct StartPermit;

/// Some clusters, by index.
pub struct ControlPlanes {
    planes: Vec<ControlPlane>,
    _etcd: Process,
    _folder: TempDir,
}

/// One cluster. Its kubeconfig has one context, named as the cluster is: `c0`, `c1`, ...
pub struct ControlPlane {
    pub kubeconfig: PathBuf,
    pub cluster: Cluster,
    kubelet: Option<kubelet::Kubelet>,
    controllers: Vec<Process>,
    api_server: Option<Process>,
    api_flags: Vec<String>,
    name: String,
    port: u16,
    folder: PathBuf,
}

/// A child that is killed when this is dropped. If the test is failing, the end of its log is shown.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl StartPermit {
    fn acquire() -> Self {
        let is_full = |starting: &mut usize| *starting >= crate::harness::cores();
        let mut starting = STARTED
            .wait_while(STARTING.lock().unwrap(), is_full)
            .unwrap();
        *starting += 1;
        Self
    }
}

impl Drop for StartPermit {
    fn drop(&mut self) {
        *STARTING.lock().unwrap() -= 1;
        STARTED.notify_one();
    }
}

impl ControlPlanes {
    /// A cluster for each entry, with that many fake nodes. One with no node is only an API server, which is
    /// cheaper: nothing there makes pods, collects garbage or finishes a namespace's deletion.
    pub fn start(nodes: &[usize]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path();
        // The client takes another path for a certificate that is an authority, so the tests have both sorts.
        let authority = if nodes.len() == 1 { "TRUE" } else { "FALSE" };
        let certificate = format!("{SELF_SIGNED} -addext basicConstraints=critical,CA:{authority}");
        succeed(
            Command::new("openssl")
                .args(certificate.split_whitespace())
                .current_dir(path),
            "",
        );
        let token = succeed(Command::new("openssl").args(["rand", "-hex", "16"]), "");
        let users = format!(
            "{0},admin,admin,system:masters\nguest-{0},guest,guest\n",
            token.trim()
        );
        std::fs::write(path.join("tokens.csv"), users).unwrap();
        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let flags = format!(
            "--data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers} \
             --unsafe-no-fsync"
        );
        let etcd = Process::start(
            Command::new("etcd").args(flags.split_whitespace()),
            &path.join("etcd.log"),
        );
        let mut planes: Vec<_> = (0..nodes.len())
            .map(|index| ControlPlane::new(path, index, &clients))
            .collect();
        std::thread::scope(|threads| {
            for (plane, &nodes) in planes.iter_mut().zip(nodes) {
                threads.spawn(move || {
                    let _permit = StartPermit::acquire();
                    plane.start_api_server();
                    if nodes > 0 {
                        plane.run_workloads(nodes);
                    }
                });
            }
        });
        let accounts = Kind::built_in("v1", "ServiceAccount");
        for plane in planes.iter().filter(|plane| plane.kubelet.is_some()) {
            eventually("the default service account", || {
                block_on(plane.cluster.get(&accounts, "default", "default"))
                    .ok()
                    .flatten()
            });
        }
        Self {
            planes,
            _etcd: etcd,
            _folder: folder,
        }
    }
}

impl std::ops::Deref for ControlPlanes {
    type Target = [ControlPlane];

    fn deref(&self) -> &[ControlPlane] {
        &self.planes
    }
}

impl std::ops::DerefMut for ControlPlanes {
    fn deref_mut(&mut self) -> &mut [ControlPlane] {
        &mut self.planes
    }
}

impl ControlPlane {
    fn new(folder: &Path, index: usize, etcd: &str) -> Self {
        let name = format!("c{index}");
        let port = free_port();
        // An etcd older than 3.4.31 cannot serve watch lists.
        let flags = format!(
            "--etcd-servers={etcd} --etcd-prefix=/{name} --bind-address=127.0.0.1 --secure-port={port} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --tls-cert-file=cert.pem \
             --tls-private-key-file=key.pem --token-auth-file=tokens.csv --authorization-mode=RBAC \
             --service-account-issuer=test --service-account-key-file=cert.pem \
             --service-account-signing-key-file=key.pem --service-cluster-ip-range=10.96.0.0/24 \
             --feature-gates=WatchList=false --disable-admission-plugins=TaintNodesByCondition"
        );
        let kubeconfig = write_kubeconfig(folder, &name, port, "admin");
        let cluster = block_on(
            Target {
                kubeconfig: kubeconfig.clone(),
                context: None,
            }
            .connect(),
        )
        .unwrap();
        Self {
            kubeconfig,
            cluster,
            kubelet: None,
            controllers: Vec::new(),
            api_server: None,
            api_flags: flags.split_whitespace().map(str::to_owned).collect(),
            name,
            port,
            folder: folder.to_owned(),
        }
    }

    /// The kubeconfig's path, as a command line takes it.
    pub fn target(&self) -> &str {
        self.kubeconfig.to_str().unwrap()
    }

    /// A kubeconfig for the user `guest`, who may do only what a test grants.
    pub fn guest_kubeconfig(&self) -> PathBuf {
        write_kubeconfig(&self.folder, &self.name, self.port, "guest")
    }

    /// Runs kubectl, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        succeed(self.kubectl_command().args(arguments), "")
    }

    /// Applies YAML or JSON text.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        succeed(
            self.kubectl_command()
                .args(["apply", "--server-side", "--force-conflicts", "-f", "-"]),
            manifests,
        );
    }

    /// One object, if it exists.
    pub fn get(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        block_on(async {
            self.cluster
                .get(
                    &self.cluster.kind(api_version, kind).await?,
                    namespace,
                    name,
                )
                .await
        })
        .unwrap()
    }

    /// Kills the API server. The cluster's objects stay.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts the API server, always at the same address. A restart does not wait its turn, since a run is watching.
    pub fn start_api_server(&mut self) {
        self.api_server = Some(self.spawn("kube-apiserver", &self.api_flags));
        self.wait_until_ready();
    }

    fn wait_until_ready(&mut self) {
        let namespaces = Kind::built_in("v1", "Namespace");
        let roles = Kind::built_in("rbac.authorization.k8s.io/v1", "ClusterRole");
        eventually("an API server", || {
            assert!(
                self.api_server.as_mut().unwrap().is_running(),
                "the API server has ended"
            );
            block_on(self.cluster.get(&namespaces, "", "default")).ok()??;
            block_on(self.cluster.get(&roles, "", "system:discovery")).ok()??;
            self.kubectl_command()
                .args(["get", "--raw", "/readyz"])
                .output()
                .unwrap()
                .status
                .success()
                .then_some(())
        });
    }

    fn run_workloads(&mut self, nodes: usize) {
        let common = [
            format!("--kubeconfig={}", self.target()),
            "--leader-elect=false".into(),
            "--secure-port=0".into(),
        ];
        let own = [
            format!("--controllers={CONTROLLERS}"),
            "--flex-volume-plugin-dir=flex".into(),
        ];
        self.controllers = vec![
            self.spawn("kube-controller-manager", &[&common[..], &own].concat()),
            self.spawn("kube-scheduler", &common),
        ];
        self.kubelet = Some(kubelet::Kubelet::start(&self.cluster, nodes));
    }

    fn spawn(&self, program: &str, flags: &[String]) -> Process {
        Process::start(
            // Collecting garbage less often saves much of the CPU time that these programs take to start.
            Command::new(program).args(flags).env("GOGC", "300"),
            &self.folder.join(format!("{}-{program}.log", self.name)),
        )
    }

    fn kubectl_command(&self) -> Command {
        let mut command = Command::new("kubectl");
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.folder.join("cache"));
        command
    }
}

impl Process {
    /// Starts `command` in the folder of `log`, which gets its output.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        command
            .current_dir(log.parent().unwrap())
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        Self {
            child,
            log: log.to_owned(),
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.is_running() {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            let last: Vec<&str> = log.lines().rev().take(10).collect();
            for line in last.iter().rev() {
                eprintln!("{}: {line}", self.log.display());
            }
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Runs a future on the runtime that the clusters' clients belong to.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// A loopback port that nothing listens on, below the range from which outgoing connections take theirs.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        20_000
            + ((std::process::id() % 100 * 120 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12_000)
                as u16
    };
    std::iter::repeat_with(next)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

fn write_kubeconfig(folder: &Path, name: &str, port: u16, user: &str) -> PathBuf {
    let users = std::fs::read_to_string(folder.join("tokens.csv")).unwrap();
    let token = users
        .lines()
        .find_map(|line| Some(line.split_once(&format!(",{user},"))?.0))
        .unwrap();
    let authority = succeed(
        Command::new("openssl")
            .args(["base64", "-A", "-in", "cert.pem"])
            .current_dir(folder),
        "",
    );
    let server = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": authority.trim()});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": user, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
    });
    let mut file = tempfile::Builder::new()
        .suffix(".kubeconfig")
        .tempfile_in(folder)
        .unwrap();
    file.write_all(serde_yaml::to_string(&kubeconfig).unwrap().as_bytes())
        .unwrap();
    file.keep().unwrap().1
}

/// Runs a program on `input`, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command, input: &str) -> String {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped
        .spawn()
        .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
