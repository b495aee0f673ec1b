//! A chart repository and an OCI registry on loopback, of the archives in one folder.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::control_plane::succeed;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// What a server asks of its clients.
#[derive(Clone, Default)]
pub struct Access {
    /// `username:password`.
    pub login: Option<String>,
    /// A folder with `cert.pem` and `key.pem`.
    pub tls: Option<PathBuf>,
}

/// Packs these charts into `folder`, and writes the index of all that it has.
pub fn publish(folder: &Path, charts: &[PathBuf]) {
    std::fs::create_dir_all(folder).unwrap();
    if !charts.is_empty() {
        succeed(
            Command::new("helm")
                .arg("package")
                .args(charts)
                .current_dir(folder),
            "",
        );
    }
    succeed(
        Command::new("helm")
            .args(["repo", "index", "."])
            .current_dir(folder),
        "",
    );
}

/// Makes a chart of `folder` the only tag of `oci://HOST/charts/NAME`.
pub fn push(folder: &Path, name: &str, version: &str) {
    let write = |path: &str, content: &[u8]| {
        let path = folder.join("v2/charts").join(name).join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    };
    let blob = |sort: &str, content: &[u8]| -> Value {
        write(&format!("blobs/{}", digest(content)), content);
        json!({"mediaType": format!("application/vnd.cncf.helm.{sort}"), "digest": digest(content), "size": content.len()})
    };
    let about = json!({"apiVersion": "v2", "name": name, "version": version}).to_string();
    let archive = std::fs::read(folder.join(format!("{name}-{version}.tgz"))).unwrap();
    let config = blob("config.v1+json", about.as_bytes());
    let layer = blob("chart.content.v1.tar+gzip", &archive);
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
            .to_string();
    for reference in [version, &digest(manifest.as_bytes())] {
        write(&format!("manifests/{reference}"), manifest.as_bytes());
    }
    write(
        "tags/list",
        json!({"name": name, "tags": [version]})
            .to_string()
            .as_bytes(),
    );
}

/// Serves the folder until the test program ends, and gives the host with its port.
pub fn serve(folder: &Path, access: Access) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = folder.to_owned();
    let host = listener.local_addr().unwrap().to_string();
    let tls = access.tls.as_deref().map(tls);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let folder = folder.clone();
            let login = access.login.clone();
            let tls = tls.clone();
            std::thread::spawn(move || match tls {
                Some(tls) => answer(
                    StreamOwned::new(ServerConnection::new(tls).unwrap(), stream),
                    &folder,
                    login,
                ),
                None => answer(stream, &folder, login),
            });
        }
    });
    host
}

#[allow(
    deprecated,
    reason = "ring is the one provider that the program is built with"
)]
fn tls(folder: &Path) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(folder.join("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("key.pem")).unwrap();
    Arc::new(
        ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    )
}

fn answer(mut stream: impl Read + Write, folder: &Path, login: Option<String>) -> io::Result<()> {
    let mut reader = BufReader::new(&mut stream);
    // A client that speaks TLS to a plain server sends no line.
    let is_http = reader
        .fill_buf()?
        .first()
        .is_some_and(u8::is_ascii_uppercase);
    let head: Vec<String> = reader
        .lines()
        .take(if is_http { 100 } else { 0 })
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut words = head.first().map_or("", |line| line).split([' ', '?']);
    let method = words.next().unwrap_or_default();
    let path = words.next().unwrap_or_default();
    let is_let_in = login.is_none_or(|login| {
        head.contains(&format!(
            "Authorization: Basic {}",
            BASE64_STANDARD.encode(login)
        ))
    });
    let (status, body) = match std::fs::read(folder.join(path.trim_start_matches('/'))) {
        _ if !is_let_in => ("401 Unauthorized", Vec::new()),
        _ if path == "/v2/" => ("200 OK", Vec::new()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let sort = if path.contains("/manifests/") {
        MANIFEST
    } else {
        "application/octet-stream"
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nContent-Type: {sort}\r\nDocker-Content-Digest: {}\r\n\
         WWW-Authenticate: Basic realm=\"charts\"\r\nConnection: close\r\n\r\n",
        body.len(),
        digest(&body)
    );
    stream.write_all(&[head.as_bytes(), if method == "HEAD" { &[] } else { &body }].concat())?;
    stream.flush()
}

fn digest(content: &[u8]) -> String {
    Sha256::digest(content)
        .iter()
        .fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}
