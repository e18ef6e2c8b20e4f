//! The leftovers of a cluster, in the words of leftovers.sh and search.sh.

use serde_json::json;

use super::{Reply, redact};
use crate::api::{HostClaim, Leftover, LeftoverKind, Leftovers};

/// The script sends no more, and the status holds no more.
const LISTED: usize = 20;

pub(super) fn read(reply: &Reply) -> Option<Leftovers> {
    let word = |key| reply.get(key).map(redact::line).filter(|word| !word.is_empty());
    let mut items = Vec::new();
    for item in reply.all("leftover").take(LISTED).map(read_item) {
        if !items.iter().any(|earlier: &Leftover| earlier.path == item.path) {
            items.push(item);
        }
    }
    let id = word("leftovers-id")?;
    Some(Leftovers { id, cluster: word("leftovers-cluster"), cluster_id: word("leftovers-cluster-id"), items })
}

/// A kind from a later version still keeps the host from other clusters.
fn read_item(line: &str) -> Leftover {
    let mut words = line.splitn(4, ' ');
    let kind = serde_json::from_value(json!(words.next())).unwrap_or(LeftoverKind::Unsearched);
    let path = words.nth(2).map(redact::line).filter(|path| !path.is_empty());
    Leftover { kind, path: path.unwrap_or_else(|| "/".into()) }
}

/// The places that cleaning is to look at, a line each.
pub(super) fn expected_by(claim: &HostClaim) -> String {
    let own = claim.expected_leftovers.iter().map(|it| (format!("{:?}", it.kind), &it.path));
    let others = claim.cluster_volume_paths.iter().map(|path| ("ClusterVolume".to_owned(), path));
    own.chain(others).map(|(kind, path)| format!("{kind} {}\n", path.replace('\n', "\u{1}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_each_path_once_and_keeps_a_kind_that_it_does_not_know() {
        let lines = "@leftovers-id claim0001\n@leftovers-cluster \n@leftover Volume 0 - /srv/a b\n\
                     @leftover Volume 5.1 uuid /srv/a b\n@leftover Later 0 - /x\n@finished \n";
        let leftovers = read(&Reply::parse(lines.as_bytes()).unwrap()).unwrap();
        let items: Vec<_> = leftovers.items.iter().map(|it| (it.kind, it.path.as_str())).collect();
        assert_eq!(items, [(LeftoverKind::Volume, "/srv/a b"), (LeftoverKind::Unsearched, "/x")]);
        assert_eq!((leftovers.cluster, leftovers.cluster_id), (None, None));
        assert_eq!(read(&Reply::parse(b"@marker none\n@finished \n").unwrap()), None);
    }
}
