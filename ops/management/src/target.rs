//! Connects a command to the chosen cluster.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kube::api::{Api, ListParams};
use kube::client::retry::RetryPolicy;
use kube::core::NamespaceResourceScope;
use kube::{Client, Resource};
use serde::de::DeserializeOwned;

use crate::invocation::{Fallback, Invocation, KubeconfigSource};
use crate::{Ui, text};

/// Long enough for a distant API server, short enough that a dead one is reported at once.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Above the API server's own limit of 60 s for one request, so that its error comes first.
const READ_TIMEOUT: Duration = Duration::from_secs(70);
/// An API server answers 429 for a moment after it starts or gets a new CRD. These last about ten seconds.
const RETRIES: u32 = 10;
const NAMES_SHOWN: u32 = 20;

pub trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + fmt::Debug
{
}
impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + fmt::Debug> Namespaced
    for K
{
}

impl Invocation {
    /// Connects for a command, and fails promptly if the API server does not answer.
    pub async fn connect(&self, fallback: Fallback) -> Result<Target> {
        let (source, mut config) = self.config(fallback)?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        // The default retries keep a command silent for minutes while the server answers 503.
        let retries = RetryPolicy::new(Duration::from_millis(100), Duration::from_secs(1), RETRIES, true)?;
        let client =
            rudderpost_runtime::client(config, Some(retries)).with_context(|| format!("cannot use {source}"))?;
        let namespace = self.namespace.clone().unwrap_or_else(|| client.default_namespace().into());
        let (flags, ui) = (self.flags(&source), self.ui.clone());
        let target = Target { client, source, namespace, flags, ui, server, context: self.context.clone() };
        let cause = match tokio::time::timeout(PROBE_TIMEOUT, target.client.list_core_api_versions()).await {
            Ok(Ok(_)) => return Ok(target),
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 401 | 403) => {
                bail!("{target} refuses these credentials: {}", status.message)
            }
            Ok(Err(error)) => text::explain(&error.into()),
            Err(_) => format!("no answer within {} s", PROBE_TIMEOUT.as_secs()),
        };
        bail!("cannot reach {target}: {cause}. {}", target.source.advice())
    }

    /// Connects for a command that only reads.
    pub async fn connect_to_read(&self) -> Result<Target> {
        self.connect(Fallback::Home).await
    }

    /// Connects for a command that writes, and names the cluster first.
    pub async fn connect_to_write(&self) -> Result<Target> {
        self.connect(Fallback::Home).await.inspect(Target::announce)
    }

    fn flags(&self, source: &KubeconfigSource) -> Flags {
        let path = |name, path: Option<&std::path::PathBuf>| flag(name, path.map(|path| path.to_string_lossy()));
        let context = flag("context", self.context.as_ref());
        let file =
            if let KubeconfigSource::Flag(path) | KubeconfigSource::Local(path) = source { Some(path) } else { None };
        Flags {
            rudderpost: path("kubeconfig", self.kubeconfig.as_ref())
                + &context
                + &path("state-dir", self.state_dir.as_ref()),
            kubectl: path("kubeconfig", file) + &context,
        }
    }
}

/// The flags that a suggested command needs to reach the same management cluster. Each flag has a space before it.
#[derive(Clone, Default)]
pub struct Flags {
    pub rudderpost: String,
    pub kubectl: String,
}

fn flag(name: &str, value: Option<impl AsRef<str>>) -> String {
    let quoted = value.as_ref().and_then(|value| shlex::try_quote(value.as_ref()).ok());
    quoted.map(|value| format!(" --{name} {value}")).unwrap_or_default()
}

/// A management cluster that answers.
pub struct Target {
    pub client: Client,
    pub source: KubeconfigSource,
    /// The namespace that the user has named, or else that of the context.
    pub namespace: String,
    pub flags: Flags,
    pub ui: Ui,
    context: Option<String>,
    server: String,
}

impl Target {
    /// Every command that writes calls this first.
    pub fn announce(&self) {
        self.ui.note(format_args!("Using {self}"));
    }

    pub fn is_local(&self) -> bool {
        matches!(self.source, KubeconfigSource::Local(_))
    }

    pub fn api<K: Namespaced>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub async fn list<K: Namespaced>(&self, namespace: &str, labels: Option<&str>) -> Result<Vec<K>> {
        let params = ListParams { label_selector: labels.map(str::to_owned), ..Default::default() };
        Ok(self.api(namespace).list(&params).await.map_err(|error| self.explain(error))?.items)
    }

    /// For the error of a list, where "not found" means that the kind is not served.
    pub fn explain(&self, error: kube::Error) -> anyhow::Error {
        match error {
            kube::Error::Api(status) if status.code == 404 => self.lacks_crds(),
            error => anyhow::Error::new(error).context(format!("cannot read from {self}")),
        }
    }

    pub fn lacks_crds(&self) -> anyhow::Error {
        let otherwise = match self.source {
            KubeconfigSource::Variable(_) => "unset KUBECONFIG to use the local management cluster",
            _ => "choose another with --kubeconfig or --context",
        };
        anyhow!(
            "{self} lacks Rudderpost's CRDs. If it is meant to manage clusters, run `rudderpost init`; \
             if not, {otherwise}"
        )
    }

    pub async fn get<K: Namespaced>(&self, namespace: &str, name: &str) -> Result<K> {
        match self.api::<K>(namespace).get_opt(name).await {
            Ok(Some(object)) => Ok(object),
            Ok(None) => Err(self.not_found::<K>(namespace, name).await),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// Says that there is no such object, and which there are.
    pub async fn not_found<K: Namespaced>(&self, namespace: &str, name: &str) -> anyhow::Error {
        let api = self.api::<K>(namespace);
        let names: Vec<_> = match api.list_metadata(&ListParams::default().limit(NAMES_SHOWN)).await {
            Ok(listed) => listed.into_iter().filter_map(|object| object.metadata.name).collect(),
            Err(error) => return self.explain(error),
        };
        let others = if names.is_empty() { String::new() } else { format!("; it has {}", names.join(", ")) };
        anyhow!("there is no {} {name} in namespace {namespace} of {self}{others}", K::kind(&()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.source, &self.context) {
            (KubeconfigSource::Local(_), _) => write!(f, "{} ({})", self.source, self.server),
            (source, None) => write!(f, "the management cluster at {} ({source})", self.server),
            (source, Some(context)) => {
                write!(f, "the management cluster at {} (context {context} of {source})", self.server)
            }
        }
    }
}
