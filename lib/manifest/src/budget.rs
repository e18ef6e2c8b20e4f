//! The limits on what one file may expand to.

use crate::SyntaxError;
use crate::node::{Content, Node};

/// Values in one file, counting what aliases repeat. The largest common charts have half a million.
const MAX_NODES: usize = 2_000_000;
/// Text in one file, counting what aliases repeat.
const MAX_EXPANDED_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 96;

/// What has been read of one file so far.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    nodes: usize,
    bytes: usize,
}

impl Budget {
    pub fn is_spent(self) -> bool {
        self.nodes > MAX_NODES || self.bytes > MAX_EXPANDED_BYTES
    }

    /// Counts one more value, `depth` levels down.
    pub(crate) fn count(&mut self, line: usize, depth: usize) -> Result<(), SyntaxError> {
        self.nodes += 1;
        if depth > MAX_DEPTH {
            return Err(SyntaxError::new(line, format!("nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        if self.is_spent() {
            let limit = format!("{MAX_NODES} values or {} MiB", MAX_EXPANDED_BYTES >> 20);
            let message = format!("with its aliases expanded, the file exceeds the limit of {limit}");
            return Err(SyntaxError::new(line, message));
        }
        Ok(())
    }

    /// Counts a copy of `node`, and returns how deep it is.
    pub(crate) fn charge(&mut self, node: &Node) -> usize {
        self.nodes += 1;
        let below = match &node.content {
            Content::Scalar(text, _) => {
                self.bytes += text.len();
                None
            }
            Content::List(items) => items.iter().map(|item| self.charge(item)).max(),
            Content::Map(entries) => {
                self.bytes += entries.iter().map(|(key, _)| key.len()).sum::<usize>();
                entries.iter().map(|(_, node)| self.charge(node)).max()
            }
        };
        below.map_or(0, |depth| depth + 1)
    }
}
