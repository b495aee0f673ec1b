//! Runs a parsed template: this file walks its blocks and writes the output.

mod expression;
mod method;

use crate::Functions;
use crate::error::{Failure, Result};
use crate::limits::Limit;
use crate::print::format;
use crate::syntax::{Arm, Binding, Control, Node, NodeKind, Pipeline, Program};
use crate::value::Value;
use crate::value::heap::Heap;

pub(crate) fn run<'a>(
    program: &'a Program,
    functions: Functions,
    heap: &'a Heap<'a>,
    root: Value<'a>,
) -> Result<String> {
    let variables = vec![("$", root)];
    let mut evaluator = Evaluator {
        program,
        functions,
        heap,
        variables,
        depth: 0,
        call_depth: 0,
        output: String::new(),
    };
    evaluator.nodes(&program.main, root)?;
    Ok(evaluator.output)
}

struct Evaluator<'a> {
    program: &'a Program,
    functions: Functions,
    heap: &'a Heap<'a>,
    /// The running template's variables, innermost last.
    variables: Vec<(&'a str, Value<'a>)>,
    /// The number of blocks, parentheses and template calls that are open.
    depth: usize,
    /// The number of template calls that are open.
    call_depth: usize,
    output: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Continue,
}

type Iterations<'a> = Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + 'a>;

impl<'a> Evaluator<'a> {
    fn nodes(&mut self, nodes: &'a [Node], dot: Value<'a>) -> Result<Flow> {
        self.descend()?;
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self
                .node(node, dot)
                .map_err(|failure| failure.at(node.offset))?;
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        Limit::RenderDepth.check(self.depth)
    }

