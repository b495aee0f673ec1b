//! Evaluates pipelines: fields, variables, constants and calls.

use super::{Evaluator, method};
use crate::Functions;
use crate::error::{Failure, Result};
use crate::functions::{Function, Param, Signature};
use crate::syntax::{Binding, Literal, Operand, Pipeline, Term};
use crate::value::{MapType, Value};

/// A command's arguments: the operands written after it, then the previous command's result.
#[derive(Clone, Copy, Default)]
struct Inputs<'a> {
    written: &'a [Operand],
    piped: Option<Value<'a>>,
}

impl Inputs<'_> {
    fn count(&self) -> usize {
        self.written.len() + usize::from(self.piped.is_some())
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn pipeline(&mut self, pipeline: &'a Pipeline, dot: Value<'a>) -> Result<Value<'a>> {
        self.descend()?;
        let mut piped = None;
        for command in &pipeline.commands {
            let inputs = Inputs {
                written: &command.arguments,
                piped,
            };
            let value = self
                .operand(&command.head, inputs, dot)
                .map_err(|failure| failure.at(command.head.offset))?;
            piped = Some(if value.is_nil() { Value::Absent } else { value });
        }
        let value = piped.unwrap_or(Value::Absent);
        for name in &pipeline.variables {
            match pipeline.binding {
                Binding::Declare => self.variables.push((name, value)),
                Binding::Assign => {
                    let slot = self
                        .slot(name)
                        .map_err(|failure| failure.at(pipeline.offset))?;
                    self.variables[slot].1 = value;
                }
            }
        }
        self.depth -= 1;
        Ok(value)
    }

    /// The inputs go to the operand's last field, or to its term when it has none.
    fn operand(
        &mut self,
        operand: &'a Operand,
        inputs: Inputs<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        self.heap.budget.step()?;
        let term_inputs = if operand.fields.is_empty() {
            inputs
        } else {
            Inputs::default()
        };
        let mut value = match &operand.term {
            Term::Function(name, function) => self.call(name, function, term_inputs, dot),
            _ if term_inputs.count() > 0 => {
                Err(Failure::exec("can't give argument to non-function"))
            }
            Term::Dot => Ok(dot),
            Term::Variable(name) => self.slot(name).map(|slot| self.variables[slot].1),
            Term::Group(pipeline) => self.pipeline(pipeline, dot),
            Term::Literal(literal) => constant(literal),
        }?;
        let mut from_interface = false;
        for (index, name) in operand.fields.iter().enumerate() {
            self.heap.budget.step()?;
            let inputs = if index + 1 == operand.fields.len() {
                inputs
            } else {
                Inputs::default()
            };
            let receiver = value;
            value = match method::find(receiver, name)? {
                Some(method) => self.call_method(receiver, name, method, inputs, dot),
                None => field(receiver, name, inputs.count() > 0, from_interface),
            }?;
            from_interface = match receiver {
                Value::Map(map) => map.go_type == MapType::Any,
                Value::Root(_) => self.functions == Functions::Content,
                _ => false,
            };
        }
        Ok(value)
    }

    fn call(
        &mut self,
        name: &str,
        function: &Function,
        inputs: Inputs<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        function.signature.check_count(name, inputs.count())?;
        if let Some(deciding_truth) = function.short_circuits_on {
            return self.short_circuit(deciding_truth, inputs, dot);
        }
        if self.functions == Functions::ReferenceName && matches!(name, "html" | "urlquery") {
            return Err(Failure::unsupported(
                "escaping functions in the name of a referenced resource",
            ));
        }
        let arguments = self.arguments(function.signature, inputs, dot)?;
        function.call(name, self.heap, &arguments)
    }

    /// Evaluates `and` or `or`, which stops at the first argument whose truth is `deciding_truth`.
    fn short_circuit(
        &mut self,
        deciding_truth: bool,
        inputs: Inputs<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        let mut last = Value::Absent;
        for operand in inputs.written {
            last = self.argument(operand, Param::Any, dot)?;
            if last.is_true() == deciding_truth {
                return Ok(last);
            }
        }
        Ok(inputs.piped.unwrap_or(last))
    }

    fn call_method(
        &mut self,
        receiver: Value<'a>,
        name: &str,
        method: &Function,
        inputs: Inputs<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        method.signature.check_count(name, inputs.count())?;
        let mut arguments = self.arguments(method.signature, inputs, dot)?;
        arguments.insert(0, receiver);
        method.call(name, self.heap, &arguments)
    }

    fn arguments(
        &mut self,
        signature: Signature,
        inputs: Inputs<'a>,
        dot: Value<'a>,
    ) -> Result<Vec<Value<'a>>> {
        let mut values = Vec::with_capacity(inputs.count());
        for operand in inputs.written {
            values.push(self.argument(operand, signature.param(values.len()), dot)?);
        }
        if let Some(piped) = inputs.piped {
            values.push(signature.param(values.len()).accept(piped, self.heap)?);
        }
        Ok(values)
    }

    fn argument(
        &mut self,
        operand: &'a Operand,
        param: Param,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        let value = match &operand.term {
            Term::Literal(literal) => self
                .heap
                .budget
                .step()
                .and_then(|()| typed_constant(literal, param)),
            _ => self.operand(operand, Inputs::default(), dot),
        };
        value
            .and_then(|value| param.accept(value, self.heap))
            .map_err(|failure| failure.at(operand.offset))
    }
}

