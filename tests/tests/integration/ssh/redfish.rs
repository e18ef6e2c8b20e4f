//! `rudderpost host power` against OpenStack's Redfish emulator, on loopback.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::tls::{server_config, server_identity};
use rudderpost_tests::{Management, Run, eventually};
use serde_json::{Value, json};

const PASSWORD: &str = "p@ss:w0rd";

#[tokio::test]
async fn power_is_switched_over_verified_tls_and_every_failure_is_named() {
    let emulator =
        std::env::var("RUDDERPOST_TEST_SUSHY").expect("this test needs sushy-emulator; run it with hack/test");
    let management = Management::start().await;
    let authority = || Authority::generate("bmc", Algorithm::default(), 1, jiff::Timestamp::now()).unwrap();
    let (authority, other) = (authority(), authority());
    let identity = server_identity(&authority, "127.0.0.1");
    let file = |name: &str, content: &str| {
        let path = management.scratch().join(name);
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let hash = format!("import bcrypt; print('admin:' + bcrypt.hashpw(b'{PASSWORD}', bcrypt.gensalt(4)).decode())");
    let logins = file("logins", &Run::new(Path::new(&emulator).with_file_name("python"), ["-c", &hash]).ok());
    let systems = json!(
        ["one", "two"].map(|name| json!({"uuid": name, "name": format!("n{name}"), "power_state": "Off", "nics": []}))
    );
    let settings = format!(
        "SUSHY_EMULATOR_AUTH_FILE = {logins:?}\nSUSHY_EMULATOR_STATE_DIR = {:?}\nSUSHY_EMULATOR_FAKE_SYSTEMS = {systems}\n",
        management.scratch().join("sushy")
    );
    let (certificate, key) = (file("tls.crt", identity.certificate.pem()), file("tls.key", identity.key.expose_pem()));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flags =
        ["--fake", "--interface", "127.0.0.1", "--port", &port.to_string(), "--config", &file("sushy.conf", &settings)];
    let _emulator = Run::new(emulator, flags).args(["--ssl-certificate", &certificate, "--ssl-key", &key]).spawn();

    // It shakes hands, takes the request, and never answers.
    let (hanging, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), server_config(&identity));
    let hanging_address = format!("https://{}", hanging.local_addr().unwrap());
    std::thread::spawn(move || {
        let session = rustls::ServerConnection::new(tls).unwrap();
        rustls::StreamOwned::new(session, hanging.accept().unwrap().0).read_to_end(&mut Vec::new())
    });

    for (name, password) in [("right", format!("{PASSWORD}\n")), ("wrong", "hunter2".into())] {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"username": "admin", "password": password}});
        management.apply(&secret.to_string());
    }
    let power = |verb: &str, name: &str, patch: Value| {
        let address = format!("https://127.0.0.1:{port}/redfish/v1/Systems/one");
        let mut bmc = json!({"address": address, "credentialsRef": {"name": "right"}, "caBundle": authority.certificates().pem()});
        json_patch::merge(&mut bmc, &patch);
        let spec = json!({"address": "127.0.0.1", "hostKeyPolicy": "TrustOnFirstUse", "credentialsRef": {"name": "none"}, "bmc": bmc});
        let kind = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "SSHHost", "metadata": {"name": name}, "spec": spec});
        management.apply(&kind.to_string());
        management.rudderpost(["host", "power", verb, name, "--yes"])
    };
    let mut hangs = power("status", "hanging", json!({"address": hanging_address})).spawn();
    eventually("the emulator", async || TcpStream::connect(("127.0.0.1", port)).ok()).await;

    let printed = Run::new("openssl", ["x509", "-noout", "-fingerprint", "-sha256", "-in", &certificate]).ok();
    let pinned = |fingerprint: &str| json!({"caBundle": null, "certificateSHA256": fingerprint});
    let fingerprint = printed.trim().split_once('=').unwrap().1;
    for (patch, expected) in [
        (json!({"credentialsRef": {"name": "wrong"}}), "refuses the login (401 Unauthorized). Correct Secret wrong"),
        (json!({"credentialsRef": {"name": "absent"}}), "Secret absent does not exist"),
        (json!({"caBundle": other.certificates().pem()}), "is not trusted"),
        (json!({"caBundle": null}), "is not trusted"),
        (json!({"caBundle": "nonsense"}), "holds no PEM certificate"),
        (pinned(&"0".repeat(64)), &format!("has the fingerprint {}", fingerprint.replace(':', "").to_lowercase())),
        (json!({"address": format!("https://127.0.0.1:{port}")}), "manages several systems"),
        (json!({"address": format!("https://127.0.0.1:{port}/redfish/v1/Systems/three")}), "answers 404 Not Found"),
    ] {
        let said = power("on", "h", patch).fails();
        assert!(said.contains(expected) && !said.contains(PASSWORD) && !said.contains("hunter2"), "{said}");
    }
    assert_eq!(power("status", "h", pinned(fingerprint)).ok(), "Off\n");
    assert_eq!(power("on", "h", pinned(fingerprint)).ok(), "SSHHost h is on.\n");
    assert_eq!(power("status", "h", json!({})).ok(), "On\n");
    power("off", "h", json!({})).ok();
    assert_eq!(power("status", "h", json!({})).ok(), "Off\n");
    assert!(hangs.wait().fails().contains("does not answer within 20 seconds"));
}
