//! A profile's patches as helm's post-renderer.
//!
//! Helm runs a script, and the script hands the manifests to this process and back through two named pipes. So the
//! patches are those of the simulation, and neither they nor the manifests reach a disk or an argument.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use fleet_twin_model::api::{DriftExclusion, Manifest};
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_programs::process::Program;
use fleet_twin_programs::{HelmMajor, json_as_yaml};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use super::DeployCommand;
use crate::backend::connection::{ClusterConnection, POLL_INTERVAL};
use crate::backend::errors::unwritable;
use crate::backend::{convert, process, stand_in};

/// The script sends `---` first, so that its text is never empty, as a pipe is that nobody has opened yet.
const SCRIPT: &str = r#"#!/bin/sh
cd "$(dirname "$0")" || exit
{ echo ---; cat; } >rendered
exec cat patched
"#;
/// Helm 4 takes a post-renderer only as a plugin.
const PLUGIN: &str = r#"apiVersion: v1
type: postrenderer/v1
name: fleet-twin
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand: [{command: /bin/sh, args: ["${HELM_PLUGIN_DIR}/render"]}]
"#;

pub(super) struct PostRenderer<'a> {
    connection: &'a ClusterConnection,
    request: &'a ReleaseRequest,
    command: DeployCommand,
    folder: PathBuf,
}

impl<'a> PostRenderer<'a> {
    /// Writes the script below `folder`, and tells `helm` of it.
    pub async fn if_needed(
        connection: &'a ClusterConnection,
        request: &'a ReleaseRequest,
        command: DeployCommand,
        folder: &Path,
        helm: &mut Command,
    ) -> Result<Option<Self>, JobError> {
        if request.patches.is_empty()
            && (command == DeployCommand::Install || request.drift_exclusions.is_empty())
        {
            return Ok(None);
        }
        let plugins = folder.join("plugins");
        let folder = plugins.join("fleet-twin");
        install_script(&folder).await.map_err(unwritable)?;
        match connection.shared.helm.major {
            HelmMajor::Three => helm.arg("--post-renderer").arg(folder.join("render")),
            HelmMajor::Four => helm
                .env("HELM_PLUGINS", plugins)
                .arg("--post-renderer=fleet-twin"),
        };
        Ok(Some(Self {
            connection,
            request,
            command,
            folder,
        }))
    }

    /// Answers the script while `helm` runs. A patch that fails ends helm, which by then has written nothing.
    pub async fn serve_during(
        self,
        helm: impl Future<Output = Result<String, JobError>>,
    ) -> Result<String, JobError> {
        let serving = async {
            loop {
                let rendered = self.receive().await.map_err(unwritable)?;
                let patched = self.patch(&rendered).await?;
                self.send(&patched).await.map_err(unwritable)?;
            }
        };
        tokio::select! {
            outcome = helm => outcome,
            failure = serving => failure,
        }
    }

    async fn receive(&self) -> io::Result<String> {
        let mut pipe = pipe::OpenOptions::new().open_receiver(self.folder.join("rendered"))?;
        let mut text = String::new();
        while pipe.read_to_string(&mut text).await? == 0 {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(text)
    }

    async fn send(&self, text: &str) -> io::Result<()> {
        loop {
            // This fails until the script has opened its end.
            match pipe::OpenOptions::new().open_sender(self.folder.join("patched")) {
                Ok(mut pipe) => return pipe.write_all(text.as_bytes()).await,
                Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    async fn patch(&self, rendered: &str) -> Result<String, JobError> {
        let request = self.request;
        let hidden = request.values.hidden().union(request.patches.hidden());
        let refuse = |cause: String| JobError::failed(hidden.mask_text(&cause));
        // The helm program always sends the hooks along, so the other strategies are imitated here.
        let strategy = &*request.options.post_render_strategy;
        let documents =
            convert::parse_rendered(rendered, request.release.namespace()).map_err(refuse)?;
        let mut bodies = Vec::new();
        let mut objects = Vec::new();
        let mut separate_hooks = Vec::new();
        for document in documents {
            let is_hook = document.value["metadata"]["annotations"]["helm.sh/hook"].is_string();
            // A hook that has only a generateName is no valid manifest, and stays unpatched.
            let Ok(object) = Manifest::new(document.value.clone(), document.origin, hidden.clone())
            else {
                bodies.push(document.value);
                continue;
            };
            if stand_in::is_keeper(&object.key().name) || (is_hook && strategy == "nohooks") {
                bodies.push(document.value);
            } else if is_hook && strategy == "separate" {
                separate_hooks.push(object);
            } else {
                objects.push(object);
            }
        }
        for group in [objects, separate_hooks] {
            if group.is_empty() {
                continue;
            }
            for object in request.patches.post_render(&group).map_err(refuse)? {
                bodies.push(self.keep_excluded_fields(object).await?.body().clone());
            }
        }
        Ok(bodies
            .iter()
            .map(|body| format!("---\n{}\n", json_as_yaml(body)))
            .collect())
    }

    /// On an upgrade, the fields that `driftExclusions` name keep the values that they have in the cluster.
    async fn keep_excluded_fields(&self, object: Arc<Manifest>) -> Result<Arc<Manifest>, JobError> {
        let keep = DriftExclusion::paths_for(&self.request.drift_exclusions, &object);
        if self.command == DeployCommand::Install || keep.is_empty() {
            return Ok(object);
        }
        Ok(match self.connection.get(object.key()).await? {
            Some(live) => live.with_live_values(&object, &keep),
            None => object,
        })
    }
}

async fn install_script(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("plugin.yaml"), PLUGIN)?;
    std::fs::write(folder.join("render"), SCRIPT)?;
    std::fs::set_permissions(
        folder.join("render"),
        std::fs::Permissions::from_mode(0o700),
    )?;
    let mut mkfifo = Program::supervised("mkfifo");
    mkfifo.args(["rendered", "patched"]).current_dir(folder);
    process::run(mkfifo, "", Duration::from_secs(30))
        .await
        .map_err(io::Error::other)?;
    Ok(())
}
