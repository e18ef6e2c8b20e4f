//! Watches.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures::{StreamExt, stream};
use http::StatusCode;
use serde_json::{Value, json};

use super::api_error::ApiError;
use crate::simulator::Simulator;
use crate::simulator::query::Query;
use crate::simulator::store::{Event, Store};

const LONGEST_SECONDS: u64 = 3600;

/// Without a version, the objects that exist come first.
pub fn stream(simulator: Arc<Simulator>, query: Query, from: Option<u64>, seconds: Option<u64>) -> Body {
    let changes = simulator.state().store.version.subscribe();
    let chunks = stream::unfold(Some((simulator, query, from, changes)), |watch| async {
        let (simulator, query, mut from, mut changes) = watch?;
        loop {
            let news = {
                let store = &simulator.state().store;
                let version = *changes.borrow_and_update();
                lines(store, &query, from.replace(version))
            };
            match news {
                Some(text) if text.is_empty() => changes.changed().await.ok()?,
                Some(text) => return Some((text, Some((simulator, query, from, changes)))),
                None => {
                    let gone = ApiError(StatusCode::GONE, "Expired", "too old resource version".into());
                    return Some((line("ERROR", &gone.status()), None));
                }
            }
        }
    });
    let end = tokio::time::sleep(Duration::from_secs(seconds.unwrap_or(LONGEST_SECONDS).min(LONGEST_SECONDS)));
    Body::from_stream(chunks.take_until(end).map(Ok::<_, Infallible>))
}

fn lines(store: &Store, query: &Query, from: Option<u64>) -> Option<String> {
    let Some(from) = from else {
        return Some(
            store.all(query.kind).filter(|(_, it)| query.selects(it)).map(|(_, it)| line("ADDED", it)).collect(),
        );
    };
    let describe = |Event { before, after, is_deletion, .. }: &Event| match (
        before.as_ref().is_some_and(|it| query.selects(it)),
        !is_deletion && query.selects(after),
    ) {
        (false, false) => String::new(),
        (false, true) => line("ADDED", after),
        (true, true) => line("MODIFIED", after),
        (true, false) => line("DELETED", after),
    };
    Some(store.events_after(from)?.filter(|event| event.kind == query.kind).map(describe).collect())
}

fn line(type_: &str, object: &Value) -> String {
    format!("{}\n", json!({"type": type_, "object": object}))
}
