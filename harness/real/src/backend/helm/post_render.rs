//! A profile's patches as helm's post-renderer.
//!
//! Helm runs a script, and the script hands the manifests to this process and back through two named pipes. So the
//! patches are those of the simulation, and neither they nor the manifests reach a disk or an argument.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use fleet_twin_model::api::{DriftExclusion, Manifest};
use fleet_twin_model::job::{JobError, ReleaseRequest};
use fleet_twin_programs::json_as_yaml;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use super::Verb;
use super::flags::Major;
use crate::backend::site::{POLL, Site, unwritable};
use crate::backend::{process, stand_in, stored};

/// The first line keeps the text from being empty, which is how a pipe reads before anybody has opened it.
const SCRIPT: &str = r#"#!/bin/sh
cd "$(dirname "$0")" || exit
{ echo ---; cat; } >rendered
exec cat patched
"#;
/// Helm 4 runs only plugins.
const PLUGIN: &str = r#"apiVersion: v1
type: postrenderer/v1
name: fleet-twin
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand: [{command: /bin/sh, args: ["${HELM_PLUGIN_DIR}/render"]}]
"#;

pub(super) struct PostRenderer<'a> {
    site: &'a Site,
    request: &'a ReleaseRequest,
    verb: Verb,
    folder: std::path::PathBuf,
}

impl<'a> PostRenderer<'a> {
    /// Writes the script below `folder`, and tells `command` of it.
    pub async fn if_needed(
        site: &'a Site,
        request: &'a ReleaseRequest,
        verb: Verb,
        folder: &Path,
        command: &mut Command,
    ) -> Result<Option<Self>, JobError> {
        if request.patches.is_empty()
            && (verb == Verb::Install || request.drift_exclusions.is_empty())
        {
            return Ok(None);
        }
        let plugins = folder.join("plugins");
        let folder = plugins.join("fleet-twin");
        install(&folder).await.map_err(unwritable)?;
        match site.shared.helm.major {
            Major::Three => command.arg("--post-renderer").arg(folder.join("render")),
            Major::Four => command
                .env("HELM_PLUGINS", plugins)
                .arg("--post-renderer=fleet-twin"),
        };
        Ok(Some(Self {
            site,
            request,
            verb,
            folder,
        }))
    }

    /// A patch that fails ends helm, which by then has written nothing.
    pub async fn serve_during(
        self,
        helm: impl Future<Output = Result<String, JobError>>,
    ) -> Result<String, JobError> {
        let serving = async {
            loop {
                let patched = self
                    .patch(&self.receive().await.map_err(unwritable)?)
                    .await?;
                self.send(&patched).await.map_err(unwritable)?;
            }
        };
        tokio::select! {
            outcome = helm => outcome,
            failure = serving => failure,
        }
    }

    async fn receive(&self) -> io::Result<String> {
        let (mut pipe, mut text) = (
            pipe::OpenOptions::new().open_receiver(self.folder.join("rendered"))?,
            String::new(),
        );
        while pipe.read_to_string(&mut text).await? == 0 {
            tokio::time::sleep(POLL).await;
        }
        Ok(text)
    }

    async fn send(&self, text: &str) -> io::Result<()> {
        loop {
            // This fails until the script has opened its end.
            match pipe::OpenOptions::new().open_sender(self.folder.join("patched")) {
                Ok(mut pipe) => return pipe.write_all(text.as_bytes()).await,
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    }

    async fn patch(&self, rendered: &str) -> Result<String, JobError> {
        let request = self.request;
        let hidden = request.values.hidden().union(request.patches.hidden());
        let refuse = |cause: String| JobError::failed(hidden.mask_text(&cause));
        // Helm's command line always sends the hooks along, so the other strategies are played here.
        let strategy = &*request.options.post_render_strategy;
        let (mut groups, mut bodies) = ([Vec::new(), Vec::new()], Vec::new());
        for document in stored::rendered(rendered, request.release.namespace()).map_err(refuse)? {
            let is_hook = document.value["metadata"]["annotations"]["helm.sh/hook"].is_string();
            match Manifest::new(document.value.clone(), document.origin, hidden.clone()) {
                Ok(object)
                    if !(stand_in::is_keeper(&object.key().name)
                        || (is_hook && strategy == "nohooks")) =>
                {
                    groups[usize::from(is_hook && strategy == "separate")].push(object);
                }
                // Also a hook that has only a generateName.
                _ => bodies.push(document.value),
            }
        }
        for objects in groups.iter().filter(|objects| !objects.is_empty()) {
            for object in request.patches.post_render(objects).map_err(refuse)? {
                bodies.push(self.with_excluded_fields_kept(object).await?.body().clone());
            }
        }
        Ok(bodies
            .iter()
            .map(|body| format!("---\n{}\n", json_as_yaml(body)))
            .collect())
    }

    async fn with_excluded_fields_kept(
        &self,
        object: Arc<Manifest>,
    ) -> Result<Arc<Manifest>, JobError> {
        let keep = DriftExclusion::paths_for(&self.request.drift_exclusions, &object);
        if self.verb == Verb::Install || keep.is_empty() {
            return Ok(object);
        }
        Ok(self
            .site
            .get(object.key())
            .await?
            .map_or(object.clone(), |live| live.kept_in(&object, &keep)))
    }
}

async fn install(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("plugin.yaml"), PLUGIN)?;
    std::fs::write(folder.join("render"), SCRIPT)?;
    std::fs::set_permissions(
        folder.join("render"),
        std::fs::Permissions::from_mode(0o700),
    )?;
    let mut pipes = process::command("mkfifo");
    pipes.args(["rendered", "patched"]).current_dir(folder);
    process::run(pipes, "", Duration::from_secs(30))
        .await
        .map(drop)
        .map_err(io::Error::other)
}
