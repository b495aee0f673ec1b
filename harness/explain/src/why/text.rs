//! Formats the answer of `why` for a terminal.

use fleet_twin_model::wording::{columns, count, label_list, lines};

use super::answer::{Answer, CauseRow, Claimant, Forecast, ProfileRow, ReleaseRow, State};
use crate::SourceLocation;

/// The limit on listed profiles that neither match the cluster nor have a summary on it.
const MAX_UNRELATED_PROFILES: usize = 10;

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
                location_suffix(self.place.as_ref())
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
        let shared = self.shared.iter().map(|blocker| {
            let others = count(blocker.clusters.len() - 1, "other cluster");
            format!("{} on {others}: {}", blocker.profile, blocker.reason)
        });
        let releases: Vec<_> = self.releases.iter().flat_map(release_rows).collect();
        let forecast = self
            .forecast
            .as_ref()
            .map(|forecast| self.forecast_text(forecast));
        let unknown = self
            .unknown
            .iter()
            .map(|unknown| format!("{}; {}", unknown.cause, unknown.help));
        let sections = [
            ("Profiles", columns("  ", &self.profile_rows())),
            ("Releases", columns("  ", &releases)),
            ("Causes", tree(&self.causes)),
            ("The same holds up", lines("  ", shared)),
            ("Left alone", forecast.unwrap_or_default()),
            ("Unknown", lines("  ", unknown)),
        ];
        let mut out = lines("", head);
        for (title, body) in sections {
            if !body.is_empty() {
                out += &format!("\n{title}\n{body}");
            }
        }
        out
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
            + MAX_UNRELATED_PROFILES;
        let more = self.profiles.len().saturating_sub(shown);
        let mut rows: Vec<_> = self.profiles.iter().take(shown).map(row).collect();
        if more > 0 {
            rows.push(vec![
                "...".into(),
                format!("and {more} more that do not match"),
            ]);
        }
        rows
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
                "the twin finds no obstacle: either work is still under way, or the cause is not in the manifests"
            }
            _ if roots(&forecast.causes) == roots(&self.causes) => "the twin expects it to stay so",
            state => {
                let heading = format!("the twin expects that it {}:", state.words());
                return lines("  ", [heading]) + &tree(&forecast.causes);
            }
        };
        lines("  ", [sentence.to_owned()])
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

fn location_suffix(place: Option<&SourceLocation>) -> String {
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
            location_suffix(cause.place.as_ref())
        )
    };
    lines("  ", causes.iter().map(line))
}

fn release_rows(release: &ReleaseRow) -> Vec<Vec<String>> {
    let claim = |verb: &str, claimant: &Claimant| {
        [
            format!("{verb} by {}, tier {}", claimant.profile, claimant.tier),
            claimant.place.to_string(),
        ]
    };
    let state = release.version.as_ref().zip(release.status);
    let state = state.map_or("not installed".into(), |(version, status)| {
        format!("{version} {status}")
    });
    let owner = release
        .owner
        .as_ref()
        .map_or(["owned by no profile".into(), String::new()], |claimant| {
            claim("owned", claimant)
        });
    let mut rows = vec![[[release.name.to_string(), state], owner].concat()];
    for rival in &release.rivals {
        rows.push([[String::new(), String::new()], claim("wanted", rival)].concat());
    }
    rows
}
