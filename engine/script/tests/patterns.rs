//! The budgeted matcher against C Lua's, on the patterns that C Lua and gopher-lua read alike.

use fleet_twin_script::{Error, Host, lua_health};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const COMPARE: &str = r#"
function evaluate()
  local found = {}
  local function note(...) found[#found + 1] = table.concat({...}, ",") end
  for _, text in ipairs(texts) do
    note(text:find(pattern))
    note(text:match(pattern, -3))
    note(text:gsub(pattern, "<%0|%1>"))
    if pattern:sub(1, 1) ~= "^" then
      for first, second in text:gmatch(pattern) do note(first, second) end
    end
  end
  return {message = table.concat(found, ";")}
end"#;

fn pattern() -> impl Strategy<Value = String> {
    let singles =
        "a b . %a %d %s %w %p %l %u %x %c %A %S %. %( [ab] [^a] [a-c1] [%d%s] [^%w_] [a-] []a]";
    let single = (
        select(singles.split(' ').collect::<Vec<_>>()),
        select(vec!["", "", "*", "+", "-", "?"]),
    );
    let item = prop_oneof![
        8 => single.prop_map(|(set, quantifier)| format!("{set}{quantifier}")),
        1 => select(vec!["()", "%b()", "%baa"]).prop_map(String::from),
    ];
    let sequence =
        |item| prop::collection::vec(item, 1..4).prop_map(|items: Vec<String>| items.concat());
    let nested = item.prop_recursive(2, 6, 3, move |inner| {
        sequence(inner).prop_map(|body| format!("({body})"))
    });
    let ends = select(vec![
        ("", ""),
        ("", ""),
        ("^", ""),
        ("", "$"),
        ("^", "$"),
        ("(.-)", "%1"),
    ]);
    (ends, sequence(nested.boxed())).prop_map(|((start, end), body)| format!("{start}{body}{end}"))
}

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(
        select("aaabbcA1 _.()-]\t".chars().collect::<Vec<_>>()),
        0..9,
    )
    .prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn matches_are_those_of_c_lua(pattern in pattern(), texts in prop::collection::vec(text(), 8)) {
        let script = format!("pattern = {pattern:?} texts = {{'{}'}} {COMPARE}", texts.join("', '"));
        let expected: String = mlua::Lua::new().load(format!("{script} return evaluate().message")).eval().unwrap();
        let host = Host { now_unix_seconds: 0, seed: 0, sprig: &|name, _| Err(Error::unsupported(name)) };
        prop_assert_eq!(lua_health(&script, None, &host).unwrap().message, expected);
    }
}
