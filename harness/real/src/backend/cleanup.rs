//! The run's private folder and its kind clusters, which go when the run does, however it ends.
//!
//! A shell that waits on a pipe removes them. It therefore does so also after a panic or a `kill -9`, and then ends.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{lock, print_progress};

/// Reads the names of kind clusters until its input closes, and then deletes them and the folder `$1`.
/// The pause lets a `kind create` that was just killed finish dying.
const CLEANUP_SCRIPT: &str = r#"
trap '' HUP INT TERM
names= status=0
while read -r name; do names="$names $name"; done
[ -z "$names" ] || sleep 1
for name in $names; do kind delete cluster --name "$name" --kubeconfig "$1/$name.kubeconfig" || status=1; done
rm -rf "$1"
exit $status"#;
/// How long the script gets for the folder, and for each cluster.
const TIMEOUT_FOR_EACH: Duration = Duration::from_secs(120);

pub(super) struct RunFolder {
    root: PathBuf,
    cleaner: Mutex<Cleaner>,
}

/// The shell that runs [`CLEANUP_SCRIPT`].
struct Cleaner {
    shell: Child,
    /// The kind clusters that it has been told to delete.
    clusters: Vec<String>,
}

impl RunFolder {
    pub fn new() -> io::Result<Self> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("fleet-twin-")
            .permissions(private)
            .tempdir()?;
        let shell = Command::new("/bin/sh")
            .args(["-c", CLEANUP_SCRIPT, "fleet-twin"])
            .arg(folder.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            root: std::path::absolute(folder.keep())?,
            cleaner: Mutex::new(Cleaner {
                shell,
                clusters: Vec::new(),
            }),
        })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A new folder for one job.
    pub fn job_folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix("job-")
            .tempdir_in(&self.root)
    }

    /// Where kind is to write the cluster's kubeconfig, so that it leaves the user's alone.
    pub fn kubeconfig(&self, cluster: &str) -> PathBuf {
        self.root.join(format!("{cluster}.kubeconfig"))
    }

    /// Has the kind cluster of this name deleted when the run ends. Call it before the cluster is created.
    pub fn delete_cluster_later(&self, cluster: &str) -> io::Result<()> {
        let mut cleaner = lock(&self.cleaner);
        cleaner.clusters.push(cluster.into());
        let pipe = cleaner.shell.stdin.as_mut().expect("only `drop` closes it");
        pipe.write_all(format!("{cluster}\n").as_bytes())
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        let Cleaner { shell, clusters } = &mut *lock(&self.cleaner);
        let names = clusters.join(" ");
        if !clusters.is_empty() {
            print_progress(&format!("deleting kind clusters: {names}"));
        }
        // Closing the pipe starts the cleanup.
        shell.stdin = None;
        let deadline = Instant::now() + TIMEOUT_FOR_EACH * (clusters.len() as u32 + 1);
        while matches!(shell.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        let has_succeeded = matches!(shell.try_wait(), Ok(Some(status)) if status.success());
        if !clusters.is_empty() && !has_succeeded {
            print_progress(&format!(
                "warning: a cluster may be left; run `kind delete clusters {names}`"
            ));
        }
    }
}
