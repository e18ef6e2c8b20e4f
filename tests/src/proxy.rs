//! A way to the real API server on which watches lag, and chosen requests go unanswered.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::{Management, Process};

/// Several times what a pass takes.
const LAG: Duration = Duration::from_millis(700);

pub struct Proxy {
    pub kubeconfig: String,
    upstream: String,
    shared: Arc<Shared>,
    /// Takes TLS off, so that requests can be told apart.
    _kubectl: Process,
}

#[derive(Default)]
struct Shared {
    delayed: AtomicUsize,
    /// How the requests to cut off begin, and those that have been.
    cut: Mutex<(Option<String>, Vec<Vec<u8>>)>,
    /// How many more writes get through, if that is limited.
    writes: Mutex<Option<usize>>,
    /// The first line of each request.
    seen: Mutex<Vec<String>>,
}

impl Shared {
    fn lets_through(&self, request: &str) -> bool {
        let is_write = ["POST /", "PUT /", "PATCH /", "DELETE /"].iter().any(|verb| request.starts_with(verb));
        let line = request.lines().next().filter(|line| line.ends_with(" HTTP/1.1"));
        self.seen.lock().expect("no thread has panicked").extend(line.map(str::to_owned));
        let is_counted = is_write && !request.lines().next().is_some_and(|line| line.contains("dryRun"));
        let mut writes = self.writes.lock().expect("no thread has panicked");
        let is_spent = is_counted && *writes == Some(0);
        *writes = writes.map(|left| left.saturating_sub(is_counted.into()));
        !is_spent && !self.cut().0.as_ref().is_some_and(|start| request.starts_with(start))
    }

    fn cut(&self) -> MutexGuard<'_, (Option<String>, Vec<Vec<u8>>)> {
        self.cut.lock().expect("no thread has panicked")
    }
}

impl Proxy {
    /// The watches lag whose path ends in `lagging`; if that is empty, all.
    pub fn start(management: &Management, lagging: &str) -> Self {
        let mut kubectl = management.kubectl(["proxy", "--port=0"]).spawn();
        kubectl.wait_for_output("Starting to serve on");
        let upstream = kubectl.stdout().split_whitespace().last().expect("an address").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let server = format!("http://{}", listener.local_addr().expect("an address"));
        let config = json!({
            "clusters": [{"name": "lag", "cluster": {"server": server}}],
            "contexts": [{"name": "lag", "context": {"cluster": "lag"}}],
            "current-context": "lag",
        });
        let path = management.scratch().join(format!("{}.kubeconfig", server.replace([':', '/'], "")));
        std::fs::write(&path, config.to_string()).expect("a kubeconfig");

        let shared = Arc::<Shared>::default();
        let (state, address, lagging) = (shared.clone(), upstream.clone(), format!("{lagging}?"));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&address) else { return };
                let is_watch = Arc::<AtomicBool>::default();
                let (seen, lagging, cutting, counting) =
                    (is_watch.clone(), lagging.clone(), state.clone(), state.clone());
                forward(&client, &server, move |piece, client| {
                    let text = String::from_utf8_lossy(piece);
                    seen.fetch_or(text.contains("watch=true") && text.contains(&lagging), SeqCst);
                    if cutting.lets_through(&text) {
                        return Some(Duration::ZERO);
                    }
                    let request = whole_request(piece, client);
                    cutting.cut().1.push(request);
                    None
                });
                forward(&server, &client, move |_, _| {
                    counting.delayed.fetch_add(is_watch.load(SeqCst).into(), SeqCst);
                    Some(if is_watch.load(SeqCst) { LAG } else { Duration::ZERO })
                });
            }
        });
        Self { kubeconfig: path.display().to_string(), upstream, shared, _kubectl: kubectl }
    }

    /// How many pieces of watches have been held back.
    pub fn delayed(&self) -> usize {
        self.shared.delayed.load(SeqCst)
    }

    /// From now on, a request that begins like this gets no answer and does not reach the server.
    pub fn cut_off(&self, start: &str) {
        *self.shared.cut() = (Some(start.to_owned()), Vec::new());
    }

    /// Lets so many more writes through, and cuts off all that follow.
    pub fn allow_writes(&self, count: usize) {
        *self.shared.writes.lock().expect("no thread has panicked") = Some(count);
    }

    /// How many requests had this in their first line.
    pub fn count(&self, part: &str) -> usize {
        self.shared.seen.lock().expect("no thread has panicked").iter().filter(|line| line.contains(part)).count()
    }

    pub fn cut_off_so_far(&self) -> usize {
        self.shared.cut().1.len()
    }

    /// Lets requests through again. Returns those that were cut off, for [`Self::deliver`].
    pub fn restore(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut *self.shared.cut()).1
    }

    /// Sends a request on after all, and returns the code of the answer.
    pub fn deliver(&self, request: &[u8]) -> String {
        let (mut server, mut answer) = (TcpStream::connect(&self.upstream).expect("the proxy"), [0; 12]);
        server.write_all(request).and_then(|()| server.read_exact(&mut answer)).expect("an answer");
        String::from_utf8_lossy(&answer[9..]).into_owned()
    }
}

/// `start` holds at least the headers.
fn whole_request(start: &[u8], client: &mut TcpStream) -> Vec<u8> {
    let text = String::from_utf8_lossy(start);
    let (head, _) = text.split_once("\r\n\r\n").expect("the headers");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut request = start.to_vec();
    request.resize(head.len() + 4 + length, 0);
    client.read_exact(&mut request[start.len()..]).expect("the body");
    request
}

/// Each piece is passed on after the time that `delay` gives; without one, the connection ends there.
fn forward(
    from: &TcpStream,
    to: &TcpStream,
    delay: impl Fn(&[u8], &mut TcpStream) -> Option<Duration> + Send + 'static,
) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().expect("a socket"));
    to.set_nodelay(true).expect("a socket");
    let (sender, pieces) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let Some(delay) = delay(&buffer[..length], &mut from) else { break };
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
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
