//! The charts that profiles name: pulled once for a run, and checked as far as helm can check them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleet_twin_charts::ChartSource;
use fleet_twin_model::Digest;
use fleet_twin_model::job::{JobError, ReleaseRequest, Signature};

use super::repository::Repository;
use crate::backend::site::{Shared, unknown, unwritable};

/// Every cluster of a run gets the same archive, also of a range of versions, and the same refusal.
#[derive(Default)]
pub(in crate::backend) struct Archives(
    tokio::sync::Mutex<BTreeMap<Digest, Result<PathBuf, JobError>>>,
);

impl Shared {
    /// Says, for the report, what Sveltos would check of the chart and this run does not.
    /// A signature is left out only at the user's word.
    pub fn unchecked(
        &self,
        request: &ReleaseRequest,
        source: &ChartSource,
    ) -> Result<Vec<String>, JobError> {
        let (chart, options) = (&request.chart, &self.options);
        let is_pulled = matches!(source, ChartSource::Repository) && !options.stand_in;
        let mut notes = Vec::new();
        match request.registry.signature {
            Some(_) if options.skip_signatures => {
                notes.push(format!(
                    "the signature of chart {chart} is not checked, because of --skip-signatures"
                ));
            }
            Some(Signature::Cosign) => {
                let cause = format!(
                    "Sveltos checks the Cosign signature of chart {chart}, and helm cannot"
                );
                return Err(unknown(
                    cause,
                    "use --backend sveltos, or pass --skip-signatures",
                ));
            }
            Some(Signature::Provenance) if !is_pulled => {
                let cause = format!(
                    "Sveltos checks the provenance of chart {chart}, which this run does not pull"
                );
                return Err(unknown(
                    cause,
                    "leave out --stand-in and the chart's `path`, or pass --skip-signatures",
                ));
            }
            _ => {}
        }
        if request.registry.names_secrets && !is_pulled {
            notes.push(format!(
                "chart {chart} is not pulled, so its registry's credentials and CA are not tried"
            ));
        }
        Ok(notes)
    }

    /// The archive of the chart. What one profile's Secrets have fetched is not handed to a profile with others.
    pub async fn pull(&self, request: &ReleaseRequest) -> Result<PathBuf, JobError> {
        let chart = [
            &request.repository_url,
            &request.repository_name,
            &request.chart,
            &request.version,
        ];
        let key = Digest::of(&(
            chart,
            &request.registry,
            request.options.pass_credentials_all,
        ));
        let mut archives = self.archives.0.lock().await;
        if let Some(outcome) = archives.get(&key) {
            return outcome.clone();
        }
        let outcome = self.fetch(request).await;
        if !matches!(outcome, Err(JobError::Unknown(_))) {
            archives.insert(key, outcome.clone());
        }
        outcome
    }

    async fn fetch(&self, request: &ReleaseRequest) -> Result<PathBuf, JobError> {
        let secrets = request
            .registry
            .secrets
            .as_ref()
            .filter(|_| !self.options.skip_signatures);
        let keyring = secrets.map_or(Ok(&None), |secrets| {
            secrets.keyring.as_ref().map_err(Clone::clone)
        })?;
        let repository = Repository::open(request, self.scratch.folder().map_err(unwritable)?)?;
        let folder = self.scratch.folder().map_err(unwritable)?;
        let said = repository
            .download(folder.path(), keyring.is_some())
            .await?;
        let archive = archive_in(folder.path())?;
        if let Some(keyring) = keyring {
            repository.verify(&archive, keyring, &said).await?;
        }
        _ = folder.keep();
        Ok(archive)
    }
}

fn archive_in(folder: &Path) -> Result<PathBuf, JobError> {
    let mut files = std::fs::read_dir(folder)
        .map_err(unwritable)?
        .flatten()
        .map(|entry| entry.path());
    let archive = files.find(|file| file.extension().is_none_or(|end| end != "prov"));
    archive.ok_or_else(|| {
        unknown(
            "helm pulled nothing",
            "run `helm pull` on the chart to see why",
        )
    })
}
