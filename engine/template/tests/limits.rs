//! Hostile templates are refused, without a panic or a stack overflow.

use fleet_twin_template::{Context, Error, ErrorKind, Functions, Template};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rstest::rstest;

const CYCLE: &str =
    r#"{{ $m := dict }}{{ $_ := set $m "m" $m }}{{ $n := dict }}{{ $_ := set $n "m" $n }}"#;
const DOUBLED: &str = "{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}";

fn render(text: &str) -> Result<String, Error> {
    let context = Context {
        data: &[],
        now_unix_seconds: 0,
        seed: 0,
    };
    Ok(Template::parse(text, Functions::Content)?
        .render(&context)?
        .text)
}

fn nest(open: &str, inside: &str, close: &str, count: usize) -> String {
    [&open.repeat(count), inside, &close.repeat(count)].concat()
}

fn calls_itself(body: &str) -> String {
    format!(r#"{{{{ define "a" }}}}{body}{{{{ end }}}}{{{{ template "a" }}}}"#)
}

#[rstest]
#[case::long_text("a".repeat(5 << 20))]
#[case::parentheses(format!("{{{{ {} }}}}", nest("(", "1", ")", 20_000)))]
#[case::blocks(nest("{{ if 1 }}", "", "{{ end }}", 20_000))]
#[case::named_blocks(nest(r#"{{ block "a" 1 }}"#, "", "{{ end }}", 20_000))]
#[case::variables((0..2000).map(|n| format!("{{{{ $v{n} := 1 }}}}")).collect())]
#[case::recursion(calls_itself(r#"{{ template "a" }}"#))]
#[case::recursion_in_blocks(calls_itself(&nest("{{ range 1 }}", r#"{{ template "a" }}"#, "{{ end }}", 90)))]
#[case::recursion_with_deep_work(calls_itself(&format!(
    r#"{{{{ with 1 }}}}{{{{ {} }}}}{{{{ template "a" }}}}{{{{ end }}}}"#,
    nest("(list ", &format!("(fromYaml {:?})", nest("{a: ", "1", "}", 60)), ")", 95)
)))]
#[case::cycle_printed(format!("{CYCLE}{{{{ $m }}}}"))]
#[case::cycle_as_yaml(format!("{CYCLE}{{{{ toYaml $m }}}}"))]
#[case::cycle_as_json(format!("{CYCLE}{{{{ toJson $m }}}}"))]
#[case::cycle_as_toml(format!("{CYCLE}{{{{ toToml $m }}}}"))]
#[case::cycle_copied(format!("{CYCLE}{{{{ deepCopy $m }}}}"))]
#[case::cycles_merged(format!("{CYCLE}{{{{ merge $m $n }}}}"))]
#[case::cycles_compared(format!("{CYCLE}{{{{ deepEqual $m $n }}}}"))]
#[case::shared_halves_printed(format!("{DOUBLED}{{{{ $l }}}}"))]
#[case::shared_halves_compared(format!("{DOUBLED}{{{{ deepEqual $l $l }}}}"))]
fn deep_structure_is_refused(#[case] text: String) {
    assert_eq!(render(&text).unwrap_err().kind, ErrorKind::Limit);
}

