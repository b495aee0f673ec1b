//! Runaway scripts and rules end in a limit, and odd input never panics.

use fleet_twin_script::{Cel, Error, ErrorKind, Host, lua_health};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use serde_json::{Value, json};

const HOST: Host = Host {
    now_unix_seconds: 0,
    seed: 0,
    sprig: &|_, _| Ok(Value::Null),
};

fn lua(body: &str) -> Result<bool, Error> {
    let script = format!("function evaluate() {body} return {{healthy = true}} end");
    lua_health(&script, None, &HOST).map(|health| health.healthy)
}

fn cel(rule: &str) -> Result<bool, Error> {
    let resource = json!({"l": (0..1000).collect::<Vec<_>>()});
    Cel::compile(rule, &["resource"])?.holds(&[("resource", &resource)])
}

#[rstest]
#[case::endless("while true do end")]
#[case::pcall("while true do pcall(function() while true do end end) end")]
#[case::xpcall("local function f() while true do end end while true do xpcall(f, f) end")]
#[case::caught_errors("while true do pcall(string.rep) end")]
#[case::coroutines(
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end"
)]
#[case::coroutine_tree(
    "local function f(n) if n > 0 then coroutine.wrap(f)(n - 1) coroutine.wrap(f)(n - 1) end end f(60)"
)]
#[case::nested_coroutines("local function f() coroutine.wrap(f)() end pcall(f)")]
#[case::recursion("local function f() return 1 + f() end pcall(f)")]
#[case::recursion_that_overflows_in_sveltos(
    "local function f(n) return n > 0 and 1 + f(n - 1) or 0 end f(260)"
)]
#[case::native_recursion("local function f() ('a'):gsub('a', f) end pcall(f)")]
#[case::growing_arguments("local function f(...) return f(1, ...) end f()")]
#[case::huge_string("pcall(string.rep, 'a', 1e12)")]
#[case::doubling("local s = 'a' while true do s = s .. s end")]
#[case::copying("local s = ('z'):rep(4e6) while true do local t = s .. 'b' end")]
#[case::comparing("local a = ('z'):rep(4e6) local b = a .. 'b' while a < b do end")]
#[case::long_literals(&format!("local a, b = '{0}a', '{0}b' while a < b do end", "z".repeat(400_000)))]
#[case::reading_digits("local s = ('0'):rep(1e6) while s + 1 do end")]
#[case::similar_strings("local t, s = {}, ('z'):rep(900) for i = 1, 1e9 do t[i] = i .. s end")]
#[case::many_tables("local t = {} while true do t = {t, {}, {}} end")]
#[case::shifting("local t = {} while true do table.insert(t, 1, 0) end")]
#[case::sliding_window("local t = {} for i = 1, 1e9 do t[i - 4095.5] = nil t[i + 0.5] = 1 end")]
#[case::unpacking("unpack({}, 1, 1e9)")]
#[case::find("(('a'):rep(99)):find(('a*'):rep(30) .. 'b')")]
#[case::lazy_match("(('a'):rep(99)):match(('.-'):rep(30) .. 'b')")]
#[case::gmatch("for _ in (('('):rep(1e6)):gmatch('%b()') do end")]
#[case::gsub("local s = ('z'):rep(1e5) s:gsub('.', s)")]
#[case::replace("local s = ('z'):rep(1e5) require('strings').ReplaceAll(s, '', s)")]
#[case::sprig("require('sprig').indent(1e12, 'a')")]
#[case::deep_json("require('json').decode(('['):rep(1e4))")]
#[case::deep_yaml("require('json').fromYAML(('['):rep(100) .. (']'):rep(100))")]
#[case::cyclic_result("local t = {} t.t = t do return t end")]
#[case::shared_result("local t = {} for _ = 1, 60 do t = {a = t, b = t} end do return t end")]
fn runaway_lua_hits_a_limit(#[case] body: &str) {
    let error = lua(body).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Limit, "{error}");
}

#[rstest]
#[case("local s = '' for i = 1, 2000 do s = s .. 'name: item-' .. i .. '\\n' end")]
#[case("local t = {} for i = 1, 10000 do t['k' .. i] = 'v' .. i end for _ in pairs(t) do end")]
#[case(
    "local t = {} for i = 1, 2000 do t[i] = -i end table.sort(t, function(a, b) return a < b end)"
)]
#[case("for line in (('some text\\n'):rep(10000)):gmatch('[^\\n]+') do end")]
#[case("for i = 1, 5000 do local s = 'a line of a manifest, long enough to be sampled: ' .. i end")]
fn heavy_but_ordinary_lua_finishes(#[case] body: &str) {
    assert_eq!(lua(body), Ok(true));
}

#[rstest]
#[case::parentheses(format!("{}true{}", "(".repeat(5000), ")".repeat(5000)))]
#[case::lists(format!("{}{} == []", "[".repeat(200), "]".repeat(200)))]
#[case::sum(format!("1{} > 0", "+1".repeat(5000)))]
#[case::fields(format!("resource{}", ".a".repeat(5000)))]
#[case::length("true || ".repeat(5000) + "true")]
#[case::comprehensions("resource.l.all(a, resource.l.all(b, resource.l.all(c, true))) || true".into())]
#[case::doubling_text(format!("['aaaa']{}.size() > 0", ".map(a, a + a)".repeat(40)))]
#[case::doubling_list(format!("[[1]]{}.size() > 0", ".map(a, a + a)".repeat(40)))]
#[case::doubling_type(format!("[1]{}.size() > 0", ".map(a, {a: a})".repeat(40)))]
#[case::shared_value(format!("[1]{}.all(a, a == a)", ".map(a, dyn([a, a]))".repeat(40)))]
#[case::patterns("resource.l.all(a, !'a'.matches('x' + string(a)))".into())]
fn runaway_cel_hits_a_limit(#[case] rule: String) {
    let error = cel(&rule).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Limit, "{error}");
}

#[rstest]
#[case(format!("{}true{}", "[1].all(a, ".repeat(28), ")".repeat(28)))]
#[case(format!("{}1{} == 1", "int(".repeat(60), ")".repeat(60)))]
#[case(format!("[1]{}.size() == 1", format!(".map(a, dyn({}a{}))", "[".repeat(25), "]".repeat(25)).repeat(25)))]
#[case("false || ".repeat(500) + "true")]
#[case("resource.l.map(a, a + 1).filter(a, a > 0).size() == 1000".into())]
fn large_rules_within_the_limits_finish(#[case] rule: String) {
    assert_eq!(cel(&rule), Ok(true));
}

fn random_text(words: &'static str) -> impl Strategy<Value = String> {
    let words: Vec<_> = words.split(' ').collect();
    prop::collection::vec(prop::sample::select(words), 0..9).prop_map(|words| words.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_rule_gets_the_same_answer_twice(rule in random_text("resource .l [ ] ( ) { } : ? , 1 - 'é' ' \\ .all(a, has( == || ` .")) {
        prop_assert_eq!(cel(&rule), cel(&rule));
    }

    #[test]
    fn odd_lua_text_is_never_mistaken_for_a_runaway(text in random_text("1 a .. ... . [[ ]] [=[ -- ' \" \\ é ( ) {} \n")) {
        prop_assert_ne!(lua(&format!("local x = {text}\n")).err().map(|error| error.kind), Some(ErrorKind::Limit));
    }
}
