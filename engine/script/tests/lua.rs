//! The input that Sveltos gives a Lua script, and how it reads the result.

use fleet_twin_script::{Error, ErrorKind, Health, Host, lua_health, lua_resources};
use rstest::rstest;
use serde_json::{Value, json};

/// Answers with the call that it got.
fn echo(name: &str, args: &[Value]) -> Result<Value, Error> {
    match (name, args.first().and_then(Value::as_str)) {
        ("bcrypt", _) => Err(Error::unsupported(name)),
        (_, Some("bad")) => Err(Error::script("refused")),
        _ => Ok(format!("{name}{}", json!(args)).into()),
    }
}

const HOST: Host = Host {
    now_unix_seconds: 1_709_202_030,
    seed: 7,
    sprig: &echo,
};

fn health(body: &str, host: &Host) -> Result<Health, Error> {
    let object = json!({
        "metadata": {"labels": {"env": "prod", "n": 1}, "annotations": {"note": "x"}},
        "mixed": [1, 2.0, 2.5, "a", null, [1], {"n": 1}], "nothing": null, "replicas": 3,
    });
    lua_health(
        &format!("function evaluate(argument)\n{body}\nend"),
        Some(&object),
        host,
    )
}

#[rstest]
#[case::argument("argument == obj", "true")]
#[case::metrics("next(metrics)", "nil")]
#[case::removal("(function() obj['replicas'] = nil return obj.replicas end)()", "nil")]
#[case::null("obj.nothing", "nil")]
#[case::lossy_lists("require('json').encode(obj.mixed)", r#"[2.5,"a",{"n":1}]"#)]
#[case::label("getLabel(obj, 'env')", "prod")]
#[case::label_that_is_no_string("getLabel(obj, 'n')", "nil")]
#[case::annotation("getAnnotation(obj, 'note')", "x")]
#[case::resource("getResource(obj, 'replicas')", "3")]
#[case::base64("base64Decode(base64Encode('é') .. '\\n')", "é")]
#[case::bad_base64("select(2, base64Decode('!'))", "deconding failed")]
#[case::time("os.time() .. os.date(' %F')", "1709202030 2024-02-29")]
#[case::key_order("next({z = 1, b = 1, a = 1, y = 1})", "a")]
#[case::no_addresses(
    "tostring(obj) .. tostring(print) .. tostring(obj)",
    "table: 0xc000000001function: 0xc000000002table: 0xc000000001"
)]
#[case::sprig("require('sprig').trunc('2', 345)", r#"trunc[2,"345"]"#)]
#[case::sprig_list("require('sprig').quote({'a', 1})", r#"quote["a","1"]"#)]
#[case::sprig_order(
    "require('sprig').wrapWith(1, 'text', '|')",
    r#"wrapWith[1,"|","text"]"#
)]
#[case::sprig_regex("require('sprig').regexFind('a', 'b')", r#"mustRegexFind["a","b"]"#)]
#[case::sprig_reported_failure("select(2, require('sprig').semverCompare('bad', '1'))", "refused")]
#[case::sprig_raised_failure(
    "select(2, pcall(function() require('sprig').urlParse('bad') end))",
    "<string>:2: refused"
)]
fn a_script_sees_what_sveltos_offers(#[case] expression: &str, #[case] expected: &str) {
    let health = health(
        &format!("return {{message = tostring(({expression}))}}"),
        &HOST,
    )
    .unwrap();
    assert_eq!(health.message, expected);
}

#[rstest]
#[case("return {healthy = true}", true, false)]
#[case("return {Healthy = true, other = {1}}", true, false)]
#[case("return {}", false, false)]
#[case("return {healthy = os.time() > 0}", true, true)]
#[case(
    "return {healthy = os.time({year = 2024, month = 1, day = 1}) > 0}",
    true,
    false
)]
#[case("return {healthy = math.random() < 1}", true, true)]
#[case("return {healthy = require('sprig').ago(1) == ''}", false, true)]
fn the_verdict_says_whether_it_may_change(
    #[case] body: &str,
    #[case] healthy: bool,
    #[case] volatile: bool,
) {
    assert_eq!(
        health(body, &HOST),
        Ok(Health {
            healthy,
            message: String::new(),
            volatile
        })
    );
}

#[rstest]
#[case("return true", None)]
#[case("return {true}", None)]
#[case("return {healthy = 'true'}", None)]
#[case("return {healthy = true, message = 1}", None)]
#[case("return {healthy = true, other = print}", None)]
#[case("error({})", None)]
#[case("local a = 'a' .. 'b'\nreturn obj.status.ready", Some(3))]
#[case("\nreturn 'a' .. obj.status", Some(3))]
#[case("return ('a'):rep()", Some(2))]
#[case("return ('a'):gsub('a', function()\nerror('x') end)", Some(3))]
#[case("if then", Some(2))]
#[case("if obj overflow = 1 end", Some(2))]
fn a_faulty_script_fails_with_its_line(#[case] body: &str, #[case] line: Option<u32>) {
    let error = health(body, &HOST).unwrap_err();
    assert_eq!(
        (error.kind, error.line),
        (ErrorKind::Script, line),
        "{error}"
    );
}

#[rstest]
fn what_is_not_modelled_cannot_be_caught(
    #[values(
        "return io.open",
        "os.getenv('HOME')",
        "os.clock()",
        "return 0xA..dofile('absent.lua')",
        "loadstring('return 1')",
        "_G['load' .. 'string']('return 1')",
        "require('io')",
        "debug.traceback()",
        "require('sprig').bcrypt('a')",
        "for _ in pairs({[{}] = 1}) do end",
        "for _ in pairs(string) do end",
        "string.format('%d', {})",
        "setmetatable({}, {__len = print})",
        "goto done"
    )]
    action: &str,
    #[values(
        "pcall(f)",
        "xpcall(f, print)",
        "coroutine.resume(coroutine.create(f))"
    )]
    catcher: &str,
) {
    let error = health(
        &format!("local function f() {action} end\n{catcher} return {{healthy = true}}"),
        &HOST,
    );
    assert_eq!(
        error.map_err(|error| (error.kind, error.line)),
        Err((ErrorKind::Unsupported, Some(2)))
    );
}

#[test]
fn the_seed_decides_randomness() {
    let draw = |seed| {
        health(
            "return {message = math.random(1e9) .. ''}",
            &Host { seed, ..HOST },
        )
        .unwrap()
        .message
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
}

#[test]
fn nothing_survives_a_call() {
    let body = "local fresh = not (seen or string.seen or require('json').seen or obj.seen)
        seen, string.seen, require('json').seen, obj.seen = 1, 1, 1, 1
        return {healthy = fresh}";
    assert!(
        [health(body, &HOST), health(body, &HOST)]
            .iter()
            .all(|health| health.as_ref().unwrap().healthy)
    );
}

#[test]
fn an_empty_script_passes_and_deploys_nothing() {
    assert!(lua_health("", None, &HOST).unwrap().healthy);
    assert_eq!(lua_resources("", &json!({}), &HOST).unwrap(), "");
}

#[rstest]
#[case(
    "{resources = 'name: ' .. getResource(resources, 'Config').name}",
    Ok("name: a")
)]
#[case("{}", Ok(""))]
#[case("{resources = {}}", Err(ErrorKind::Script))]
fn content_scripts_return_yaml_text(
    #[case] result: &str,
    #[case] expected: Result<&str, ErrorKind>,
) {
    let script = format!("function evaluate() return {result} end");
    let text = lua_resources(&script, &json!({"Config": {"name": "a"}}), &HOST);
    assert_eq!(text.as_deref().map_err(|error| error.kind), expected);
}
