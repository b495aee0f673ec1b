//! Repositories that ask for a login, a CA or a signature, and what Sveltos makes of profiles that use them.
//!
//! The same scenarios run on the real backend and, where there is one, against a real controller.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::chart_server::{Access, publish, push, serve};
use crate::charts;
use crate::control_plane::{SELF_SIGNED, succeed};
use crate::program::Folder;

pub const USERNAME: &str = "chart-reader";
pub const PASSWORD: &str = "tr0ub4dor: #3";
/// A chart with its provenance file, and the public key that signed it.
const SIGNED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/signed");

/// A profile of one chart, and a part of what goes wrong with it.
pub struct Case {
    pub name: &'static str,
    entry: Value,
    pub message: &'static str,
}

pub struct Registries {
    pub folder: Folder,
    open: String,
    locked: String,
    /// This server asks for a login, as `locked` does, and also uses TLS.
    private: String,
}

impl Registries {
    /// Writes `secrets.yaml`, and `cert.pem` of the private one.
    pub fn start() -> Self {
        let folder = Folder::with(&[]);
        let served = folder.path("served");
        succeed(
            Command::new("openssl")
                .args(SELF_SIGNED.split_whitespace())
                .current_dir(folder.path("")),
            "",
        );
        let write = |name| charts::write(&folder.path("sources"), name, "1.0.0");
        publish(&served.join("forged"), &[write("signed")]);
        for file in [
            "signed-1.0.0.tgz",
            "signed-1.0.0.tgz.prov",
            "forged/signed-1.0.0.tgz.prov",
        ] {
            std::fs::copy(
                Path::new(SIGNED).join(file.trim_start_matches("forged/")),
                served.join(file),
            )
            .unwrap();
        }
        std::fs::rename(served.join("forged"), folder.path("forged")).unwrap();
        publish(&served, &[write("app")]);
        std::fs::rename(folder.path("forged"), served.join("forged")).unwrap();
        push(&served, "app", "1.0.0");
        let login = Some(format!("{USERNAME}:{PASSWORD}"));
        let accesses = [
            Access::default(),
            Access {
                login: login.clone(),
                tls: None,
            },
            Access {
                login,
                tls: Some(folder.path("")),
            },
        ];
        let [open, locked, private] = accesses.map(|access| serve(&served, access));
        let registries = Self {
            folder,
            open,
            locked,
            private,
        };
        registries.write_secrets();
        registries
    }

    fn write_secrets(&self) {
        let auth = BASE64_STANDARD.encode(format!("{USERNAME}:{PASSWORD}"));
        let config = json!({"auths": {&self.private: {"auth": auth}}}).to_string();
        let mut docker = secret("docker", &json!({".dockerconfigjson": config}));
        docker["type"] = "kubernetes.io/dockerconfigjson".into();
        let mut keyring = secret("keyring", &json!({}));
        keyring["data"] = json!({"keyring.gpg": BASE64_STANDARD.encode(std::fs::read(Path::new(SIGNED).join("keyring.gpg")).unwrap())});
        let secrets = [
            login("login", PASSWORD),
            login("wrong", "guesswork"),
            secret(
                "authority",
                &json!({"ca.crt": self.folder.read("cert.pem")}),
            ),
            docker,
            keyring,
        ];
        self.folder.write("secrets.yaml", documents(secrets));
    }

    /// Sveltos installs these.
    pub fn working(&self) -> Vec<Case> {
        let Self {
            open,
            locked,
            private,
            ..
        } = self;
        let login = named("login");
        let authority = named("authority");
        let docker =
            json!({"credentials": named("docker"), "key": ".dockerconfigjson", "ca": authority});
        vec![
            case(
                "password",
                &format!("http://{locked}"),
                json!({"credentials": login}),
                "",
            ),
            case(
                "insecure",
                &format!("https://{private}"),
                json!({"credentials": login, "insecureSkipTLSVerify": true}),
                "",
            ),
            case("oci-docker", &format!("oci://{private}/charts"), docker, ""),
            case(
                "oci-plain",
                &format!("oci://{open}/charts/"),
                json!({"plainHTTP": true}),
                "",
            )
            .with("chartVersion", "1.x"),
            signed("signed", &format!("http://{open}"), ""),
        ]
    }

