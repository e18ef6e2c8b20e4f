use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;

use super::Error;

/// What logs a user in and lets it become root. `Debug` shows none of it.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub private_key: Option<SecretString>,
    pub passphrase: Option<SecretString>,
    pub password: Option<SecretString>,
    pub sudo_password: Option<SecretString>,
}

impl Credentials {
    pub const PRIVATE_KEY: &str = "ssh-privatekey";
    pub const PASSPHRASE: &str = "passphrase";
    pub const PASSWORD: &str = "password";
    pub const SUDO_PASSWORD: &str = "sudo-password";

    pub fn from_secret(secret: &Secret) -> Result<Self, Error> {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        let invalid = |problem: String| Error::InvalidCredentials(format!("Secret {name} {problem}"));
        let text = |key: &str| {
            let written = secret.string_data.as_ref().and_then(|data| data.get(key)).map(String::as_bytes);
            let stored = secret.data.as_ref().and_then(|data| data.get(key)).map(|value| value.0.as_slice());
            match str::from_utf8(written.or(stored).unwrap_or_default()) {
                // Files and `echo` end a value with a newline that is no part of it.
                Ok(text) if !text.contains('\0') => Ok(text.trim_end_matches(['\r', '\n'])),
                _ => Err(invalid(format!("holds something other than text in its key {key}. Correct it"))),
            }
        };
        let line = |key: &str| match text(key)? {
            "" => Ok(None),
            text if text.contains('\n') => Err(invalid(format!("has several lines in its key {key}. Give it one"))),
            text => Ok(Some(text.into())),
        };

        let private_key = match text(Self::PRIVATE_KEY)?.trim_start_matches('\u{feff}').trim() {
            "" => None,
            key if key.contains("PRIVATE KEY-----") => Some(format!("{}\n", key.replace("\r\n", "\n")).into()),
            _ => {
                let key = Self::PRIVATE_KEY;
                return Err(invalid(format!("has no OpenSSH or PEM private key in {key}. Use the file without .pub")));
            }
        };
        let password = line(Self::PASSWORD)?;
        if private_key.is_none() && password.is_none() {
            return Err(invalid(format!("has neither {} nor {}. Add one", Self::PRIVATE_KEY, Self::PASSWORD)));
        }
        Ok(Self {
            private_key,
            password,
            passphrase: line(Self::PASSPHRASE)?,
            sudo_password: line(Self::SUDO_PASSWORD)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;

    fn read(data: serde_json::Value) -> Result<Credentials, Error> {
        Credentials::from_secret(
            &serde_json::from_value(json!({"metadata": {"name": "k"}, "stringData": data})).unwrap(),
        )
    }

    #[test]
    fn drops_a_final_newline_and_never_prints_a_value() {
        let credentials = read(json!({"password": " hunter2 \r\n"})).unwrap();
        assert!(!format!("{credentials:?}").contains("hunter2"));
        assert_eq!(credentials.password.unwrap().expose_secret(), " hunter2 ");
    }

    #[test]
    fn names_the_key_that_is_wrong() {
        for (data, expected) in [
            (json!({"id_rsa": "x"}), "neither ssh-privatekey nor password"),
            (json!({"ssh-privatekey": "ssh-ed25519 AAAA"}), "no OpenSSH or PEM private key"),
            (json!({"password": "x", "sudo-password": "x\nreboot"}), "several lines in its key sudo-password"),
        ] {
            assert!(read(data).unwrap_err().to_string().contains(expected), "{expected}");
        }
    }
}
