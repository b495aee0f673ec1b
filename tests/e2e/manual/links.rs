//! Links lead to a file, and to a heading in it.

use std::path::Path;

use regex::Regex;

use super::{Page, ROOT, pages};

/// Returns the anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |it: &char| it.is_alphanumeric() || ['-', '_', ' '].contains(it);
    heading
        .trim_start_matches('#')
        .trim()
        .chars()
        .filter(is_kept)
        .collect::<String>()
        .to_lowercase()
        .replace(' ', "-")
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() {
        page.path.clone()
    } else {
        page.path.parent().unwrap().join(file)
    };
    let has_heading = || {
        Page::at(&path)
            .prose()
            .any(|line| line.starts_with('#') && anchor(line) == heading)
    };
    Path::new(ROOT).join(&path).exists() && (heading.is_empty() || has_heading())
}

#[test]
fn every_link_within_the_repository_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):]+)\)").unwrap();
    let mut count = 0;
    for page in pages() {
        for found in page.prose().flat_map(|line| link.captures_iter(line)) {
            assert!(
                leads_somewhere(&page, &found[1]),
                "{:?} links to {}",
                page.path,
                &found[1]
            );
            count += 1;
        }
    }
    assert_ne!(count, 0);
}
