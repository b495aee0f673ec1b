//! Names in which `*` stands for any text, and what can be said of a template without rendering it.

/// Whether `text` is one of the names that `pattern` stands for.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut remaining) = text
        .strip_prefix(start)
        .and_then(|text| text.strip_suffix(end))
    else {
        return false;
    };
    for part in middle.split('*') {
        match remaining.split_once(part) {
            Some((_, after)) => remaining = after,
            None => return false,
        }
    }
    true
}

/// A pattern for every text that the template may render as. One `*` spans its first to its last action.
pub(crate) fn glob_of_template(template: &str) -> String {
    match template.split_once("{{").zip(template.rsplit_once("}}")) {
        Some(((start, _), (_, end))) => format!("{}*{}", start.trim_end(), end.trim_start()),
        None => template.to_owned(),
    }
}

/// Whether a template reads its cluster's labels.
pub fn reads_cluster_labels(template: &str) -> bool {
    template.contains(".Cluster.metadata.labels")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("web", "web", true)]
    #[case("web", "web-1", false)]
    #[case("web*", "web", true)]
    #[case("*-db-*", "a-db-1", true)]
    #[case("ab*ba", "aba", false)]
    #[case("a*b*c*d", "acbd", false)]
    #[case("cm-{{ .Cluster.metadata.name }}-v1", "cm-edge-v1", true)]
    fn a_star_or_a_template_stands_for_any_text(
        #[case] name: &str,
        #[case] text: &str,
        #[case] glob_matches: bool,
    ) {
        assert_eq!(
            super::glob_matches(&super::glob_of_template(name), text),
            glob_matches
        );
    }
}