/// Reads the field `name` of `receiver`. `from_interface` says that Go knows the receiver only as
/// `interface {}`, which its message shows.
fn field<'a>(
    receiver: Value<'a>,
    name: &str,
    has_inputs: bool,
    from_interface: bool,
) -> Result<Value<'a>> {
    let missing = || {
        let type_name = if from_interface {
            "interface {}"
        } else {
            receiver.type_name()
        };
        format!("can't evaluate field {name} in type {type_name}")
    };
    let found = match receiver {
        Value::Absent => Err(format!("nil data; no entry for key {name:?}")),
        Value::Null => Err(format!("nil pointer evaluating interface {{}}.{name}")),
        Value::Map(_) if has_inputs => Err(format!("{name} is not a method but has arguments")),
        Value::Map(map) => map
            .get(name)
            .ok_or_else(|| format!("map has no entry for key {name:?}")),
        Value::Root(root) => match root.fields.iter().find(|(known, _)| *known == name) {
            Some(_) if has_inputs => Err(format!(
                "{name} has arguments but cannot be invoked as function"
            )),
            Some(&(_, value)) => Ok(value),
            None => Err(missing()),
        },
        _ => Err(missing()),
    };
    found.map_err(Failure::exec)
}

fn constant(literal: &Literal) -> Result<Value<'_>> {
    match literal {
        Literal::Bool(value) => Ok(Value::Bool(*value)),
        Literal::Int(value) => Ok(Value::int(*value)),
        Literal::Float(value) => Ok(Value::Float(*value)),
        Literal::Str(text) => Ok(Value::Str(text)),
        Literal::Binary(bytes) => Ok(Value::Binary(bytes)),
        Literal::Nil => Err(Failure::exec("nil is not a command")),
        Literal::Uint64 => Err(Failure::exec("constant overflows int")),
        Literal::Complex => Err(Failure::unsupported("complex numbers")),
    }
}

/// A number written in the template takes the parameter's type when it fits.
fn typed_constant(literal: &Literal, param: Param) -> Result<Value<'_>> {
    match (literal, param) {
        (Literal::Nil, _) => Ok(Value::Absent),
        (&Literal::Int(integer), Param::Float) => Ok(Value::Float(integer as f64)),
        (&Literal::Float(float), Param::Int) if (float as i64) as f64 == float => {
            Ok(Value::int(float as i64))
        }
        _ => constant(literal),
    }
}
