//! A best-effort disk cache. An entry opens with a digest of its key and content, so a damaged one is a miss.

use std::io::Write;
use std::path::PathBuf;
use std::{fs, io};

use tempfile::NamedTempFile;

use crate::digest::Digest;

/// The file that marks a folder as a cache, by the convention of <https://bford.info/cachedir/>.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_TAG_CONTENT: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

#[derive(Debug)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// A cache that keeps nothing.
    pub const DISABLED: Self = Self { folder: None };

    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder }
    }

    pub fn get(&self, key: Digest) -> Option<Vec<u8>> {
        let entry = fs::read(self.folder.as_ref()?.join(key.to_string())).ok()?;
        let (checksum, content) = entry.split_at_checked(key.bytes().len())?;
        (checksum == Digest::of([key.bytes(), content]).bytes()).then(|| content.to_vec())
    }

    pub fn put(&self, key: Digest, content: &[u8]) {
        // A cache that cannot be written only costs time.
        let _ = self.write(key, content);
    }

    fn write(&self, key: Digest, content: &[u8]) -> io::Result<()> {
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        // A folder that is there already may hold the user's manifests, which the tag would hide.
        if !folder.exists() {
            fs::create_dir_all(folder)?;
            fs::write(folder.join(CACHE_TAG), CACHE_TAG_CONTENT)?;
        }
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(Digest::of([key.bytes(), content]).bytes())?;
        file.write_all(content)?;
        file.persist(folder.join(key.to_string()))?;
        Ok(())
    }
}
