//! Runs a parsed template: this file walks its blocks and writes the output.

mod expression;
mod method;

use crate::Functions;
use crate::error::{Fault, Outcome};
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
) -> Outcome<String> {
    let variables = vec![("$", root)];
    let mut machine = Machine {
        program,
        functions,
        heap,
        variables,
        depth: 0,
        calls: 0,
        output: String::new(),
    };
    machine.nodes(&program.main, root)?;
    Ok(machine.output)
}

struct Machine<'a> {
    program: &'a Program,
    functions: Functions,
    heap: &'a Heap<'a>,
    /// The running template's variables, innermost last.
    variables: Vec<(&'a str, Value<'a>)>,
    depth: usize,
    calls: usize,
    output: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Continue,
}

type Iterations<'a> = Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + 'a>;

impl<'a> Machine<'a> {
    fn nodes(&mut self, nodes: &'a [Node], dot: Value<'a>) -> Outcome<Flow> {
        self.descend()?;
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self
                .node(node, dot)
                .map_err(|fault| fault.at(node.offset))?;
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn descend(&mut self) -> Outcome<()> {
        self.depth += 1;
        Limit::RenderDepth.check(self.depth)
    }

    fn node(&mut self, node: &'a Node, dot: Value<'a>) -> Outcome<Flow> {
        self.heap.budget.step()?;
        match &node.kind {
            NodeKind::Text(text) => self.write_text(text)?,
            NodeKind::Action(pipeline) => self.action(pipeline, dot)?,
            NodeKind::Template { name, argument } => self.template(name, argument.as_ref(), dot)?,
            NodeKind::Choice {
                control,
                arms,
                otherwise,
            } => {
                return self.choice(*control, arms, otherwise, dot);
            }
            NodeKind::Range { arm, otherwise } => return self.range(arm, otherwise, dot),
            NodeKind::Break => return Ok(Flow::Break),
            NodeKind::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn write_text(&mut self, text: &str) -> Outcome<()> {
        if self.functions == Functions::ReferenceName && text.contains('<') {
            return Err(Fault::unsupported(
                "HTML markup in the name of a referenced resource",
            ));
        }
        format::append(&mut self.output, text)
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: Value<'a>) -> Outcome<()> {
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

    fn choice(
        &mut self,
        control: Control,
        arms: &'a [Arm],
        otherwise: &'a [Node],
        dot: Value<'a>,
    ) -> Outcome<Flow> {
        let outer_variables = self.variables.len();
        let mut chosen = (otherwise, dot);
        for arm in arms {
            let value = self.pipeline(&arm.pipeline, dot)?;
            if value.is_true() {
                chosen = (
                    &arm.body,
                    if control == Control::With { value } else { dot },
                );
                break;
            }
        }
        let flow = self.nodes(chosen.0, chosen.1);
        self.variables.truncate(outer_variables);
        flow
    }

    fn range(&mut self, arm: &'a Arm, otherwise: &'a [Node], dot: Value<'a>) -> Outcome<Flow> {
        let outer_variables = self.variables.len();
        let subject = self.pipeline(&arm.pipeline, dot)?;
        let loop_variables = self.variables.len();
        let mut ran = false;
        for (key, item) in
            iterations(subject, &arm.pipeline).map_err(|fault| fault.at(arm.pipeline.offset))?
        {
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

    fn bind_iteration(
        &mut self,
        pipeline: &Pipeline,
        key: Value<'a>,
        item: Value<'a>,
    ) -> Outcome<()> {
        for (back, (name, value)) in pipeline.variables.iter().rev().zip([item, key]).enumerate() {
            let slot = match pipeline.binding {
                Binding::Declare => self.variables.len() - 1 - back,
                Binding::Assign => self.slot(name)?,
            };
            self.variables[slot].1 = value;
        }
        Ok(())
    }

    fn slot(&self, name: &str) -> Outcome<usize> {
        let slot = self.variables.iter().rposition(|(known, _)| *known == name);
        let slot = slot.ok_or_else(|| Fault::exec(format!("undefined variable: {name}")))?;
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
    ) -> Outcome<()> {
        self.heap.budget.charge(name.len())?;
        let Some(body) = self.program.definitions.get(name) else {
            return Err(Fault::exec(format!(
                "template {:?} not defined",
                String::from_utf8_lossy(name)
            )));
        };
        let dot = argument.map_or(Ok(Value::Absent), |argument| self.pipeline(argument, dot))?;
        self.calls += 1;
        Limit::CallDepth.check(self.calls)?;
        let callers = std::mem::replace(&mut self.variables, vec![("$", dot)]);
        self.nodes(body, dot)?;
        self.variables = callers;
        self.calls -= 1;
        Ok(())
    }
}

fn iterations<'a>(subject: Value<'a>, pipeline: &Pipeline) -> Outcome<Iterations<'a>> {
    Ok(match subject {
        Value::Absent => Box::new(std::iter::empty()),
        Value::List(list) => Box::new((0..).map(Value::int).zip(list.items().iter().copied())),
        Value::Map(map) => Box::new(
            map.entries()
                .into_iter()
                .map(|(key, value)| (Value::Str(key), value)),
        ),
        Value::Int(..) if pipeline.variables.len() > 1 => {
            return Err(Fault::exec(
                "can't use an integer to iterate over more than one variable",
            ));
        }
        Value::Int(count, of) => {
            Box::new((0..count).map(move |index| (Value::Absent, Value::Int(index, of))))
        }
        other => {
            return Err(Fault::exec(format!(
                "range can't iterate over a value of type {}",
                other.type_name()
            )));
        }
    })
}
