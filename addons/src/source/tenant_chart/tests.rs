use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use http::HeaderMap;
use serde_json::json;

use super::*;

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// A server that has the archive and a token, and the count of the requests that it has had.
async fn other_server() -> (String, Arc<AtomicUsize>) {
    let requests = Arc::<AtomicUsize>::default();
    let counter = requests.clone();
    let answer = async move |uri: http::Uri| {
        counter.fetch_add(1, SeqCst);
        if uri.path() == "/token" { r#"{"token": "t"}"# } else { "archive" }
    };
    (serve(Router::new().fallback(answer)).await, requests)
}

fn outcome(result: Result<Vec<u8>, Fault>) -> String {
    result.map_or_else(|fault| fault.reason.into(), |archive| String::from_utf8(archive).unwrap())
}

#[tokio::test]
async fn neither_an_index_nor_a_redirect_leads_beyond_the_grants() {
    let (other, requests) = other_server().await;
    let entry = |version: &str, url: &str| json!({"version": version, "urls": [url]});
    let index = json!({"entries": {"none": null, "app": [
        entry("1.0.0+old", "missing.tgz"),
        entry("1.0.0", "app.tgz"),
        entry("v2.0.0", &format!("{other}/app.tgz")),
        entry("3.0.0", "moved.tgz"),
        entry("4.0.0", "../private/app.tgz"),
    ]}});
    let moved = format!("{other}/app.tgz");
    let router = Router::new()
        .route("/team/index.yaml", get(async move || index.to_string()))
        .route("/team/moved.tgz", get(async move || Redirect::temporary(&moved)))
        .route("/{folder}/app.tgz", get(async || "archive"));
    let repository = format!("{}/team/", serve(router).await);
    let fetch = async |version: &str, granted: &[&str]| {
        let (repository, version) = (repository.clone(), version.into());
        let source = HelmSource { repository, chart: "app".into(), version, credentials_ref: None };
        outcome(download(&source, &Credentials::default(), &Allowlist::of(granted)).await)
    };
    assert_eq!(fetch("1.0.0", &[&repository]).await, "archive");
    assert_eq!(fetch("9.0.0", &[&repository]).await, FAILED);
    for version in ["2.0.0", "3.0.0", "4.0.0"] {
        assert_eq!(fetch(version, &[&repository]).await, "SourceNotAllowed", "{version}");
    }
    assert_eq!(requests.load(SeqCst), 0);
    for version in ["2.0.0", "3.0.0"] {
        assert_eq!(fetch(version, &[&repository, &other]).await, "archive", "{version}");
    }
}

#[tokio::test]
async fn a_registry_needs_a_grant_for_its_token_server_and_its_storage() {
    let (other, requests) = other_server().await;
    let (realm, storage) = (format!("{other}/token"), format!("{other}/storage"));
    let challenge = format!(r#"Bearer realm="{realm}",service="registry""#);
    let manifest = async move |uri: http::Uri, headers: HeaderMap| {
        let content = if uri.path().ends_with("/1.0.0_b") { "archive" } else { "something else" };
        let digest = format!("sha256:{}", crate::sha256(content));
        let [config, layer] = ["application/vnd.cncf.helm.config.v1+json", CHART_LAYERS[0]]
            .map(|type_| json!({"mediaType": type_, "digest": digest, "size": content.len()}));
        match headers.get(AUTHORIZATION).is_some_and(|value| value == "Bearer t") {
            true => json!({"schemaVersion": 2, "config": config, "layers": [layer]}).to_string().into_response(),
            false => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)]).into_response(),
        }
    };
    let blob = format!("{storage}/blob");
    let router = Router::new()
        .route("/v2/app/manifests/{tag}", get(manifest))
        .route("/v2/app/blobs/{digest}", get(async move || Redirect::temporary(&blob)));
    let api: Url = format!("{}/v2/app/", serve(router).await).parse().unwrap();
    let fetch = async |version: &str, granted: &[&str]| {
        let archive = from_registry(&api, version, &Credentials::default(), &Allowlist::of(granted)).await;
        (outcome(archive), requests.swap(0, SeqCst))
    };
    assert_eq!(fetch("1.0.0+b", &[]).await, ("SourceNotAllowed".into(), 0));
    assert_eq!(fetch("1.0.0+b", &[&realm]).await, ("SourceNotAllowed".into(), 1));
    assert_eq!(fetch("1.0.0+b", &[&realm, &storage]).await, ("archive".into(), 2));
    assert_eq!(fetch("2.0.0", &[&realm, &storage]).await, (FAILED.into(), 2));
}
