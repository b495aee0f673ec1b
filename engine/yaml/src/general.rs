//! Reads any text through serde-saphyr. Its options define the dialect, and every error is worded
//! here.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    DuplicateKeyPolicy, Error as SaphyrError, ExternalMessageSource, MessageFormatter, Options,
    Spanned, UserMessageFormatter,
};

use crate::events::line_number;
use crate::limits::{MAX_ALIASED_NODES, MAX_BYTES, MAX_DEPTH, NodeLimit};
use crate::{Error, overflow};

/// The unquoted words that are read as booleans.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Booleans {
    /// `yes`, `off` and the like are booleans too, as in YAML 1.1.
    Yaml11,
    TrueAndFalse,
}

/// Returns each non-empty document with its first line.
pub(crate) fn documents(
    text: &str,
    limit: NodeLimit,
    booleans: Booleans,
) -> Result<Vec<(u32, Value)>, Error> {
    let parse =
        |text: &str| serde_saphyr::from_multiple_with_options(text, options(limit, booleans));
    let parsed = match parse(text) {
        Err(error) if matches!(root_cause(&error), SaphyrError::NonFiniteFloat { .. }) => {
            parse(&overflow::quote_overflowing_numbers(text))
        }
        parsed => parsed,
    };
    let documents: Vec<Spanned<Value>> = parsed.map_err(|error| convert_error(&error))?;
    let documents = documents
        .into_iter()
        .filter(|document| !document.value.is_null());
    Ok(documents
        .map(|document| (line_number(document.referenced.line()), document.value))
        .collect())
}

fn options(NodeLimit { nodes }: NodeLimit, booleans: Booleans) -> Options {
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

/// Returns the underlying error, however many aliases led to it.
fn root_cause(error: &SaphyrError) -> &SaphyrError {
    if let SaphyrError::AliasError { error, .. } = error {
        root_cause(error)
    } else {
        error
    }
}

fn convert_error(error: &SaphyrError) -> Error {
    let cause = root_cause(error);
    let parser_message = || UserMessageFormatter.format_message(cause);
    let converted = match cause {
        SaphyrError::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => Error::limit(format!(
            "nested deeper than the limit of {MAX_DEPTH} levels"
        )),
        SaphyrError::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
            ..
        } => Error::limit(format!(
            "aliases expand to more than the limit of {} MiB",
            MAX_BYTES >> 20
        )),
        SaphyrError::Budget {
            breach: BudgetBreach::Aliases { .. } | BudgetBreach::Anchors { .. },
            ..
        } => Error::limit("more anchors or aliases than the limit of 50000"),
        SaphyrError::Budget { .. } | SaphyrError::AliasReplayLimitExceeded { .. } => Error::limit(
            format!("aliases expand to more than the limit of {MAX_ALIASED_NODES} values"),
        ),
        SaphyrError::ExternalMessage { source, .. } if is_parser_limit(source) => {
            Error::limit(parser_message())
        }
        _ => Error::syntax(parser_message()),
    };
    converted.at(error
        .location()
        .map_or(1, |location| line_number(location.line())))
}

fn is_parser_limit(source: &ExternalMessageSource) -> bool {
    use ErrorKind::{
        DirectiveByteLimitExceeded, RecursionLimitExceeded, TooManyReservedDirectiveParams,
    };
    matches!(source, ExternalMessageSource::Parser(error) if matches!(
        error.kind(),
        RecursionLimitExceeded | DirectiveByteLimitExceeded { .. } | TooManyReservedDirectiveParams { .. }
    ))
}
