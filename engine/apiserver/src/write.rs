//! Creating and updating objects: one `prepare_*` method for each kind of client, and `commit`.

use std::sync::Arc;

use fleet_twin_model::Time;
use fleet_twin_model::api::{
    ApplyRequest, LiveObject, Manifest, ObjectKey, OwnerMetadata, ReleaseKey,
};

use crate::apply::{apply, apply_as_sveltos, replace};
use crate::{ApiError, ApiServer, Applied, Pool, Record, Stored};

/// A write that has passed admission and is not stored yet.
#[derive(Debug)]
#[must_use = "nothing is stored until the write is committed"]
pub struct Write {
    object: LiveObject,
    outcome: Applied,
    /// Whether the write changes who owns the object, or the record of what was applied.
    changes_ownership: bool,
}

impl Write {
    /// The object as it will be stored.
    pub fn object(&self) -> &LiveObject {
        &self.object
    }

    pub fn into_object(self) -> LiveObject {
        self.object
    }

    /// What the write does to the object's content.
    pub fn outcome(&self) -> Applied {
        self.outcome
    }

    /// Whether there is nothing to commit, and so nothing for a watcher to see.
    pub fn is_noop(&self) -> bool {
        self.outcome == Applied::Unchanged && !self.changes_ownership
    }

    fn assert_not_stale(&self, found_object: bool) {
        assert_eq!(
            found_object,
            self.outcome != Applied::Created,
            "{} is not created or deleted between the two steps of a write",
            self.object.manifest.key()
        );
    }
}

impl<R: Record> ApiServer<R> {
    /// `kubectl apply`.
    pub fn prepare_apply(&self, manifest: &Arc<Manifest>) -> Result<Write, ApiError> {
        let current = self.live(manifest.key());
        let (object, outcome) = apply(current, manifest, &[])?;
        let changes_ownership =
            current.is_none_or(|current| current.last_applied.digest() != manifest.digest());
        Ok(Write {
            object,
            outcome,
            changes_ownership,
        })
    }

    /// Helm's apply of one object of a release. The live values at the JSON pointers in `keep` stay.
    pub fn prepare_helm_apply(
        &self,
        manifest: &Arc<Manifest>,
        release: &ReleaseKey,
        keep: &[String],
    ) -> Result<Write, ApiError> {
        let (mut object, outcome) = apply(self.live(manifest.key()), manifest, keep)?;
        let changes_ownership = object.release.as_ref() != Some(release);
        if changes_ownership {
            object.release = Some(release.clone());
        }
        Ok(Write {
            object,
            outcome,
            changes_ownership,
        })
    }

    /// Sveltos's server-side apply. The request's `force` and `create_namespace` ask for further
    /// writes, which the caller makes.
    pub fn prepare_sveltos_apply(&self, request: &ApplyRequest) -> Result<Write, ApiError> {
        let current = self.live(request.manifest.key());
        let (object, outcome) = apply_as_sveltos(current, request)?;
        let changes_ownership = current.is_none_or(|current| current.owner != object.owner);
        Ok(Write {
            object,
            outcome,
            changes_ownership,
        })
    }

    /// The object that Sveltos's apply would leave, after deleting the old one if `force` calls for that.
    pub fn dry_run_sveltos_apply(&self, request: &ApplyRequest) -> Result<LiveObject, ApiError> {
        match self.prepare_sveltos_apply(request) {
            Err(error) if request.force && error.is_recreatable() => {
                let (object, _) = apply_as_sveltos(None, request)?;
                Ok(object)
            }
            result => result.map(Write::into_object),
        }
    }

    /// `kubectl edit`: replaces the content, and leaves the owner and the record of what was applied.
    pub fn prepare_replace(&self, content: Arc<Manifest>) -> Result<Write, ApiError> {
        let Some(current) = self.live(content.key()) else {
            return Err(ApiError::NotFound(content.key().clone()));
        };
        let (object, outcome) = replace(current, content)?;
        Ok(Write {
            object,
            outcome,
            changes_ownership: false,
        })
    }

    /// Replaces Sveltos's owner metadata, and leaves the content. Returns `None` if the object is gone.
    pub fn prepare_set_owner(&self, key: &ObjectKey, owner: Arc<OwnerMetadata>) -> Option<Write> {
        let mut object = self.live(key)?.clone();
        object.owner = Some(owner);
        Some(Write {
            object,
            outcome: Applied::Unchanged,
            changes_ownership: true,
        })
    }

    /// Takes in an object that the cluster is known to hold. It skips admission, which it passed long ago.
    pub fn prepare_import(&self, object: LiveObject) -> Write {
        let outcome = if self.contains(object.manifest.key()) {
            Applied::Updated
        } else {
            Applied::Created
        };
        Write {
            object,
            outcome,
            changes_ownership: true,
        }
    }

    fn live(&self, key: &ObjectKey) -> Option<&LiveObject> {
        self.get(key).map(Record::object)
    }
}

impl ApiServer<LiveObject> {
    /// Stores the object and returns it. Clusters that use one `pool` share the objects that they hold alike.
    pub fn commit(&mut self, write: Write, pool: &mut Pool) -> LiveObject {
        let replaced = self.insert(pool.share(&write.object));
        write.assert_not_stale(replaced.is_some());
        write.object
    }
}

impl<T> ApiServer<Stored<T>> {
    /// Stores the object with `resource`, its typed form. An update keeps both timestamps.
    pub fn commit(&mut self, write: Write, resource: T, now: Time) -> Arc<Stored<T>> {
        let current = self.get(write.object.manifest.key());
        write.assert_not_stale(current.is_some());
        let stored = Arc::new(Stored {
            object: write.object,
            resource,
            created: current.map_or(now, |current| current.created),
            deleted: current.and_then(|current| current.deleted),
        });
        self.insert(stored.clone());
        stored
    }
}
