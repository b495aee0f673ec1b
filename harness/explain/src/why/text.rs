//! The answer of `why`, for people.

use fleet_twin_model::wording::{columns, count, label_list, lines};

use super::answer::{Answer, CauseRow, Claimant, Forecast, ProfileRow, ReleaseRow, State};
use crate::Place;

/// The most profiles that are told of though they have nothing to do with the cluster.
const MAX_STRANGERS: usize = 10;

impl Answer {
    /// The whole answer, in sections.
    pub fn text(&self) -> String {
        let labels = label_list(&self.labels);
        let head = [
            format!(
                "{} {}{}{}",
                self.cluster,
                self.state.words(),
                if self.exported { ", as exported" } else { "" },
                at(self.place.as_ref())
            ),
            format!(
                "Labels: {}",
                if labels.is_empty() {
                    "none".into()
                } else {
                    labels
                }
            ),
        ];
        let shared = self.shared.iter().map(|it| {
            format!(
                "{} on {}: {}",
                it.profile,
                count(it.clusters.len() - 1, "other cluster"),
                it.reason
            )
        });
        let sections = [
            ("Profiles", columns("  ", &self.profile_rows())),
            (
                "Releases",
                columns(
                    "  ",
                    &self
                        .releases
                        .iter()
                        .flat_map(release_rows)
                        .collect::<Vec<_>>(),
                ),
            ),
            ("Causes", tree(&self.causes)),
            ("The same holds up", lines("  ", shared)),
            (
                "Left alone",
                self.forecast
                    .as_ref()
                    .map(|it| self.forecast_text(it))
                    .unwrap_or_default(),
            ),
            (
                "Unknown",
                lines(
                    "  ",
                    self.unknown
                        .iter()
                        .map(|it| format!("{}; {}", it.cause, it.help)),
                ),
            ),
        ];
        let sections = sections.into_iter().filter(|(_, body)| !body.is_empty());
        lines("", head)
            + &sections
                .map(|(title, body)| format!("\n{title}\n{body}"))
                .collect::<String>()
    }

    fn profile_rows(&self) -> Vec<Vec<String>> {
        let row = |row: &ProfileRow| {
            let lead = match (row.matches, row.deployed) {
                (true, _) => "matches",
                (false, true) => "no longer matches:",
                (false, false) => "does not match:",
            };
            vec![
                row.name.to_string(),
                format!("{lead} {}", row.reason),
                row.place.to_string(),
            ]
        };
        let shown = self
            .profiles
            .iter()
            .filter(|row| row.matches || row.deployed)
            .count()
            + MAX_STRANGERS;
        let more = self.profiles.len().saturating_sub(shown);
        let more =
            (more > 0).then(|| vec!["...".into(), format!("and {more} more that do not match")]);
        self.profiles
            .iter()
            .take(shown)
            .map(row)
            .chain(more)
            .collect()
    }

    fn forecast_text(&self, forecast: &Forecast) -> String {
        let roots = |causes: &[CauseRow]| -> Vec<String> {
            causes
                .iter()
                .filter(|cause| cause.root)
                .map(|cause| cause.text.clone())
                .collect()
        };
        let sentence = match forecast.state {
            State::Idle | State::Converged if self.state == forecast.state => return String::new(),
            State::Idle | State::Converged => {
                "the twin finds no obstacle: either work is still under way, or the cause is not in the manifests".into()
            }
            _ if roots(&forecast.causes) == roots(&self.causes) => "the twin expects it to stay so".into(),
            state => return lines("  ", [format!("the twin expects that it {}:", state.words())]) + &tree(&forecast.causes),
        };
        lines("  ", [sentence])
    }
}

impl State {
    fn words(self) -> &'static str {
        match self {
            Self::Idle => "has no profile",
            Self::Converged => "is converged",
            Self::Blocked => "is blocked",
            Self::Pending => "is not converged",
            Self::Flapping => "flaps",
            Self::Unknown => "is in an unknown state",
        }
    }
}

fn at(place: Option<&Place>) -> String {
    place
        .map(|place| format!("  ({place})"))
        .unwrap_or_default()
}

fn tree(causes: &[CauseRow]) -> String {
    let line = |cause: &CauseRow| {
        let branch = cause
            .depth
            .checked_sub(1)
            .map(|depth| "  ".repeat(depth) + "└ ")
            .unwrap_or_default();
        format!(
            "{branch}{}{}{}",
            if cause.root { "ROOT " } else { "" },
            cause.text,
            at(cause.place.as_ref())
        )
    };
    lines("  ", causes.iter().map(line))
}

fn release_rows(release: &ReleaseRow) -> Vec<Vec<String>> {
    let claim = |verb: &str, it: &Claimant| {
        [
            format!("{verb} by {}, tier {}", it.profile, it.tier),
            it.place.to_string(),
        ]
    };
    let state = release.version.as_ref().zip(release.status);
    let state = state.map_or("not installed".into(), |(version, status)| {
        format!("{version} {status}")
    });
    let owner = release
        .owner
        .as_ref()
        .map_or(["owned by no profile".into(), String::new()], |it| {
            claim("owned", it)
        });
    let rivals = release
        .rivals
        .iter()
        .map(|it| [[String::new(), String::new()], claim("wanted", it)].concat());
    [[[release.name.to_string(), state], owner].concat()]
        .into_iter()
        .chain(rivals)
        .collect()
}
