//! A cache of compiled Go regular expressions.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use fleet_twin_go::regexp::{Error, Translation, translate};
use regex::{Regex, RegexBuilder};

use crate::error::{Failure, Result};
use crate::limits::Limit;

pub(crate) const MAX_CACHED: usize = 64;

#[derive(Debug)]
pub(crate) struct Pattern {
    pub regex: Regex,
    pub translation: Translation,
}

/// Compiled patterns, kept between the renders of a template. They change its speed, never its result.
#[derive(Debug, Default)]
pub(crate) struct PatternCache(Mutex<BTreeMap<String, Arc<Pattern>>>);

impl PatternCache {
    pub fn get(&self, text: &str) -> Result<Arc<Pattern>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pattern) = lock().get(text) {
            return Ok(Arc::clone(pattern));
        }
        let pattern = Arc::new(compile(text)?);
        let mut cache = lock();
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        cache.insert(text.to_owned(), Arc::clone(&pattern));
        Ok(pattern)
    }
}

fn compile(pattern: &str) -> Result<Pattern> {
    let translation = translate(pattern).map_err(|error| match error {
        Error::Invalid => Failure::exec("error parsing regexp"),
        Error::Unsupported => Failure::unsupported("this regular expression"),
        Error::TooLarge => Limit::PatternSize.exceeded(),
    })?;
    let regex = RegexBuilder::new(&translation.source)
        .dfa_size_limit(1 << 18)
        .build();
    Ok(Pattern {
        regex: regex.map_err(|_| Limit::PatternSize.exceeded())?,
        translation,
    })
}
