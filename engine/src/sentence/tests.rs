use rstest::rstest;

use super::*;

fn key() -> ObjectKey {
    ObjectKey::new("", "ConfigMap", "apps", "settings")
}

fn release() -> ReleaseKey {
    ReleaseKey::new("apps", "web")
}

fn object_conflict() -> String {
    let theirs = Claim {
        owner_kind: "Profile".into(),
        owner_name: "rival".into(),
        owner_tier: 100,
        reference_kind: "Secret".into(),
        reference_namespace: "default".into(),
        reference_name: "source".into(),
        reference_tier: 100,
    };
    Sentence::ObjectConflict { object: &key(), theirs: &theirs }.to_string()
}

fn release_conflict() -> String {
    let keeper = Sentence::Keeper { summary: "rival-sveltos-edge" }.to_string();
    Sentence::ReleaseConflict { release: &release(), keeper: &keeper }.to_string()
}

/// Everything that the engine writes with this gist.
fn written(gist: Gist) -> Vec<String> {
    let (at, cause, kind, name, key) = ("a.yaml:3", "no", "ConfigMap", "settings", &key());
    let all = |sentences: &[Sentence<'_>]| sentences.iter().map(Sentence::to_string).collect();
    match gist {
        Gist::Template => all(&[Sentence::TemplateFails { at, cause }]),
        Gist::Script => all(&[Sentence::ScriptFails { at, cause }]),
        Gist::Values => all(&[Sentence::UnreadableValues { at, cause }]),
        Gist::Patch => all(&[Sentence::PatchFails { at, cause }]),
        Gist::Content => all(&[Sentence::UnreadableContent { cause: "a.yaml:3: no" }]),
        Gist::Prerequisite => {
            all(&[Sentence::AbsentPrerequisite { kind, name }, Sentence::PendingPrerequisite { kind, name }])
        }
        Gist::Dependent => all(&[Sentence::Dependent { summary: name }]),
        Gist::Successor => all(&[Sentence::AbsentSuccessor(key), Sentence::PendingSuccessor(key)]),
        Gist::AbsentReference => {
            all(&[Sentence::AbsentData(key), Sentence::AbsentResource { kind, namespace: "apps", name }])
        }
        Gist::Check => all(&[Sentence::CheckFails { name: "up", feature: Feature::Helm, cause }]),
        Gist::Chart => all(&[Sentence::ChartFails { chart: "repo/web", release: &release() }]),
        Gist::ReleaseConflict => vec![release_conflict()],
        Gist::ObjectConflict => vec![object_conflict()],
        Gist::Unclaimed => vec![AWAITING_CLAIMS.into()],
        Gist::ClusterPaused => vec![CLUSTER_PAUSED.into()],
        Gist::Paused => vec![CANNOT_PROCEED.into()],
        Gist::ClusterNotReady => vec![CLUSTER_NOT_READY.into()],
        Gist::TeardownAwaitsCluster => vec![TEARDOWN_AWAITS_CLUSTER.into()],
        Gist::InexactVersion => vec![INEXACT_VERSION.into()],
        Gist::DryRun => vec![DRY_RUN.into()],
        Gist::TooManyErrors => vec![TOO_MANY_ERRORS.into()],
        Gist::PreDeployCheck => vec![PRE_DEPLOY_FAILS.into()],
    }
}

#[test]
fn whatever_is_written_is_recognized() {
    for gist in Gist::ALL {
        for message in written(gist) {
            assert_eq!(Gist::of(&message), Some(gist), "{message}");
        }
    }
}

#[test]
fn a_cause_counts_for_more_than_what_wraps_it_or_what_it_quotes() {
    let chart = Sentence::ChartFails { chart: "repo/web", release: &release() }.to_string();
    let template = Sentence::TemplateFails { at: "a.yaml:3", cause: "db is a dependency" };
    assert_eq!(Gist::of(&format!("{chart}{template}")), Some(Gist::Template));
}

#[rstest]
#[case(Gist::Check, Mention::Check("up"), Mention::Check("u"))]
#[case(Gist::Chart, Mention::FailedRelease("web"), Mention::FailedRelease("we"))]
#[case(Gist::ReleaseConflict, Mention::LostReleaseNamed("web"), Mention::LostReleaseNamed("eb"))]
#[case(Gist::AbsentReference, Mention::AbsentKind("ConfigMap"), Mention::AbsentKind("Config"))]
#[case(Gist::AbsentReference, Mention::AbsentName("settings"), Mention::AbsentName("set"))]
fn a_message_names_its_subject_and_no_other(
    #[case] gist: Gist,
    #[case] subject: Mention<'_>,
    #[case] other: Mention<'_>,
) {
    for message in written(gist) {
        assert_eq!((subject.is_in(&message), other.is_in(&message)), (true, false), "{message}");
    }
}

#[test]
fn a_conflict_names_the_prize_and_who_has_it() {
    assert!(Mention::LostRelease(&release()).is_in(&release_conflict()));
    assert_eq!(keeper_in(&Sentence::Keeper { summary: "rival" }.to_string()), Some("rival"));
    assert!(Mention::LostObject(&key()).is_in(&object_conflict()));
    assert_eq!(rival_in(&object_conflict()), Some(("Profile", "rival")));
}

#[rstest]
fn a_mistake_in_a_file_opens_its_message_and_gives_its_place(
    #[values(Gist::Template, Gist::Script, Gist::Values, Gist::Patch)] gist: Gist,
) {
    for message in written(gist) {
        assert!(gist.opens(&message));
        assert_eq!(place_in(&message).unwrap().to_string(), "a.yaml:3: no");
    }
}

#[rstest]
#[case(&written(Gist::Content)[0], Some("a.yaml"), Some(3), Some("no"))]
#[case(
    "chart=a: template at my: dir/a.yaml:14: at 3: no",
    Some("my: dir/a.yaml"),
    Some(14),
    Some("at 3: no")
)]
#[case("dial tcp 10.0.0.1:443: i/o timeout", None, None, None)]
fn the_place_is_taken_out_of_a_longer_message(
    #[case] message: &str,
    #[case] file: Option<&str>,
    #[case] line: Option<u32>,
    #[case] cause: Option<&str>,
) {
    let found = place_in(message);
    let found = found.as_ref();
    assert_eq!(found.and_then(|it| it.file.as_deref()), file);
    assert_eq!((found.and_then(|it| it.line), found.map(|it| &*it.cause)), (line, cause));
}
