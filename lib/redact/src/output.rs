//! Removes tokens, keys and terminal control codes from the output of a program. Digests, IDs and paths stay.

use std::sync::LazyLock;

use regex::Regex;

use crate::REDACTED;

/// Each alternative works within one line, because logs are read in pieces. Groups hold the text to keep.
const SECRETS: &str = r#"(?x)
      [a-z0-9]{6}\.[a-z0-9]{16}\b                                   # a bootstrap token
    | eyJ[\w-]{8,}\.[\w-]+\.[\w-]+                                  # a JSON web token
    | (-----BEGIN[A-Z\ ]*PRIVATE\ KEY-----).+                       # a PEM key on one line
    | (^|[\s"'=])[A-Za-z0-9+/]{64,}={0,2}                           # a line of PEM, a certificate key, kubeconfig data
    | ^(\s*)[A-Za-z0-9+/]{16,}={1,2}$                               # the last line of PEM
    | ((?i:authorization:\s*(?:bearer|basic)\s+))\S+
    | ((?i:--(?:token|password|certificate-key)[=\ ]))\S+
    | ((?i:password|passwd|passphrase|secret|token|_key)=)\S+
    | (://[^/\s:@]+:)[^/\s@]+(@)                                    # the password in a URL
"#;

static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new(SECRETS).expect("the pattern is valid"));
static CONTROL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|[\p{Cc}&&[^\t\n]]").expect("the pattern is valid"));

/// Conditions are read in tables and stored in every copy of the object.
const MAX_LINE_CHARS: usize = 300;
const TAIL_LINES: usize = 15;

pub fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = CONTROL.replace_all(&text, "");
    let replacement = ["${1}${2}${3}${4}${5}${6}${7}", REDACTED, "${8}"].concat();
    let lines = text.split('\n').map(|line| SECRET.replace_all(line, &replacement));
    lines.collect::<Vec<_>>().join("\n")
}

/// One short line for a condition.
pub fn line(line: &str) -> String {
    text(line.as_bytes()).trim_end().chars().take(MAX_LINE_CHARS).collect()
}

/// The last lines of a log. If `bytes` begins in mid-line, that line may hold half a secret.
pub fn tail(bytes: &[u8], begins_in_mid_line: bool) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<_> = text.lines().skip(begins_in_mid_line.into()).filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|text| line(text)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_out_what_kubeadm_and_traced_shells_print() {
        let key = "0123456789abcdef".repeat(4);
        for (printed, shown) in [
            ("[bootstrap-token] Using token: abcdef.0123456789abcdef", "[bootstrap-token] Using token: [redacted]"),
            ("kubeadm join a:6443 --token abcdef.0123456789abcdef \\", "kubeadm join a:6443 --token [redacted] \\"),
            (&format!("\t--certificate-key {key}"), "\t--certificate-key [redacted]"),
            (&format!("Using certificate key:\n{key}\n"), "Using certificate key:\n[redacted]\n"),
            (&format!("    client-key-data: {key}=="), "    client-key-data: [redacted]"),
            ("+ export API_TOKEN=hunter2", "+ export API_TOKEN=[redacted]"),
            ("curl https://me:hunter2@example.com/x", "curl https://me:[redacted]@example.com/x"),
            ("\x1b[31mred\x1b[0m\r", "red"),
        ] {
            assert_eq!(text(printed.as_bytes()), shown);
        }
    }

    #[test]
    fn keeps_what_explains_a_failure() {
        let log = format!(
            "[ERROR Port-6443]: Port 6443 is in use\n/etc/kubernetes/pki/apiserver.key\nsha256:{}\n",
            "ab".repeat(32)
        );
        assert_eq!(text(log.as_bytes()), log);
    }

    #[test]
    fn a_tail_is_short_and_drops_a_line_that_was_cut() {
        assert_eq!(tail(b"ef.0123456789abcdef\nboom\n", true), "boom");
        assert_eq!(tail("line\n".repeat(100).as_bytes(), false).lines().count(), TAIL_LINES);
    }
}
