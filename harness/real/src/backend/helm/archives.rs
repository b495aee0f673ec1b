//! The charts that profiles name: pulled once for a run, and checked as far as helm can check them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fleet_twin_charts::ChartSource;
use fleet_twin_model::Digest;
use fleet_twin_model::job::{JobError, ReleaseRequest, Signature};

use super::repository::Repository;
use crate::backend::connection::Shared;
use crate::backend::errors::{unknown, unwritable};

/// Every cluster of a run gets the same archive, also of a range of versions, and the same refusal.
#[derive(Default)]
pub(in crate::backend) struct Archives(
    tokio::sync::Mutex<BTreeMap<Digest, Result<PathBuf, JobError>>>,
);

impl Shared {
    /// Returns a note for each thing that Sveltos would check of the chart and this run does not.
    /// Fails on a signature that cannot be checked, unless the user has waived it.
    pub fn skipped_checks(
        &self,
        request: &ReleaseRequest,
        source: &ChartSource,
    ) -> Result<Vec<String>, JobError> {
        let chart = &request.chart;
        let options = &self.options;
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
        if request.registry.has_secret_refs && !is_pulled {
            notes.push(format!(
                "chart {chart} is not pulled, so its registry's credentials and CA are not tried"
            ));
        }
        Ok(notes)
    }

    /// Returns the chart's archive. A chart that was fetched with some Secrets is not handed to a profile with others.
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
        let keyring = match &request.registry.secrets {
            Some(secrets) if !self.options.skip_signatures => {
                secrets.keyring.as_ref().map_err(Clone::clone)?.as_deref()
            }
            _ => None,
        };
        let config_folder = self.run_folder.job_folder().map_err(unwritable)?;
        let repository = Repository::open(request, keyring, config_folder)?;
        let mut destination = self.run_folder.job_folder().map_err(unwritable)?;
        let archive = repository.download(destination.path()).await?;
        // The archive stays until the run's whole folder is removed.
        destination.disable_cleanup(true);
        Ok(archive)
    }
}
