//! `users`.

use serde_json::Value;

use super::Invalid;
use super::field::{Field, is_plain};
use super::step::Step;

const KEYS: [&str; 12] = [
    "name",
    "gecos",
    "groups",
    "homedir",
    "shell",
    "primary_group",
    "passwd",
    "lock_passwd",
    "expiredate",
    "inactive",
    "sudo",
    "ssh_authorized_keys",
];
/// An expiry in the past disables an account.
const LONG_AGO: &str = "1970-01-02";

pub struct User {
    place: String,
    pub name: String,
    lock: bool,
    hash: String,
    home: String,
    primary_group: String,
    further_groups: Vec<String>,
    /// The other arguments of useradd.
    options: Vec<String>,
    sudo: Vec<String>,
    /// For each key its base64, and then its whole line.
    keys: Vec<String>,
}

pub fn parse(list: &Field) -> Result<Vec<User>, Invalid> {
    let mut users: Vec<User> = Vec::new();
    for entry in list.list()? {
        let user = user(&entry)?;
        if let Some(other) = users.iter().find(|other| other.name == user.name) {
            return Err(entry.invalid(format!("has the same name as {}; merge the two", other.place)));
        }
        users.push(user);
    }
    Ok(users)
}

fn user(entry: &Field) -> Result<User, Invalid> {
    if entry.value == "default" || entry.value["name"] == "default" {
        return Err(entry.invalid("is cloud-init's default user, which only a cloud image has; define a user yourself"));
    }
    entry.check_keys(&KEYS)?;
    let name = account_name(&entry.get("name"), entry.get("name").text()?)?;
    // sudoers reads these as aliases and keywords.
    if !name.contains(|c: char| c.is_ascii_lowercase()) || name == "Defaults" || name.ends_with("_Alias") {
        return Err(entry.get("name").invalid("would be read as an alias or keyword in sudoers; use lower case"));
    }
    let primary_group = match entry.get("primary_group").word()?.as_str() {
        "" => String::new(),
        group => group_name(&entry.get("primary_group"), group)?,
    };
    let mut further_groups = Vec::new();
    for field in entry.get("groups").one_or_more()? {
        for group in field.word()?.split(',').map(str::trim).filter(|group| !group.is_empty()) {
            further_groups.push(group_name(&field, group)?);
        }
    }
    let sudo = entry.get("sudo");
    let rules = if *sudo.value == false { Vec::new() } else { sudo.one_or_more()? };
    let keys = entry.get("ssh_authorized_keys").one_or_more()?;
    Ok(User {
        place: entry.name.clone(),
        name,
        lock: entry.get("lock_passwd").flag()?.unwrap_or(true),
        hash: passwd_field(&entry.get("passwd"))?,
        home: path(&entry.get("homedir"))?,
        primary_group,
        further_groups,
        options: options(entry)?,
        sudo: rules.iter().map(sudo_rule).collect::<Result<_, _>>()?,
        keys: keys.iter().map(public_key).collect::<Result<Vec<_>, _>>()?.concat(),
    })
}

fn account_name(field: &Field, name: &str) -> Result<String, Invalid> {
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && is_plain(name, "._-") && name.len() <= 32 {
        return Ok(name.to_owned());
    }
    Err(field.invalid("must be a letter or _, and then at most 31 letters, digits, dots, dashes and _"))
}

fn group_name(field: &Field, name: &str) -> Result<String, Invalid> {
    name.parse::<u32>().map(|id| id.to_string()).or_else(|_| account_name(field, name))
}

/// A field of /etc/passwd or /etc/shadow.
fn passwd_field(field: &Field) -> Result<String, Invalid> {
    let text = field.check_line(field.text()?)?;
    if text.contains(':') || text.len() > 512 {
        return Err(field.invalid("holds a colon or more than 512 bytes, which /etc/passwd cannot store"));
    }
    Ok(text.to_owned())
}

fn path(field: &Field) -> Result<String, Invalid> {
    let path = passwd_field(field)?;
    if path.is_empty() || path.starts_with('/') { Ok(path) } else { Err(field.invalid("must be an absolute path")) }
}

fn options(entry: &Field) -> Result<Vec<String>, Invalid> {
    let (expiry, inactive) = (entry.get("expiredate"), entry.get("inactive"));
    let mut date = expiry.text()?;
    if !date.is_empty() && (date.len() != LONG_AGO.len() || date.parse::<jiff::civil::Date>().is_err()) {
        return Err(expiry.invalid("must be a date, as in 2030-12-31"));
    }
    let days = match inactive.value {
        Value::Null | Value::Bool(false) => String::new(),
        // Upstream's bootstrap provider writes this for a disabled account.
        Value::Bool(true) => {
            date = LONG_AGO;
            String::new()
        }
        _ => inactive
            .word()?
            .parse::<u16>()
            .map_err(|_| inactive.invalid("must be true or a number of days"))?
            .to_string(),
    };
    let options = [
        ("--comment", passwd_field(&entry.get("gecos"))?),
        ("--shell", path(&entry.get("shell"))?),
        ("--expiredate", date.to_owned()),
        ("--inactive", days),
    ];
    let given = options.into_iter().filter(|(_, value)| !value.is_empty());
    Ok(given.flat_map(|(name, value)| [name.into(), value]).collect())
}

fn sudo_rule(field: &Field) -> Result<String, Invalid> {
    let rule = field.line()?;
    // The one would name further users, and the other swallow the next line.
    if rule.trim().is_empty() || rule.trim_start().starts_with(',') || rule.trim_end().ends_with('\\') {
        return Err(field.invalid("must be one rule without the user's name, as in ALL=(ALL) NOPASSWD:ALL"));
    }
    Ok(rule)
}

fn public_key(field: &Field) -> Result<[String; 2], Invalid> {
    let line = field.check_line(field.text()?.trim())?;
    let is_type = |word: &str| ["ssh-", "ecdsa-", "sk-", "rsa-"].iter().any(|prefix| word.starts_with(prefix));
    let words = line.split(' ').filter(|word| !word.is_empty());
    let mut pairs = words.clone().zip(words.skip(1));
    match pairs.find(|(kind, key)| is_type(kind) && key.starts_with("AAAA") && is_plain(key, "+/=")) {
        Some((_, key)) if !line.starts_with('#') => Ok([key.to_owned(), line.to_owned()]),
        _ => Err(field.invalid("must be a public key as in authorized_keys, such as ssh-ed25519 AAAA...")),
    }
}

impl User {
    /// The groups that exist once the user does.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let primary = if self.primary_group.is_empty() { &self.name } else { &self.primary_group };
        self.further_groups.iter().chain([primary]).map(String::as_str)
    }

    pub fn steps(&self, login: &str) -> Vec<Step> {
        let step = |part: &str, call: &[&str], more: &[String]| {
            let words = call.iter().copied().chain(more.iter().map(String::as_str));
            Step::call(format!("{}{part} ({})", self.place, self.name), words)
        };
        let (lock, groups) = (if self.lock { "lock" } else { "unlock" }, self.further_groups.join(","));
        let account = ["add_user", &self.name, login, lock, &self.hash, &self.home, &self.primary_group, &groups];
        let mut steps = vec![step("", &account, &self.options)];
        if !self.sudo.is_empty() {
            steps.push(step(".sudo", &["add_sudo_rules"], &self.sudo));
        }
        if !self.keys.is_empty() {
            steps.push(step(".ssh_authorized_keys", &["add_keys"], &self.keys));
        }
        steps
    }
}
