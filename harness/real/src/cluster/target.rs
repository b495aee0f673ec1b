//! A cluster as the user names it: `KUBECONFIG[#CONTEXT]`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::items;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::Cluster;
use super::kubeconfig::{self, unreadable};

/// A kubeconfig file, and one of its contexts. Neither `$KUBECONFIG` nor `current-context` is ever consulted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub kubeconfig: PathBuf,
    /// The context may be left out when the file has only one.
    pub context: Option<String>,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (file, context) = text
            .split_once('#')
            .map_or((text, None), |(file, context)| (file, Some(context)));
        if file.is_empty() || context == Some("") {
            return Err("expected a kubeconfig file, or FILE#CONTEXT".into());
        }
        Ok(Self {
            kubeconfig: file.into(),
            context: context.map(str::to_owned),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kubeconfig.display())?;
        if let Some(context) = &self.context {
            write!(f, "#{context}")?;
        }
        Ok(())
    }
}

impl Target {
    /// Reads the file and makes a client. Nothing is sent yet: [`Cluster::version`] tells whether it answers.
    pub async fn connect(&self) -> Result<Cluster, Diagnostic> {
        let file = self.kubeconfig.display().to_string();
        let kubeconfig = kubeconfig::read(&self.kubeconfig)?;
        let context = self.choose_context(&file, &kubeconfig)?;
        connect(&file, kubeconfig, context).await
    }

    /// Refuses a pipe, such as a shell's `<(...)`, where the kubeconfig is read more than once.
    pub(crate) fn require_file(&self) -> Result<(), Diagnostic> {
        if self
            .kubeconfig
            .metadata()
            .is_ok_and(|found| !found.is_file())
        {
            let problem = Diagnostic::in_file(
                &self.kubeconfig.to_string_lossy(),
                "this is no regular file",
            );
            return Err(problem.help("save the kubeconfig in one: it is read more than once"));
        }
        Ok(())
    }

    /// A kubeconfig of this context alone, which needs no file of this machine. It holds the credentials.
    pub(crate) fn portable_kubeconfig(&self) -> Result<String, Diagnostic> {
        let file = self.kubeconfig.display().to_string();
        self.require_file()?;
        let kubeconfig = kubeconfig::read(&self.kubeconfig)?;
        let context_name = json!(self.choose_context(&file, &kubeconfig)?);
        let kubeconfig = json!(kubeconfig);
        let entry = |list: &str, name: &Value| {
            items(&kubeconfig[list])
                .find(|entry| entry["name"] == *name)
                .cloned()
                .unwrap_or_default()
        };
        let context = entry("contexts", &context_name);
        let mut cluster = entry("clusters", &context["context"]["cluster"]);
        let mut user = entry("users", &context["context"]["user"]);
        if ["exec", "auth-provider", "tokenFile"]
            .iter()
            .any(|field| !user["user"][field].is_null())
        {
            let problem = Diagnostic::in_file(
                &file,
                "its credentials come from a program or a token file, so Sveltos cannot use them",
            );
            return Err(problem.help("register the cluster with sveltosctl first"));
        }
        embed_file(&mut cluster["cluster"], "certificate-authority")?;
        embed_file(&mut user["user"], "client-certificate")?;
        embed_file(&mut user["user"], "client-key")?;
        let portable = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context_name,
            "contexts": [context],
            "clusters": [cluster],
            "users": [user],
        });
        Ok(portable.to_string())
    }

    fn choose_context(&self, file: &str, kubeconfig: &Kubeconfig) -> Result<String, Diagnostic> {
        let names: Vec<&str> = kubeconfig
            .contexts
            .iter()
            .map(|context| context.name.as_str())
            .collect();
        match (self.context.as_deref(), &names[..]) {
            (_, []) => {
                Err(Diagnostic::in_file(file, "the file has no context")
                    .help("name a kubeconfig file"))
            }
            (None, [only]) => Ok((*only).to_owned()),
            (None, _) => Err(Diagnostic::in_file(
                file,
                "the file has several contexts, and none is named",
            )
            .help(format!(
                "write {file}#CONTEXT, with one of: {}",
                names.join(", ")
            ))),
            (Some(given), _) if names.contains(&given) => Ok(given.to_owned()),
            (Some(given), _) => Err(Diagnostic::in_file(
                file,
                format!("there is no context `{given}`"),
            )
            .suggest(given, names)),
        }
    }
}

