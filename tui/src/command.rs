//! The `:` command line. A command that changes the fleet becomes a scenario step.

use std::path::PathBuf;

use fleet_twin_model::{Duration, Time};
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Command {
    /// A step, as a scenario file has it.
    Inject(String),
    Save {
        path: PathBuf,
        overwrite: bool,
    },
    Goto(Time),
    Speed(f64),
    Cluster(String),
    Quit,
}

/// The usage and the description of each command.
pub(crate) const USAGE: &[(&str, &str)] = &[
    (
        "label [CLUSTERS] KEY=VALUE... KEY-...",
        "set and remove labels",
    ),
    (
        "fault KIND [CLUSTERS] [FIELD=VALUE...]",
        "make something go wrong",
    ),
    ("heal [KIND] [CLUSTERS]", "end one fault, or all"),
    ("apply PATH [CLUSTERS]", "apply manifests"),
    ("restart", "restart the controllers"),
    ("step YAML", "any step that takes no time"),
    ("save FILE", "write a scenario; save! overwrites"),
    ("goto TIME", "go to 90s, 1h30m or 1:30"),
    ("speed FACTOR", "set the speed"),
    ("cluster NAME", "open a cluster"),
    ("quit", "quit"),
];

pub(crate) const FAULTS: [&str; 5] = ["unreachable", "helmFails", "podsCrash", "nodeDown", "slow"];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    USAGE
        .iter()
        .filter_map(|(usage, _)| usage.split(' ').next())
}

pub(crate) fn usage(name: &str) -> Option<&'static str> {
    USAGE
        .iter()
        .map(|(usage, _)| *usage)
        .find(|usage| usage.split(' ').next() == Some(name))
}

