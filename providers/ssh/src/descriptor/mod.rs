//! What the provider adds to the commands that work with any provider.

mod failed_runs;
mod image;
mod inspect;
mod restore;
mod template;
mod under_way;

use anyhow::{Context, Result};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::core::{ApiResource, DynamicObject};
use rudderpost_api::{MetaExt, group};
use rudderpost_artifacts::{ImageArchive, Source};
use rudderpost_provider::hosts::{Host, HostPool, LogExcerpt, Marker, PoolForecast, PoolKinds, Replacement, Shortage};
use rudderpost_provider::{Descriptor, Infrastructure, ManagerSettings};
use rudderpost_runtime::Group;
use rudderpost_runtime::rehearsal::Rehearsal;

pub use self::failed_runs::log_excerpt;
pub use self::inspect::describe_host;
use crate::api::{
    CLAIM_FINALIZER, NODE_LINKED, SSHCluster, SSHHost, SSHHostRoll, SSHMachine, SSHRemediation, VISITED_BY,
};
use crate::forecast;
use crate::install::{ArtifactCache, SETTINGS_FIELDS, secret_names};

pub static PROVIDER: Descriptor = Descriptor {
    name: "ssh",
    clusterctl_name: "infrastructure-ssh",
    is_default: true,
    owns: |group, kind| group == group::INFRASTRUCTURE && kind.starts_with("SSH"),
    crds: crate::crds,
    rules: crate::rules,
    controllers,
    infrastructure: Some(Infrastructure {
        template: template::render,
        credentials_finalizer: Some(CLAIM_FINALIZER),
        server_state: inspect::server_state,
        node_condition: Some(NODE_LINKED),
        is_simulated: false,
        hosts: Some(&Hosts),
    }),
};

fn controllers(settings: &ManagerSettings) -> Result<Group> {
    let cache =
        settings.artifact_cache.clone().context("there is no home folder for downloads; pass --artifact-cache")?;
    let source = Source::named(&settings.artifacts).context("bad --artifacts or RUDDERPOST_ARTIFACTS")?;
    Ok(crate::group(ArtifactCache::new(source, cache)))
}

struct Hosts;

#[async_trait]
impl HostPool for Hosts {
    fn kinds(&self) -> PoolKinds {
        PoolKinds {
            host: ApiResource::erase::<SSHHost>(&()),
            server: ApiResource::erase::<SSHMachine>(&()),
            cluster: ApiResource::erase::<SSHCluster>(&()),
            orders: vec![ApiResource::erase::<SSHHostRoll>(&()), ApiResource::erase::<SSHRemediation>(&())],
            order_annotation: VISITED_BY,
        }
    }

    async fn list(&self, client: &Client, namespace: &str) -> kube::Result<Vec<Host>> {
        crate::stored::list(client, namespace).await?.iter().map(describe_host).collect()
    }

    fn expects_host(&self, server: &DynamicObject, hosts: &[Host]) -> bool {
        inspect::expects_host(server, hosts)
    }

    fn shortage(&self, replacement: &Replacement) -> Option<Shortage> {
        inspect::shortage(replacement)
    }

    async fn failed_runs(
        &self,
        client: &Client,
        namespace: &str,
        cluster: &str,
        machine: Option<&str>,
    ) -> Vec<LogExcerpt> {
        failed_runs::of_cluster(client, namespace, cluster, machine).await
    }

    async fn running_steps(&self, client: &Client, namespace: &str, cluster: &str) -> kube::Result<Vec<String>> {
        under_way::steps(client, namespace, cluster).await
    }

    fn join_rehearsal(&self, rehearsal: &mut Rehearsal) {
        forecast::register_controllers(rehearsal);
    }

    async fn forecast(&self, rehearsal: &Rehearsal) -> rudderpost_runtime::Result<Box<dyn PoolForecast>> {
        Ok(Box::new(forecast::Pool::observe(rehearsal).await?))
    }

    fn edited_settings(&self, cluster: &DynamicObject, is_edited: &dyn Fn(&str, &str, &str) -> bool) -> Vec<String> {
        let Ok(cluster) = cluster.clone().try_parse::<SSHCluster>() else { return Vec::new() };
        let name = cluster.name();
        let is_changed = |field: &&str| is_edited("SSHCluster", name, &format!("/spec/{field}"));
        let fields: Vec<&str> = SETTINGS_FIELDS.into_iter().filter(is_changed).collect();
        let edited = (!fields.is_empty()).then(|| format!("SSHCluster {name} changes in {}", fields.join(", ")));
        let secrets = secret_names(&cluster.spec).into_iter().filter(|secret| is_edited("Secret", secret, "/data"));
        let secrets = secrets.map(|secret| format!("Secret {secret} gets new credentials for SSHCluster {name}"));
        edited.into_iter().chain(secrets).collect()
    }

    fn provider_id(&self, host: &str, claim: &str) -> String {
        format!("ssh://{host}/{claim}")
    }

    async fn read_marker(
        &self,
        host: &DynamicObject,
        secret: &(dyn for<'a> Fn(&'a str) -> Result<Secret> + Sync),
        namespace: &str,
        provider_ids: &[&str],
    ) -> Result<Marker> {
        // The parser's message may quote a value.
        let typed: SSHHost =
            host.clone().try_parse().ok().with_context(|| format!("SSHHost {} is damaged", host.name()))?;
        let prefix = self.provider_id(host.name(), "");
        let claims: Vec<&str> = provider_ids.iter().filter_map(|id| id.strip_prefix(&prefix)).collect();
        restore::read_marker(&typed, &secret(&typed.spec.credentials_ref.name)?, namespace, &claims).await
    }

    async fn load_image(&self, client: &Client, namespace: &str, cluster: &str, image: &ImageArchive) -> Result<()> {
        image::load_on_hosts(client, namespace, cluster, image).await
    }
}
