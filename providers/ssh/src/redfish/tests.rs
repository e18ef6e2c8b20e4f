use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::instrument::WithSubscriber;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use super::*;

#[derive(Clone, Default)]
struct Traced(Arc<Mutex<String>>);

impl Subscriber for Traced {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == logging::WIRE
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, value: &dyn Debug| *self.0.lock() += &format!("{value:?}\n"));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn a_call_is_traced_without_its_login() {
    // Bound but not listening, so that nothing else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = socket.local_addr().unwrap();
    let bmc = json!({
        "address": format!("https://me:planted@{server}/redfish/v1/Systems/1?session=planted"),
        "credentialsRef": {"name": "bmc"},
        "certificateSHA256": "ab".repeat(32),
    });
    let secret = json!({"data": {"username": "cGxhbnRlZA==", "password": "cGxhbnRlZA=="}});
    let (bmc, secret) = (serde_json::from_value(bmc).unwrap(), serde_json::from_value(secret).unwrap());
    let traced = Traced::default();
    Redfish::new(&bmc, Some(&secret)).unwrap().power().with_subscriber(traced.clone()).await.unwrap_err();
    let log = traced.0.lock();
    assert!(log.starts_with(&format!("HTTP GET https://{server}/redfish/v1/Systems/1: no answer after")), "{log}");
    assert!(!log.contains("planted"), "{log}");
}
