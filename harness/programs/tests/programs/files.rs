//! Folders, archives and releases for the tests.

use std::fs;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use fleet_twin_programs::Release;
use serde_json::Value;
use tempfile::TempDir;

pub const CHART: (&str, &str) = ("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.2.3\n");

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

pub fn archive(root: &Path, prefix: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    tar.append_dir_all(prefix, root).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

pub fn release(values: &Value) -> Release<'_> {
    Release {
        name: "app",
        namespace: "apps",
        values,
        values_hold_secrets: false,
        kube_version: "v1.34.0",
        skip_crds: false,
        skip_schema_validation: false,
    }
}
