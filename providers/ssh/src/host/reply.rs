use base64::prelude::{BASE64_STANDARD, Engine};

use super::redact;
use crate::transport::Error;

/// The `@key value` lines that an operation printed.
pub(crate) struct Reply(Vec<(String, String)>);

impl Reply {
    pub fn parse(output: &[u8]) -> Result<Self, Error> {
        let output = String::from_utf8_lossy(output);
        let pairs = output.lines().filter_map(|line| line.strip_prefix('@')?.split_once(' '));
        let reply = Self(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
        if let Some(why) = reply.get("refused") {
            return Err(Error::CommandFailed(redact::line(why)));
        }
        if reply.get("finished").is_none() {
            let complaint = output.lines().rfind(|line| !line.is_empty() && !line.starts_with('@'));
            // An operation with a log runs other people's programs, which may print anything.
            let complaint = complaint.filter(|_| reply.get("has-log").is_none());
            return Err(Error::CommandFailed(redact::line(complaint.unwrap_or("its shell ended early"))));
        }
        Ok(reply)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn bytes(&self, key: &str) -> Result<Vec<u8>, Error> {
        let encoded: String = self.all(key).collect();
        BASE64_STANDARD.decode(encoded).map_err(|_| Error::CommandFailed(format!("the host sent a damaged {key}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_without_its_last_line_is_a_failure() {
        let error = Reply::parse(b"@marker none\nsh: 9: cannot create x: Disk full\n").err().unwrap();
        assert_eq!(error, Error::CommandFailed("sh: 9: cannot create x: Disk full".into()));
        let error = Reply::parse(b"@has-log \nhunter2\n").err().unwrap();
        assert_eq!(error, Error::CommandFailed("its shell ended early".into()));
        assert!(Reply::parse(b"").is_err());
        assert!(Reply::parse(b"@refused it is not clean\n@finished \n").is_err());
        assert_eq!(Reply::parse(b"a warning\n@marker none\n@finished \n").unwrap().get("marker"), Some("none"));
    }
}
