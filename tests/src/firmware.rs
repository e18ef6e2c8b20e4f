//! What a real server has and a lab host lacks: it comes back from a reboot, and a BMC switches its power.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rudderpost_pki::{Algorithm, Authority};
use serde_json::{Value, json};

use crate::tls::{server_config, server_identity};
use crate::{Lab, Run, repository};

/// Drop it before the lab.
pub struct Firmware {
    port: u16,
    authority: String,
    hosts: Arc<Hosts>,
    thread: Option<JoinHandle<()>>,
}

struct Hosts {
    lab: String,
    /// Such as `2 ForceOff`.
    orders: Mutex<Vec<String>>,
    stop: AtomicBool,
}

impl Hosts {
    fn command(&self, command: &str, host: &str) -> String {
        Run::new(repository().join("hack/lab"), ["--name", &self.lab, command, host]).run().stdout.trim().to_owned()
    }

    fn answer(&self, stream: impl Read + Write) -> Option<()> {
        let mut stream = BufReader::new(stream);
        let head: Vec<String> =
            (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body).ok()?;
        let host = head.first()?.split([' ', '/']).nth(5)?;
        if let Some(order) = serde_json::from_slice::<Value>(&body).unwrap_or_default()["ResetType"].as_str() {
            self.orders.lock().ok()?.push(format!("{host} {order}"));
            self.command(if order == "On" { "poweron" } else { "poweroff" }, host);
        }
        let body = json!({"PowerState": if self.command("power", host) == "off" { "Off" } else { "On" }}).to_string();
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
            .ok()
    }
}

impl Firmware {
    pub fn start(lab: &Lab, count: u32) -> Self {
        let authority = Authority::generate("bmc", Algorithm::default(), 1, jiff::Timestamp::now()).expect("a CA");
        let (tls, listener) = (
            server_config(&server_identity(&authority, "127.0.0.1")),
            TcpListener::bind("127.0.0.1:0").expect("a port"),
        );
        listener.set_nonblocking(true).expect("a socket option");
        let port = listener.local_addr().expect("the port").port();
        let hosts = Arc::new(Hosts { lab: lab.name.clone(), orders: Mutex::default(), stop: AtomicBool::default() });
        let shared = hosts.clone();
        // One thread, so that no host is switched on and off at once.
        let serve = move || {
            for host in (1..=count).cycle().map(|host| host.to_string()).take_while(|_| !shared.stop.load(SeqCst)) {
                while let Ok((socket, _)) = listener.accept() {
                    let session = rustls::ServerConnection::new(tls.clone()).expect("a session");
                    shared.answer(rustls::StreamOwned::new(session, socket));
                }
                if shared.command("power", &host) == "halted" {
                    shared.command("poweron", &host);
                }
                thread::sleep(Duration::from_millis(400));
            }
        };
        Self { port, authority: authority.certificates().pem().to_owned(), hosts, thread: Some(thread::spawn(serve)) }
    }

    /// As in `SSHHost.spec.bmc`. It takes any login.
    pub fn bmc(&self, host: u32, secret: &str) -> Value {
        let address = format!("https://127.0.0.1:{}/redfish/v1/Systems/{host}", self.port);
        json!({"address": address, "credentialsRef": {"name": secret}, "caBundle": self.authority})
    }

    /// All that the BMCs have been told.
    pub fn orders(&self) -> Vec<String> {
        self.hosts.orders.lock().expect("the orders").clone()
    }
}

impl Drop for Firmware {
    fn drop(&mut self) {
        self.hosts.stop.store(true, SeqCst);
        self.thread.take().map(JoinHandle::join);
    }
}
