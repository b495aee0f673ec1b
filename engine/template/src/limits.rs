//! The bounds on a template's size, time, memory and stack. They are counted, never timed.

use std::cell::Cell;

use crate::error::{Failure, Result};

/// A quantity that has an upper bound.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Limit {
    TemplateBytes,
    Nesting,
    Variables,
    CallDepth,
    /// Blocks, parentheses and template calls that are open at once while rendering.
    RenderDepth,
    ValueDepth,
    Steps,
    /// The length of the output, and of each string.
    TextBytes,
    Items,
    /// The length of the input of `fromYaml` and the other decoders.
    DocumentBytes,
    PatternSize,
    /// Bytes read and allocated by one render. Nothing is freed before it ends, so this bounds memory.
    WorkBytes,
}

impl Limit {
    const fn definition(self) -> (usize, &'static str) {
        match self {
            Self::TemplateBytes => (4 << 20, "bytes of template text"),
            Self::Nesting => (100, "nested blocks and parentheses"),
            Self::Variables => (1000, "variables in scope"),
            Self::CallDepth => (100, "nested template calls"),
            Self::RenderDepth => (300, "open blocks, parentheses and template calls"),
            Self::ValueDepth => (100, "levels in a value"),
            Self::Steps => (1_000_000, "steps"),
            Self::TextBytes => (8 << 20, "bytes in a string or the output"),
            Self::Items => (500_000, "items in a list"),
            Self::DocumentBytes => (1 << 20, "bytes in a document to decode"),
            Self::PatternSize => (
                fleet_twin_go::regexp::MAX_SIZE,
                "parts in a regular expression",
            ),
            Self::WorkBytes => (128 << 20, "bytes processed"),
        }
    }

    pub const fn max(self) -> usize {
        self.definition().0
    }

    pub fn check(self, amount: usize) -> Result<()> {
        if amount > self.max() {
            Err(self.exceeded())
        } else {
            Ok(())
        }
    }

    pub fn exceeded(self) -> Failure {
        let (max, unit) = self.definition();
        Failure::limit(format!("more than the limit of {max} {unit}"))
    }
}

/// The work charged for visiting or storing one entry of a map or list.
pub(crate) const NODE_BYTES: usize = 128;

/// The steps and bytes that one render has spent.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    work_bytes: Cell<usize>,
}

impl Budget {
    pub fn step(&self) -> Result<()> {
        self.steps.set(self.steps.get() + 1);
        Limit::Steps.check(self.steps.get())
    }

    /// Records work that cannot fail here; the next [`Budget::charge`] refuses if it was too much.
    pub fn record(&self, bytes: usize) {
        self.work_bytes
            .set(self.work_bytes.get().saturating_add(bytes));
    }

    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.record(bytes);
        Limit::WorkBytes.check(self.work_bytes.get())
    }

    /// Charges for one node of a walk over a value, which may contain itself.
    pub fn visit(&self, depth: usize) -> Result<()> {
        Limit::ValueDepth.check(depth)?;
        self.charge(NODE_BYTES)
    }
}
