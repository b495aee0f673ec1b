//! Pulls a chart, naming it as Sveltos's `handlers_helm.go` does.

use std::fs;

use fleet_twin_go::semver::Version;

use super::failure;
use super::package::Package;
use crate::Error;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::process::{self, Outcome};
use crate::scratch::{Scratch, unwritable};
use crate::tree::Budget;

const HELP: &str = "check the network and the address, or download the chart and give its `path` under `charts` in a scenario";

pub(super) struct Coordinates<'a> {
    /// Absent for a registry, whose address is part of the name.
    repository: Option<&'a str>,
    name: String,
    version: &'a str,
    flags: Vec<&'static str>,
}

impl<'a> Coordinates<'a> {
    pub fn new(
        url: &'a str,
        repository_name: &str,
        chart: &str,
        version: &'a str,
    ) -> Result<Self, Error> {
        let chart = chart
            .strip_prefix(&format!("{repository_name}/"))
            .unwrap_or(chart);
        let (scheme, address) = url.split_once("://").unwrap_or_default();
        if address
            .split('/')
            .next()
            .is_some_and(|host| host.contains('@'))
        {
            return Err(Error::unavailable(
                "the repository URL holds credentials, which are not used",
                HELP,
            ));
        }
        match scheme {
            "http" | "https" => Ok(Self {
                repository: Some(url),
                name: chart.into(),
                version,
                flags: Vec::new(),
            }),
            "oci" => Ok(Self {
                repository: None,
                name: format!("{}/{chart}", url.trim_end_matches('/')),
                version,
                flags: Vec::new(),
            }),
            _ => Err(Error::unavailable(
                "the repository URL is not http://, https:// or oci://",
                HELP,
            )),
        }
    }

    pub fn reached(self, plain_http: bool, insecure: bool) -> Self {
        let flags = [
            plain_http.then_some("--plain-http"),
            insecure.then_some("--insecure-skip-tls-verify"),
        ];
        Self {
            flags: flags.into_iter().flatten().collect(),
            ..self
        }
    }

    /// What came over a connection that proves nothing is kept apart.
    pub fn key(&self) -> Digest {
        let parts = [
            "chart",
            self.repository.unwrap_or(""),
            &self.name,
            self.version,
        ];
        Digest::of(parts.iter().chain(&self.flags).map(|part| part.as_bytes()))
    }

    /// The chart's archive, if an earlier download has left it in the cache.
    pub fn cached(&self, cache: &Cache) -> Result<Vec<u8>, Error> {
        let help = "let it be downloaded with --pull-charts, or give its `path` under `charts` in a scenario";
        cache.get(self.key()).ok_or_else(|| {
            Error::unavailable("it is not in the cache, and downloads are off", help)
        })
    }

    /// The chart's archive. Only an exact version is kept on disk, since a range moves.
    pub fn fetch(&self, cache: &Cache, has_login: bool) -> Result<Vec<u8>, Error> {
        let exact = Version::parse(self.version).is_some_and(|version| version.is_complete());
        let cache = if exact { cache } else { &Cache(None) };
        if let Some(archive) = cache.get(self.key()) {
            return Ok(archive);
        }
        let archive = self.download(has_login)?;
        // A proxy's error page is neither kept nor blamed on the chart.
        Package::unpack(&archive).map_err(|error| {
            Error::unavailable(format!("cannot use the pulled chart: {error}"), HELP)
        })?;
        cache.put(self.key(), &archive);
        Ok(archive)
    }

    fn download(&self, has_login: bool) -> Result<Vec<u8>, Error> {
        let scratch = Scratch::new()?;
        fs::create_dir(scratch.files()).map_err(unwritable)?;
        let mut command = scratch.command("helm");
        command
            .args(["pull", "--destination"])
            .arg(scratch.files())
            .args(&self.flags);
        command.args(self.repository.map(|url| format!("--repo={url}")));
        command.args([&format!("--version={}", self.version), "--", &self.name]);
        match process::run(&mut command, b"")? {
            Outcome::Succeeded(_) => {}
            Outcome::Refused(stderr) => {
                return Err(self.explain(scratch.paragraph(&stderr), has_login));
            }
            Outcome::Missing => return Err(failure::missing()),
        }
        let file = fs::read_dir(scratch.files())
            .map_err(unwritable)?
            .flatten()
            .next();
        Budget::new().read_file(
            &file
                .ok_or_else(|| Error::unavailable("helm pulled nothing", HELP))?
                .path(),
        )
    }

    /// Only a repository that answers, and shows Sveltos no more than it shows here, proves a chart absent.
    fn explain(&self, message: String, has_login: bool) -> Error {
        let is_absent = match self.repository {
            Some(_) => message.starts_with("chart \"") && message.contains(" not found in "),
            None => {
                message.ends_with(": not found")
                    || message.contains("not locate a version matching")
            }
        };
        if is_absent && !has_login {
            return Error::NotInRepository(message);
        }
        Error::unavailable(format!("cannot pull the chart: {message}"), HELP)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "oci://example.invalid/charts/",
        "repo/app",
        "oci://example.invalid/charts/app"
    )]
    #[case("oci://example.invalid", "team/app", "oci://example.invalid/team/app")]
    #[case("https://example.invalid", "repo/app", "app")]
    #[case("https://example.invalid", "repository", "repository")]
    fn the_repository_name_is_only_a_prefix(
        #[case] url: &str,
        #[case] chart: &str,
        #[case] name: &str,
    ) {
        assert_eq!(
            Coordinates::new(url, "repo", chart, "1.0.0").unwrap().name,
            name
        );
    }

    #[rstest]
    #[case("https://user:hunter2@example.invalid")]
    #[case("gitrepository://flux-system/charts")]
    fn other_addresses_are_unavailable(#[case] url: &str) {
        let error = Coordinates::new(url, "repo", "app", "1.0.0").err().unwrap();
        assert!(matches!(error, Error::Unavailable { cause, .. } if !cause.contains("hunter2")));
    }
}
