//! From a message about a profile to the line that it is about.

use fleet_twin_engine::Problem;
use fleet_twin_engine::api::{Declared, ReleaseKey, items};
use fleet_twin_yaml::Origin;

use super::references;

/// What comes before `file:line: cause` in the engine's messages.
const LEADS: [&str; 5] =
    ["template at ", "script at ", "chart values at ", "patch at ", "policy from data: "];

/// The file, the line and the cause that a message of the engine holds, if it does.
pub(crate) fn locate(message: &str) -> Option<Problem> {
    let start = LEADS.iter().filter_map(|lead| Some(message.find(lead)? + lead.len())).min()?;
    let rest = &message[start..];
    rest.match_indices(": ").find_map(|(end, _)| {
        let (file, line) = rest[..end].rsplit_once(':')?;
        Some(Problem { line: Some(line.parse().ok()?), ..Problem::in_file(file, &rest[end + 2..]) })
    })
}

/// The entry of the spec that a feature's failure names.
pub(crate) fn blame(profile: &Declared, message: &str) -> Option<Origin> {
    let find = |list: &str, field: &str, words: &dyn Fn(&str) -> String| {
        let names = |text: &str| message.contains(&words(text));
        let index = items(profile.field(list)).position(|entry| entry[field].as_str().is_some_and(names))?;
        Some(profile.at(list).index(index))
    };
    let checks = ["preDeployChecks", "validateHealths", "preDeleteChecks"].into_iter();
    let mut checks =
        checks.filter(|list| message.contains("preDeployChecks") == (*list == "preDeployChecks"));
    let absent = || references(profile).into_iter().find(|reference| reference.is_missed_in(message));
    checks
        .find_map(|list| find(list, "name", &|name| format!("check '{name}'")))
        .or_else(|| absent().map(|reference| reference.origin))
        .or_else(|| find("helmCharts", "releaseName", &|name| format!("releaseName={name}:")))
        .or_else(|| find("helmCharts", "releaseName", &|name| format!("/{name}. ClusterSummary")))
}

/// The entry of `helmCharts` for a release; the list itself if a template names the release.
pub(crate) fn chart_entry(profile: &Declared, release: &ReleaseKey) -> Origin {
    let is_it = |chart: &serde_json::Value| {
        chart["releaseName"] == release.name() && chart["releaseNamespace"] == release.namespace()
    };
    let list = profile.at("helmCharts");
    items(profile.field("helmCharts")).position(is_it).map_or(list.clone(), |index| list.index(index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_is_taken_out_of_a_message() {
        let problem = locate("chart=a: template at my: dir/a.yaml:14: at 3: no").unwrap();
        assert_eq!(
            (problem.file.unwrap(), problem.line, problem.cause),
            ("my: dir/a.yaml".into(), Some(14), "at 3: no".into())
        );
        assert_eq!(locate("dial tcp 10.0.0.1:443: i/o timeout"), None);
    }
}
