//! Takes what differs from cluster to cluster out of names and messages, so that like ones can be grouped.

use fleet_twin_model::Name;

use super::{ClusterView, Fleet};

/// Stands for any name that Sveltos makes up at random.
const ANY_RANDOM_NAME: &str = "sveltos-*";

/// Whether the name is `sveltos-` and twenty random characters.
fn is_random_name(name: &str) -> bool {
    name.strip_prefix("sveltos-").is_some_and(|rest| {
        rest.len() == 20 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

impl Fleet {
    /// A profile's name, such that the profiles which one trigger generated for different clusters read alike.
    pub fn general_profile(&self, profile: &Name, cluster: &ClusterView) -> Name {
        let view = self.profiles.get(profile);
        match view.and_then(|view| view.outline.trigger.as_ref()) {
            Some(trigger) if is_random_name(profile) => {
                format!("{ANY_RANDOM_NAME} of {trigger}").into()
            }
            Some(_) => cluster.general_name(profile).into(),
            None => profile.clone(),
        }
    }
}

impl ClusterView {
    /// The name of a generated object, without this cluster's name or a random part.
    pub fn general_name(&self, name: &str) -> String {
        if is_random_name(name) {
            return ANY_RANDOM_NAME.into();
        }
        // With a dash at each end, the cluster's name is matched only as whole words.
        let padded = format!("-{name}-");
        let general = padded.replace(&format!("-{}-", self.short_name()), "-<cluster>-");
        general[1..general.len() - 1].into()
    }

    /// The message, with this cluster's name taken out of the names of ClusterSummaries.
    pub(crate) fn generalize(&self, message: &str) -> String {
        let name = self.short_name();
        let mut general = message.trim_end().to_owned();
        for infix in ["-sveltos-", "-capi-"] {
            if message.contains(infix) {
                general =
                    general.replace(&format!("{infix}{name} "), &format!("{infix}<cluster> "));
            }
        }
        general
    }
}