/// Replaces a field that names a file by the `-data` field that holds the file's content.
fn embed_file(entry: &mut Value, field: &str) -> Result<(), Diagnostic> {
    let removed = entry.as_object_mut().and_then(|entry| entry.remove(field));
    let Some(Value::String(path)) = removed else {
        return Ok(());
    };
    let content = std::fs::read(&path)
        .map_err(|error| Diagnostic::in_file(&path, format!("cannot read it: {error}")))?;
    entry[format!("{field}-data")] = BASE64_STANDARD.encode(content).into();
    Ok(())
}

impl Cluster {
    /// Makes a client from a kubeconfig that a management cluster holds; `source` says where.
    ///
    /// Whoever wrote that text is not the user, so it may not run a program or read a file of this machine.
    pub(crate) async fn from_stored_kubeconfig(
        source: &str,
        text: &str,
    ) -> Result<Self, Diagnostic> {
        let kubeconfig = kubeconfig::parse(source, text)?;
        let mut users = kubeconfig
            .auth_infos
            .iter()
            .filter_map(|named| named.auth_info.as_ref());
        let mut clusters = kubeconfig
            .clusters
            .iter()
            .filter_map(|named| named.cluster.as_ref());
        let uses_this_machine = users.any(|user| {
            let files = [&user.token_file, &user.client_certificate, &user.client_key];
            user.exec.is_some()
                || user.auth_provider.is_some()
                || files.iter().any(|file| file.is_some())
        }) || clusters
            .any(|cluster| cluster.certificate_authority.is_some());
        if uses_this_machine {
            return Err(Diagnostic::in_file(
                source,
                "the kubeconfig runs a program or reads a local file",
            ));
        }
        let first = kubeconfig
            .contexts
            .first()
            .map(|context| context.name.clone());
        let context = kubeconfig
            .current_context
            .clone()
            .filter(|name| !name.is_empty())
            .or(first);
        let context =
            context.ok_or_else(|| Diagnostic::in_file(source, "the kubeconfig has no context"))?;
        connect(source, kubeconfig, context).await
    }
}

async fn connect(
    source: &str,
    kubeconfig: Kubeconfig,
    context: String,
) -> Result<Cluster, Diagnostic> {
    kubeconfig::check_user(source, &kubeconfig, &context)?;
    let options = KubeConfigOptions {
        context: Some(context.clone()),
        ..KubeConfigOptions::default()
    };
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await;
    Cluster::new(config.map_err(|error| unreadable(source, error))?, context)
        .await
        .map_err(|error| {
            Diagnostic::in_file(source, error.to_string())
                .help("check that kubectl works with this kubeconfig")
        })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const TWO: &str = "current-context: b\n\
        contexts: [{name: a, context: {cluster: a, user: u}}, {name: b, context: {cluster: a, user: u}}]\n";

    async fn refusal(text: &str, context: Option<&str>) -> Diagnostic {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let target = Target {
            kubeconfig: file.path().into(),
            context: context.map(str::to_owned),
        };
        target.connect().await.err().unwrap()
    }

    #[rstest]
    #[case(TWO, None, "the file has several contexts, and none is named")]
    #[case(TWO, Some("c"), "there is no context `c`")]
    #[case("", None, "the file has no context")]
    #[case(
        "users: [{name: u, user: {token: hunter2}\n",
        None,
        "this is not a valid kubeconfig"
    )]
    #[tokio::test]
    async fn no_context_is_guessed(
        #[case] text: &str,
        #[case] context: Option<&str>,
        #[case] cause: &str,
    ) {
        assert_eq!(refusal(text, context).await.cause, cause);
    }

    #[rstest]
    #[case("users: [{name: u, user: {exec: {command: login}}}]")]
    #[case("users: [{name: u, user: {tokenFile: token.txt}}]")]
    #[tokio::test]
    async fn a_stored_kubeconfig_stays_off_this_machine(#[case] text: &str) {
        let problem = Cluster::from_stored_kubeconfig("Secret a/b", text)
            .await
            .err()
            .unwrap();
        assert_eq!(
            problem.cause,
            "the kubeconfig runs a program or reads a local file"
        );
    }

    #[test]
    fn a_context_may_hold_any_character() {
        let target: Target = "k.yaml#arn:aws:eks:cluster/a#b".parse().unwrap();
        assert_eq!(target.context.as_deref(), Some("arn:aws:eks:cluster/a#b"));
        assert!("#context".parse::<Target>().is_err());
    }
}
