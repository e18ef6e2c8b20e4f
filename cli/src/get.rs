//! `rudderpost get kubeconfig`.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{Purpose, VALUE_KEY};

use crate::flags::{self, Namespace};
use crate::output;
use crate::target::{Connection, Fallback};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a cluster's administrator kubeconfig
    Kubeconfig(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(value_parser = flags::object_name)]
    name: String,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Command::Kubeconfig(args): Command) -> Result<()> {
    let target = args.connection.connect(Fallback::Home).await?;
    let (namespace, name) = (args.namespace.of(&target), &args.name);
    let secret_name = Purpose::Kubeconfig.secret_name(name);
    let Some(secret) = Api::<Secret>::namespaced(target.client.clone(), namespace).get_opt(&secret_name).await? else {
        target.get::<Cluster>(namespace, name).await?;
        bail!(
            "Cluster {name} has no kubeconfig yet; `rudderpost describe cluster {name} -n {namespace}` shows what it waits for"
        );
    };
    match secret.data.as_ref().and_then(|data| data.get(VALUE_KEY)) {
        Some(kubeconfig) => output::print(&kubeconfig.0),
        None => bail!("Secret {secret_name} has no key {VALUE_KEY:?}, where the kubeconfig belongs"),
    }
}
