//! The YAML of each page is valid: a scenario, some of its keys, a list of steps, or Kubernetes objects.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_input::scenario::{Overrides, Scenario};

use super::{Page, pages};
use crate::program::Folder;

/// A sample that contains one of these strings is YAML for another tool.
const FOREIGN: [&str; 2] = ["tls-san:", "upload-sarif"];
const SCENARIO: &str = "s.yaml";

/// Serves the scenario's text, and a stub SveltosCluster for every other path.
struct StubFiles(String);

impl Files for StubFiles {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        let other = "{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: a}}";
        Ok(if path == Path::new(SCENARIO) {
            &self.0
        } else {
            other
        }
        .into())
    }

    fn list(&self, _: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        None
    }

    fn on_disk(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }
}

fn as_scenario(sample: &str) -> String {
    let value: serde_json::Value =
        serde_yaml::from_str(sample.split("\n---").next().unwrap()).unwrap();
    if value.is_array() {
        format!("steps:\n{sample}")
    } else if value.get("apiVersion").is_some() {
        serde_json::json!({"steps": [{"apply": {"manifest": sample}}]}).to_string()
    } else if value.get("steps").is_none() {
        format!("{sample}\nsteps: [settle]")
    } else {
        sample.into()
    }
}

#[test]
fn every_sample_loads() {
    let mut count = 0;
    for page in pages() {
        let samples = page
            .blocks()
            .into_iter()
            .filter(|block| block.language == "yaml")
            .map(|block| block.text);
        for sample in samples.filter(|sample| !FOREIGN.iter().any(|mark| sample.contains(mark))) {
            let files = Arc::new(StubFiles(as_scenario(sample)));
            let problem = Scenario::load(files, Path::new(SCENARIO), &Overrides::default()).err();
            assert!(problem.is_none(), "{:?}: {problem:?}\n{sample}", page.path);
            count += 1;
        }
    }
    assert_ne!(count, 0);
}

#[test]
fn the_first_example_of_a_scenario_passes() {
    let page = Page::at("docs/scenarios.md");
    let folder = Folder::with(&[
        (SCENARIO, page.blocks()[0].text),
        (
            "manifests/web-1.yaml",
            include_str!("../../../scenarios/manifests/web-1.yaml"),
        ),
        (
            "manifests/web-2-canary.yaml",
            include_str!("../../../scenarios/manifests/web-2-canary.yaml"),
        ),
    ]);
    assert!(
        folder
            .run(&["run", SCENARIO])
            .exits(0)
            .stdout
            .contains("PASSED: 3 checks held")
    );
}
