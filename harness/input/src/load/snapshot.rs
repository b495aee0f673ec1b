//! Files that `fleet-twin snapshot` wrote. They load as any List does, once their version is known.

use fleet_twin_model::Diagnostic;
use fleet_twin_yaml::Document;

/// The version of the format that is written, and the latest that is read.
pub const SNAPSHOT_VERSION: u64 = 1;

pub(super) fn check_version(Document { value, origin }: &Document) -> Result<(), Diagnostic> {
    let version = &value["snapshot"]["version"];
    if value["kind"] != "List"
        || version.is_null()
        || version
            .as_u64()
            .is_some_and(|version| version <= SNAPSHOT_VERSION)
    {
        return Ok(());
    }
    let cause = format!(
        "this is a snapshot of version {version}, and the latest known is {SNAPSHOT_VERSION}"
    );
    Err(Diagnostic::at(&origin.key("snapshot"), cause)
        .help("use the fleet-twin that wrote it, or take it again"))
}
