//! A Rafay Cluster, and the ClusterConfig that gives its nodes.

use fleet_twin_model::api::{Labels, MAX_NODES};
use fleet_twin_model::{Diagnostic, Name, semver};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::field::Field;
use super::{Addon, Cni, Version};

/// The size of a node group that gives none, as in eksctl.
const DEFAULT_GROUP_SIZE: u64 = 2;

#[derive(Debug, Clone)]
pub struct Cluster {
    pub is_eks: bool,
    pub labels: Labels,
    pub blueprint: Option<Version>,
    /// The CNI that it is created with; none for the AWS VPC CNI.
    pub provider: Option<Addon>,
    /// Present when the cluster's own document holds its configuration.
    pub groups: Option<NodeGroups>,
}

/// What a ClusterConfig says that matters here.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NodeGroups {
    /// Over all groups; none if there is no node.
    pub nodes: Option<u16>,
    /// As the API server would report it.
    pub kubernetes: Option<Name>,
}

impl Cluster {
    pub fn read(document: &Value, origin: &Origin) -> Result<Self, Diagnostic> {
        let document = Field::root(document, origin);
        let spec = document.key("spec");
        let (chosen, config) = (spec.key("blueprintConfig"), spec.key("config"));
        let is_eks = matches!(&*spec.key("type").required()?, "eks" | "aws-eks");
        let provider = spec
            .key("cniprovider")
            .or(config.key("network").key("cni").key("name"));
        Ok(Self {
            is_eks,
            labels: document.key("metadata").key("labels").labels()?,
            blueprint: Version::referred_to(
                &spec.key("blueprint").or(chosen.key("name")),
                &spec.key("blueprintversion").or(chosen.key("version")),
            )?,
            provider: if is_eks {
                read_provider(&provider)?
            } else {
                None
            },
            groups: (is_eks && !config.value.is_null())
                .then(|| NodeGroups::of(&config))
                .transpose()?,
        })
    }
}

/// Reads `aws-cni`, `Calico` or `Calico-v3.19.1`.
fn read_provider(field: &Field<'_>) -> Result<Option<Addon>, Diagnostic> {
    let Some(text) = field.text()?.map(|text| text.to_lowercase()) else {
        return Ok(None);
    };
    let (name, version) = text
        .split_once('-')
        .map_or((&*text, None), |(name, version)| (name, Some(version)));
    match Cni::named(name) {
        None if name == "aws" => Ok(None),
        Some(cni) if version.is_none_or(|version| semver::Version::parse(version).is_some()) => {
            Ok(Some(Addon::of_provider(cni, version)))
        }
        _ => Err(field
            .problem("is no CNI provider of EKS")
            .help("write aws-cni, Calico-VERSION or Cilium-VERSION")),
    }
}

impl NodeGroups {
    pub fn read(document: &Value, origin: &Origin) -> Result<Self, Diagnostic> {
        Self::of(&Field::root(document, origin))
    }

    fn of(config: &Field<'_>) -> Result<Self, Diagnostic> {
        let mut nodes: u64 = 0;
        for group in config
            .key("nodeGroups")
            .list()?
            .iter()
            .chain(&config.key("managedNodeGroups").list()?)
        {
            let (least, most) = (group.key("minSize").count()?, group.key("maxSize").count()?);
            let desired = group.key("desiredCapacity").count()?;
            let size = desired
                .or(least)
                .unwrap_or(DEFAULT_GROUP_SIZE.min(most.unwrap_or(u64::MAX)));
            if least.is_some_and(|least| size < least) || most.is_some_and(|most| size > most) {
                let problem = group.problem(&format!(
                    "wants {size} nodes, which is outside minSize to maxSize"
                ));
                return Err(problem.help("correct desiredCapacity, minSize or maxSize"));
            }
            nodes = nodes.saturating_add(size);
            if nodes > u64::from(MAX_NODES) {
                let problem = group.problem(&format!(
                    "takes the cluster over the limit of {MAX_NODES} nodes"
                ));
                return Err(problem.help("use smaller node groups"));
            }
        }
        let version = config.key("metadata").key("version").text()?;
        let kubernetes = version.and_then(|version| semver::Version::parse(&version));
        Ok(Self {
            nodes: u16::try_from(nodes).ok().filter(|nodes| *nodes > 0),
            kubernetes: kubernetes.map(|version| format!("v{version}-eks-1").into()),
        })
    }
}
