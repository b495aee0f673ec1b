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
    StatusMessage::ObjectConflict {
        object: &key(),
        theirs: &theirs,
    }
    .to_string()
}

fn release_conflict() -> String {
    let keeper = StatusMessage::ManagedBy {
        summary: "rival-sveltos-edge",
    }
    .to_string();
    StatusMessage::ReleaseConflict {
        release: &release(),
        keeper: &keeper,
    }
    .to_string()
}

const AT: &str = "a.yaml:3";

#[rstest]
#[case(StatusMessage::TemplateFails { at: AT, cause: "db is a dependency and Cluster is paused" })]
#[case(StatusMessage::ScriptFails { at: AT, cause: "cannot manage chart" })]
#[case(StatusMessage::UnreadableValues { at: AT, cause: "no" })]
#[case(StatusMessage::PatchFails { at: AT, cause: "no" })]
#[case(StatusMessage::UnreadableContent { cause: "a.yaml:3: no" })]
#[case(StatusMessage::AbsentPrerequisite { kind: "ClusterProfile", name: "db" })]
#[case(StatusMessage::PendingPrerequisite { kind: "ClusterProfile", name: "db" })]
#[case(StatusMessage::Dependent { summary: "web" })]
#[case(StatusMessage::AbsentSuccessor(&key()))]
#[case(StatusMessage::PendingSuccessor(&key()))]
#[case(StatusMessage::AbsentData(&key()))]
#[case(StatusMessage::AbsentResource { kind: "ConfigMap", namespace: "apps", name: "settings" })]
#[case(StatusMessage::CheckFails { name: "up", feature: Feature::Helm, cause: "Cluster is paused" })]
#[case(StatusMessage::ChartFails { chart: "repo/web", release: &release() })]
#[case(StatusMessage::ReleaseConflict { release: &release(), keeper: "ClusterSummary a managing it" })]
fn a_message_is_recognized_whatever_it_quotes(#[case] message: StatusMessage<'_>) {
    let stall = Stall::from(message);
    assert_eq!(Stall::recognize(&stall.message), Some(stall));
}

#[rstest]
#[case(AWAITING_CLAIMS, StallKind::AwaitingClaims)]
#[case(CLUSTER_PAUSED, StallKind::Paused)]
#[case(PAUSED_OR_NOT_READY, StallKind::Paused)]
#[case(CLUSTER_NOT_READY, StallKind::ClusterNotReady)]
#[case(TEARDOWN_AWAITS_CLUSTER, StallKind::ClusterNotReady)]
#[case(DRY_RUN, StallKind::DryRun)]
#[case(TOO_MANY_ERRORS, StallKind::TooManyFailures)]
#[case(PRE_DEPLOY_FAILS, StallKind::PreDeployCheckFailed)]
#[case(&object_conflict(), StallKind::ObjectConflict)]
#[case(
    "chart=a, releaseNamespace=b, releaseName=c: invalid semantic version",
    StallKind::InexactVersion
)]
#[case(
    "chart=a, releaseNamespace=b, releaseName=c: Cluster is paused",
    StallKind::HelmFailed
)]
#[case("the rollout is paused", StallKind::Unrecognized)]
fn a_status_from_outside_gets_its_kind(#[case] message: &str, #[case] kind: StallKind) {
    assert_eq!(Stall::recognize(message).unwrap().kind, kind);
}

#[rstest]
#[case(
    StatusMessage::CheckFails { name: "up", feature: Feature::Helm, cause: "no" }.to_string(),
    MessageSubject::Check("up"),
    MessageSubject::Check("u")
)]
#[case(
    StatusMessage::ChartFails { chart: "repo/web", release: &release() }.to_string(),
    MessageSubject::FailedRelease("web"),
    MessageSubject::FailedRelease("we")
)]
#[case(
    release_conflict(),
    MessageSubject::ConflictingReleaseName("web"),
    MessageSubject::ConflictingReleaseName("eb")
)]
#[case(StatusMessage::AbsentData(&key()).to_string(), MessageSubject::AbsentKind("ConfigMap"), MessageSubject::AbsentKind("Config"))]
#[case(StatusMessage::AbsentData(&key()).to_string(), MessageSubject::AbsentName("settings"), MessageSubject::AbsentName("set"))]
fn a_message_names_its_subject_and_no_other(
    #[case] message: String,
    #[case] subject: MessageSubject<'_>,
    #[case] other: MessageSubject<'_>,
) {
    assert_eq!(
        (subject.is_in(&message), other.is_in(&message)),
        (true, false),
        "{message}"
    );
}

#[test]
fn a_conflict_names_the_release_or_object_and_its_owner() {
    assert!(MessageSubject::ConflictingRelease(&release()).is_in(&release_conflict()));
    assert_eq!(
        managing_summary_in(&StatusMessage::ManagedBy { summary: "rival" }.to_string()),
        Some("rival")
    );
    assert!(MessageSubject::ConflictingObject(&key()).is_in(&object_conflict()));
    assert_eq!(
        owning_profile_in(&object_conflict()),
        Some(("Profile", "rival"))
    );
}

#[rstest]
#[case(StatusMessage::TemplateFails { at: AT, cause: "no" })]
#[case(StatusMessage::ScriptFails { at: AT, cause: "no" })]
#[case(StatusMessage::UnreadableValues { at: AT, cause: "no" })]
#[case(StatusMessage::PatchFails { at: AT, cause: "no" })]
#[case(StatusMessage::UnreadableContent { cause: "a.yaml:3: no" })]
fn a_mistake_in_a_file_gives_its_place(#[case] message: StatusMessage<'_>) {
    assert_eq!(
        diagnostic_in(&message.to_string()).unwrap().to_string(),
        "a.yaml:3: no"
    );
}

#[rstest]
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
    let found = diagnostic_in(message);
    let found = found.as_ref();
    assert_eq!(found.and_then(|problem| problem.file.as_deref()), file);
    assert_eq!(
        (
            found.and_then(|problem| problem.line),
            found.map(|problem| &*problem.cause)
        ),
        (line, cause)
    );
}
