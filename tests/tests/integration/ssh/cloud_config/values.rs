//! Any value reaches the host byte for byte, or is refused beforehand, and none is run.

use serde_json::{Value, json};

use super::*;

/// Run as shell, each of the first few makes the file /c.
const PIECES: [&str; 34] = [
    "$(>/c)",
    "`>/c`",
    ";>/c;",
    "';>/c;'",
    "\";>/c;\"",
    "'",
    "\"",
    "\\",
    "\\n",
    "\\040",
    " ",
    " ",
    "*",
    "?",
    "[a]",
    "$HOME",
    "%s",
    "%h",
    "&",
    "|",
    "#",
    "-",
    "--help",
    "=",
    ",",
    "{{ x }}",
    "a",
    "b7",
    "é",
    "😀",
    ":",
    "\n",
    "\u{1}",
    "\0",
];

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn text(&mut self) -> String {
        (0..=self.below(4)).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }
}

/// One document of all the entries that are accepted, with the commands that read them back.
#[derive(Default)]
struct Cases {
    document: Value,
    checks: Vec<(String, String)>,
    refused: usize,
}

impl Cases {
    /// Adds `count` entries to the list `key`. `make` returns one with a command and what that must print.
    fn add(&mut self, key: &str, count: usize, mut make: impl FnMut(usize) -> (Value, String, String)) {
        let mut entries = Vec::new();
        for _ in 0..count * 100 {
            let (entry, command, expected) = make(entries.len() + 1);
            match compiled(&json!({key: [entry]})) {
                Ok(_) => {
                    entries.push(entry);
                    self.checks.push((command, expected));
                }
                Err(_) => self.refused += 1,
            }
            if entries.len() == count {
                self.document[key] = entries.into();
                return;
            }
        }
        panic!("hardly any entry of {key} is accepted");
    }
}

fn compiled(document: &Value) -> Result<String, Invalid> {
    script(&format!("#cloud-config\n{document}"), &Variables::default(), &Options::default())
}

#[test]
fn any_value_arrives_unchanged_or_is_refused_and_none_is_run() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    let mut random = Random(4);
    let mut cases = Cases::default();
    cases.document["disk_setup"] = json!({&disk: {"table_type": "gpt", "layout": vec![8; 12]}});
    cases.add("write_files", 100, |n| {
        let (path, content) = (format!("/srv/files/{n}/{}", random.text()), random.text() + &random.text());
        let command = format!("find /srv/files/{n} -type f -printf '%p:' -exec cat {{}} +");
        (json!({"path": path, "content": content, "owner": "daemon"}), command, format!("{path}:{content}"))
    });
    cases.add("fs_setup", 12, |n| {
        let label = random.text();
        let entry = json!({"device": disk, "partition": n, "filesystem": "ext2", "label": label});
        (entry, format!("e2label {disk}-part{n}"), label + "\n")
    });
    cases.add("mounts", 8, |n| {
        let target = format!("/srv/mounts/{n}/{}", random.text());
        // Mounted anew, from its line in fstab.
        let command = format!(
            "at=$(find /srv/mounts/{n} -type d | tail -n 1); umount \"$at\" && mount \"$at\" && printf %s \"$at\""
        );
        (json!(["tmpfs", target, "tmpfs"]), command, target.replace("\\040", " "))
    });
    cases.add("users", 15, |n| {
        let [gecos, home, shell, comment] = [(); 4].map(|()| random.text());
        let (home, shell, key) = (format!("/home/{n}{home}x"), format!("/{shell}"), format!("ssh-rsa AAAA {comment}."));
        let entry =
            json!({"name": format!("u{n}"), "gecos": gecos, "homedir": home, "shell": shell, "ssh_authorized_keys": [key]});
        let command = format!(
            "getent passwd u{n} | cut -d: -f5-; cat \"$(getent passwd u{n} | cut -d: -f6)/.ssh/authorized_keys\""
        );
        (entry, command, format!("{gecos}:{home}:{shell}\n{key}\n"))
    });
    assert!(cases.refused > 20, "only {} entries were refused", cases.refused);
    // The second run must know every label, line and key again.
    for _ in 0..2 {
        execute(&lab, &compiled(&cases.document).unwrap()).unwrap();
    }
    let commands: String = cases.checks.iter().map(|(command, _)| format!("{command}; echo @@@\n")).collect();
    let output = lab.command(["console", "1", "sh"]).stdin(commands).ok();
    let expected: Vec<_> = cases.checks.iter().map(|(_, expected)| expected.as_str()).collect();
    assert_eq!(output.split_terminator("@@@\n").collect::<Vec<_>>(), expected);
    assert_eq!(lab.console(1, "grep -c cloudconfig /etc/fstab"), "8\n");

    // Templates paste these into shell without any quotes.
    let template = "## template: jinja\n#cloud-config\n\
        runcmd: [\"echo ={{ local_hostname }}={{ ds.meta_data.failure_domain }}=\"]";
    let mut accepted = 0;
    for n in 0..300 {
        let (hostname, domain) = if n % 2 == 0 { (random.text(), "a".into()) } else { ("a".into(), random.text()) };
        let expected = format!("\n={hostname}={domain}=\n");
        let variables = Variables { hostname, failure_domain: Some(domain), ..Default::default() };
        if let Ok(script) = script(template, &variables, &Options::default()) {
            assert!(execute(&lab, &script).unwrap().contains(&expected), "{variables:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 0);
    lab.console(1, "test ! -e /c");
}
