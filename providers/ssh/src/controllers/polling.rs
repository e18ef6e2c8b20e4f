//! Paces the polling of hosts by the clock.
//!
//! A pass starts whenever anything that it read has changed, which may be many times a second. So it gets the last
//! reading, unless that is due or the way to reach the host has changed.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use rudderpost_runtime::{Result as RuntimeResult, Waker, Writer};
use secrecy::SecretString;

use crate::api::{CHECK_ANNOTATION, Facts, SSHHost};
use crate::host::{Host, Inspection, Marker, Run};
use crate::transport::{self, Credentials, Error, HostKey, Target};

/// For a host at rest. Nothing relies on it being fresh: the scripts check again before they act.
const IDLE_INTERVAL: SignedDuration = SignedDuration::from_mins(5);

/// One object's way to a host.
#[derive(Clone)]
pub struct HostAccess {
    reader: String,
    claim_id: Option<String>,
    /// The operation's run that it is about, in place of the bootstrap.
    run: Option<String>,
    login: Result<(Target, Credentials), Error>,
    /// Changes with anything that could change the host's answer.
    version: u64,
    waker: Waker,
}

impl HostAccess {
    pub fn new(
        reader: &impl Resource,
        host: &SSHHost,
        secret: Option<&Secret>,
        claim_id: Option<&str>,
        waker: Waker,
    ) -> Self {
        let spec = &host.spec;
        let mut hasher = DefaultHasher::new();
        (&spec.address, spec.port, &spec.user, &spec.host_keys, &spec.credentials_ref.name, claim_id).hash(&mut hasher);
        (&spec.bastion, host.annotations().get(CHECK_ANNOTATION)).hash(&mut hasher);
        for (key, value) in secret.and_then(|secret| secret.data.as_ref()).into_iter().flatten() {
            (key, &value.0).hash(&mut hasher);
        }
        let credentials = secret.map(Credentials::from_secret).unwrap_or_else(|| {
            let name = &spec.credentials_ref.name;
            let message = format!("Secret {name} does not exist. Create it, or correct credentialsRef");
            Err(Error::InvalidCredentials(message))
        });
        let login = Target::of(host).and_then(|target| Ok((target, credentials?)));
        let (reader, claim_id) = (reader.uid().unwrap_or_default(), claim_id.map(str::to_owned));
        Self { reader, claim_id, run: None, login, version: hasher.finish(), waker }
    }

    pub fn for_run(self, run: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.version, run).hash(&mut hasher);
        Self { run: Some(run.to_owned()), version: hasher.finish(), ..self }
    }

    async fn inspect(&self, host: &mut Host) -> Result<Inspection, Error> {
        match &self.run {
            Some(run) => host.inspect_run(self.claim_id.as_deref(), run).await,
            None => host.inspect(self.claim_id.as_deref()).await,
        }
    }

    pub async fn connect(&self) -> Result<Host, Error> {
        let (target, credentials) = self.login.as_ref().map_err(Clone::clone)?;
        Host::connect(target, credentials).await
    }

    pub async fn fetch_host_key(&self) -> Result<HostKey, Error> {
        let (target, credentials) = self.login.as_ref().map_err(Clone::clone)?;
        transport::fetch_host_key(target, credentials).await
    }
}

/// What a host last answered, and when to ask again.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub result: Result<Inspection, Error>,
    pub due: Timestamp,
}

impl Reading {
    pub fn marker(&self) -> Result<&Marker, &Error> {
        self.result.as_ref().map(|inspection| &inspection.marker)
    }
}

/// The shortest and longest time between two readings.
#[derive(Clone, Copy, Debug, PartialEq)]
struct PollRate(SignedDuration, SignedDuration);

impl PollRate {
    const RUNNING: Self = Self(SignedDuration::from_millis(500), SignedDuration::from_secs(5));
    const NEEDS_REPAIR: Self = Self(SignedDuration::from_secs(3), SignedDuration::from_secs(30));
    /// sshd and fail2ban shut out an address that fails to log in often, and PAM locks accounts.
    const REFUSED: Self = Self(SignedDuration::from_secs(10), IDLE_INTERVAL);
    const SETTLED: Self = Self(IDLE_INTERVAL, IDLE_INTERVAL);

    fn after(result: &Result<Inspection, Error>, follow: bool) -> Self {
        match result.as_ref().map(|inspection| &inspection.marker) {
            Ok(Marker::Clean | Marker::Ours(Run::NotStarted | Run::Running { .. })) if follow => Self::RUNNING,
            Ok(Marker::Clean | Marker::Released | Marker::Ours(_)) => Self::SETTLED,
            Err(Error::AuthenticationFailed { .. } | Error::SudoFailed { .. }) => Self::REFUSED,
            Ok(Marker::Occupied { .. } | Marker::Foreign { .. }) | Err(_) => Self::NEEDS_REPAIR,
        }
    }

    /// Polling adds at most a twentieth to the time that was waited anyway.
    fn after_waiting(self, waited: SignedDuration) -> SignedDuration {
        (waited / 20).clamp(self.0, self.1)
    }
}

struct Entry {
    version: u64,
    reading: Reading,
    taken: Timestamp,
    rate: PollRate,
    /// Since when the pace has been the same.
    since: Timestamp,
    waker: Waker,
    /// Kept while a run is followed, to spare the host a login every time.
    connection: Option<Host>,
}

/// The last reading of each object.
#[derive(Default)]
pub struct HostPoller(Mutex<HashMap<String, Entry>>);

