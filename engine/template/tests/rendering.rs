//! The promises of this crate beyond Go's output: positions, secrecy, isolation and repeatability.

use fleet_twin_template::{
    Context, Error, ErrorKind, Functions, Rendered, Template, call_function,
};
use rstest::rstest;
use serde_json::{Value, json};

const NOW: i64 = 1_700_000_000;

fn run(template: &Template, seed: u64) -> Result<Rendered, Error> {
    let cluster = json!({"metadata": {"name": "edge", "labels": {"a": "1+1", "b": "2"}}});
    let resources =
        json!({"cm": {"data": {"k": "v"}}, "secret": {"data": {"k": "hunter2", "n": 31337}}});
    let data = [("Cluster", &cluster), ("MgmtResources", &resources)];
    template.render(&Context {
        data: &data,
        now_unix_seconds: NOW,
        seed,
    })
}

fn render(text: &str) -> Result<Rendered, Error> {
    run(&Template::parse(text, Functions::Content)?, 1)
}

#[rstest]
#[case("a\né {{ .Cluster.nope }}", ErrorKind::Exec, 2, 6)]
#[case("{{ upper\n  1 }}", ErrorKind::Exec, 2, 3)]
#[case(
    "{{ define \"a\" }}\n{{ 1 | fail }}{{ end }}\n{{ template \"a\" }}",
    ErrorKind::Exec,
    2,
    8
)]
#[case("\n\n {{ if 1 }}\n", ErrorKind::Parse, 3, 2)]
#[case("{{ 1 | nope }}", ErrorKind::Parse, 1, 8)]
#[case("{{ genCA \"a\" 1 }}", ErrorKind::Unsupported, 1, 4)]
#[case("{{ env \"HOME\" }}", ErrorKind::Unsupported, 1, 4)]
#[case("{{ b64dec \"/w==\" }}", ErrorKind::Unsupported, 1, 1)]
#[case("{{ b64dec \"/w==\" | toYaml }}", ErrorKind::Unsupported, 1, 20)]
#[case("{{ now.Weekday }}", ErrorKind::Unsupported, 1, 4)]
#[case("{{ 1+2i }}", ErrorKind::Unsupported, 1, 4)]
fn an_error_has_a_kind_and_a_place(
    #[case] text: &str,
    #[case] kind: ErrorKind,
    #[case] line: u32,
    #[case] column: u32,
) {
    let error = render(text).unwrap_err();
    assert_eq!((error.kind, error.line, error.column), (kind, line, column));
}

#[test]
fn an_unsupported_function_is_harmless_until_it_runs() {
    assert_eq!(
        render("{{ if false }}{{ bcrypt \"a\" }}{{ end }}ok")
            .unwrap()
            .text,
        "ok"
    );
}

#[rstest]
#[case("{{ range $s.k }}{{ end }}")]
#[case("{{ index (list) $s.n }}")]
#[case("{{ eq $s $s }}")]
#[case("{{ semver $s.k }}")]
#[case("{{ semverCompare $s.k \"1\" }}")]
#[case("{{ regexFind (print $s.k \"(\") \"\" }}")]
#[case("{{ mustToDate \"2006\" $s.k }}")]
#[case("{{ mustFromJson $s.k }}")]
#[case("{{ urlParse (print \"//a:\" $s.k) }}")]
fn a_message_holds_no_data(#[case] action: &str) {
    let error = render(&format!(
        "{{{{ $s := .MgmtResources.secret.data }}}}{action}"
    ))
    .unwrap_err();
    assert_eq!(error.kind, ErrorKind::Exec);
    assert!(
        !error.message.contains("hunter2") && !error.message.contains("31337"),
        "{error}"
    );
}

#[test]
fn fail_reports_its_text_and_what_fed_it() {
    let error = render("{{ fail (getField \"secret\" \"data.k\") }}").unwrap_err();
    assert_eq!(error.message, "error calling fail: hunter2");
    assert_eq!(error.resources_read, ["secret"]);
}

#[rstest]
#[case("{{ .Cluster.metadata.name }}{{ copy \"nope\" }}", &[])]
#[case("{{ getField \"cm\" \"data.k\" }}", &["cm"])]
#[case("{{ (index .MgmtResources \"secret\").data.k }}", &["secret"])]
#[case("{{ $all := $.MgmtResources }}{{ $all.secret | toYaml }}", &["secret"])]
#[case("{{ range .MgmtResources }}{{ end }}", &["cm", "secret"])]
#[case("{{ (deepCopy .MgmtResources).cm }}", &["cm", "secret"])]
#[case("{{ toJson . }}", &["cm", "secret"])]
#[case("{{ $ }}", &["cm", "secret"])]
fn resources_that_fed_the_text_are_named(#[case] text: &str, #[case] expected: &[&str]) {
    assert_eq!(render(text).unwrap().resources_read, expected);
}

