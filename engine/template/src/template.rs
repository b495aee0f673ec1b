//! A template: parsed once, rendered for each cluster.

use serde_json::Value as Json;

use crate::error::Error;
use crate::eval;
use crate::functions::Functions;
use crate::go::regexp::PatternCache;
use crate::syntax::{self, Program};
use crate::value::heap::{Heap, NumberType};
use crate::value::{MapType, Root, Value};

const RESOURCES: &str = "MgmtResources";
/// The fields of `currentClusterObjects` in Sveltos's `template_instantiation.go`, in order.
const CONTENT_FIELDS: [&str; 4] = [
    "Cluster",
    "KubeadmControlPlane",
    "InfrastructureProvider",
    RESOURCES,
];

/// The inputs of a render.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// The fields of the root. For [`Functions::Content`], any of `Cluster`, `KubeadmControlPlane`,
    /// `InfrastructureProvider` and `MgmtResources` that is missing or null is an empty map.
    pub data: &'a [(&'a str, &'a Json)],
    /// The time that `now` gives.
    pub now_unix_seconds: i64,
    /// The source of every random value.
    pub seed: u64,
}

/// The result of a render.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rendered {
    pub text: String,
    /// The identifiers in `MgmtResources` that may have fed the text, sorted.
    pub resources_read: Vec<String>,
    /// Whether the time or randomness was used, including Go's random order of `keys` and `values`.
    pub volatile: bool,
}

/// Tells whether an object holds only a part of what the real one does.
pub type IsPartial = fn(&serde_json::Map<String, Json>) -> bool;

/// A read that a partial object could not answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gap {
    /// The template read a key that the object lacks.
    Key(String),
    /// The template depended on all the keys of one of the object's maps.
    AllKeys,
}

/// A parsed template.
#[derive(Debug)]
pub struct Template {
    text: String,
    functions: Functions,
    program: Program,
    patterns: PatternCache,
}

impl Template {
    pub fn parse(text: &str, functions: Functions) -> Result<Template, Error> {
        let program = syntax::parse(text, functions)
            .map_err(|failure| failure.into_error(text, Vec::new()))?;
        Ok(Self {
            text: text.to_owned(),
            functions,
            program,
            patterns: PatternCache::default(),
        })
    }

    /// Renders the template. Changes that it makes to its data last for this call only.
    pub fn render(&self, context: &Context<'_>) -> Result<Rendered, Error> {
        self.render_partial(context, |_| false).0
    }

    /// Renders the template on data in which some objects are partial. If a [`Gap`] is returned,
    /// the result may differ from the real one.
    pub fn render_partial(
        &self,
        context: &Context<'_>,
        is_partial: IsPartial,
    ) -> (Result<Rendered, Error>, Option<Gap>) {
        let mut heap = Heap::new(&self.patterns, context.now_unix_seconds, context.seed);
        heap.is_partial = is_partial;
        let roots = typed_arena::Arena::with_capacity(1);
        let root = roots.alloc(root(&heap, context, self.functions));
        let outcome = eval::run(&self.program, self.functions, &heap, Value::Root(root));
        let resources_read = heap
            .resources_read
            .take()
            .into_iter()
            .map(str::to_owned)
            .collect();
        let result = match outcome {
            Ok(text) => Ok(Rendered {
                text,
                resources_read,
                volatile: heap.volatile.get(),
            }),
            Err(failure) => Err(failure.into_error(&self.text, resources_read)),
        };
        (result, heap.gap.take())
    }
}

fn root<'a>(heap: &'a Heap<'a>, context: &Context<'a>, functions: Functions) -> Root<'a> {
    let (type_name, fixed_fields): (_, &[&str]) = match functions {
        Functions::Content => ("*controllers.currentClusterObjects", &CONTENT_FIELDS),
        Functions::Event => ("*controllers.currentObject", &[]),
        Functions::ReferenceName => (
            "struct { Cluster map[string]interface {}; ClusterNamespace string; ClusterName string }",
            &[],
        ),
    };
    let declared = fixed_fields.iter().map(|&name| {
        let go_type = if name == RESOURCES {
            MapType::Resources
        } else {
            MapType::Any
        };
        let map = match context.data.iter().find(|(given, _)| *given == name) {
            Some((_, Json::Object(source))) => {
                heap.borrow_map(go_type, source, NumberType::Kubernetes)
            }
            _ => heap.nil_map(go_type),
        };
        if name == RESOURCES {
            heap.resources.set(Some(map));
        }
        (name, Value::Map(map))
    });
    let others = context
        .data
        .iter()
        .filter(|(name, _)| !fixed_fields.contains(name));
    let others = others.map(|&(name, json)| (name, heap.borrow(json, NumberType::Kubernetes)));
    Root {
        type_name,
        fields: declared.chain(others).collect(),
    }
}
