//! A way to the API server on which every watch lags, and nothing else does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rudderpost_tests::{Management, Process};
use serde_json::json;

/// Several times what a claim takes.
const LAG: Duration = Duration::from_millis(700);

pub struct Proxy {
    pub kubeconfig: String,
    delayed: Arc<AtomicUsize>,
    /// Takes TLS off, so that a watch can be told from other requests.
    _kubectl: Process,
}

impl Proxy {
    pub fn start(management: &Management) -> Self {
        let mut kubectl = management.kubectl(["proxy", "--port=0"]).spawn();
        kubectl.wait_for_output("Starting to serve on");
        let upstream = kubectl.stdout().split_whitespace().last().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = json!({
            "clusters": [{"name": "lag", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "lag", "context": {"cluster": "lag"}}],
            "current-context": "lag",
        });
        let path = management.scratch().join("lag.kubeconfig");
        std::fs::write(&path, config.to_string()).unwrap();

        let delayed = Arc::<AtomicUsize>::default();
        let count = delayed.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&upstream) else { return };
                let is_watch = Arc::<AtomicBool>::default();
                let (seen, count) = (is_watch.clone(), count.clone());
                forward(&client, &server, move |request| {
                    seen.fetch_or(String::from_utf8_lossy(request).contains("watch=true"), SeqCst);
                    Duration::ZERO
                });
                forward(&server, &client, move |_| {
                    count.fetch_add(is_watch.load(SeqCst).into(), SeqCst);
                    if is_watch.load(SeqCst) { LAG } else { Duration::ZERO }
                });
            }
        });
        Self { kubeconfig: path.to_str().unwrap().into(), delayed, _kubectl: kubectl }
    }

    /// How many pieces of watches have been held back.
    pub fn delayed(&self) -> usize {
        self.delayed.load(SeqCst)
    }
}

fn forward(from: &TcpStream, to: &TcpStream, delay: impl Fn(&[u8]) -> Duration + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, pieces) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let piece = &buffer[..length];
            let _ = sender.send((Instant::now() + delay(piece), piece.to_vec()));
        }
    });
    thread::spawn(move || {
        let _ = pieces.iter().try_for_each(|(due, piece)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&piece)
        });
        let _ = to.shutdown(Shutdown::Write);
    });
}
