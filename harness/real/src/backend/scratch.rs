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

use super::{lock, say};

/// The pause lets a `kind create` that was just killed finish dying.
const JANITOR: &str = r#"
trap '' HUP INT TERM
names= status=0
while read -r name; do names="$names $name"; done
[ -z "$names" ] || sleep 1
for name in $names; do kind delete cluster --name "$name" --kubeconfig "$1/$name.kubeconfig" || status=1; done
rm -rf "$1"
exit $status"#;
const TIME_FOR_EACH: Duration = Duration::from_secs(120);

pub(super) struct Scratch {
    root: PathBuf,
    janitor: Mutex<(Child, Vec<String>)>,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("fleet-twin-")
            .permissions(private)
            .tempdir()?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", JANITOR, "fleet-twin"])
            .arg(folder.path())
            .process_group(0);
        let janitor = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            root: std::path::absolute(folder.keep())?,
            janitor: Mutex::new((janitor, Vec::new())),
        })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A folder for one job.
    pub fn folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix("job-")
            .tempdir_in(&self.root)
    }

    /// Where kind is to write the cluster's kubeconfig, so that it leaves the user's alone.
    pub fn kubeconfig(&self, cluster: &str) -> PathBuf {
        self.root.join(format!("{cluster}.kubeconfig"))
    }

    /// The kind cluster of this name, which is about to be created, is to be deleted in the end.
    pub fn adopt(&self, cluster: &str) -> io::Result<()> {
        let (janitor, names) = &mut *lock(&self.janitor);
        names.push(cluster.into());
        janitor
            .stdin
            .iter_mut()
            .try_for_each(|pipe| pipe.write_all(format!("{cluster}\n").as_bytes()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let (janitor, names) = &mut *lock(&self.janitor);
        let listed = names.join(" ");
        if !names.is_empty() {
            say(&format!("deleting kind clusters: {listed}"));
        }
        janitor.stdin = None;
        let deadline = Instant::now() + TIME_FOR_EACH * (names.len() as u32 + 1);
        while matches!(janitor.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        if !names.is_empty() && !matches!(janitor.try_wait(), Ok(Some(status)) if status.success())
        {
            say(&format!(
                "warning: a cluster may be left; run `kind delete clusters {listed}`"
            ));
        }
    }
}
