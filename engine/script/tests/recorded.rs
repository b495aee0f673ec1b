//! Agreement with answers recorded from gopher-lua 1.1.2, with Sveltos's modules, and from cel-go 0.31.
//!
//! Each line of a recording is `input ==> answer`.

use fleet_twin_script::{Cel, Error, ErrorKind, Host, lua_health};
use serde_json::json;

/// Joins values with commas, writing tables as JSON.
const SHOW: &str = "local function show(...) local o = {} for i = 1, select('#', ...) do \
    local v = select(i, ...) o[i] = type(v) == 'table' and require('json').encode(v) or tostring(v) end \
    return table.concat(o, ',') end";

fn disagreements(recording: &str, answer: fn(&str) -> String) -> String {
    let cases = recording
        .lines()
        .map(|line| line.split_once(" ==> ").expect("a recorded line"));
    let answers = cases.map(|(input, expected)| (input, expected, answer(input)));
    let wrong = answers.filter(|(_, expected, got)| expected != got);
    wrong
        .map(|(input, expected, got)| format!("{input}\n  expected {expected}\n  got      {got}\n"))
        .collect()
}

fn failure(error: &Error, word: &str) -> String {
    if error.kind == ErrorKind::Script {
        word.into()
    } else {
        format!("{error:?}")
    }
}

fn lua_answer(input: &str) -> String {
    let body = if input.contains("return ") {
        input.into()
    } else {
        format!("return {input}")
    };
    let script = format!(
        "{SHOW} function evaluate() return {{message = show((function() {body} end)())}} end"
    );
    let host = Host {
        now_unix_seconds: 0,
        seed: 0,
        sprig: &|name, _| Err(Error::unsupported(name)),
    };
    lua_health(&script, None, &host).map_or_else(
        |error| failure(&error, "error"),
        |health| health.message.replace('\n', "\\n"),
    )
}

fn cel_answer(rule: &str) -> String {
    let resource = json!({
        "n": 3, "f": 1.5, "s": "héllo", "b": true, "z": null, "l": [1, 2, 3],
        "m": {"a": "x", "b": "y"}, "t": "2024-02-29T10:20:30Z",
    });
    match Cel::compile(rule, &["resource"]).map(|rule| rule.holds(&[("resource", &resource)])) {
        Ok(Ok(holds)) => holds.to_string(),
        Ok(Err(error)) => failure(&error, "error"),
        Err(error) => failure(&error, "refused"),
    }
}

#[test]
fn lua_answers_as_gopher_lua_does() {
    let wrong = disagreements(include_str!("recorded/gopher-lua.txt"), lua_answer);
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn cel_answers_as_cel_go_does() {
    let wrong = disagreements(include_str!("recorded/cel-go.txt"), cel_answer);
    assert!(wrong.is_empty(), "{wrong}");
}
