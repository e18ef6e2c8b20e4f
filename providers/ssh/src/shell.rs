//! The one way that values enter a script.

/// A line that runs `words[0]` with the other words as its arguments, each byte for byte.
///
/// No shell can hold a NUL, so callers refuse it first. Dropping it here keeps the quoting whole regardless.
pub fn line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted = words.into_iter().map(|word| format!("'{}'", word.as_ref().replace('\0', "").replace('\'', r"'\''")));
    quoted.collect::<Vec<_>>().join(" ") + "\n"
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn any_text_reaches_a_real_shell_as_one_unchanged_argument() {
        let alphabet: Vec<char> = "'\"\\$`!*?~#&|;<>(){}[] \t\r\n%=-a1\u{1}\u{81}\u{7f}é😀".chars().collect();
        let mut random = StdRng::seed_from_u64(1);
        let mut word = |length| (0..length % 12).map(|_| alphabet[random.random_range(..alphabet.len())]).collect();
        let words: Vec<String> = (0..2000).map(&mut word).collect();

        // Only as a function's arguments: were the quoting wrong, the pieces would still name no program.
        let call = line(["show"].into_iter().chain(words.iter().map(String::as_str)));
        let script = format!("PATH=/nonexistent; show() {{ printf '%s\\0' \"$@\"; }}\n{call}");
        let folder = tempfile::tempdir().unwrap();
        let output = Command::new("/bin/sh").current_dir(&folder).args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().split_terminator('\0').collect::<Vec<_>>(), words);
    }
}
