//! Keeps the manager's ports to its own user, on a machine that others use too.
//!
//! Every user can connect to a loopback port, but the kernel's socket table says whose the other end is.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use rustix::process::geteuid;
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpListener;

const ROOT: u32 = 0;
/// The table is read in pieces, and may leave a socket out if it changes between two of them.
const TABLE_READS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Endpoints {
    client: SocketAddr,
    server: Option<SocketAddr>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Endpoints {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self { client: *stream.remote_addr(), server: stream.io().local_addr().ok() }
    }
}

/// Answers this user, root, and whoever has the token.
pub(super) async fn admit(
    State(token): State<Arc<SecretString>>,
    ConnectInfo(endpoints): ConnectInfo<Endpoints>,
    request: Request,
    next: Next,
) -> Response {
    let offered = request.headers().get(header::AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    let is_token =
        |offered| aws_lc_rs::constant_time::verify_slices_are_equal(offered, token.expose_secret().as_bytes());
    let has_token = offered.is_some_and(|offered| is_token(offered).is_ok());
    if has_token || client_user(endpoints).await.is_some_and(|user| user == geteuid().as_raw() || user == ROOT) {
        return next.run(request).await;
    }
    let refusal = "this manager answers only its own user, root, and requests with its bearer token\n";
    (StatusCode::FORBIDDEN, refusal).into_response()
}

async fn client_user(Endpoints { client, server }: Endpoints) -> Option<u32> {
    // A client with an IPv6 socket is in the second table, even when it calls an IPv4 address.
    for file in ["/proc/net/tcp", "/proc/net/tcp6"].repeat(TABLE_READS) {
        let table = tokio::fs::read_to_string(file).await.unwrap_or_default();
        if let Some(user) = owner_in(&table, client, server?) {
            return Some(user);
        }
    }
    None
}

/// The user who holds the socket from `client` to `server`.
fn owner_in(table: &str, client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let wanted = [client, server].map(|address| Some((address.ip().to_canonical(), address.port())));
    table.lines().find_map(|line| {
        let [_, local, remote, _, _, _, _, user, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        // A socket that has been closed has no inode, and is listed as root's.
        user.parse().ok().filter(|_| inode != "0" && [local, remote].map(parse_address) == wanted)
    })
}

/// The kernel prints each four bytes of an address as a number, in the machine's byte order.
fn parse_address(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let as_v6 = || <[u8; 16]>::try_from(&*bytes).map(IpAddr::from);
    let address = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or_else(|_| as_v6()).ok()?;
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_is_its_users_only_while_that_holds_it() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = listener.local_addr().ok();
        let stream = tokio::net::TcpStream::connect(server.unwrap()).await.unwrap();
        let (_accepted, client) = listener.accept().await.unwrap();
        assert_eq!(client_user(Endpoints { client, server }).await, Some(geteuid().as_raw()));
        drop(stream);
        assert_eq!(client_user(Endpoints { client, server }).await, None);
    }

    #[test]
    fn an_ipv4_address_is_the_same_in_the_ipv6_table() {
        let words =
            [[0; 4], [0; 4], [0, 0, 255, 255], [127, 0, 0, 1]].map(|it| format!("{:08X}", u32::from_ne_bytes(it)));
        assert_eq!(parse_address(&format!("{}:0050", words.concat())), Some(([127, 0, 0, 1].into(), 80)));
    }
}
