//! Templates whose results were recorded from Go 1.26.
//!
//! `sveltos_cases.json` ran on Sveltos's root struct with Sprig 3.3.0, sigs.k8s.io/yaml 1.6.0 and
//! BurntSushi/toml 1.6.0; its `getResource` and the related functions were stand-ins written from Sveltos's source.

use fleet_twin_template::{Context, Error, ErrorKind, Functions, Template};
use rstest::rstest;
use serde_json::Value;

fn render(case: &Value, data: &Value) -> Result<String, Error> {
    let fields = data.as_object().expect("data is a map");
    let data: Vec<_> = fields
        .iter()
        .map(|(name, value)| (name.as_str(), value))
        .collect();
    let template = Template::parse(
        case["template"].as_str().expect("a template"),
        Functions::Content,
    )?;
    Ok(template
        .render(&Context {
            data: &data,
            now_unix_seconds: 0,
            seed: 0,
        })?
        .text)
}

fn agrees(case: &Value, result: &Result<String, Error>) -> bool {
    match result {
        Ok(text) => case["output"] == *text,
        Err(error) if error.kind == ErrorKind::Parse => case["stage"] == "parse",
        Err(error) => error.kind == ErrorKind::Exec && case["stage"] == "exec",
    }
}

#[rstest]
#[case::language(include_str!("go_cases.json"))]
#[case::sveltos(include_str!("sveltos_cases.json"))]
fn output_and_stage_of_failure_match(#[case] file: &str) {
    let file: Value = serde_json::from_str(file).unwrap();
    let cases = file.get("cases").unwrap_or(&file).as_array().unwrap();
    let results = cases.iter().map(|case| {
        (
            case,
            render(case, case.get("data").unwrap_or(&file["data"])),
        )
    });
    let different: Vec<_> = results
        .filter(|(case, result)| !agrees(case, result))
        .collect();
    assert!(cases.len() >= 60);
    assert!(different.is_empty(), "{different:#?}");
}

#[test]
fn common_failures_have_gos_wording() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("go_cases.json")).unwrap();
    for case in cases.iter().filter(|case| case.get("error").is_some()) {
        let message = render(case, &case["data"]).unwrap_err().message;
        assert!(
            case["error"].as_str().unwrap().contains(&message),
            "{message} is not in {}",
            case["error"]
        );
    }
}
