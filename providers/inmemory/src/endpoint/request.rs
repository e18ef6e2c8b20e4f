//! From an HTTP request to what it asks of the Kubernetes API.

use std::collections::HashMap;
use std::convert::Infallible;

use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::api_error::ApiError;
use super::{Backend, discovery, forward, objects, watch};
use crate::simulator::query::Query;
use crate::simulator::store::{KINDS, Key, PODS};

const MAX_BODY_BYTES: usize = 1 << 20;

fn json_reply(body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(super) async fn answer(backend: Backend, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    Ok(route(backend, request).await.unwrap_or_else(|error| {
        let mut response = json_reply(error.status().to_string().into());
        *response.status_mut() = error.0;
        response
    }))
}

fn decode(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// The object that a path names, with an empty name for a collection, and its subresource.
fn locate(path: &str) -> Option<(Key, &str)> {
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let (api_version, rest) = match &parts[..] {
        ["api", version, rest @ ..] => ((*version).to_owned(), rest),
        ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return None,
    };
    let (namespace, rest) = match rest {
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", rest),
    };
    let kind = KINDS.into_iter().find(|kind| kind.api_version == api_version && rest.first() == Some(&kind.plural))?;
    let part = |index: usize| rest.get(index).copied().unwrap_or_default();
    (rest.len() <= 3 && (kind.is_namespaced || namespace.is_empty()))
        .then(|| (Key::new(kind, namespace, &decode(part(1))), part(2)))
}

async fn route(backend: Backend, request: Request<Incoming>) -> Result<Response<Body>, ApiError> {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let reply = |value: &Value| Ok(json_reply(value.to_string().into()));
    let unserved = || ApiError::not_found(format!("a simulated cluster does not serve {method} {}", uri.path()));
    let Some((key, subresource)) = locate(uri.path()) else {
        return reply(&discovery::document(uri.path(), &backend.simulator).ok_or_else(unserved)?);
    };
    let pairs = uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let parameters: HashMap<&str, String> = pairs.map(|(name, value)| (name, decode(value))).collect();
    let parameter = |name| parameters.get(name).map_or("", String::as_str);
    if !parameter("dryRun").is_empty() {
        return Err(ApiError::invalid("a simulated cluster does not support dry run"));
    }
    match (&method, key.name.is_empty(), subresource) {
        (&Method::GET, true, _) => {
            let query = Query::new(key.kind, &key.namespace, parameter("labelSelector"), parameter("fieldSelector"));
            let query = query.map_err(ApiError::invalid)?;
            if !["true", "1"].contains(&parameter("watch")) {
                return reply(&objects::list(&backend.simulator.state().store, &query));
            }
            let (from, seconds) = (parameter("resourceVersion").parse().ok(), parameter("timeoutSeconds").parse().ok());
            Ok(json_reply(watch::stream(backend.simulator, query, from.filter(|version| *version > 0), seconds)))
        }
        (&Method::GET, _, "") => reply(&*objects::get(&backend.simulator.state().store, &key)?),
        (&Method::GET, _, "portforward") if key.kind == PODS => {
            forward::open(backend, &key, parameter("ports"), request)
        }
        (&Method::POST, true, _) => {
            let object = body(request, "application/json").await?;
            reply(&*objects::create(&mut backend.simulator.state().store, key, object)?)
        }
        (&Method::PATCH, false, "" | "status") => {
            let patch = body(request, "application/merge-patch+json").await?;
            reply(&*objects::patch(&mut backend.simulator.state().store, &key, &patch)?)
        }
        (&Method::DELETE, false, "") | (&Method::POST, false, "eviction") => {
            let sent = body(request, "application/json").await?;
            let options = if subresource.is_empty() { &sent } else { &sent["deleteOptions"] };
            reply(&objects::delete(&mut backend.simulator.state().store, &key, &options["preconditions"])?)
        }
        _ => Err(unserved()),
    }
}

async fn body(request: Request<Incoming>, media_type: &str) -> Result<Value, ApiError> {
    if request.headers().get(CONTENT_TYPE).is_some_and(|given| !given.as_bytes().starts_with(media_type.as_bytes())) {
        let message = format!("a simulated cluster accepts only {media_type} for this request");
        return Err(ApiError(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message));
    }
    let bytes = axum::body::to_bytes(Body::new(request.into_body()), MAX_BODY_BYTES).await;
    let bytes = bytes.map_err(|_| ApiError::invalid("the request body is truncated or larger than 1 MiB"))?;
    let value = if bytes.is_empty() { Some(json!({})) } else { serde_json::from_slice(&bytes).ok() };
    let is_sound = |value: &Value| value.is_object() && value.get("metadata").is_none_or(Value::is_object);
    value.filter(is_sound).ok_or_else(|| ApiError::invalid("the body and its metadata must be JSON objects"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_namespace_from_what_is_in_it() {
        let found =
            |path| locate(path).map(|(key, rest)| format!("{} {} {} {rest}", key.kind.name, key.namespace, key.name));
        assert_eq!(found("/api/v1/namespaces/a").unwrap(), "Namespace  a ");
        assert_eq!(found("/api/v1/namespaces/a/pods/b/eviction").unwrap(), "Pod a b eviction");
        assert_eq!(found("/apis/apps/v1/daemonsets").unwrap(), "DaemonSet   ");
        assert_eq!(["/api/v1", "/api/v1/namespaces/a/nodes", "/apis/apps/v1/pods"].map(found), [None, None, None]);
    }
}
