//! The one place that chooses the management cluster.
//!
//! The order: `--kubeconfig` or `--context`, `KUBECONFIG`, the local cluster if its state folder exists,
//! `~/.kube/config`. What takes the place of that last step depends on the command: see [`Fallback`].

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kube::Config;
use rudderpost_kubeconfig::Kubeconfig;

use crate::{ArtifactChoice, Ui};

/// The options that all operations share.
#[derive(Clone, Default)]
pub struct Invocation {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Where the local management cluster keeps its state.
    pub state_dir: Option<PathBuf>,
    /// `None` is the namespace of the kubeconfig's context.
    pub namespace: Option<String>,
    pub artifacts: ArtifactChoice,
    pub ui: Ui,
}

/// What to use when no flag, variable or state folder chooses a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// `~/.kube/config`.
    Home,
    /// The local cluster, which the command then starts. Whatever `~/.kube/config` points at never gets SSH keys.
    Local,
    /// `~/.kube/config`, or without one the pod's service account.
    HomeOrPod,
}

/// Where the credentials of the chosen cluster come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KubeconfigSource {
    Flag(PathBuf),
    Variable(Vec<PathBuf>),
    Local(PathBuf),
    Home(PathBuf),
    Pod,
}

/// What the choice depends on, besides the flags.
struct Surroundings {
    variable: Vec<PathBuf>,
    /// The local cluster's kubeconfig, and whether its state folder exists.
    local: Option<(PathBuf, bool)>,
    /// `~/.kube/config`, if it exists.
    home: Option<PathBuf>,
    in_pod: bool,
}

impl Invocation {
    pub fn with_artifacts(self, artifacts: Option<String>) -> Self {
        Self { artifacts: ArtifactChoice(artifacts), ..self }
    }

    pub fn assuming_yes(mut self, yes: bool) -> Self {
        self.ui.assumes_yes = yes;
        self
    }

    /// The local management cluster's state folder, as an absolute path. It need not exist.
    pub fn state_path(&self) -> Result<PathBuf> {
        let xdg = || std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let path = match &self.state_dir {
            Some(path) => path.clone(),
            None => xdg()
                .or_else(|| std::env::home_dir().map(|home| home.join(".local/state")))
                .context("there is no home folder to keep state in; pass --state-dir")?
                .join("rudderpost"),
        };
        std::path::absolute(&path).with_context(|| format!("--state-dir {path:?} is not a usable path"))
    }

    /// The administrator's kubeconfig for the local management cluster.
    pub fn local_kubeconfig(&self) -> Result<PathBuf> {
        Ok(self.state_path()?.join("kubeconfig"))
    }

    /// Whether `up` and `host add` would have to create the local cluster.
    pub fn is_new_local(&self) -> Result<bool> {
        let is_unused = |folder: PathBuf| {
            folder.read_dir().map_or_else(|_| !folder.exists(), |mut entries| entries.next().is_none())
        };
        Ok(matches!(self.source(Fallback::Local)?, KubeconfigSource::Local(_)) && is_unused(self.state_path()?))
    }

    pub fn source(&self, fallback: Fallback) -> Result<KubeconfigSource> {
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let exists = self.state_path().is_ok_and(|folder| folder.exists());
        self.choose(
            fallback,
            Surroundings {
                variable: std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect(),
                local: self.local_kubeconfig().ok().map(|path| (path, exists)),
                home: std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists()),
                in_pod: std::env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
            },
        )
    }

    fn choose(&self, fallback: Fallback, around: Surroundings) -> Result<KubeconfigSource> {
        // The local cluster is still the local one when a flag or KUBECONFIG names its file.
        let as_local = |path: &Path| {
            let (local, _) = around.local.as_ref()?;
            (self.context.is_none() && std::path::absolute(path).ok()? == *local)
                .then(|| KubeconfigSource::Local(local.clone()))
        };
        if let Some(path) = &self.kubeconfig {
            return Ok(as_local(path).unwrap_or_else(|| KubeconfigSource::Flag(path.clone())));
        }
        match around.variable.as_slice() {
            [] => {}
            [path] => return Ok(as_local(path).unwrap_or_else(|| KubeconfigSource::Variable(vec![path.clone()]))),
            paths => return Ok(KubeconfigSource::Variable(paths.to_vec())),
        }
        if let Some(context) = &self.context {
            return around.home.map(KubeconfigSource::Home).with_context(|| {
                format!("--context {context} needs a kubeconfig, and ~/.kube/config does not exist; pass --kubeconfig")
            });
        }
        match (around.local, around.home, fallback) {
            (Some((path, true)), ..) | (Some((path, _)), _, Fallback::Local) => Ok(KubeconfigSource::Local(path)),
            (None, _, Fallback::Local) => bail!("there is no home folder to keep state in; pass --state-dir"),
            (_, Some(path), _) => Ok(KubeconfigSource::Home(path)),
            (_, None, Fallback::HomeOrPod) if around.in_pod => Ok(KubeconfigSource::Pod),
            _ => bail!(
                "there is no management cluster. Start the local one with `rudderpost local start`, \
                 or name one with --kubeconfig or KUBECONFIG"
            ),
        }
    }

    /// The chosen cluster and its client configuration. Nothing is contacted.
    pub fn config(&self, fallback: Fallback) -> Result<(KubeconfigSource, Config)> {
        let source = self.source(fallback)?;
        let kubeconfig = match &source {
            KubeconfigSource::Pod => {
                return Ok((source, Config::incluster().context("cannot read the pod's service account")?));
            }
            KubeconfigSource::Local(path) if !path.exists() => bail!("{source} is not running. {}", source.advice()),
            KubeconfigSource::Flag(path) | KubeconfigSource::Local(path) | KubeconfigSource::Home(path) => {
                read([path])?
            }
            KubeconfigSource::Variable(paths) if !paths.iter().any(|path| path.exists()) => {
                bail!("{source} names no file that exists; correct or unset it")
            }
            // Like kubectl, this passes over those that do not exist.
            KubeconfigSource::Variable(paths) => read(paths.iter().filter(|path| path.exists()))?,
        };
        let known = kubeconfig.contexts();
        let context = match self.context.as_deref().filter(|name| !name.is_empty()).or(kubeconfig.current_context()) {
            Some(name) if known.contains(&name) => name,
            _ if known.is_empty() => bail!("{source} has no contexts"),
            None => {
                bail!("{source} has no current context; pass --context with one of: {}", known.join(", "))
            }
            Some(name) => bail!("{source} has no context {name:?}; it has: {}", known.join(", ")),
        };
        let mut config = kubeconfig.select(context)?;
        rudderpost_kubeconfig::use_proxy_of_environment(&mut config)?;
        Ok((source, config))
    }
}

fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::default();
    for path in paths {
        let name = format!("kubeconfig {}", path.display());
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
        kubeconfig.add(&name, &bytes, std::path::absolute(path)?.parent())?;
    }
    Ok(kubeconfig)
}

impl KubeconfigSource {
    pub(crate) fn advice(&self) -> &'static str {
        match self {
            Self::Local(_) => "Start it with `rudderpost local start`",
            Self::Variable(_) => "Check that it is running, or unset KUBECONFIG to use the local management cluster",
            _ => "Check that it is running, or choose another with --kubeconfig or --context",
        }
    }
}

impl fmt::Display for KubeconfigSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(path) | Self::Home(path) => write!(f, "kubeconfig {}", path.display()),
            Self::Variable(paths) => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                write!(f, "KUBECONFIG={}", paths.join(":"))
            }
            Self::Local(path) => {
                write!(f, "the local management cluster in {}", path.parent().unwrap_or(path).display())
            }
            Self::Pod => f.write_str("this pod's service account"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn everything() -> Surroundings {
        Surroundings {
            variable: vec!["/env".into()],
            local: Some(("/state/kubeconfig".into(), true)),
            home: Some("/home".into()),
            in_pod: true,
        }
    }

    fn no_state() -> Surroundings {
        Surroundings { variable: vec![], local: Some(("/state/kubeconfig".into(), false)), ..everything() }
    }

    fn local() -> KubeconfigSource {
        KubeconfigSource::Local("/state/kubeconfig".into())
    }

    #[test]
    fn flag_then_variable_then_local_then_home() {
        let flag = Invocation { kubeconfig: Some("/flag".into()), ..Default::default() };
        let choose = |around| Invocation::default().choose(Fallback::Home, around).unwrap();
        assert_eq!(flag.choose(Fallback::Home, everything()).unwrap(), KubeconfigSource::Flag("/flag".into()));
        assert_eq!(choose(everything()), KubeconfigSource::Variable(vec!["/env".into()]));
        assert_eq!(choose(Surroundings { variable: vec![], ..everything() }), local());
        assert_eq!(choose(no_state()), KubeconfigSource::Home("/home".into()));
    }

    #[test]
    fn a_context_alone_means_the_users_kubeconfig_even_beside_a_local_cluster() {
        let flags = Invocation { context: Some("prod".into()), ..Default::default() };
        let around = Surroundings { variable: vec![], ..everything() };
        assert_eq!(flags.choose(Fallback::Local, around).unwrap(), KubeconfigSource::Home("/home".into()));
    }

    #[test]
    fn commands_that_start_the_local_cluster_never_take_the_home_kubeconfig() {
        assert_eq!(Invocation::default().choose(Fallback::Local, no_state()).unwrap(), local());
    }

    #[test]
    fn only_the_manager_takes_the_pods_service_account() {
        let bare = || Surroundings { home: None, ..no_state() };
        assert_eq!(Invocation::default().choose(Fallback::HomeOrPod, bare()).unwrap(), KubeconfigSource::Pod);
        let error = Invocation::default().choose(Fallback::Home, bare()).unwrap_err();
        assert!(error.to_string().contains("rudderpost local start"));
    }

    #[test]
    fn the_local_kubeconfig_in_the_variable_is_still_the_local_cluster() {
        let around = Surroundings { variable: vec!["/state/kubeconfig".into()], ..everything() };
        assert_eq!(Invocation::default().choose(Fallback::Local, around).unwrap(), local());
    }
}