/// Parses a command line. `selected` is the cluster that a command applies to if it names none.
pub(crate) fn parse(line: &str, selected: Option<&str>) -> Result<Command, String> {
    let (name, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    if name == "step" && !rest.is_empty() {
        return Ok(Command::Inject(rest.into()));
    }
    let words = shlex::split(rest).ok_or("a quote is not closed")?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match (name, &words[..]) {
        ("q" | "q!" | "quit", []) => Ok(Command::Quit),
        ("save" | "save!", [path]) => Ok(Command::Save {
            path: path.into(),
            overwrite: name == "save!",
        }),
        ("goto", [time]) => parse_time(time).map(Command::Goto),
        ("cluster", [name]) => Ok(Command::Cluster((*name).into())),
        ("speed", [factor]) => parse_speed(factor).map(Command::Speed),
        _ => parse_step(name, &words, selected).map(Command::Inject),
    }
}

fn parse_speed(factor: &str) -> Result<f64, String> {
    match factor.trim_end_matches('x').parse::<f64>() {
        Ok(speed) if (0.1..=10_000.0).contains(&speed) => Ok(speed),
        _ => Err("the speed is from 0.1 to 10000".into()),
    }
}

/// Turns a command that changes the fleet into the text of a scenario step.
fn parse_step(name: &str, words: &[&str], selected: Option<&str>) -> Result<String, String> {
    let step = match (name, words) {
        ("restart", []) => json!("restart"),
        ("label", [_, ..]) => {
            let Arguments {
                clusters,
                pairs,
                removals,
            } = Arguments::read(words, selected)?;
            let set: Value = pairs.into_iter().collect();
            json!({"label": {"clusters": clusters, "set": set, "remove": removals}})
        }
        ("fault", [kind, rest @ ..]) => {
            let Arguments {
                clusters, pairs, ..
            } = Arguments::read(rest, selected)?;
            let fields = pairs
                .into_iter()
                .map(|(key, text)| (key, text.parse::<u64>().map_or(json!(text), Value::from)));
            json!({"fault": fields.chain([("kind", json!(kind)), ("clusters", clusters)]).collect::<Value>()})
        }
        ("heal", [kind, rest @ ..]) if FAULTS.contains(kind) => {
            json!({"heal": {"kind": kind, "clusters": Arguments::only_clusters(rest, selected)?}})
        }
        ("heal", rest) => json!({"heal": {"clusters": Arguments::only_clusters(rest, selected)?}}),
        ("apply", ["-", ..]) => return Err("standard input is the keyboard; name a file".into()),
        ("apply", [path]) => json!({"apply": path}),
        ("apply", [path, rest @ ..]) => {
            json!({"apply": {"file": path, "clusters": Arguments::only_clusters(rest, None)?}})
        }
        _ => return Err(usage_error(name)),
    };
    Ok(step.to_string())
}

fn usage_error(name: &str) -> String {
    match usage(name.trim_end_matches('!')) {
        Some(usage) => format!("write it like :{usage}"),
        None => {
            let problem = fleet_twin_model::Diagnostic::new("").suggest(name, names());
            format!(
                "there is no command {name}; {}",
                problem.help.unwrap_or_default()
            )
        }
    }
}

/// Parses a duration such as `90s`, or a clock reading such as `1:30`.
fn parse_time(text: &str) -> Result<Time, String> {
    let reading = text.split(':').try_fold(0.0, |total, part| {
        Some(total * 60.0 + part.parse::<f64>().ok()?)
    });
    match reading.filter(|seconds| (0.0..1e9).contains(seconds)) {
        Some(seconds) => Ok(seconds.into()),
        None => text
            .parse::<Duration>()
            .map(|duration| Time::ZERO + duration),
    }
}

struct Arguments<'a> {
    /// The value for the step's `clusters` field.
    clusters: Value,
    /// The words of the form `KEY=VALUE`.
    pairs: Vec<(&'a str, &'a str)>,
    /// The keys of the words of the form `KEY-`.
    removals: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    fn read(words: &[&'a str], selected: Option<&str>) -> Result<Self, String> {
        let mut pairs = Vec::new();
        let mut removals = Vec::new();
        let mut names = Vec::new();
        let mut selection = None::<Value>;
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            match (word, word.split_once('='), word.strip_suffix('-')) {
                ("all", ..) => {
                    selection.get_or_insert(json!({}));
                }
                ("-l", ..) => {
                    selection.get_or_insert(json!({}))["selector"] =
                        words.next().ok_or("-l needs a selector")?.into()
                }
                ("--first", ..) => {
                    let first = words.next().and_then(|count| count.parse::<u64>().ok());
                    selection.get_or_insert(json!({}))["first"] =
                        first.ok_or("--first needs a number")?.into();
                }
                _ if word.starts_with('-') => {
                    return Err(format!("there is no option {word}; use -l or --first"));
                }
                (_, Some(pair), _) => pairs.push(pair),
                (_, _, Some(key)) => removals.push(key),
                _ => names.extend(word.split(',')),
            }
        }
        let clusters = match (selection, &names[..]) {
            (Some(selection), []) => selection,
            (Some(_), _) => return Err("name clusters or select them, not both".into()),
            (None, []) => selected
                .ok_or("name a cluster, or write `all` or -l SELECTOR")?
                .into(),
            (None, names) => names.into(),
        };
        Ok(Self {
            clusters,
            pairs,
            removals,
        })
    }

    fn only_clusters(words: &[&'a str], selected: Option<&str>) -> Result<Value, String> {
        let Self {
            clusters,
            pairs,
            removals,
        } = Self::read(words, selected)?;
        if !pairs.is_empty() || !removals.is_empty() {
            return Err("a selector goes after -l".into());
        }
        Ok(clusters)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("label a=1.10 b-", json!({"label": {"clusters": "edge-1", "set": {"a": "1.10"}, "remove": ["b"]}}))]
    #[case("heal -l 'env in (a, b)' --first 2", json!({"heal": {"clusters": {"selector": "env in (a, b)", "first": 2}}}))]
    #[case("fault nodeDown a,b nodes=2", json!({"fault": {"kind": "nodeDown", "clusters": ["a", "b"], "nodes": 2}}))]
    #[case("heal slow all", json!({"heal": {"kind": "slow", "clusters": {}}}))]
    #[case("apply 'my file.yaml'", json!({"apply": "my file.yaml"}))]
    fn commands_become_steps(#[case] line: &str, #[case] step: Value) {
        assert_eq!(
            parse(line, Some("edge-1")),
            Ok(Command::Inject(step.to_string()))
        );
    }

    #[rstest]
    fn times_are_durations_or_clock_readings(
        #[values("90s", "1m30s", "1:30", "0:01:30.0", "90")] time: &str,
    ) {
        assert_eq!(
            parse(&format!("goto {time}"), None),
            Ok(Command::Goto(90.0.into()))
        );
    }

    #[rstest]
    #[case("lable a=b", "did you mean `label`?")]
    #[case("fault", "write it like :fault KIND")]
    #[case("label a=b", "name a cluster")]
    #[case("heal all env=prod", "a selector goes after -l")]
    #[case("speed NaN", "from 0.1 to 10000")]
    #[case("goto -5", "not a duration")]
    fn mistakes_are_explained(#[case] line: &str, #[case] words: &str) {
        assert!(parse(line, None).unwrap_err().contains(words));
    }
}
