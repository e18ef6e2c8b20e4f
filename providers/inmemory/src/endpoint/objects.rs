//! The verbs of the Kubernetes API, with its preconditions and without its validation.

use std::sync::Arc;

use http::StatusCode;
use serde_json::{Value, json};

use super::api_error::ApiError;
use crate::simulator::query::Query;
use crate::simulator::store::{Key, Store};

pub fn get(store: &Store, key: &Key) -> Result<Arc<Value>, ApiError> {
    store.get(key).ok_or_else(|| ApiError::not_found(format!("{} {:?} not found", key.kind.plural, key.name)))
}

pub fn list(store: &Store, query: &Query) -> Value {
    let items: Vec<_> = store.all(query.kind).map(|(_, object)| object).filter(|it| query.selects(it)).collect();
    let (kind, version) = (format!("{}List", query.kind.name), store.version.borrow().to_string());
    json!({"apiVersion": query.kind.api_version, "kind": kind, "metadata": {"resourceVersion": version}, "items": items})
}

pub fn create(store: &mut Store, mut key: Key, object: Value) -> Result<Arc<Value>, ApiError> {
    key.name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    if key.name.is_empty() || key.namespace.is_empty() == key.kind.is_namespaced {
        return Err(ApiError::invalid("the object needs a name, and a namespace if its kind has one"));
    }
    if store.get(&key).is_some() {
        let message = format!("{} {:?} already exists", key.kind.plural, key.name);
        return Err(ApiError(StatusCode::CONFLICT, "AlreadyExists", message));
    }
    if store.is_full() {
        let message = "the simulated cluster has reached its limit of objects; delete some";
        return Err(ApiError(StatusCode::FORBIDDEN, "Forbidden", message.into()));
    }
    Ok(store.put(&key, object))
}

pub fn patch(store: &mut Store, key: &Key, patch: &Value) -> Result<Arc<Value>, ApiError> {
    check_preconditions(store, key, &patch["metadata"])?;
    store.merge(key, patch);
    get(store, key)
}

pub fn delete(store: &mut Store, key: &Key, preconditions: &Value) -> Result<Value, ApiError> {
    check_preconditions(store, key, preconditions)?;
    store.remove(key);
    Ok(json!({"apiVersion": "v1", "kind": "Status", "status": "Success"}))
}

fn check_preconditions(store: &Store, key: &Key, wanted: &Value) -> Result<(), ApiError> {
    let object = get(store, key)?;
    if ["uid", "resourceVersion"].iter().all(|it| wanted[it].is_null() || wanted[it] == object["metadata"][it]) {
        return Ok(());
    }
    Err(ApiError(StatusCode::CONFLICT, "Conflict", format!("{} {:?} has changed", key.kind.plural, key.name)))
}
