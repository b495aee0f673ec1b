//! API servers whose certificate is its own authority.
//!
//! `openssl req -x509` marks a certificate as an authority. kubectl lets a server present it if the kubeconfig
//! holds that very certificate, and rustls does not.

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client as Http;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::client::retry::RetryPolicy;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tower::{BoxError, ServiceBuilder};

/// Builds kube's own client, unless an authority of the kubeconfig is a certificate for the server itself.
pub(super) fn client(config: kube::Config) -> kube::Result<kube::Client> {
    let Some((name, certificates)) = own_certificates(&config) else {
        return kube::Client::try_from(config);
    };
    let mut tls = config.rustls_client_config()?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities(&config));
    let standard_verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), tls.crypto_provider().clone())
            .build();
    let standard_verifier =
        standard_verifier.map_err(|error| kube::Error::Service(error.into()))?;
    tls.dangerous()
        .set_certificate_verifier(Arc::new(PinnedVerifier {
            certificates,
            standard_verifier,
        }));
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    let https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .with_server_name_resolver(FixedServerNameResolver::new(name))
        .enable_http1()
        .wrap_connector(tcp);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(RetryPolicy::server_retry())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(Http::builder(TokioExecutor::new()).build(https));
    Ok(kube::Client::new(service, config.default_namespace))
}

#[derive(Debug)]
struct PinnedVerifier {
    /// The authorities that are valid for the server's name.
    certificates: Vec<CertificateDer<'static>>,
    standard_verifier: Arc<WebPkiServerVerifier>,
}

/// The server's name, and the authorities that are valid for it, if there are any.
fn own_certificates(
    config: &kube::Config,
) -> Option<(ServerName<'static>, Vec<CertificateDer<'static>>)> {
    let host = config
        .tls_server_name
        .as_deref()
        .or(config.cluster_url.host())?;
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok()?;
    let is_for_the_server = |certificate: &CertificateDer<'_>| {
        ParsedCertificate::try_from(certificate)
            .is_ok_and(|parsed| verify_server_name(&parsed, &name).is_ok())
    };
    let certificates: Vec<_> = authorities(config).filter(is_for_the_server).collect();
    (!certificates.is_empty() && !config.accept_invalid_certs && config.proxy_url.is_none())
        .then_some((name, certificates))
}

fn authorities(config: &kube::Config) -> impl Iterator<Item = CertificateDer<'static>> {
    config
        .root_cert
        .iter()
        .flatten()
        .cloned()
        .map(CertificateDer::from)
}

impl ServerCertVerifier for PinnedVerifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .standard_verifier
            .verify_server_cert(presented, intermediates, name, ocsp, now)
        {
            // rustls reports a certificate that is an authority as `Other`. It checks the dates before that, and they
            // have errors of their own.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self
                    .certificates
                    .iter()
                    .any(|pinned| pinned.as_ref() == presented.as_ref()) =>
            {
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard_verifier
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard_verifier
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard_verifier.supported_verify_schemes()
    }
}
