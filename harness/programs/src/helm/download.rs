//! Downloads a chart for a simulated run, without credentials, and keeps it in the disk cache.

use std::fs;

use fleet_twin_go::semver::Version;

use super::failure;
use super::package::Package;
use super::pull::{Pull, UrlError};
use crate::Error;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::sandbox::{Outcome, Sandbox, unwritable};
use crate::tree::Budget;

const HELP: &str = "check the network and the address, or download the chart and give its `path` under `charts` in a scenario";

pub(super) fn unusable_url(error: UrlError) -> Error {
    let cause = match error {
        UrlError::HoldsCredentials => "the repository URL holds credentials, which are not used",
        UrlError::UnsupportedScheme => "the repository URL is not http://, https:// or oci://",
    };
    Error::unavailable(cause, HELP)
}

/// The flags are part of the key, so that a chart from an unverified connection is kept apart.
pub(super) fn cache_key(pull: &Pull<'_>) -> Digest {
    let reference = pull.reference();
    let repository = pull.repository_url().unwrap_or_default();
    let mut parts = vec!["chart", repository, &reference, pull.version()];
    for switch in pull.switches() {
        parts.push(switch);
    }
    Digest::of(parts.into_iter().map(str::as_bytes))
}

/// The chart's archive, if an earlier download has left it in the cache.
pub(super) fn cached(pull: &Pull<'_>, cache: &Cache) -> Result<Vec<u8>, Error> {
    cache.get(cache_key(pull)).ok_or_else(|| {
        Error::unavailable(
            "it is not in the cache, and downloads are off",
            "let it be downloaded with --pull-charts, or give its `path` under `charts` in a scenario",
        )
    })
}

/// The chart's archive. Only an exact version is kept on disk, since a range may come to mean another.
pub(super) fn fetch(pull: &Pull<'_>, cache: &Cache, has_login: bool) -> Result<Vec<u8>, Error> {
    let is_exact = Version::parse(pull.version()).is_some_and(|version| version.is_complete());
    let cache = if is_exact { cache } else { &Cache::DISABLED };
    let key = cache_key(pull);
    if let Some(archive) = cache.get(key) {
        return Ok(archive);
    }
    let archive = download(pull, has_login)?;
    // A proxy's error page is neither kept nor blamed on the chart.
    Package::unpack(&archive).map_err(|error| {
        Error::unavailable(format!("cannot use the pulled chart: {error}"), HELP)
    })?;
    cache.put(key, &archive);
    Ok(archive)
}

fn download(pull: &Pull<'_>, has_login: bool) -> Result<Vec<u8>, Error> {
    let sandbox = Sandbox::new()?;
    let destination = sandbox.files();
    fs::create_dir(&destination).map_err(unwritable)?;
    let mut helm = sandbox.program("helm");
    pull.add_arguments(&mut helm, &destination);
    match sandbox.run(helm, "")? {
        Outcome::Succeeded(_) => {}
        Outcome::Refused(stderr) => {
            let message = sandbox.error_message(&stderr);
            // With a login, Sveltos may see a chart that the repository hides from this download.
            if pull.says_absent(&message) && !has_login {
                return Err(Error::NotInRepository(message));
            }
            let cause = format!("cannot pull the chart: {message}");
            return Err(Error::unavailable(cause, HELP));
        }
        Outcome::Missing => return Err(failure::missing()),
    }
    match Pull::archive_in(&destination).map_err(unwritable)? {
        Some(archive) => Budget::new().read_file(&archive),
        None => Err(Error::unavailable("helm pulled nothing", HELP)),
    }
}
