use rudderpost_api::core::MachineNaming;

/// A Machine's name may become a host name.
const MAX_LENGTH: usize = 63;
const SUFFIX_LENGTH: usize = 5;

pub fn random_suffix() -> String {
    suffix(rand::random())
}

/// Five characters that stand for a number. There are no vowels, so that they never spell a word.
pub fn suffix(number: u32) -> String {
    let letters = b"bcdfghjklmnpqrstvwxz2456789";
    let digits = std::iter::successors(Some(number as usize), |rest| Some(rest / letters.len()));
    digits.take(SUFFIX_LENGTH).map(|rest| char::from(letters[rest % letters.len()])).collect()
}

/// A checked pattern for the names of one owner's Machines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Naming {
    /// The text around the random parts.
    pieces: Vec<String>,
}

impl Naming {
    /// `owner_variable` is how a pattern names the owner, such as `.machineSet.name`. The error is for the user.
    pub fn new(
        naming: Option<&MachineNaming>,
        owner_variable: &str,
        owner: &str,
        cluster: &str,
    ) -> Result<Self, String> {
        let Some(pattern) = naming.and_then(|naming| naming.template.as_deref()) else { return Ok(Self::after(owner)) };
        let refuse = |why: &str| format!("spec.machineNaming.template {why}");
        let mut parts = pattern.split("{{");
        let (mut pieces, mut piece) = (Vec::new(), parts.next().unwrap_or_default().to_owned());
        for part in parts {
            let (variable, text) = part.split_once("}}").ok_or_else(|| refuse("has a {{ without its }}"))?;
            match variable.trim() {
                ".random" => pieces.push(std::mem::take(&mut piece)),
                ".cluster.name" => piece += cluster,
                known if known == owner_variable => piece += owner,
                other => {
                    return Err(refuse(&format!(
                        "uses {other:?}; only .cluster.name, {owner_variable} and .random are supported"
                    )));
                }
            }
            piece += text;
        }
        pieces.push(piece);
        let naming = Self { pieces };
        if naming.pieces.len() < 2 {
            return Err(refuse("needs {{ .random }}"));
        }
        let example = naming.name("xxxxx");
        let is_label = |label: &str| {
            let allowed = label.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
            allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
        };
        if !example.split('.').all(is_label) {
            return Err(refuse(&format!(
                "gives names like {example:?}; use lower-case letters and digits, with - or . between them"
            )));
        }
        Ok(naming)
    }

    /// The owner's name, a dash and the random part.
    pub fn after(owner: &str) -> Self {
        Self { pieces: vec![format!("{owner}-"), String::new()] }
    }

    /// A name that is too long is cut, and ends in `random`.
    pub fn name(&self, random: &str) -> String {
        let name = self.pieces.join(random);
        if name.len() <= MAX_LENGTH {
            return name;
        }
        format!("{}{random}", &name[..name.floor_char_boundary(MAX_LENGTH - SUFFIX_LENGTH)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn naming(template: &str) -> Result<Naming, String> {
        Naming::new(Some(&MachineNaming { template: Some(template.into()) }), ".machineSet.name", "set", "prod")
    }

    #[test]
    fn fills_in_the_three_variables() {
        assert_eq!(
            naming("{{ .cluster.name }}.{{.machineSet.name}}-{{ .random }}-w").unwrap().name("x7k2p"),
            "prod.set-x7k2p-w"
        );
    }

    #[test]
    fn a_long_name_keeps_its_random_part() {
        let name = Naming::after(&"a".repeat(70)).name("x7k2p");
        assert_eq!(name, format!("{}x7k2p", "a".repeat(58)));
    }

    #[test]
    fn names_what_is_wrong_with_a_pattern() {
        for (template, cause) in [
            ("{{ .pool }}-{{ .random }}", "uses \".pool\""),
            ("fixed", "needs {{ .random }}"),
            ("Worker_{{ .random }}", "gives names like \"Worker_xxxxx\""),
            ("{{ .random", "without its }}"),
        ] {
            assert!(naming(template).unwrap_err().contains(cause), "{template}");
        }
    }
}
