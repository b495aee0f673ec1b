//! `fleet-twin watch`.

use std::path::Path;

use serde_json::json;

use super::{charts, cluster, grant, managing, profile, put, summary};
use crate::control_plane::ControlPlane;
use crate::terminal::Terminal;

pub fn a_watch_follows_summaries_and_pods_through_an_outage(planes: &mut [ControlPlane]) {
    let spec = json!({"helmCharts": charts("shop", "1.2.0")});
    let kubeconfig = std::fs::read_to_string(planes[1].guest_kubeconfig()).unwrap();
    let metadata = json!({"name": "edge-sveltos-kubeconfig", "namespace": "default"});
    put(
        &planes[0],
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"kubeconfig": kubeconfig}}),
    );
    put(&planes[0], &cluster("alone", &json!({})));
    put(&planes[0], &cluster("edge", &json!({})));
    put(&planes[0], &profile("shop", &spec));
    put(
        &planes[0],
        &summary(
            "shop",
            "edge",
            &spec,
            &managing("shop", "1.1.0", "Provisioned"),
        ),
    );
    grant(&planes[0], "fleet-twin-watch");
    grant(&planes[1], "fleet-twin-watch-pods");
    planes[1].kubectl(&["create", "deployment", "shop", "--image=shop:1"]);

    let guest = planes[0].guest_kubeconfig();
    let mut terminal = Terminal::start(
        Path::new("/"),
        &["watch", "--management", guest.to_str().unwrap()],
        "",
    );
    terminal.press("", "Clusters [2]");
    terminal.resize(170, 50);
    terminal.press(
        ":cluster alone\r",
        "there is no kubeconfig in Secret default/alone-sveltos-kubeconfig",
    );
    // The selected cluster is still the other one.
    put(
        &planes[0],
        &summary(
            "shop",
            "edge",
            &spec,
            &managing("shop", "1.1.0", "Provisioning"),
        ),
    );
    terminal.press("4", "Running, ready");
    planes[1].kubectl(&["set", "image", "deployment/shop", "*=broken:2"]);
    terminal.press("", "ImagePullBackOff");
    terminal.press("1", "Pod churn [1]");
    terminal.press(":cluster edge\r", "node-2");
    planes[1].kubectl(&["delete", "node", "node-2"]);
    terminal.press("4", "node-2 deleted");
    terminal.press(":cluster edge\r", "NODE");
    terminal.press(":fault slow\r", "only a simulation can be changed");
    terminal.press("j", "apps/shop");

    planes[0].stop_api_server();
    terminal.press("", "the management cluster is lost");
    planes[0].start_api_server();
    put(
        &planes[0],
        &summary(
            "shop",
            "edge",
            &spec,
            &managing("shop", "1.2.0", "Provisioned"),
        ),
    );
    terminal.press("", "1.2.0");
    terminal.press("", "● live");
    terminal.press("q", "");
    assert!(terminal.finish().success());
}