#[rstest]
#[case("{{ range 9999999999 }}{{ end }}")]
#[case(r#"{{ repeat 9999999999 "a" }}"#)]
#[case("{{ until 9999999999 }}")]
#[case("{{ seq 9999999999 }}")]
#[case("{{ randAlpha 9999999999 }}")]
#[case(r#"{{ indent 9999999999 "a" }}"#)]
#[case(r#"{{ repeat 99999 "\n" | nindent 99999 }}"#)]
#[case(r#"{{ printf (repeat 99 "%9999999[1]d") 1 }}"#)]
#[case(r#"{{ $s := repeat 99999 "a" }}{{ replace "a" $s $s }}"#)]
#[case(r#"{{ $s := repeat 99999 "a" }}{{ wrapWith 1 $s $s }}"#)]
#[case(r#"{{ regexReplaceAll ".+" (repeat 99999 "a") (repeat 99999 "$0") }}"#)]
#[case(r#"{{ regexMatch "((a{1000}){1000})" "a" }}"#)]
#[case(r#"{{ join (repeat 99999 "a") (until 99999) }}"#)]
#[case(r#"{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#)]
#[case("{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}")]
#[case("{{ $l := list }}{{ range 999999 }}{{ $l = list $l }}{{ end }}")]
#[case(r#"{{ $s := repeat 99999 "a" }}{{ range 999 }}{{ $s }}{{ end }}"#)]
#[case(r#"{{ $s := repeat 999999 "a" }}{{ range 999 }}{{ $_ := contains "b" $s }}{{ end }}"#)]
#[case(r#"{{ regexMatch (print "(?i)" (repeat 99 `[a-\x{10ffff}]`)) "a" }}"#)]
#[case(r#"{{ now.Format (repeat 4000000 "1") }}"#)]
#[case(r#"{{ fromToml (print "a = [" (repeat 80000 "{a.a.a=1},") "]") }}"#)]
#[case(r#"{{ fromJson (repeat 999 "[") }}"#)]
#[case(r#"{{ fromYaml (repeat 999 "- ") }}"#)]
#[case(r#"{{ fromToml (print "a = " (repeat 999 "[")) }}"#)]
fn runaway_work_is_refused(#[case] text: &str) {
    assert_eq!(render(text).unwrap_err().kind, ErrorKind::Limit);
}

#[test]
fn a_long_else_if_chain_is_not_nesting() {
    let text = format!(
        "{{{{ if 0 }}}}{}{{{{ else }}}}ok{{{{ end }}}}",
        "{{ else if 0 }}".repeat(5000)
    );
    assert_eq!(render(&text).unwrap(), "ok");
}

#[test]
fn a_map_that_holds_itself_can_be_walked() {
    assert_eq!(
        render(&format!("{CYCLE}{{{{ len $m.m.m.m }}}}")).unwrap(),
        "1"
    );
}

const SYNTAX_PIECES: &str = "{{~}}~{{- ~ -}}~ ~ ~if ~else~end~range ~with ~define ~template ~break~$~$x~:=~=~,~|~(~)~.~.a~1~-~0x~e~\
    \"~`~'~\\~/*~*/~é~\n~nil~len ~{{end}}~{{range 2}}";
const FUNCTIONS: &str = "abbrev abbrevboth b64dec camelcase chunk date dateModify dig divf duration fromToml fromYaml \
    indent index int kebabcase merge printf randInt regexFind regexReplaceAll regexSplit repeat round semverCompare seq \
    setField slice splitn substr toDate toToml toYaml trunc untilStep urlJoin urlParse wrap wrapWith";
const VALUES: &str = "0~1~-1~8~9223372036854775807~-9223372036854775808~1e308~nil~.~now~(list 1 nil)~(dict 1 2)~\"\\xff\"";

fn argument() -> impl Strategy<Value = String> {
    let text = r"[%\[\]*.0-9a-zA-Z_:/\\(){}$é= -]{0,12}".prop_map(|text| format!("`{text}`"));
    prop_oneof![
        select(VALUES.split('~').map(str::to_owned).collect::<Vec<_>>()),
        text
    ]
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_renders_or_fails_at_a_line_of_it(pieces in prop::collection::vec(select(SYNTAX_PIECES.split('~').collect::<Vec<_>>()), 0..12)) {
        let text = format!("{{{{{}}}}}", pieces.concat());
        let line = render(&text).err().map_or(1, |error| error.line as usize);
        prop_assert!((1..=text.split('\n').count()).contains(&line));
    }

    #[test]
    fn any_call_gives_the_same_result_twice(
        name in select(FUNCTIONS.split(' ').collect::<Vec<_>>()),
        arguments in prop::collection::vec(argument(), 1..4),
    ) {
        let text = format!("{{{{ {name} {} }}}}", arguments.join(" "));
        prop_assert_eq!(render(&text), render(&text));
    }
}
