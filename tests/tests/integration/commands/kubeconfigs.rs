//! Kubeconfigs that kubectl can use, against a real API server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rudderpost_tests::{Management, Run, rudderpost, tool};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::assert_says;

/// A SOCKS5 and HTTP proxy that wants the login `me:p@ss`, and leads only to `server`, whatever it is asked for.
async fn proxy(server: String) -> String {
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(server));
    let address = listener.local_addr().unwrap().to_string();
    let serve = async |client: TcpStream, server: Arc<String>| {
        let mut client = BufReader::new(client);
        let field = async |client: &mut BufReader<TcpStream>| {
            let mut bytes = vec![0; client.read_u8().await?.into()];
            client.read_exact(&mut bytes).await.map(|_| bytes)
        };
        if client.read_u8().await? == 5 {
            field(&mut client).await?;
            client.write_all(&[5, 2]).await?;
            client.read_u8().await?;
            assert_eq!([field(&mut client).await?, field(&mut client).await?], [&b"me"[..], b"p@ss"]);
            client.write_all(&[1, 0]).await?;
            assert_eq!(client.read_u32().await?, 0x0501_0003, "the proxy is to resolve the name");
            field(&mut client).await?;
            client.read_u16().await?;
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
        } else {
            let mut head = String::new();
            while client.read_line(&mut head).await? > 2 {}
            assert!(head.contains(&BASE64_STANDARD.encode("me:p@ss")), "{head}");
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        copy_bidirectional(&mut client, &mut TcpStream::connect(&**server).await?).await
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client, server.clone()));
        }
    });
    address
}

#[tokio::test(flavor = "multi_thread")]
async fn what_kubectl_can_use_works() {
    let management = Management::unstarted();
    let (start, folder) = (|| management.rudderpost(["local", "start", "--no-manager"]).ok(), management.scratch());
    start();
    management.rudderpost(["local", "stop"]).ok();
    // A serving certificate that is its own CA, and a client certificate of version 1 from a CA of our own.
    let script = "cd \"$1\"; key='-newkey rsa:2048 -nodes -keyout'; pki=$2/pki
        openssl req -x509 $key $pki/kube-apiserver.key -out $pki/kube-apiserver.crt -subj /CN=api \
            -addext subjectAltName=IP:127.0.0.1,DNS:api.invalid
        cp $pki/kube-apiserver.crt own.crt; cat own.crt >>$pki/ca.crt
        openssl req -new $key old.key -subj /O=system:masters/CN=old |
            openssl x509 -req -CA own.crt -CAkey $pki/kube-apiserver.key -out old.crt";
    Run::new("sh", ["-ec", script, "sh"]).arg(folder).arg(management.state_dir()).ok();
    start();
    let server = management.kubectl(["config", "view", "-o", "jsonpath={..server}"]).ok();
    let proxy = proxy(server.trim_start_matches("https://").into()).await;
    management.kubectl(["create", "serviceaccount", "me"]).ok();
    management
        .kubectl(["create", "clusterrolebinding", "me", "--clusterrole=cluster-admin", "--serviceaccount=default:me"])
        .ok();
    let token = management.kubectl(["create", "token", "me"]).ok();
    fs::write(folder.join("token"), format!("{token}\n")).unwrap();
    fs::write(folder.join("plugin"), "#!/bin/sh\necho run >>\"$0.log\"; printf %s \"$ANSWER\"; exit $1").unwrap();
    fs::set_permissions(folder.join("plugin"), fs::Permissions::from_mode(0o700)).unwrap();

    let version = "client.authentication.k8s.io/v1";
    let plugin = |status: Value, code: &str| {
        let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string();
        let env = json!([{"name": "ANSWER", "value": answer}]);
        json!({"exec": {"apiVersion": version, "command": "./plugin", "args": [code], "env": env, "interactiveMode": "Never"}})
    };
    let files = format!("{0}/absent:{0}/first:{0}/second", folder.display());
    let configure = |user: &Value, mut cluster: Value| {
        cluster["certificate-authority"] = json!("own.crt");
        let unused = json!({"name": "former", "user": {"auth-provider": {"name": "gcp", "config": null}}});
        let first = json!({"current-context": "", "users": [unused, {"name": "u", "user": user}], "clusters": null});
        let contexts =
            json!([{"name": "bare", "context": {}}, {"name": "c", "context": {"cluster": "c", "user": "u"}}]);
        let second =
            json!({"current-context": "c", "contexts": contexts, "clusters": [{"name": "c", "cluster": cluster}]});
        fs::write(folder.join("first"), first.to_string())
            .and_then(|()| fs::write(folder.join("second"), second.to_string()))
            .unwrap();
    };
    let ours = || rudderpost(["host", "list"]).env("KUBECONFIG", &files);
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let (direct, by_file) = (json!({"server": server}), json!({"tokenFile": "token"}));
    let through =
        |scheme: &str| json!({"server": "https://api.invalid", "proxy-url": format!("{scheme}://me:p%40ss@{proxy}")});
    for (user, cluster, variable) in [
        (json!({"client-certificate": "old.crt", "client-key": "old.key"}), direct.clone(), ""),
        (plugin(json!({"token": token.trim()}), "0"), direct.clone(), ""),
        (
            plugin(json!({"clientCertificateData": read("old.crt"), "clientKeyData": read("old.key")}), "0"),
            direct.clone(),
            "",
        ),
        (by_file.clone(), through("http"), ""),
        (by_file.clone(), through("socks5"), ""),
        (by_file.clone(), json!({"server": "https://api.invalid"}), &*format!("me:p%40ss@{proxy}")),
        (by_file.clone(), direct.clone(), "http://127.0.0.1:1"),
    ] {
        configure(&user, cluster);
        let kubectl = Run::new(tool("kubectl"), ["get", "--raw", "/api"]).env("KUBECONFIG", &files);
        kubectl.env("HTTPS_PROXY", variable).env("NO_PROXY", "").env("no_proxy", "").ok();
        fs::write(folder.join("plugin.log"), "").unwrap();
        ours().env("HTTPS_PROXY", variable).env("NO_PROXY", "").env("no_proxy", "").ok();
        assert_eq!(read("plugin.log").lines().count(), usize::from(user["exec"].is_object()));
    }

    for (user, cluster, expected) in [
        (plugin(json!({"token": "hunter2"}), "1"), direct.clone(), "plugin ended with exit status: 1"),
        (plugin(json!({"token": "hunter2\nx"}), "0"), direct.clone(), "has printed a token with a line break"),
        (
            json!({"client-certificate": "old.crt"}),
            direct,
            "first, line 1: user u has a client certificate, but no key",
        ),
        (by_file, json!({"server": server, "tls-server-name": "other.invalid"}), "not valid for name"),
    ] {
        configure(&user, cluster);
        let error = ours().fails();
        assert_says(&error, &[expected]);
        assert!(!error.contains("hunter2"), "{error}");
    }
}