    /// Sveltos fails these, and the real backend can tell.
    pub fn failing(&self) -> Vec<Case> {
        let Self { open, locked, .. } = self;
        let repository = format!("http://{locked}");
        let registry = format!("oci://{open}/charts");
        vec![
            case(
                "late",
                &repository,
                json!({"credentials": named("late")}),
                "secrets \"late\" not found",
            ),
            case(
                "no-ca-key",
                &repository,
                json!({"ca": named("login")}),
                "no key ca.crt",
            ),
            case(
                "oci-absent",
                &registry,
                json!({"plainHTTP": true}),
                "not found",
            )
            .with("chartVersion", "2.0.0"),
            case(
                "oci-range",
                &registry,
                json!({"plainHTTP": true}),
                "locate a version",
            )
            .with("chartVersion", "2.x"),
            signed(
                "forged",
                &format!("http://{open}/forged"),
                "sha256 sum does not match",
            ),
            signed(
                "unsigned",
                &format!("http://{open}"),
                "failed to fetch provenance",
            )
            .with("chartName", "app"),
        ]
    }

    /// Sveltos 1.14 fails these here. Elsewhere, or in another version, it might not.
    pub fn doubtful(&self) -> Vec<Case> {
        let Self {
            locked, private, ..
        } = self;
        let login = named("login");
        let authority = named("authority");
        let registry = format!("oci://{private}/charts");
        vec![
            case(
                "denied",
                &format!("http://{locked}"),
                json!({"credentials": named("wrong")}),
                "401",
            ),
            case(
                "oci-denied",
                &registry,
                json!({"credentials": named("wrong"), "ca": authority}),
                "401",
            ),
            case(
                "oci-untrusted",
                &registry,
                json!({"credentials": login}),
                "x509",
            ),
            case(
                "index-ca",
                &format!("https://{private}"),
                json!({"credentials": login, "ca": authority}),
                "x509",
            ),
            case(
                "oci-plain-login",
                &format!("oci://{locked}/charts"),
                json!({"credentials": login, "plainHTTP": true}),
                "HTTPS",
            ),
        ]
    }

    /// Writes `s.yaml`, in which each case comes to its end. Then profile `late`, if it is there, gets its Secret
    /// and is installed, and without it again cannot be uninstalled.
    pub fn write_scenario(&self, cases: &[Case]) {
        let check = |case: &Case| match case.message {
            "" => json!({"release": {"name": case.name, "status": "deployed"}}),
            message => json!({"summary": {"profile": case.name, "message": message}}),
        };
        let eventually = |checks: Value| json!({"eventually": {"within": "4m", "checks": checks}});
        let mut steps = vec![eventually(cases.iter().map(check).collect())];
        if cases.iter().any(|case| case.name == "late") {
            let installed = json!({"release": {"name": "apps/late", "status": "deployed"}});
            steps.extend([
                json!({"apply": {"manifest": login("late", PASSWORD).to_string()}}),
                eventually(json!([installed])),
                json!({"delete": {"kind": "Secret", "name": "late"}}),
                json!({"wait": "1s"}),
                json!({"delete": {"kind": "ClusterProfile", "name": "late"}}),
                eventually(
                    json!([installed, {"summary": {"profile": "late", "message": "\"late\" not found"}}]),
                ),
            ]);
        }
        let fleet = json!([{"name": "edge", "labels": {"env": "test"}}]);
        let scenario =
            json!({"fleet": fleet, "manifests": ["secrets.yaml", "profiles.yaml"], "steps": steps});
        self.folder.write("s.yaml", scenario.to_string());
        self.folder
            .write("profiles.yaml", documents(cases.iter().map(Case::profile)));
    }
}

impl Case {
    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.entry[field] = value.into();
        self
    }

    fn profile(&self) -> Value {
        let spec = json!({"clusterSelector": {"matchLabels": {"env": "test"}}, "helmCharts": [self.entry]});
        crate::sveltos::profile(self.name, &spec)
    }
}

fn case(name: &'static str, url: &str, config: Value, message: &'static str) -> Case {
    let entry = json!({
        "repositoryURL": url, "repositoryName": name, "chartName": "app", "chartVersion": "1.0.0",
        "releaseName": name, "releaseNamespace": "apps",
    });
    Case {
        name,
        entry,
        message,
    }
    .with("registryCredentialsConfig", config)
}

fn signed(name: &'static str, url: &str, message: &'static str) -> Case {
    let provenance = json!({"keyringSecretRef": named("keyring")});
    case(name, url, json!({}), message)
        .with("chartName", "signed")
        .with("provenanceVerification", provenance)
}

fn named(secret: &str) -> Value {
    json!({"name": secret})
}

fn login(name: &str, password: &str) -> Value {
    secret(name, &json!({"username": USERNAME, "password": password}))
}

fn secret(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "default"}, "stringData": data})
}

fn documents(objects: impl IntoIterator<Item = Value>) -> String {
    objects
        .into_iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}
