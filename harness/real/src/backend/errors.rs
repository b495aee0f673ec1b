//! Decides whether Sveltos would fail too, or the twin cannot tell.

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, Manifest};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::job::JobError;

use crate::cluster::Error;

pub(super) fn unknown(cause: impl Into<Name>, help: impl Into<Name>) -> JobError {
    JobError::Unknown(Unknown::new(UnknownKind::Unsupported, cause, help))
}

pub(super) fn unwritable(error: std::io::Error) -> JobError {
    unknown(
        format!("cannot use a temporary folder: {error}"),
        "set TMPDIR to a writable folder with free space",
    )
}

/// The error of a write of `manifest`, without its secrets: an API server quotes the values that it refuses.
pub(super) fn masked_refusal(error: Error, manifest: &Manifest) -> JobError {
    let secret_data = if manifest.key().is_secret() {
        Hidden::scalars(&manifest.body()["data"], "")
    } else {
        Hidden::default()
    };
    match JobError::from(error) {
        JobError::Failed(message) => {
            JobError::failed(manifest.hidden().union(&secret_data).mask_text(&message))
        }
        unknown => unknown,
    }
}

/// Sveltos would get the same answer from the API server, unless that is about the user's own rights.
impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        match &error {
            Error::Refused {
                code: 401 | 403,
                message,
            } if message == "Unauthorized" || message.contains(": User \"") => unknown(
                message.as_str(),
                "use a kubeconfig with the rights that Sveltos has",
            ),
            _ => Self::failed(error),
        }
    }
}
