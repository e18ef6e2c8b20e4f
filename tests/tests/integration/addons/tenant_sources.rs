//! Where a tenant's Addon may fetch from.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use axum::response::Redirect;
use rudderpost_tests::{Registry, Run, Server, tool};

use super::*;

const NOT_GRANTED: &str = "no AddonSourceGrant lets the account sources:deployer fetch from";

/// A server that redirects each request to the same path under `target`, and the count of its requests.
fn redirector(target: String) -> (Server, Arc<AtomicUsize>) {
    let requests = Arc::<AtomicUsize>::default();
    let counter = requests.clone();
    let redirect = async move |uri: http::Uri| {
        counter.fetch_add(1, SeqCst);
        Redirect::temporary(&format!("{target}{}", &uri.to_string()[1..]))
    };
    (Server::start(Router::new().fallback(redirect)), requests)
}

/// Puts the chart `app` 2.0.0 into the registry, and returns the repository's URL.
async fn push_chart(world: &World, registry: &Registry) -> String {
    let repository = format!("oci://{}/team", registry.address);
    world.forge.publish("app", "2.0.0", &[("templates/a.yaml", &config_map("a", "registry"))]);
    let push = Run::new(tool("helm"), ["push"]).arg(world.forge.archive("app", "2.0.0")).arg(&repository);
    push.arg("--ca-file")
        .arg(registry.ca_file())
        .args(["--username", Registry::USER, "--password", Registry::PASSWORD])
        .ok();
    let authority = std::fs::read_to_string(registry.ca_file()).unwrap();
    let login = json!({"username": Registry::USER, "password": Registry::PASSWORD, "ca.crt": authority});
    world.secret("registry", login).await;
    world.kubectl("annotate secret registry rudderpost.cluster.x-k8s.io/accounts=sources:deployer").ok();
    repository
}

#[tokio::test]
async fn a_tenant_fetches_only_what_a_grant_covers() {
    let world = World::start("sources").await;
    let (dev, forge) = (&world.dev, &world.forge);
    world.create_account().await;
    let add = async |source: Value| {
        world.add_to_dev("it", &[json!({"serviceAccount": "deployer", "source": source})]).await;
    };
    let git = |url: &str| json!({"git": {"url": url}});
    let chart = |url: &str| json!({"helm": {"repository": url, "chart": "app", "version": "1.0.0"}});
    let ((moved, _), (unlisted, unlisted_requests)) = (redirector(forge.url("")), redirector(forge.url("")));
    let commit = forge.commit(&[("a.yaml", &config_map("a", "git"))]);
    let schema = json!({"$ref": format!("{}/schema.json", unlisted.url())}).to_string();
    forge.publish("app", "1.0.0", &[("templates/a.yaml", &config_map("a", "chart")), ("values.schema.json", &schema)]);

    for source in [git(&unlisted.url()), chart(&unlisted.url())] {
        add(source).await;
        world.shows("it", "dev", "Failed", NOT_GRANTED).await;
    }
    world.grant(&[&moved.url()]).await;
    add(git(&format!("{}/fleet", moved.url()))).await;
    world.shows("it", "dev", "Failed", "git follows no redirect").await;
    add(chart(&format!("{}/charts", moved.url()))).await;
    world.shows("it", "dev", "Failed", &format!("the server redirects: {NOT_GRANTED} {}", forge.url("charts"))).await;
    assert_eq!(forge.downloads(), 0);

    world.grant(&[&moved.url(), &forge.url("charts"), &forge.url("fleet")]).await;
    dev.has_value("a", "chart").await;
    add(git(&forge.url("fleet"))).await;
    world.ready("it", "dev", &commit).await;

    let registry = Registry::start();
    let repository = push_chart(&world, &registry).await;
    let login = json!({"name": "registry"});
    add(json!({"helm": {"repository": repository, "chart": "app", "version": "2.0.0", "credentialsRef": login}})).await;
    world.shows("it", "dev", "Failed", NOT_GRANTED).await;
    world.grant(&[&repository]).await;
    world.ready("it", "dev", "2.0.0").await;

    // What is applied stays when its grant goes.
    world.home.delete("AddonSourceGrant/deployer").await;
    world.shows("it", "dev", "Failed", NOT_GRANTED).await;
    assert_eq!(dev.field("ConfigMap/a", "/data/value").await, "registry");
    assert_eq!(unlisted_requests.load(SeqCst), 0);
}
