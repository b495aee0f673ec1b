//! Pods and pod networks, as events describe them.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Name;

/// A change of one pod.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodChange {
    /// The workload that the pod belongs to.
    #[serde(flatten)]
    pub of: Arc<WorkloadName>,
    pub name: PodName,
    /// The pod has no node until it is scheduled.
    pub node: Option<Name>,
    pub status: PodStatus,
    pub ready: bool,
    /// The revision of the pod template that the pod was made from.
    pub revision: u32,
    /// How many pods of the workload are ready after this change.
    pub ready_pods: u32,
    /// A fingerprint of how many ready, unready and terminating pods of each revision the workload has.
    #[serde(skip)]
    pub pod_counts_digest: u64,
}

/// The identity of a workload in a cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkloadName {
    pub namespace: Name,
    pub workload: Name,
    pub kind: Name,
}

/// The desired state of a workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkloadTarget {
    /// The desired number of pods.
    pub pods: u32,
    /// The revision of the current pod template.
    pub revision: u32,
}

/// A pod's name, spelled out only when it is shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PodName {
    /// `<workload>-<revision>-<suffix>` for a Deployment, `<workload>-<suffix>` for a DaemonSet.
    Generated {
        /// The suffix is unique within the workload. Only its low 23 bits are shown.
        suffix: u32,
        /// The ReplicaSet's hash.
        revision: Option<u32>,
        /// The workload's name.
        workload: Name,
    },
    /// `<workload>-<ordinal>`, for a StatefulSet.
    Ordinal(Name, u32),
    /// A name that a real cluster or a trace gave.
    Given(Name),
}

impl fmt::Display for PodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generated {
                workload,
                revision,
                suffix,
            } => {
                f.write_str(workload)?;
                if let Some(revision) = revision {
                    write_name_part(f, u64::from(*revision) * 1_000_003, 10)?;
                }
                write_name_part(f, u64::from(suffix % (1 << 23)), 5)
            }
            Self::Ordinal(workload, ordinal) => write!(f, "{workload}-{ordinal}"),
            Self::Given(name) => f.write_str(name),
        }
    }
}

/// Writes a dash, and then `number` as `length` characters of the kind that Kubernetes's generated names have.
fn write_name_part(f: &mut fmt::Formatter<'_>, number: u64, length: u32) -> fmt::Result {
    const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    f.write_str("-")?;
    for place in 0..length {
        let digit = number / 27_u64.pow(place) % 27;
        write!(f, "{}", char::from(ALPHABET[digit as usize]))?;
    }
    Ok(())
}

impl Serialize for PodName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PodName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Name::deserialize(deserializer).map(Self::Given)
    }
}

/// The STATUS column of `kubectl get pods`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PodStatus {
    Pending,
    ContainerCreating,
    Init {
        done: u8,
        of: u8,
    },
    PodInitializing,
    Running,
    CrashLoopBackOff,
    Terminating,
    /// The pod is gone.
    Deleted,
    /// A status that only real pods show, such as `ImagePullBackOff`, `Init:Error` or `ExitCode:2`.
    Other(Reason),
}

/// A status's text, as an index into a table of those seen. Kubelets and runtimes may make up their own, and
/// a fleet holds too many pods for each to carry a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reason(u16);

static REASONS: Mutex<Vec<Name>> = Mutex::new(Vec::new());

impl Reason {
    /// Past this many different texts, the rest read as `Unknown`.
    const MAX_DISTINCT: usize = 1024;

    fn intern(text: &str) -> Self {
        let mut seen = REASONS.lock().unwrap_or_else(PoisonError::into_inner);
        let index = seen
            .iter()
            .position(|known| known == text)
            .unwrap_or(seen.len());
        if index == seen.len() && index < Self::MAX_DISTINCT {
            seen.push(text.into());
        }
        Self(index as u16)
    }

    fn text(self) -> Name {
        let seen = REASONS.lock().unwrap_or_else(PoisonError::into_inner);
        seen.get(usize::from(self.0))
            .cloned()
            .unwrap_or_else(|| "Unknown".into())
    }
}

impl PodStatus {
    /// Parses a status such as `Init:1/3`.
    fn parse_init(text: &str) -> Option<Self> {
        let (done, of) = text.strip_prefix("Init:")?.split_once('/')?;
        Some(Self::Init {
            done: done.parse().ok()?,
            of: of.parse().ok()?,
        })
    }

    /// Whether the pod has terminated, and is only kept as a record.
    pub fn has_ended(self) -> bool {
        let is_final = |text: &str| {
            matches!(
                text,
                "Completed" | "Succeeded" | "Evicted" | "Terminated" | "ContainerStatusUnknown"
            )
        };
        matches!(self, Self::Other(reason) if is_final(&reason.text()))
    }

    /// Whether the pod is in trouble, rather than on its way up or out.
    pub fn is_failing(self) -> bool {
        match self {
            Self::Other(reason) => !matches!(
                &*reason.text(),
                "Completed" | "Succeeded" | "SchedulingGated"
            ),
            status => status == Self::CrashLoopBackOff,
        }
    }
}

impl fmt::Display for PodStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Init { done, of } => f.pad(&format!("Init:{done}/{of}")),
            Self::Other(reason) => f.pad(&reason.text()),
            other => f.pad(&format!("{other:?}")),
        }
    }
}

impl FromStr for PodStatus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use PodStatus::*;
        let plain = [
            Pending,
            ContainerCreating,
            PodInitializing,
            Running,
            CrashLoopBackOff,
            Terminating,
            Deleted,
        ];
        let known = plain
            .into_iter()
            .find(|status| status.to_string() == text)
            .or_else(|| Self::parse_init(text));
        if let Some(status) = known {
            return Ok(status);
        }
        let is_word =
            (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        if is_word {
            Ok(Other(Reason::intern(text)))
        } else {
            Err(format!("`{text}` is not a pod status"))
        }
    }
}

impl Serialize for PodStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PodStatus {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::deserialize_parsed(deserializer, "a pod status")
    }
}

/// The state of one node's pod network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Network {
    /// No CNI has run on the node yet.
    Absent,
    Up,
    /// The CNI's agent is restarting. Running pods keep their datapath; new pods cannot start.
    AgentDown,
    /// The CNI is gone.
    Down,
}
