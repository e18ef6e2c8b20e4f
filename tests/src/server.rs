//! An HTTP server on loopback, or inside a lab.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::thread::JoinHandle;

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::serve::Listener;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

struct TlsListener(tokio::net::TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = tokio_rustls::server::TlsStream<tokio::net::TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, client) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, client);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// It has a thread of its own, because a test that waits for a program blocks its runtime.
pub struct Server {
    /// `ADDRESS:PORT`.
    pub address: String,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub fn start(router: Router) -> Self {
        Self::start_at("127.0.0.1", router, None)
    }

    pub(crate) fn start_at(address: &str, router: Router, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind((address, 0)).expect("a free port");
        listener.set_nonblocking(true).expect("a socket option");
        let address = listener.local_addr().expect("the port").to_string();
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
            match tls {
                Some(tls) => tokio::spawn(axum::serve(TlsListener(listener, tls), router).into_future()),
                None => tokio::spawn(axum::serve(listener, router).into_future()),
            };
            let _ = stopped.await;
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        Self { address, running: Some((stop, std::thread::spawn(move || runtime().block_on(serve)))) }
    }

    pub fn files(folder: &Path) -> Self {
        Self::files_at("127.0.0.1", folder)
    }

    /// For a test that is in a lab's network, at an address that its hosts reach.
    pub fn files_for(_: &crate::Lab, folder: &Path) -> Self {
        Self::files_at("10.77.0.1", folder)
    }

    fn files_at(address: &str, folder: &Path) -> Self {
        let folder = folder.to_owned();
        let read =
            async move |uri: Uri| std::fs::read(folder.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND);
        Self::start_at(address, Router::new().fallback(read), None)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
