//! A snapshot file is etcd's database followed by the SHA-256 sum of it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};

use crate::Error;
use crate::database::MAGIC;

const SUM_BYTES: u64 = 32;
/// The database is made of pages, whose size is a multiple of this.
const PAGE_BYTES: u64 = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verified {
    pub bytes: u64,
    /// Of the whole file, as `sha256sum` prints it.
    pub sha256: String,
}

pub fn verify(path: &Path) -> Result<Verified, Error> {
    let mut file = File::open(path).map_err(Error::of)?;
    let bytes = file.metadata().map_err(Error::of)?.len();
    if bytes <= SUM_BYTES || bytes % PAGE_BYTES != SUM_BYTES {
        return Err(Error(
            "it is not a complete etcd snapshot: it was cut short, compressed, or copied from a data directory".into(),
        ));
    }
    let mut digest = copy_and_sum((&mut file).take(bytes - SUM_BYTES), io::sink()).map_err(Error::of)?;
    let mut stored = [0; SUM_BYTES as usize];
    file.read_exact(&mut stored).map_err(Error::of)?;
    if digest.clone().finish().as_ref() != stored {
        return Err(Error("it is damaged: its content does not match the checksum at its end".into()));
    }
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, MAGIC.0).map_err(Error::of)?;
    if u32::from_le_bytes(magic) != MAGIC.1 {
        return Err(Error("it holds no etcd database".into()));
    }
    digest.update(&stored);
    Ok(Verified { bytes, sha256: hex::encode(digest.finish()) })
}

/// Copies a file of a member's data folder, and returns its SHA-256 sum. The file `member/snap/db`, followed by that
/// sum, is a snapshot.
pub fn copy_file(from: impl Read, into: impl Write) -> io::Result<Vec<u8>> {
    Ok(copy_and_sum(from, into)?.finish().as_ref().to_vec())
}

fn copy_and_sum(mut from: impl Read, mut into: impl Write) -> io::Result<Context> {
    let (mut digest, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 20]);
    while let length @ 1.. = from.read(&mut buffer)? {
        digest.update(&buffer[..length]);
        into.write_all(&buffer[..length])?;
    }
    Ok(digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_and_unchanged_file_passes() {
        let sum = |bytes: &[u8]| aws_lc_rs::digest::digest(&SHA256, bytes).as_ref().to_vec();
        let check = |bytes: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), bytes).unwrap();
            verify(file.path())
        };
        let mut database = vec![7; 4096];
        assert!(check(&[database.clone(), sum(&database)].concat()).unwrap_err().0.contains("no etcd database"));
        database[16..20].copy_from_slice(&[0xED, 0xDA, 0x0C, 0xED]);
        let mut whole = [database.clone(), sum(&database)].concat();
        assert_eq!(check(&whole), Ok(Verified { bytes: 4128, sha256: hex::encode(sum(&whole)) }));
        for cut in [0, 32, 4096, 4127] {
            assert!(check(&whole[..cut]).unwrap_err().0.contains("cut short"), "{cut}");
        }
        whole[100] ^= 1;
        assert!(check(&whole).unwrap_err().0.contains("damaged"));
    }
}
