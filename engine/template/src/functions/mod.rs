//! The functions that a template can call: Go's own, Sprig 3.3's and Sveltos's.
//!
//! Each module holds a table. A function's body runs only after its arguments have passed its signature.

mod builtin;
mod call;
mod case;
mod dates;
mod dicts;
mod documents;
mod encoding;
mod flow;
mod lists;
mod math;
mod paths;
mod random;
mod regexes;
mod resources;
mod signature;
mod strings;
mod urls;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use call::Call;
pub(crate) use signature::{Param, Signature};

use crate::error::{Failure, Result};
use crate::value::Value;
use crate::value::heap::Heap;
use Param::{Any, Int, Str};

/// The template set-up of Sveltos that applies, which decides the functions and the root.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Functions {
    /// Resources and Helm values have every function.
    Content,
    /// The name of a referenced resource lacks `getResource` and the related functions, and prints
    /// as Go's `html/template` does.
    ReferenceName,
    /// In an EventTrigger, `getResource` and the related functions take an object rather than an
    /// identifier.
    Event,
}

type Body = for<'a> fn(&Call<'a, '_>) -> Result<Value<'a>>;

#[derive(Debug)]
pub(crate) struct Function {
    /// Sprig's `must` forms share a body with the plain form where both fail alike.
    pub names: &'static [&'static str],
    pub signature: Signature,
    /// `and` and `or` evaluate no more arguments after one with this truth value.
    pub short_circuits_on: Option<bool>,
    body: Body,
}

pub(crate) const fn fixed(
    names: &'static [&'static str],
    params: &'static [Param],
    body: Body,
) -> Function {
    Function {
        names,
        signature: Signature { params, rest: None },
        short_circuits_on: None,
        body,
    }
}

const fn variadic(
    names: &'static [&'static str],
    params: &'static [Param],
    rest: Param,
    body: Body,
) -> Function {
    Function {
        names,
        signature: Signature {
            params,
            rest: Some(rest),
        },
        short_circuits_on: None,
        body,
    }
}

impl Function {
    pub fn call<'a>(
        &self,
        name: &str,
        heap: &'a Heap<'a>,
        args: &[Value<'a>],
    ) -> Result<Value<'a>> {
        (self.body)(&Call { heap, args }).map_err(|failure| failure.in_function(name))
    }
}

fn unsupported<'a>(_: &Call<'a, '_>) -> Result<Value<'a>> {
    Err(Failure::unsupported("this function"))
}

/// Functions that Sveltos has, but that need its host or real cryptography.
const UNSUPPORTED: &[Function] = &[
    fixed(
        &[
            "env",
            "expandenv",
            "getHostByName",
            "bcrypt",
            "genPrivateKey",
        ],
        &[Str],
        unsupported,
    ),
    fixed(
        &["htpasswd", "buildCustomCert", "encryptAES", "decryptAES"],
        &[Str, Str],
        unsupported,
    ),
    fixed(&["genCA"], &[Str, Int], unsupported),
    variadic(
        &[
            "derivePassword",
            "genCAWithKey",
            "genSelfSignedCert",
            "genSelfSignedCertWithKey",
            "genSignedCert",
            "genSignedCertWithKey",
        ],
        &[],
        Any,
        unsupported,
    ),
];

const GENERAL: [&[Function]; 15] = [
    builtin::TABLE,
    case::TABLE,
    dates::TABLE,
    dicts::TABLE,
    documents::TABLE,
    encoding::TABLE,
    flow::TABLE,
    lists::TABLE,
    math::TABLE,
    paths::TABLE,
    random::TABLE,
    regexes::TABLE,
    strings::TABLE,
    urls::TABLE,
    UNSUPPORTED,
];

type Index = BTreeMap<&'static str, &'static Function>;

fn index(tables: &[&'static [Function]]) -> Index {
    let functions = tables.iter().copied().flatten();
    functions
        .flat_map(|function| function.names.iter().map(move |&name| (name, function)))
        .collect()
}

pub(crate) fn find(name: &str, functions: Functions) -> Option<(&'static str, &'static Function)> {
    static EVERYWHERE: LazyLock<Index> = LazyLock::new(|| index(&GENERAL));
    static IN_CONTENT: LazyLock<Index> = LazyLock::new(|| index(&[resources::TABLE]));
    static IN_EVENTS: LazyLock<Index> = LazyLock::new(|| index(&[resources::ON_OBJECTS]));
    let specific = || match functions {
        Functions::Content => IN_CONTENT.get_key_value(name),
        Functions::Event => IN_EVENTS.get_key_value(name),
        Functions::ReferenceName => None,
    };
    EVERYWHERE
        .get_key_value(name)
        .or_else(specific)
        .map(|(&name, &function)| (name, function))
}
