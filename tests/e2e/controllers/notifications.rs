//! The notifications of health checks, and the check that reads them.

use super::*;

#[test]
fn the_text_is_that_of_sveltos() {
    let played = play(
        &(profile("web", "env: prod", &web("1.0.0", "")) + "---\n" + HEALTH),
        CRASH,
    );
    let last = played
        .events("notification")
        .filter(|event| event["cluster"] == "default/edge-2")
        .last()
        .unwrap();
    let pattern = "^Cluster Sveltos:default/edge-2  \nLiveness check \"HealthCheck:pods\" failing  \n\
                   (Pod: apps/web-\\S+ status is Degraded  \nMessage: main crashes  \n){2}  \n$";
    assert!(
        regex::Regex::new(pattern)
            .unwrap()
            .is_match(last["message"].as_str().unwrap()),
        "{last}"
    );
    assert_eq!(
        (&last["channel"], &last["clusterHealthCheck"]),
        (&json!("Slack"), &json!("production"))
    );
    let status =
        &played.stored("ClusterHealthCheck").next().unwrap()["status"]["clusterCondition"][0];
    assert_eq!(
        (
            &status["conditions"][0]["status"],
            &status["notificationSummaries"][0]["status"]
        ),
        (&json!("False"), &json!("Delivered"))
    );
}

#[rstest]
#[case(
    "passing: false",
    1,
    "the newest is: ClusterHealthCheck production notifies on-call (Slack)"
)]
#[case("count: 3", 1, "2 such notifications")]
#[case("type: Teams", 1, "there has been no notification")]
#[case("name: oncall, absent: true", 2, "did you mean `on-call`?")]
#[case(
    "clusterHealthCheck: prod, absent: true",
    2,
    "never saw a ClusterHealthCheck prod"
)]
#[case("count: 1, absent: true", 2, "`absent` means a count of 0")]
fn a_check_that_does_not_hold_says_why(
    #[case] fields: &str,
    #[case] status: i32,
    #[case] why: &str,
) {
    let steps = format!("- settle\n- expect: [notification: {{{fields}}}]");
    let output = folder(HEALTH, &steps).run(&["run", "s.yaml"]).exits(status);
    assert_contains_all(&(output.stdout + &output.stderr), &[why]);
}
