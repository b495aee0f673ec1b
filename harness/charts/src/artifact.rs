//! The files that Sveltos finds under a path of a source.
//!
//! Sveltos decodes every file in and below the folder, whatever its name (addon-controller v1.14, `readFiles` in
//! `controllers/handlers_utils.go`). It sees only what Flux has packed, which is neither links nor ignored files
//! (source-controller, `SourceIgnoreFilter`).

use std::path::{Path, PathBuf};

use fleet_twin_files::Files;
use fleet_twin_model::job::{JobError, SourceText};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

const IGNORE_FILE: &str = ".sourceignore";
/// Flux leaves these out of every source. In a worktree or a submodule, `.git` is a file.
const VERSION_CONTROL: &str = ".git .gitignore .gitmodules .gitattributes";
/// Flux leaves these out of a source that has no patterns of its own.
const DEFAULT_PATTERNS: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml \
    .goreleaser.yml .sops.yaml .flux.yaml";

/// Reads the files at or below `path`, which is inside the source at `root`. `spec_ignore` is the source's
/// `spec.ignore`.
pub(crate) fn read(
    files: &dyn Files,
    root: &Path,
    path: &Path,
    spec_ignore: &str,
) -> Result<Vec<SourceText>, JobError> {
    let mut found = Vec::new();
    if files.list(path).is_some() {
        find_files(files, path, &mut found)?;
        let rules = IgnoreRules::of(files, root, path, &found, spec_ignore);
        found.retain(|file| !rules.ignores(file.strip_prefix(root).unwrap_or(file)));
    } else {
        found.push(path.to_owned());
    }
    let mut texts = Vec::new();
    for file in found {
        let source = files.source(&file).map_err(JobError::failed)?;
        texts.push(SourceText::file(source.name(), source.text()));
    }
    Ok(texts)
}

fn find_files(files: &dyn Files, path: &Path, found: &mut Vec<PathBuf>) -> Result<(), JobError> {
    let Some(entries) = files.all_entries(path) else {
        found.push(path.to_owned());
        return Ok(());
    };
    let folder = files.identity(path);
    for entry in entries.map_err(JobError::failed)? {
        let name = entry.file_name().unwrap_or_default();
        let is_link = files.identity(&entry) != folder.join(name);
        if !is_link && name != ".git" {
            find_files(files, &entry, found)?;
        }
    }
    Ok(())
}

/// Patterns, each with the folder that it applies to, relative to the source. Unlike in Git, the last pattern that
/// matches a file or a folder around it decides, so each pattern has a matcher of its own.
struct IgnoreRules(Vec<(PathBuf, Gitignore)>);

impl IgnoreRules {
    fn of(
        files: &dyn Files,
        root: &Path,
        path: &Path,
        found: &[PathBuf],
        spec_ignore: &str,
    ) -> Self {
        // An ignore file counts if it is in a folder around the path, or among the files below it.
        let mut folders: Vec<&Path> = path
            .ancestors()
            .filter(|folder| folder.starts_with(root))
            .collect();
        folders.extend(
            found
                .iter()
                .filter(|file| file.ends_with(IGNORE_FILE))
                .filter_map(|file| file.parent()),
        );
        folders.sort();
        folders.dedup();
        let top = Path::new("");
        let mut source_patterns = Vec::new();
        for folder in folders {
            if let Ok(text) = files.read(&folder.join(IGNORE_FILE)) {
                source_patterns.extend(patterns(
                    folder.strip_prefix(root).unwrap_or(folder),
                    text.lines(),
                ));
            }
        }
        source_patterns.extend(patterns(top, spec_ignore.lines()));
        if source_patterns.is_empty() {
            source_patterns = patterns(top, DEFAULT_PATTERNS.split_whitespace());
        }
        let mut rules = patterns(top, VERSION_CONTROL.split_whitespace());
        rules.extend(source_patterns);
        Self(rules)
    }

    fn ignores(&self, file: &Path) -> bool {
        for (folder, pattern) in self.0.iter().rev() {
            let Ok(inside) = file.strip_prefix(folder) else {
                continue;
            };
            let matched = pattern.matched_path_or_any_parents(inside, false);
            if !matched.is_none() {
                return matched.is_ignore();
            }
        }
        false
    }
}

/// Comments, blank lines and malformed patterns match nothing, and are left out.
fn patterns<'a>(folder: &Path, lines: impl Iterator<Item = &'a str>) -> Vec<(PathBuf, Gitignore)> {
    let compile = |line| {
        GitignoreBuilder::new(".")
            .add_line(None, line)
            .ok()?
            .build()
            .ok()
    };
    lines
        .filter_map(compile)
        .filter(|matcher| !matcher.is_empty())
        .map(|matcher| (folder.to_owned(), matcher))
        .collect()
}

#[cfg(test)]
mod tests {
    use fleet_twin_files::Disk;
    use rstest::rstest;

    use super::*;

    const FILES: [&str; 6] = [
        "a.yaml",
        "README.md",
        "logo.png",
        ".gitignore",
        ".hidden/b",
        ".git/config",
    ];

    #[rstest]
    #[case::defaults("", "", &[".hidden/b", "README.md", "a.yaml"])]
    #[case::own_patterns_replace_the_defaults("*.md", "", &[".hidden/b", "a.yaml", "logo.png"])]
    #[case::only_one_folder("*.md\n/*\n!/apps\n/apps/.*", "", &["README.md", "a.yaml", "logo.png"])]
    #[case::the_spec_wins("*.md\n*.png", "!README.md\nb", &["README.md", "a.yaml"])]
    fn every_file_that_flux_packs_is_read(
        #[case] ignore_file: &str,
        #[case] spec_ignore: &str,
        #[case] expected: &[&str],
    ) {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("apps");
        for name in FILES {
            std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.join(name), name).unwrap();
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(&folder, folder.join("loop")).unwrap();
        std::fs::write(root.path().join(IGNORE_FILE), ignore_file).unwrap();
        let texts = read(&Disk, root.path(), &folder, spec_ignore).unwrap();
        assert_eq!(
            texts
                .iter()
                .map(|text| text.source.text())
                .collect::<Vec<_>>(),
            expected
        );
    }
}
