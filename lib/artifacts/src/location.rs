//! A file on disk or behind a URL, read within a size limit.

use std::fmt;
use std::path::PathBuf;

use reqwest::Url;
use tokio::io::AsyncReadExt;

use crate::{Error, MAX_INDEX_BYTES, http};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Location {
    Path(PathBuf),
    Url(Url),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if !text.contains("://") {
            return std::path::absolute(text).map(Self::Path).map_err(|cause| Error::BadSource(cause.to_string()));
        }
        let url = Url::parse(text).map_err(|cause| Error::BadSource(cause.to_string()))?;
        match url.scheme() {
            _ if url.query().is_some() => Err(Error::BadSource("this URL has a query".into())),
            "http" | "https" => Ok(Self::Url(url)),
            "file" => {
                url.to_file_path().map(Self::Path).map_err(|()| Error::BadSource("this file URL names a host".into()))
            }
            other => Err(Error::BadSource(format!("this URL starts with {other}://"))),
        }
    }

    pub fn join(&self, relative: &str) -> Self {
        match self {
            Self::Path(path) => Self::Path(path.join(relative)),
            Self::Url(base) => {
                let mut url = base.clone();
                url.set_path(&format!("{}/{relative}", base.path().trim_end_matches('/')));
                Self::Url(url)
            }
        }
    }

    pub async fn read_index(&self) -> Result<Vec<u8>, Error> {
        self.open(MAX_INDEX_BYTES).await?.read_all().await
    }

    /// For a request that the caller has sent here itself.
    pub fn reader(&self, response: reqwest::Response, limit: u64) -> Reader<'_> {
        Reader { location: self, body: Body::Http(response), limit, read: 0 }
    }

    pub async fn open(&self, limit: u64) -> Result<Reader<'_>, Error> {
        let (body, announced) = match self {
            Self::Path(path) => {
                let metadata = tokio::fs::metadata(path).await.map_err(|cause| self.unreadable(&cause))?;
                // Opening a named pipe would wait for ever.
                if !metadata.is_file() {
                    return Err(self.unreadable(&std::io::Error::other("it is not a regular file")));
                }
                let file = tokio::fs::File::open(path).await.map_err(|cause| self.unreadable(&cause))?;
                (Body::File(file), Some(metadata.len()))
            }
            Self::Url(url) => {
                let response = http::get(url).await.map_err(|cause| self.unreadable(&cause.without_url()))?;
                let length = response.content_length();
                (Body::Http(response), length)
            }
        };
        if announced.is_some_and(|length| length > limit) {
            return Err(self.too_large(limit));
        }
        Ok(Reader { location: self, body, limit, read: 0 })
    }

    pub fn too_large(&self, limit: u64) -> Error {
        Error::TooLarge { location: self.to_string(), limit }
    }

    pub fn unreadable(&self, error: &dyn std::error::Error) -> Error {
        Error::Unreadable { location: self.to_string(), cause: http::root_cause(error) }
    }
}

enum Body {
    File(tokio::fs::File),
    Http(reqwest::Response),
}

pub(crate) struct Reader<'a> {
    location: &'a Location,
    body: Body,
    limit: u64,
    read: u64,
}

impl Reader<'_> {
    pub async fn read_all(mut self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next().await? {
            bytes.extend(chunk);
        }
        Ok(bytes)
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let location = self.location;
        let chunk = match &mut self.body {
            Body::File(file) => {
                let mut chunk = Vec::with_capacity(1 << 20);
                let length = file.read_buf(&mut chunk).await.map_err(|cause| location.unreadable(&cause))?;
                (length > 0).then_some(chunk)
            }
            Body::Http(response) => {
                response.chunk().await.map_err(|cause| location.unreadable(&cause.without_url()))?.map(Vec::from)
            }
        };
        self.read += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        if self.read > self.limit {
            return Err(location.too_large(self.limit));
        }
        Ok(chunk)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Url(url) => f.write_str(&http::public_url(url)),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
