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
pub(super) struct Cluster {
    pub is_eks: bool,
    pub labels: Labels,
    pub blueprint: Option<Version>,
    /// The CNI that the cluster is created with, or `None` for the AWS VPC CNI.
    pub provider: Option<Addon>,
    /// The node groups, if the cluster's own document holds its configuration.
    pub groups: Option<NodeGroups>,
}

/// The parts of a ClusterConfig that are modelled.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct NodeGroups {
    /// The number of nodes in all groups, or `None` if there is no node.
    pub nodes: Option<u16>,
    /// The Kubernetes version, as the API server would report it.
    pub kubernetes: Option<Name>,
}

impl Cluster {
    pub fn read(document: &Value, origin: &Origin) -> Result<Self, Diagnostic> {
        let document = Field::root(document, origin);
        let spec = document.key("spec");
        let blueprint_config = spec.key("blueprintConfig");
        let config = spec.key("config");
        let is_eks = matches!(&*spec.key("type").required()?, "eks" | "aws-eks");
        let labels = document.key("metadata").key("labels").labels()?;
        let blueprint = Version::referred_to(
            &spec.key("blueprint").or(blueprint_config.key("name")),
            &spec
                .key("blueprintversion")
                .or(blueprint_config.key("version")),
        )?;
        let mut provider = None;
        let mut groups = None;
        if is_eks {
            let cni_name = config.key("network").key("cni").key("name");
            provider = read_provider(&spec.key("cniprovider").or(cni_name))?;
            if !config.value.is_null() {
                groups = Some(NodeGroups::of(&config)?);
            }
        }
        Ok(Self {
            is_eks,
            labels,
            blueprint,
            provider,
            groups,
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
        let self_managed = config.key("nodeGroups").list()?;
        let managed = config.key("managedNodeGroups").list()?;
        for group in self_managed.iter().chain(&managed) {
            nodes = nodes.saturating_add(group_size(group)?);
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

fn group_size(group: &Field<'_>) -> Result<u64, Diagnostic> {
    let min_size = group.key("minSize").count()?;
    let max_size = group.key("maxSize").count()?.unwrap_or(u64::MAX);
    let desired = group.key("desiredCapacity").count()?;
    let size = desired
        .or(min_size)
        .unwrap_or(DEFAULT_GROUP_SIZE.min(max_size));
    if size < min_size.unwrap_or(0) || size > max_size {
        let problem = group.problem(&format!(
            "wants {size} nodes, which is outside minSize to maxSize"
        ));
        return Err(problem.help("correct desiredCapacity, minSize or maxSize"));
    }
    Ok(size)
}
