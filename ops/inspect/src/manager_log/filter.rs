//! Chooses entries of the manager's log, in either of its formats.

use std::sync::LazyLock;

use regex::Regex;

static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(\d{4}-\d\d-\d\dT[\d:.]+Z +[A-Z]{4,5} |\{"timestamp":|error: )"#).expect("the pattern is valid")
});

/// It must see the lines of one log, in order.
#[derive(Clone, Default)]
pub struct Filter {
    /// Entries about other namespaces go; those about none, such as a lost Lease, stay.
    namespace: Option<String>,
    /// Likewise.
    cluster: Option<String>,
    /// Only entries about this Machine stay.
    machine: Option<String>,
    /// The verdict on the entry that is under way: in text, one with a host's log has many lines.
    keeps: Option<bool>,
}

impl Filter {
    pub fn new(namespace: Option<&str>, cluster: Option<&str>, machine: Option<&str>) -> Self {
        let [namespace, cluster, machine] = [namespace, cluster, machine].map(|name| name.map(str::to_owned));
        Self { namespace, cluster, machine, keeps: None }
    }

    pub fn keeps(&mut self, line: &str) -> bool {
        if ENTRY.is_match(line) {
            let allows = |key, wanted: &Option<String>| {
                wanted.as_deref().zip(field(line, key)).is_none_or(|(wanted, found)| wanted == found)
            };
            let is_about = self.machine.as_deref().is_none_or(|machine| names_machine(line, machine));
            self.keeps = Some(allows("namespace", &self.namespace) && allows("cluster", &self.cluster) && is_about);
        }
        // A log may begin in the middle of anybody's entry.
        self.keeps.unwrap_or(self.namespace.is_none() && self.cluster.is_none() && self.machine.is_none())
    }
}

fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("\"{key}\":\"")).or_else(|| line.split_once(&format!("{key}=\"")))?;
    rest.split('"').next()
}

/// Its own passes and those of its provider objects have the field. Its owner only mentions it.
fn names_machine(line: &str, name: &str) -> bool {
    let mentions = |lead: &str| {
        line.split(lead).skip(1).any(|rest| {
            let mut words = rest.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '.'));
            words.next().is_some_and(|word| word.trim_end_matches('.') == name)
        })
    };
    field(line, "machine") == Some(name) || mentions("Machine ") || mentions("machines/")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = r#"the end of an entry that was cut
2030-01-01T00:00:00.1Z  INFO holding the lease lease="rudderpost-core"
2030-01-01T00:00:01.1Z  WARN reconcile{kind="SSHMachine" namespace="a" name="x" cluster="c" machine="m"}: it ends:
disk full
2030-01-01T00:00:02.1Z  WARN reconcile{kind="Machine" namespace="a" name="m-2" cluster="c" machine="m-2"}: it ends:
Machine m is not meant here
2030-01-01T00:00:03.1Z  INFO reconcile{kind="MachineSet" namespace="a" name="s" cluster="c"}: deleted Machine m.
{"timestamp":"2030-01-01T00:00:04.1Z","message":"x","span":{"cluster":"d","machine":"m","namespace":"b"}}
{"timestamp":"2030-01-01T00:00:05.1Z","message":"created Machine m-2","span":{"cluster":"e","namespace":"a"}}"#;

    fn kept(mut filter: Filter) -> Vec<usize> {
        LOG.lines().enumerate().filter(|(_, line)| filter.keeps(line)).map(|(number, _)| number).collect()
    }

    #[test]
    fn a_machine_has_whole_entries_of_its_own_and_those_that_mention_it() {
        assert_eq!(kept(Filter::new(None, None, Some("m"))), [2, 3, 6, 7]);
        assert_eq!(kept(Filter::new(Some("b"), None, Some("m"))), [7]);
        assert_eq!(kept(Filter::default()).len(), LOG.lines().count());
    }

    #[test]
    fn a_cluster_has_nothing_of_other_clusters_and_all_that_is_about_none() {
        assert_eq!(kept(Filter::new(Some("a"), Some("c"), None)), [1, 2, 3, 4, 5, 6]);
    }
}
