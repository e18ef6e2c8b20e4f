//! From an HTTP request to what it asks of the Kubernetes API.

use std::collections::HashMap;
use std::convert::Infallible;

use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{Site, discovery, forward, objects, watch};
use crate::world::query::Query;
use crate::world::store::{KINDS, Key, PODS};

const MAX_BODY_BYTES: usize = 1 << 20;

pub struct Refusal(pub StatusCode, pub &'static str, pub String);

impl Refusal {
    pub fn bad(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, "BadRequest", message.into())
    }

    pub fn absent(key: &Key) -> Self {
        Self(StatusCode::NOT_FOUND, "NotFound", format!("{} {:?} not found", key.kind.plural, key.name))
    }

    pub fn status(&self) -> Value {
        let Self(code, reason, message) = self;
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message})
    }
}

pub fn json_reply(body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(super) async fn answer(site: Site, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    Ok(route(site, request).await.unwrap_or_else(|refusal| {
        let mut response = json_reply(refusal.status().to_string().into());
        *response.status_mut() = refusal.0;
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

async fn route(site: Site, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let reply = |value: &Value| Ok(json_reply(value.to_string().into()));
    let unserved =
        || Refusal(StatusCode::NOT_FOUND, "NotFound", format!("a simulated cluster has no {method} {}", uri.path()));
    let Some((key, subresource)) = locate(uri.path()) else {
        return reply(&discovery::document(uri.path(), &site.world).ok_or_else(unserved)?);
    };
    let pairs = uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let parameters: HashMap<&str, String> = pairs.map(|(name, value)| (name, decode(value))).collect();
    let parameter = |name| parameters.get(name).map_or("", String::as_str);
    if !parameter("dryRun").is_empty() {
        return Err(Refusal::bad("a simulated cluster has no dry run"));
    }
    match (&method, key.name.is_empty(), subresource) {
        (&Method::GET, true, _) => {
            let query = Query::new(key.kind, &key.namespace, parameter("labelSelector"), parameter("fieldSelector"));
            let query = query.map_err(Refusal::bad)?;
            if !["true", "1"].contains(&parameter("watch")) {
                return reply(&objects::list(&site.world.state().store, &query));
            }
            let (from, seconds) = (parameter("resourceVersion").parse().ok(), parameter("timeoutSeconds").parse().ok());
            Ok(json_reply(watch::stream(site.world, query, from.filter(|version| *version > 0), seconds)))
        }
        (&Method::GET, _, "") => reply(&*objects::get(&site.world.state().store, &key)?),
        (&Method::GET, _, "portforward") if key.kind == PODS => forward::open(site, &key, parameter("ports"), request),
        (&Method::POST, true, _) => {
            let object = body(request, "application/json").await?;
            reply(&*objects::create(&mut site.world.state().store, key, object)?)
        }
        (&Method::PATCH, false, "" | "status") => {
            let patch = body(request, "application/merge-patch+json").await?;
            reply(&*objects::patch(&mut site.world.state().store, &key, &patch)?)
        }
        (&Method::DELETE, false, "") | (&Method::POST, false, "eviction") => {
            let sent = body(request, "application/json").await?;
            let options = if subresource.is_empty() { &sent } else { &sent["deleteOptions"] };
            reply(&objects::delete(&mut site.world.state().store, &key, &options["preconditions"])?)
        }
        _ => Err(unserved()),
    }
}

async fn body(request: Request<Incoming>, media_type: &str) -> Result<Value, Refusal> {
    if request.headers().get(CONTENT_TYPE).is_some_and(|given| !given.as_bytes().starts_with(media_type.as_bytes())) {
        let message = format!("a simulated cluster takes only {media_type} here");
        return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message));
    }
    let bytes = axum::body::to_bytes(Body::new(request.into_body()), MAX_BODY_BYTES).await;
    let bytes = bytes.map_err(|_| Refusal::bad("the body is cut off, or larger than 1 MiB"))?;
    let value = if bytes.is_empty() { Some(json!({})) } else { serde_json::from_slice(&bytes).ok() };
    let is_sound = |value: &Value| value.is_object() && value.get("metadata").is_none_or(Value::is_object);
    value.filter(is_sound).ok_or_else(|| Refusal::bad("the body and its metadata must be JSON objects"))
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
