//! One etcd member's answers to the calls that the control-plane controller makes.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rudderpost_etcd::messages::{Header, Id, Member, Members, Status};
use tokio::io::{AsyncRead, AsyncWrite};

use super::BoxError;
use crate::simulator::Simulator;
use crate::simulator::etcd::Etcd;

/// A byte that says "not compressed", and four of length.
const PREFIX: usize = 5;
const MAX_REQUEST_BYTES: usize = 1024;

/// A gRPC status code, and its message.
type GrpcError = (u16, &'static str);
const BAD_REQUEST: GrpcError = (3, "the request cannot be read");
const NO_SUCH_MEMBER: GrpcError = (5, "etcdserver: member not found");
const NOT_LEADER: GrpcError = (9, "etcdserver: not leader");
const UNKNOWN_CALL: GrpcError = (12, "a simulated etcd supports only membership calls, and stores no data");
const UNAVAILABLE: GrpcError = (14, "etcdserver: no leader");

pub async fn serve(
    simulator: Arc<Simulator>,
    node: String,
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
) -> Result<(), BoxError> {
    let service = service_fn(move |request| answer(simulator.clone(), node.clone(), request));
    Ok(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await?)
}

async fn answer(
    simulator: Arc<Simulator>,
    node: String,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(Body::new(body), MAX_REQUEST_BYTES).await.unwrap_or_default();
    let mut state = simulator.state();
    let etcd = state.etcd.as_mut().ok_or(UNAVAILABLE);
    let outcome = etcd.and_then(|etcd| call(etcd, &node, head.uri.path(), body.get(PREFIX..).ok_or(BAD_REQUEST)?));
    simulator.update_health(&mut state);

    let (framed, (code, message)) = match outcome {
        Ok(reply) => ([&[0], &(reply.len() as u32).to_be_bytes()[..], &reply].concat(), (0, "")),
        Err(error) => (Vec::new(), error),
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", code.into());
    trailers.insert("grpc-message", HeaderValue::from_static(message));
    let body = Full::new(Bytes::from(framed)).with_trailers(std::future::ready(Some(Ok(trailers))));
    // As a stream, whose length is not announced: the trailers follow the data.
    let mut response = Response::new(Body::new(http_body_util::StreamBody::new(http_body_util::BodyStream::new(body))));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    Ok(response)
}

fn call(etcd: &mut Etcd, node: &str, path: &str, request: &[u8]) -> Result<Vec<u8>, GrpcError> {
    let own = etcd.member(node).filter(|member| member.is_up).ok_or(UNAVAILABLE)?.id;
    let leader = etcd.leader.ok_or(UNAVAILABLE)?;
    let named = || {
        let Id { id } = Id::decode(request).map_err(|_| BAD_REQUEST)?;
        etcd.members.iter().any(|member| member.id == id).then_some(id).ok_or(NO_SUCH_MEMBER)
    };
    match path {
        "/etcdserverpb.Maintenance/Status" => {
            let header = Some(Header { cluster_id: 1, member_id: own, revision: 1 });
            return Ok(Status { database_bytes: 0, header, leader, is_learner: false }.encode_to_vec());
        }
        "/etcdserverpb.Cluster/MemberList" => {
            let members =
                etcd.members.iter().map(|it| Member { id: it.id, name: it.name.clone(), ..Default::default() });
            return Ok(Members { members: members.collect() }.encode_to_vec());
        }
        "/etcdserverpb.Maintenance/Alarm" => {}
        "/etcdserverpb.Maintenance/MoveLeader" if own != leader => return Err(NOT_LEADER),
        "/etcdserverpb.Maintenance/MoveLeader" => etcd.leader = Some(named()?),
        // Unlike the real one it lets the majority go, so that a controller which asks for that is found out.
        "/etcdserverpb.Cluster/MemberRemove" => {
            let id = named()?;
            etcd.members.retain(|member| member.id != id);
        }
        _ => return Err(UNKNOWN_CALL),
    }
    Ok(Vec::new())
}
