//! A server whose certificate is its own authority, which kubectl accepts.

use std::process::Command;

use crate::control_plane::{ControlPlanes, SELF_SIGNED, succeed};
use crate::program::Folder;

pub fn only_the_very_certificate_of_the_kubeconfig_is_trusted() {
    let planes = ControlPlanes::start(&[0]);
    let folder = Folder::with(&[]);
    let refusal = || {
        folder
            .run(&["snapshot", "--management", planes[0].target()])
            .stderr
    };
    assert!(refusal().contains("it has no Sveltos"));

    succeed(
        Command::new("openssl")
            .args(SELF_SIGNED.split_whitespace())
            .current_dir(folder.path("")),
        "",
    );
    let name = planes[0].kubectl(&["config", "view", "-o", "jsonpath={.clusters[0].name}"]);
    let other = format!(
        "--certificate-authority={}",
        folder.path("cert.pem").display()
    );
    planes[0].kubectl(&[
        "config",
        "set-cluster",
        name.trim(),
        &other,
        "--embed-certs",
    ]);
    assert!(
        refusal().contains("invalid peer certificate"),
        "{}",
        refusal()
    );
}