impl HostPoller {
    /// The last reading, due or not, if it was taken in the same way.
    pub fn last(&self, access: &HostAccess) -> Option<Reading> {
        self.with_entry(access, |entry| entry.reading.clone())
    }

    /// The last reading, until it is due.
    pub fn unexpired(&self, access: &HostAccess) -> Option<Reading> {
        self.last(access).filter(|reading| reading.due > Timestamp::now())
    }

    /// Inspects the host, unless the last reading stands. `follow` is for the reader that waits for the run.
    pub async fn inspect(&self, access: &HostAccess, follow: bool) -> Reading {
        if let Some(reading) = self.unexpired(access) {
            return reading;
        }
        // A kept connection may have died since. That says nothing about the host.
        if let Some(mut host) = self.take_connection(access)
            && let Ok(inspection) = access.inspect(&mut host).await
        {
            return self.record(access, Ok(inspection), follow.then_some(host));
        }
        match access.connect().await {
            Ok(mut host) if follow => self.record(access, access.inspect(&mut host).await, Some(host)),
            Ok(mut host) => self.record(access, host.survey(access.claim_id.as_deref()).await, None),
            Err(error) => self.record_error(access, error),
        }
    }

    /// The kept connection, or a new one.
    pub async fn connect(&self, access: &HostAccess) -> Result<Host, Error> {
        match self.take_connection(access) {
            Some(host) => Ok(host),
            None => access.connect().await,
        }
    }

    /// Starts the access's run. Logging in can take long enough for a pause to begin, or the lease to run out.
    pub async fn operate(
        &self,
        access: &HostAccess,
        script: &SecretString,
        tries: u32,
        writer: &Writer,
    ) -> RuntimeResult<()> {
        let started = match self.connect(access).await {
            Ok(mut host) => {
                writer.confirm().await?;
                let run = access.run.as_deref().unwrap_or_default();
                host.operate(access.claim_id.as_deref(), run, script, tries).await.map(|()| host)
            }
            Err(error) => Err(error),
        };
        self.record_change(access, started);
        Ok(())
    }

    /// After a change to the host: the next pass looks at it again, or sees why the change failed.
    pub fn record_change(&self, access: &HostAccess, outcome: Result<Host, Error>) {
        match outcome {
            Ok(host) => {
                self.with_entry(access, |entry| (entry.reading.due, entry.connection) = (Timestamp::now(), Some(host)));
            }
            Err(error) => drop(self.record_error(access, error)),
        }
    }

    pub fn record_error(&self, access: &HostAccess, error: Error) -> Reading {
        self.record(access, Err(error), None)
    }

    /// Brings the next reading forward, for a host that answers well but has been unfit `since`. Says when it is due.
    pub fn poll_sooner(&self, access: &HostAccess, since: Timestamp) -> Option<Timestamp> {
        self.with_entry(access, |entry| {
            let due = entry.taken + PollRate::NEEDS_REPAIR.after_waiting(entry.taken.duration_since(since));
            entry.reading.due = entry.reading.due.min(due);
            entry.reading.due
        })
    }

    /// The other readers whose hosts have this name or machine ID.
    pub fn same_identity(&self, access: &HostAccess, facts: &Facts) -> Vec<Waker> {
        let is_alike = |other: &Facts| other.hostname == facts.hostname || other.machine_id == facts.machine_id;
        let entries = self.0.lock();
        let others = entries.iter().filter(|(reader, _)| **reader != access.reader).map(|(_, entry)| entry);
        let alike = others.filter(|entry| entry.reading.result.as_ref().is_ok_and(|other| is_alike(&other.facts)));
        alike.map(|entry| entry.waker.clone()).collect()
    }

    /// Has `reader` look at its host again at once.
    pub fn expire(&self, reader: &impl Resource) {
        let waker = self.0.lock().get_mut(&reader.uid().unwrap_or_default()).map(|entry| {
            entry.reading.due = Timestamp::now();
            entry.waker.clone()
        });
        waker.inspect(Waker::wake);
    }

    /// Also closes the kept connection.
    pub fn forget(&self, reader: &impl Resource) {
        self.0.lock().remove(&reader.uid().unwrap_or_default());
    }

    fn record(&self, access: &HostAccess, result: Result<Inspection, Error>, connection: Option<Host>) -> Reading {
        let (now, rate) = (Timestamp::now(), PollRate::after(&result, connection.is_some()));
        let since = self.with_entry(access, |last| (last.rate == rate).then_some(last.since)).flatten().unwrap_or(now);
        let reading = Reading { result, due: now + rate.after_waiting(now.duration_since(since)) };
        let connection = connection.filter(|_| rate == PollRate::RUNNING);
        let (version, waker) = (access.version, access.waker.clone());

        let mut entries = self.0.lock();
        // An object that is deleted or paused says nothing, but its entry is never renewed.
        entries.retain(|_, entry| now.duration_since(entry.reading.due) < IDLE_INTERVAL);
        let entry = Entry { version, reading: reading.clone(), taken: now, rate, since, waker, connection };
        entries.insert(access.reader.clone(), entry);
        reading
    }

    fn take_connection(&self, access: &HostAccess) -> Option<Host> {
        self.with_entry(access, |entry| entry.connection.take()).flatten()
    }

    fn with_entry<T>(&self, access: &HostAccess, work: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        self.0.lock().get_mut(&access.reader).filter(|entry| entry.version == access.version).map(work)
    }
}
