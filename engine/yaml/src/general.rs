//! The reader for any text, through serde-saphyr. It defines the dialect, and words every mistake.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    DuplicateKeyPolicy, Error as Raw, ExternalMessageSource, MessageFormatter, Options, Spanned,
    UserMessageFormatter,
};

use crate::events::line_number;
use crate::limits::{Allowance, MAX_ALIASED_NODES, MAX_BYTES, MAX_DEPTH};
use crate::{Error, overflow};

/// Which unquoted words are booleans.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Booleans {
    /// Also `yes`, `off` and the like, as in YAML 1.1.
    Many,
    TrueAndFalse,
}

/// Each non-empty document with its first line.
pub(crate) fn documents(
    text: &str,
    allowance: Allowance,
    booleans: Booleans,
) -> Result<Vec<(u32, Value)>, Error> {
    let options = || options(allowance, booleans);
    let documents: Vec<Spanned<Value>> =
        match serde_saphyr::from_multiple_with_options(text, options()) {
            Err(error) if matches!(cause_of(&error), Raw::NonFiniteFloat { .. }) => {
                serde_saphyr::from_multiple_with_options(&overflow::quoted(text), options())
            }
            read => read,
        }
        .map_err(|error| explain(&error))?;
    let documents = documents
        .into_iter()
        .filter(|document| !document.value.is_null());
    Ok(documents
        .map(|document| (line_number(document.referenced.line()), document.value))
        .collect())
}

fn options(Allowance { nodes }: Allowance, booleans: Booleans) -> Options {
    serde_saphyr::options! {
        strict_booleans: booleans == Booleans::TrueAndFalse,
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        emit_comments: false,
        // This limit starts afresh in each document. The budget holds for the whole text.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: nodes,
            max_events: 2 * nodes,
            max_documents: nodes,
            max_total_scalar_bytes: MAX_BYTES,
            max_recorded_anchor_events: 2 * MAX_ALIASED_NODES,
            max_merge_keys: MAX_ALIASED_NODES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// What went wrong, however many aliases led there.
fn cause_of(error: &Raw) -> &Raw {
    if let Raw::AliasError { error, .. } = error {
        cause_of(error)
    } else {
        error
    }
}

fn explain(error: &Raw) -> Error {
    let cause = cause_of(error);
    let own_words = || UserMessageFormatter.format_message(cause);
    let explained = match cause {
        Raw::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => Error::limit(format!(
            "nested deeper than the limit of {MAX_DEPTH} levels"
        )),
        Raw::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
            ..
        } => Error::limit(format!(
            "aliases expand to more than the limit of {} MiB",
            MAX_BYTES >> 20
        )),
        Raw::Budget {
            breach: BudgetBreach::Aliases { .. } | BudgetBreach::Anchors { .. },
            ..
        } => Error::limit("more anchors or aliases than the limit of 50000"),
        Raw::Budget { .. } | Raw::AliasReplayLimitExceeded { .. } => Error::limit(format!(
            "aliases expand to more than the limit of {MAX_ALIASED_NODES} values"
        )),
        Raw::ExternalMessage { source, .. } if is_limit_of_parser(source) => {
            Error::limit(own_words())
        }
        _ => Error::mistake(own_words()),
    };
    explained.at(error
        .location()
        .map_or(1, |location| line_number(location.line())))
}

fn is_limit_of_parser(source: &ExternalMessageSource) -> bool {
    use ErrorKind::{
        DirectiveByteLimitExceeded, RecursionLimitExceeded, TooManyReservedDirectiveParams,
    };
    matches!(source, ExternalMessageSource::Parser(error) if matches!(
        error.kind(),
        RecursionLimitExceeded | DirectiveByteLimitExceeded { .. } | TooManyReservedDirectiveParams { .. }
    ))
}
