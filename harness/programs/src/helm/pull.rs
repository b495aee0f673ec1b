//! `helm pull`: its command line, its result and its refusals. A chart is named as in Sveltos's `handlers_helm.go`.
//!
//! The caller decides which configuration and logins helm has, and how the program is run.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// One chart to pull from a chart repository or an OCI registry.
pub struct Pull<'a> {
    url: &'a str,
    /// The chart's name, without the repository's name as a prefix.
    chart: &'a str,
    version: &'a str,
    /// The host and port of an OCI registry. A chart repository has none.
    registry: Option<&'a str>,
    pub options: PullOptions,
}

#[derive(Default)]
pub struct PullOptions {
    /// The name that a chart repository has in helm's configuration. Without one, helm is given its URL.
    pub configured_as: Option<&'static str>,
    pub pass_credentials: bool,
    pub plain_http: bool,
    pub insecure_skip_tls_verify: bool,
    /// Whether the chart's provenance file is fetched too.
    pub provenance: bool,
    pub ca_file: Option<PathBuf>,
}

/// Why nothing is pulled from a URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UrlError {
    /// The URL has a user or a password, which would show in helm's arguments and messages.
    HoldsCredentials,
    /// The URL is not `http://`, `https://` or `oci://`.
    UnsupportedScheme,
}

impl<'a> Pull<'a> {
    /// Takes the fields of a profile's `helmCharts` entry. `version` may be a range.
    pub fn new(
        url: &'a str,
        repository_name: &str,
        chart: &'a str,
        version: &'a str,
    ) -> Result<Self, UrlError> {
        let (scheme, address) = url.split_once("://").unwrap_or_default();
        let host = address.split('/').next().unwrap_or_default();
        if host.contains('@') {
            return Err(UrlError::HoldsCredentials);
        }
        let registry = match scheme {
            "http" | "https" => None,
            "oci" => Some(host),
            _ => return Err(UrlError::UnsupportedScheme),
        };
        let prefix = format!("{repository_name}/");
        Ok(Self {
            url,
            chart: chart.strip_prefix(&prefix).unwrap_or(chart),
            version,
            registry,
            options: PullOptions::default(),
        })
    }

    /// The host and port, if the chart is in an OCI registry.
    pub fn registry(&self) -> Option<&'a str> {
        self.registry
    }

    pub(super) fn version(&self) -> &'a str {
        self.version
    }

    /// The value of `--repo`, if the chart's reference does not say where the chart is.
    pub(super) fn repository_url(&self) -> Option<&'a str> {
        match (self.registry, self.options.configured_as) {
            (None, None) => Some(self.url),
            _ => None,
        }
    }

    /// The chart as helm's command line names it.
    pub(super) fn reference(&self) -> String {
        match (self.registry, self.options.configured_as) {
            (Some(_), _) => format!("{}/{}", self.url.trim_end_matches('/'), self.chart),
            (None, Some(repository)) => format!("{repository}/{}", self.chart),
            (None, None) => self.chart.to_owned(),
        }
    }

    /// The flags that take no value.
    pub(super) fn switches(&self) -> impl Iterator<Item = &'static str> {
        let options = &self.options;
        let switches = [
            ("--pass-credentials", options.pass_credentials),
            ("--plain-http", options.plain_http),
            (
                "--insecure-skip-tls-verify",
                options.insecure_skip_tls_verify,
            ),
            ("--prov", options.provenance),
        ];
        switches
            .into_iter()
            .filter_map(|(flag, is_on)| is_on.then_some(flag))
    }

    /// Makes `helm`, which has no argument yet, download the chart into the empty folder `destination`.
    pub fn add_arguments(&self, helm: &mut Command, destination: &Path) {
        helm.args(["pull", "--destination"]).arg(destination);
        helm.args(self.switches());
        if let Some(file) = &self.options.ca_file {
            helm.arg("--ca-file").arg(file);
        }
        if let Some(url) = self.repository_url() {
            helm.arg(format!("--repo={url}"));
        }
        helm.arg(format!("--version={}", self.version));
        helm.arg("--").arg(self.reference());
    }

    /// The chart's archive among the files that a pull has left in `destination`.
    pub fn archive_in(destination: &Path) -> io::Result<Option<PathBuf>> {
        let mut files = std::fs::read_dir(destination)?
            .flatten()
            .map(|entry| entry.path());
        Ok(files.find(|file| file.extension().is_none_or(|extension| extension != "prov")))
    }

    /// Whether helm's error says that the repository has answered, and lacks the chart or its version.
    pub fn says_absent(&self, message: &str) -> bool {
        let Some(host) = self.registry else {
            return message.starts_with("chart \"") && message.contains(" not found in ");
        };
        // Older versions of Helm 3 begin with the reference. Any other "not found" may be about a credential helper.
        let is_about_chart = message.starts_with("failed to perform \"FetchReference\"")
            || message.starts_with(host);
        (is_about_chart && message.ends_with(": not found"))
            || message.contains("not locate a version matching")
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
        #[case] reference: &str,
    ) {
        let pull = Pull::new(url, "repo", chart, "1.0.0").unwrap();
        assert_eq!(pull.reference(), reference);
    }

    #[rstest]
    #[case("https://user:hunter2@example.invalid", UrlError::HoldsCredentials)]
    #[case("gitrepository://flux-system/charts", UrlError::UnsupportedScheme)]
    fn other_urls_are_refused(#[case] url: &str, #[case] error: UrlError) {
        assert_eq!(Pull::new(url, "repo", "app", "1.0.0").err(), Some(error));
    }

    #[rstest]
    #[case("example.invalid/app:1.0.0: not found", true)]
    #[case("error getting credentials: docker-credential-x: not found", false)]
    fn only_the_registry_can_say_that_a_chart_is_absent(
        #[case] message: &str,
        #[case] is_absent: bool,
    ) {
        let pull = Pull::new("oci://example.invalid", "repo", "app", "1.0.0").unwrap();
        assert_eq!(pull.says_absent(message), is_absent);
    }
}
