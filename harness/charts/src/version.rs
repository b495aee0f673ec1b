//! Which version of a chart a profile's `chartVersion` means.

use fleet_twin_model::api::is_same_version;
use fleet_twin_model::job::JobError;
use fleet_twin_model::{Name, semver};

/// The newest listed version in the range, as Helm picks it from a repository's index.
/// With no list, a range stands for itself.
pub(crate) fn resolve_version(
    chart: &str,
    wanted: &Name,
    listed: &[Name],
) -> Result<Name, JobError> {
    let is_exact = semver::Version::parse(wanted).is_some_and(|version| version.is_complete());
    if listed.is_empty() || is_exact {
        let same = listed.iter().find(|listed| is_same_version(listed, wanted));
        return Ok(same.unwrap_or(wanted).clone());
    }
    let not_found = || JobError::failed(format!("chart \"{chart}\" matching {wanted} not found"));
    let range = if wanted.is_empty() { "*" } else { wanted };
    let range = semver::Constraint::parse(range).ok_or_else(not_found)?;
    let newest = listed
        .iter()
        .filter_map(|text| semver::Version::parse(text))
        .filter(|version| range.allows(version))
        .max();
    Ok(newest.ok_or_else(not_found)?.original.into())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// The expected versions are those that `helm pull` takes from an index with this list.
    #[rstest]
    #[case("", Some("1.2.0"))]
    #[case("1.x", Some("1.2.0"))]
    #[case("1.1", Some("1.1.5"))]
    #[case("~1.1.0", Some("1.1.5"))]
    #[case(">=1.0.0, !=1.2.0", Some("1.1.5"))]
    #[case(">=1.0.0-0", Some("2.0.0-rc.1"))]
    #[case("1.0 - 1.1", Some("1.1.5"))]
    #[case("<1.1 || >=3", Some("1.0.0"))]
    #[case("^2", None)]
    #[case("latest", None)]
    fn ranges_resolve_as_in_helm(#[case] range: &str, #[case] expected: Option<&str>) {
        let listed = ["1.0.0", "1.1.0", "1.1.5", "1.2.0", "2.0.0-rc.1"].map(Name::from);
        let resolved = resolve_version("web", &range.into(), &listed).ok();
        assert_eq!(resolved.as_deref(), expected);
    }
}
