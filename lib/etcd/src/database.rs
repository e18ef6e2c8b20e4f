//! Reads the keys in a snapshot. etcd keeps them in bbolt, a B+ tree of pages, in the bucket `key` and by revision.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::Message;

use crate::Error;
use crate::messages::KeyValue;

/// What a bbolt database has after the header of its first page.
pub(crate) const MAGIC: (u64, u32) = (HEADER_BYTES as u64, 0xED0C_DAED);

/// Of a page, of each of its elements, and of a bucket.
const HEADER_BYTES: usize = 16;
const BRANCH_PAGE: u64 = 1;
const LEAF_PAGE: u64 = 2;

/// Where the fields of the two meta pages begin.
const META_PAGE_SIZE: usize = 24;
const META_ROOT: usize = 32;
const META_TRANSACTION: usize = 64;
const META_CHECKSUM: usize = 72;

/// Shows `visit` the key and value of every revision that the file holds, the oldest first. A deletion has no value.
pub fn for_each_revision(path: &Path, mut visit: impl FnMut(&[u8], &[u8])) -> Result<(), Error> {
    let file = File::open(path).map_err(Error::of)?;
    let bytes = file.metadata().map_err(Error::of)?.len();
    let (database, root) = Database::open(file, bytes)?;
    let mut bucket = None;
    database.walk(database.page(root)?, |name, value| {
        bucket = bucket.take().or_else(|| (name == b"key").then(|| value.to_vec()));
        Ok(())
    })?;
    let bucket = bucket.ok_or_else(|| Error("the snapshot's database was not written by etcd".into()))?;
    let top = match number(&bucket, 0, 8)? {
        // A small bucket has its only page right after its header.
        0 => bucket.get(HEADER_BYTES..).ok_or_else(damaged)?.to_vec(),
        page => database.page(page)?,
    };
    database.walk(top, |_, stored| {
        let entry = KeyValue::decode(stored).map_err(|_| damaged())?;
        visit(&entry.key, &entry.value);
        Ok(())
    })
}

fn damaged() -> Error {
    Error("the snapshot's database is damaged".into())
}

fn slice(bytes: &[u8], start: u64, length: u64) -> Result<&[u8], Error> {
    let range = usize::try_from(start).ok().zip(usize::try_from(start + length).ok());
    range.and_then(|(start, end)| bytes.get(start..end)).ok_or_else(damaged)
}

/// A little-endian number of `width` bytes.
fn number(bytes: &[u8], start: usize, width: u64) -> Result<u64, Error> {
    Ok(slice(bytes, start as u64, width)?.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

fn meta_checksum(meta: &[u8]) -> u64 {
    let fnv1a = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    meta[HEADER_BYTES..META_CHECKSUM].iter().fold(0xcbf2_9ce4_8422_2325, fnv1a)
}

struct Database {
    file: File,
    bytes: u64,
    page_size: u64,
}

impl Database {
    /// With the root page of its last transaction.
    fn open(file: File, bytes: u64) -> Result<(Self, u64), Error> {
        let mut database = Self { file, bytes, page_size: 0 };
        let first = database.read(0, META_CHECKSUM as u64 + 8)?;
        database.page_size = number(&first, META_PAGE_SIZE, 4)?;
        let second = database.read(database.page_size, first.len() as u64)?;
        let is_whole = |meta: &&Vec<u8>| number(meta, META_CHECKSUM, 8) == Ok(meta_checksum(meta));
        let last = [&first, &second].into_iter().filter(is_whole).max_by_key(|it| number(it, META_TRANSACTION, 8).ok());
        Ok((database, number(last.ok_or_else(damaged)?, META_ROOT, 8)?))
    }

    fn read(&self, start: u64, length: u64) -> Result<Vec<u8>, Error> {
        start.checked_add(length).filter(|end| *end <= self.bytes).ok_or_else(damaged)?;
        let mut bytes = vec![0; usize::try_from(length).map_err(Error::of)?];
        self.file.read_exact_at(&mut bytes, start).map_err(Error::of)?;
        Ok(bytes)
    }

    /// With the pages into which it overflows.
    fn page(&self, id: u64) -> Result<Vec<u8>, Error> {
        let start = id.checked_mul(self.page_size).ok_or_else(damaged)?;
        let overflow = number(&self.read(start, HEADER_BYTES as u64)?, 12, 4)?;
        self.read(start, (overflow + 1).saturating_mul(self.page_size))
    }

    /// Visits the keys and values below a page, in the order of the keys.
    fn walk(&self, top: Vec<u8>, mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Error>) -> Result<(), Error> {
        let (mut page, mut pending, mut seen) = (top, Vec::new(), HashSet::new());
        loop {
            let elements = (1..=number(&page, 10, 2)? as usize).map(|index| index * HEADER_BYTES);
            match number(&page, 8, 2)? {
                BRANCH_PAGE => {
                    for element in elements.rev() {
                        pending.push(number(&page, element + 8, 8)?);
                    }
                }
                LEAF_PAGE => {
                    for element in elements {
                        let start = element as u64 + number(&page, element + 4, 4)?;
                        let (key, value) = (number(&page, element + 8, 4)?, number(&page, element + 12, 4)?);
                        visit(slice(&page, start, key)?, slice(&page, start + key, value)?)?;
                    }
                }
                _ => return Err(damaged()),
            }
            match pending.pop() {
                None => return Ok(()),
                Some(next) if seen.insert(next) => page = self.page(next)?,
                Some(_) => return Err(damaged()),
            }
        }
    }
}
