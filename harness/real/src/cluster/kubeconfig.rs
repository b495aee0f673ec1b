//! Reading a kubeconfig so that this program and `helm` take it to mean the same cluster.

use std::path::Path;

use fleet_twin_files::{Disk, Files};
use fleet_twin_model::Diagnostic;
use fleet_twin_yaml::Source;
use kube::config::{Kubeconfig, KubeconfigError};

/// Reads the file, and resolves the relative paths in it against its folder.
pub(super) fn read(path: &Path) -> Result<Kubeconfig, Diagnostic> {
    let file = path.to_string_lossy();
    let text = std::path::absolute(path)
        .and_then(|path| Disk.read(&path))
        .map_err(|error| Diagnostic::in_file(&file, format!("cannot read it: {error}")))?;
    let mut kubeconfig = parse(&file, &text)?;
    let folder = path.with_file_name("");
    for named_path in paths_in(&mut kubeconfig) {
        *named_path = folder.join(&named_path).to_string_lossy().into_owned();
    }
    Ok(kubeconfig)
}

/// Every field that names a file.
fn paths_in(kubeconfig: &mut Kubeconfig) -> Vec<&mut String> {
    let mut paths = Vec::new();
    for named in &mut kubeconfig.clusters {
        if let Some(cluster) = &mut named.cluster {
            paths.extend(&mut cluster.certificate_authority);
        }
    }
    for named in &mut kubeconfig.auth_infos {
        let Some(user) = &mut named.auth_info else {
            continue;
        };
        paths.extend(&mut user.client_certificate);
        paths.extend(&mut user.client_key);
        paths.extend(&mut user.token_file);
        // A program's bare name is looked for on PATH.
        if let Some(exec) = &mut user.exec
            && let Some(command) = &mut exec.command
            && command.contains('/')
        {
            paths.push(command);
        }
    }
    paths
}

/// Refuses several documents, which kube merges, and two entries of one name, of which kube takes the first.
/// Go's client does neither.
pub(super) fn parse(source: &str, text: &str) -> Result<Kubeconfig, Diagnostic> {
    let kubeconfig = Kubeconfig::from_yaml(text).map_err(|error| unreadable(source, error))?;
    let documents = fleet_twin_yaml::read(&Source::file(source, text)).unwrap_or_default();
    let mut documents = documents
        .iter()
        .filter(|document| !document.value.is_null());
    let Some(first) = documents.next() else {
        return Ok(kubeconfig);
    };
    if let Some(second) = documents.next() {
        let problem = Diagnostic::at(
            &second.origin,
            "a second document begins here, and kubectl and helm read only the first",
        );
        return Err(problem.help("keep each kubeconfig in a file of its own"));
    }
    for list in ["clusters", "contexts", "users"] {
        let entries = first.value[list].as_array().map_or(&[][..], Vec::as_slice);
        let mut names = std::collections::BTreeSet::new();
        if let Some(index) = entries
            .iter()
            .position(|entry| !names.insert(entry["name"].to_string()))
        {
            let cause = format!("two {list} are named {}", entries[index]["name"]);
            return Err(Diagnostic::at(&first.origin.key(list).index(index), cause)
                .help("rename one of them"));
        }
    }
    Ok(kubeconfig)
}

/// Refuses a context whose user is missing. kube would go on without credentials, and the server's refusal would read
/// as a lack of rights.
pub(super) fn check_user(
    source: &str,
    kubeconfig: &Kubeconfig,
    context: &str,
) -> Result<(), Diagnostic> {
    let named = kubeconfig
        .contexts
        .iter()
        .find(|named| named.name == context);
    let users = kubeconfig.auth_infos.iter().map(|user| user.name.as_str());
    match named.and_then(|named| named.context.as_ref()?.user.as_deref()) {
        Some(user) if !user.is_empty() && users.clone().all(|known| known != user) => {
            let cause =
                format!("context `{context}` names the user `{user}`, which is not among `users`");
            Err(Diagnostic::in_file(source, cause).suggest(user, users))
        }
        _ => Ok(()),
    }
}

pub(super) fn unreadable(source: &str, error: KubeconfigError) -> Diagnostic {
    match error {
        // The parser's message quotes the lines around the fault, which may hold a key.
        KubeconfigError::Parse(cause) => Diagnostic {
            line: cause.location().and_then(|location| location.line().try_into().ok()),
            ..Diagnostic::in_file(source, "this is not a valid kubeconfig").help(
                "check the indentation, the quotes and the field's type on this line and the one before",
            )
        },
        other => Diagnostic::in_file(source, other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const ONE: &str = "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1', certificate-authority: ca.pem}}]\n\
        contexts: [{name: c, context: {cluster: c, user: u}}]\n\
        users:\n- {name: u, user: {client-key: /key.pem, exec: {command: login}}}\n";

    fn read_bytes(bytes: &[u8]) -> (tempfile::TempDir, Result<Kubeconfig, Diagnostic>) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k"), bytes).unwrap();
        let result = read(&folder.path().join("k"));
        (
            folder,
            result.and_then(|read| check_user("k", &read, "c").map(|()| read)),
        )
    }

    fn utf16(text: &str) -> Vec<u8> {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }

    #[rstest]
    #[case(format!("\u{feff}---\n{ONE}---\n").replace('\n', "\r\n").into_bytes())]
    #[case(utf16(ONE))]
    fn only_relative_paths_count_from_the_folder(#[case] bytes: Vec<u8>) {
        let (folder, read) = read_bytes(&bytes);
        let read = serde_json::json!(read.unwrap());
        assert_eq!(
            read["clusters"][0]["cluster"]["certificate-authority"],
            *folder.path().join("ca.pem").to_string_lossy()
        );
        let user = &read["users"][0]["user"];
        assert_eq!(
            [&user["client-key"], &user["exec"]["command"]],
            ["/key.pem", "login"]
        );
    }

    #[rstest]
    #[case([utf16(ONE), vec![b'\n']].concat(), None, "cannot read it: it is not valid UTF-8")]
    #[case(format!("{ONE}---\n{ONE}").into_bytes(), Some(6), "a second document begins here")]
    #[case(format!("{ONE}- {{name: u, user: {{}}}}\n").into_bytes(), Some(5), "two users are named \"u\"")]
    #[case(ONE.replace("user: u", "user: U").into_bytes(), None, "context `c` names the user `U`")]
    fn what_is_ambiguous_or_broken_is_refused(
        #[case] bytes: Vec<u8>,
        #[case] line: Option<u32>,
        #[case] cause: &str,
    ) {
        let problem = read_bytes(&bytes).1.err().unwrap();
        assert!(
            problem.cause.starts_with(cause) && problem.line == line,
            "{problem}"
        );
    }
}
