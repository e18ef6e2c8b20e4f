//! TLS in front of a stand, where a test decides what becomes of each call.

use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};

use http::{HeaderMap, Method, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::{Run, tls};

#[derive(Clone)]
pub struct Call {
    method: Method,
    target: String,
    pub headers: HeaderMap,
    body: String,
}

impl Call {
    fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn is_login(&self) -> bool {
        self.path().ends_with("/tokens") || self.path().ends_with("/token") || self.body.contains("<Login ")
    }

    pub fn is_write(&self) -> bool {
        if self.path() == "/sdk" {
            self.body.contains("_Task ")
        } else {
            self.method != Method::GET && !self.is_login()
        }
    }

    pub fn creates_vm(&self) -> bool {
        let collections = ["/servers", "/instances", "/vms"];
        self.body.contains("<CloneVM_Task ")
            || (self.is_write() && collections.iter().any(|it| self.path().ends_with(it)))
    }

    /// The same for a call that is made again.
    pub fn key(&self) -> String {
        let target = if self.method == Method::GET { &self.target } else { self.path() };
        format!("{} {target} {}", self.method, if self.is_login() { "" } else { &self.body })
    }
}

pub enum Fate {
    Pass,
    /// With this status and a proxy's page. The stand does not hear of it.
    Refuse(u16),
    /// The stand acts, and the caller gets 502.
    LoseAnswer,
    /// The caller never gets an answer.
    Hang {
        delivered: bool,
    },
}

type Rule = Box<dyn FnMut(&Call) -> Fate + Send>;

struct Shared {
    /// The stand's host and port. A path that begins with a number is for that port instead.
    upstream: OnceLock<(String, u16)>,
    rule: Mutex<Rule>,
    calls: Mutex<Vec<Call>>,
    in_flight: AtomicUsize,
}

pub struct Front {
    pub url: String,
    pub authority: String,
    pub fingerprint: String,
    shared: Arc<Shared>,
}

impl Front {
    /// It has a thread of its own, because a test that waits for a program blocks its runtime.
    pub fn start() -> Self {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let authority = Authority::generate("cloud", Algorithm::default(), 1, jiff::Timestamp::now()).unwrap();
        let identity = tls::server_identity(&authority, "127.0.0.1");
        let openssl = Run::new("openssl", ["x509", "-noout", "-fingerprint", "-sha256"]);
        let fingerprint = openssl.stdin(identity.certificate.pem()).ok().split('=').nth(1).unwrap().trim().to_owned();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            upstream: OnceLock::new(),
            rule: Mutex::new(Box::new(|_| Fate::Pass)),
            calls: Mutex::default(),
            in_flight: AtomicUsize::new(0),
        });
        let (acceptor, state) = (tokio_rustls::TlsAcceptor::from(tls::server_config(&identity)), shared.clone());
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                let (accept, state) = (acceptor.accept(stream), state.clone());
                tokio::spawn(async move {
                    let service = hyper::service::service_fn(|request| answer(state.clone(), request));
                    let connection = hyper::server::conn::http1::Builder::new();
                    connection.serve_connection(TokioIo::new(accept.await.ok()?), service).await.ok()
                });
            }
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
        });
        Self { url, authority: authority.certificates().pem().to_owned(), fingerprint, shared }
    }

    pub fn lead_to(&self, host: &str, port: u16) {
        self.shared.upstream.set((host.into(), port)).unwrap();
    }

    pub fn set_rule(&self, rule: impl FnMut(&Call) -> Fate + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn heal(&self) {
        self.set_rule(|_| Fate::Pass);
    }

    /// All that have arrived, whatever became of them.
    pub fn calls(&self, is_wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.shared.calls.lock().unwrap().iter().filter(|call| is_wanted(call)).cloned().collect()
    }

    /// Whether the stand has answered all that was passed on to it.
    pub fn is_idle(&self) -> bool {
        self.shared.in_flight.load(SeqCst) == 0
    }

    /// Passes a call on after all.
    pub async fn deliver(&self, call: &Call) {
        forward(&self.shared, call).await;
    }

    /// One of the controls that `tests/clouds/stand.py` describes.
    pub async fn control(&self, verb: &str, name: &str) -> serde_json::Value {
        let target = format!("/control/{verb}?name={name}");
        let call = Call { method: Method::POST, target, headers: HeaderMap::new(), body: String::new() };
        let body = forward(&self.shared, &call).await.into_body().collect().await.unwrap().to_bytes();
        let said = String::from_utf8_lossy(&body);
        let result: serde_json::Value = serde_json::from_str(&said).unwrap_or_else(|_| panic!("{verb}: {said}"));
        let violations: Vec<_> = result["violations"].as_array().unwrap().iter().filter_map(|it| it.as_str()).collect();
        assert!(violations.is_empty(), "{}", violations.join("\n"));
        result
    }
}

async fn answer(shared: Arc<Shared>, request: http::Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let Ok(body) = body.collect().await else { return Ok(Response::default()) };
    let body = String::from_utf8(body.to_bytes().into()).unwrap();
    let call = Call { method: head.method, target: head.uri.to_string(), headers: head.headers, body };
    shared.calls.lock().unwrap().push(call.clone());
    shared.in_flight.fetch_add(1, SeqCst);
    let fate = shared.rule.lock().unwrap()(&call);
    let is_delivered = matches!(fate, Fate::Pass | Fate::LoseAnswer | Fate::Hang { delivered: true });
    // It goes on when the caller hangs up.
    let passed = tokio::spawn(async move {
        let answer = if is_delivered { Some(forward(&shared, &call).await) } else { None };
        shared.in_flight.fetch_sub(1, SeqCst);
        answer
    });
    let page =
        |status| Response::builder().status(status).header("Retry-After", "1").body("<html>no</html>".into()).unwrap();
    Ok(match (passed.await.unwrap(), fate) {
        (Some(answer), Fate::Pass) => answer,
        (_, Fate::Refuse(status)) => page(status),
        (_, Fate::Hang { .. }) => std::future::pending().await,
        _ => page(502),
    })
}

async fn forward(shared: &Shared, call: &Call) -> Response<Full<Bytes>> {
    let (host, port) = shared.upstream.get().unwrap();
    let url = match call.target.strip_prefix('/').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        Some(rest) => format!("http://{host}:{rest}"),
        None => format!("http://{host}:{port}{}", call.target),
    };
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.request(call.method.clone(), url).headers(call.headers.clone()).body(call.body.clone());
    let answer = request.send().await.unwrap();
    let mut response = Response::builder().status(answer.status());
    for (name, value) in
        answer.headers().iter().filter(|(name, _)| !["transfer-encoding", "connection"].contains(&name.as_str()))
    {
        response = response.header(name, value);
    }
    response.body(answer.bytes().await.unwrap().into()).unwrap()
}