    fn node(&mut self, node: &'a Node, dot: Value<'a>) -> Result<Flow> {
        self.heap.budget.step()?;
        match &node.kind {
            NodeKind::Text(text) => self.write_text(text)?,
            NodeKind::Action(pipeline) => self.action(pipeline, dot)?,
            NodeKind::Template { name, argument } => self.template(name, argument.as_ref(), dot)?,
            NodeKind::Conditional {
                control,
                arms,
                otherwise,
            } => {
                return self.conditional(*control, arms, otherwise, dot);
            }
            NodeKind::Range { arm, otherwise } => return self.range(arm, otherwise, dot),
            NodeKind::Break => return Ok(Flow::Break),
            NodeKind::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn write_text(&mut self, text: &str) -> Result<()> {
        if self.functions == Functions::ReferenceName && text.contains('<') {
            return Err(Failure::unsupported(
                "HTML markup in the name of a referenced resource",
            ));
        }
        format::append(&mut self.output, text)
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: Value<'a>) -> Result<()> {
        let value = self.pipeline(pipeline, dot)?;
        if !pipeline.variables.is_empty() {
            return Ok(());
        }
        match (self.functions, value) {
            (Functions::Content | Functions::Event, Value::Str(text)) => {
                format::append(&mut self.output, text)
            }
            (Functions::Content | Functions::Event, _) => {
                format::append(&mut self.output, &format::display(value, self.heap)?)
            }
            (Functions::ReferenceName, Value::Absent) => Ok(()),
            (Functions::ReferenceName, _) => {
                let escaped = crate::go::escape::html(&format::display(value, self.heap)?)
                    .replace('+', "&#43;");
                format::append(&mut self.output, &escaped)
            }
        }
    }

    fn conditional(
        &mut self,
        control: Control,
        arms: &'a [Arm],
        otherwise: &'a [Node],
        dot: Value<'a>,
    ) -> Result<Flow> {
        let outer_variables = self.variables.len();
        let mut body = otherwise;
        let mut body_dot = dot;
        for arm in arms {
            let value = self.pipeline(&arm.pipeline, dot)?;
            if value.is_true() {
                body = &arm.body;
                if control == Control::With {
                    body_dot = value;
                }
                break;
            }
        }
        let flow = self.nodes(body, body_dot);
        self.variables.truncate(outer_variables);
        flow
    }

    fn range(&mut self, arm: &'a Arm, otherwise: &'a [Node], dot: Value<'a>) -> Result<Flow> {
        let outer_variables = self.variables.len();
        let subject = self.pipeline(&arm.pipeline, dot)?;
        let loop_variables = self.variables.len();
        let entries = iterations(subject, &arm.pipeline)
            .map_err(|failure| failure.at(arm.pipeline.offset))?;
        let mut ran = false;
        for (key, item) in entries {
            ran = true;
            self.heap.budget.step()?;
            self.bind_iteration(&arm.pipeline, key, item)?;
            let flow = self.nodes(&arm.body, item)?;
            self.variables.truncate(loop_variables);
            if flow == Flow::Break {
                break;
            }
        }
        let flow = if ran {
            Flow::Next
        } else {
            self.nodes(otherwise, dot)?
        };
        self.variables.truncate(outer_variables);
        // In Go, a `break` in the `else` of a range stops only that range.
        Ok(if flow == Flow::Break {
            Flow::Next
        } else {
            flow
        })
    }

    /// Sets the variables of a `range`. The last one gets the item, and the one before it the key.
    fn bind_iteration(
        &mut self,
        pipeline: &Pipeline,
        key: Value<'a>,
        item: Value<'a>,
    ) -> Result<()> {
        for (from_end, (name, value)) in
            pipeline.variables.iter().rev().zip([item, key]).enumerate()
        {
            let slot = match pipeline.binding {
                Binding::Declare => self.variables.len() - 1 - from_end,
                Binding::Assign => self.slot(name)?,
            };
            self.variables[slot].1 = value;
        }
        Ok(())
    }

    /// Returns the index in `variables` of the innermost variable called `name`.
    fn slot(&self, name: &str) -> Result<usize> {
        let slot = self.variables.iter().rposition(|(known, _)| *known == name);
        let slot = slot.ok_or_else(|| Failure::exec(format!("undefined variable: {name}")))?;
        self.heap
            .budget
            .charge((self.variables.len() - slot) * name.len())?;
        Ok(slot)
    }

    fn template(
        &mut self,
        name: &[u8],
        argument: Option<&'a Pipeline>,
        dot: Value<'a>,
    ) -> Result<()> {
        self.heap.budget.charge(name.len())?;
        let Some(body) = self.program.definitions.get(name) else {
            return Err(Failure::exec(format!(
                "template {:?} not defined",
                String::from_utf8_lossy(name)
            )));
        };
        let dot = argument.map_or(Ok(Value::Absent), |argument| self.pipeline(argument, dot))?;
        self.call_depth += 1;
        Limit::CallDepth.check(self.call_depth)?;
        let caller_variables = std::mem::replace(&mut self.variables, vec![("$", dot)]);
        self.nodes(body, dot)?;
        self.variables = caller_variables;
        self.call_depth -= 1;
        Ok(())
    }
}

fn iterations<'a>(subject: Value<'a>, pipeline: &Pipeline) -> Result<Iterations<'a>> {
    Ok(match subject {
        Value::Absent => Box::new(std::iter::empty()),
        Value::List(list) => Box::new((0..).map(Value::int).zip(list.items().iter().copied())),
        Value::Map(map) => Box::new(
            map.entries()
                .into_iter()
                .map(|(key, value)| (Value::Str(key), value)),
        ),
        Value::Int(..) if pipeline.variables.len() > 1 => {
            return Err(Failure::exec(
                "can't use an integer to iterate over more than one variable",
            ));
        }
        Value::Int(count, go_type) => {
            Box::new((0..count).map(move |index| (Value::Absent, Value::Int(index, go_type))))
        }
        other => {
            return Err(Failure::exec(format!(
                "range can't iterate over a value of type {}",
                other.type_name()
            )));
        }
    })
}