#[rstest]
#[case("{{ now }}", true)]
#[case("{{ date \"2006\" \"not a time\" }}", true)]
#[case("{{ uuidv4 }}", true)]
#[case("{{ keys .Cluster.metadata.labels | join \",\" }}", true)]
#[case("{{ values .Cluster.metadata.labels | uniq | first }}", true)]
#[case("{{ keys .Cluster.metadata.labels | uniq | sortAlpha }}", false)]
#[case("{{ keys .Cluster.metadata.labels | has \"a\" }}", false)]
#[case("{{ date \"2006\" 0 }}{{ if false }}{{ now }}{{ end }}", false)]
fn text_that_can_change_by_itself_is_volatile(#[case] text: &str, #[case] volatile: bool) {
    assert_eq!(render(text).unwrap().volatile, volatile);
}

#[test]
fn now_is_the_time_passed_in() {
    let text = render("{{ now }} {{ now.Unix }} {{ ago 1699996339 }}")
        .unwrap()
        .text;
    assert_eq!(text, "2023-11-14 22:13:20 +0000 UTC 1700000000 1h1m1s");
}

#[rstest]
#[case("randAlphaNum 16", "^[0-9A-Za-z]{16}$")]
#[case("randNumeric 16", "^[0-9]{16}$")]
#[case("randBytes 16", "^.{22}==$")]
#[case("randInt 100000 200000", "^1[0-9]{5}$")]
#[case("shuffle \"abcdefghij\"", "^[a-j]{10}$")]
#[case(
    "uuidv4",
    "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$"
)]
fn random_text_follows_the_seed(#[case] call: &str, #[case] pattern: &str) {
    let template = Template::parse(&format!("{{{{ {call} }}}}"), Functions::Content).unwrap();
    let [first, again, other] = [1, 1, 2].map(|seed| run(&template, seed).unwrap().text);
    assert_eq!(first, again);
    assert_ne!(first, other);
    assert!(
        regex::Regex::new(pattern).unwrap().is_match(&first),
        "{first}"
    );
}

#[test]
fn a_change_lasts_for_one_render_on_any_thread() {
    let text = "{{ .Cluster.n }}{{ $_ := set .Cluster \"n\" 2 }}{{ .Cluster.n }}";
    let template = Template::parse(text, Functions::Content).unwrap();
    let cluster = json!({"n": 1});
    let context = Context {
        data: &[("Cluster", &cluster)],
        now_unix_seconds: 0,
        seed: 0,
    };
    let first =
        std::thread::scope(|scope| scope.spawn(|| template.render(&context)).join().unwrap());
    assert_eq!(
        [first.unwrap().text, template.render(&context).unwrap().text],
        ["12", "12"]
    );
}

#[rstest]
#[case("cm-{{ .Cluster.metadata.name | upper }}", Ok("cm-EDGE"))]
#[case("cm-{{ index .Cluster.metadata.labels \"nope\" }}", Ok("cm-"))]
#[case("{{ .Cluster.metadata.labels.a }}", Ok("1&#43;1"))]
#[case("{{ .KubeadmControlPlane }}", Err(ErrorKind::Exec))]
#[case("{{ getResource \"cm\" }}", Err(ErrorKind::Parse))]
#[case("<a>", Err(ErrorKind::Unsupported))]
fn a_reference_name_is_an_html_template(
    #[case] text: &str,
    #[case] expected: Result<&str, ErrorKind>,
) {
    let result =
        Template::parse(text, Functions::ReferenceName).and_then(|template| run(&template, 0));
    assert_eq!(
        result
            .map(|rendered| rendered.text)
            .map_err(|error| error.kind),
        expected.map(str::to_owned)
    );
}

#[rstest]
#[case("trunc", json!([2.0, "abc"]), Ok(json!("ab")))]
#[case("set", json!([{"a": 1}, "b", [null]]), Ok(json!({"a": 1, "b": [null]})))]
#[case("or", json!([0, "x"]), Ok(json!("x")))]
#[case("now", json!([]), Ok(json!("2023-11-14T22:13:20Z")))]
#[case("dateModify", json!(["1h", "2023-11-14T22:13:20Z"]), Ok(json!("2023-11-14T23:13:20Z")))]
#[case("upper", json!([1]), Err(ErrorKind::Exec))]
#[case("upper", json!([]), Err(ErrorKind::Exec))]
#[case("copy", json!(["cm"]), Err(ErrorKind::Parse))]
#[case("bcrypt", json!(["a"]), Err(ErrorKind::Unsupported))]
fn a_function_can_be_called_with_json(
    #[case] name: &str,
    #[case] args: Value,
    #[case] expected: Result<Value, ErrorKind>,
) {
    assert_eq!(
        call_function(name, args.as_array().unwrap(), NOW, 0).map_err(|error| error.kind),
        expected
    );
}

#[test]
fn a_block_that_ends_the_yaml_within_a_line_gets_no_line_break() {
    let text = render(r#"{{ dict "a" "x\n" | toYaml | fromYaml | toJson }}"#)
        .unwrap()
        .text;
    assert_eq!(text, r#"{"a":"x"}"#);
}

#[test]
fn letters_change_case_one_for_one() {
    assert_eq!(
        render(r#"{{ upper "ᾳᾀß" }} {{ title "ǆa ა" }}"#)
            .unwrap()
            .text,
        "ᾼᾈß ǅa ა"
    );
}
