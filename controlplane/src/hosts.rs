//! What the controller asks of the programs on the control-plane hosts themselves.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rudderpost_api::secrets::Purpose;
use rudderpost_etcd::{Dialer, Error, HostAddresses, MemberId, Survey};
use rudderpost_runtime::{Blocker, free_worker_if_slow};

use crate::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum EtcdCommand {
    #[display("make etcd member {_0} the leader")]
    MoveLeader(MemberId),
    #[display("remove etcd member {_0}")]
    Remove(MemberId),
}

/// A simulation puts its model of etcd here.
#[async_trait]
pub trait HostClient: Send + Sync {
    /// `places` are by the name of their Machine.
    async fn survey(&self, snapshot: &Snapshot, places: &BTreeMap<String, HostAddresses>) -> Result<Survey, Error>;

    async fn execute(&self, snapshot: &Snapshot, through: &HostAddresses, command: EtcdCommand) -> Result<(), Error>;

    async fn certificate_expiry(
        &self,
        snapshot: &Snapshot,
        place: &HostAddresses,
        port: u16,
    ) -> Result<Timestamp, Error>;
}

/// Well within the day for which a dialer's certificate is valid.
const DIALER_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// Keeps a dialer for each etcd CA, since signing its certificate costs more than a whole survey.
#[derive(Default)]
pub struct NetworkClient(Mutex<HashMap<String, (Timestamp, Dialer)>>);

fn api(snapshot: &Snapshot) -> Option<kube::Client> {
    snapshot.connection.as_ref()?.client()
}

impl NetworkClient {
    fn dialer(&self, snapshot: &Snapshot) -> Result<Dialer, Error> {
        let unusable = |blocker: Blocker| Error(blocker.message);
        if !snapshot.has_stacked_etcd() {
            let trusted = snapshot.secrets.certificates(Purpose::EtcdCa).map_err(unusable)?;
            return Dialer::with_identity(&trusted, &snapshot.secrets.etcd_client().map_err(unusable)?, api(snapshot));
        }
        let authority = snapshot.secrets.authority(Purpose::EtcdCa).map_err(unusable)?;
        let (trusted, now) = (authority.certificates().pem(), Timestamp::now());
        let is_good = |made: &Timestamp| (*made..*made + DIALER_LIFETIME).contains(&now);
        if let Some((_, dialer)) = self.0.lock().get(trusted).filter(|(made, _)| is_good(made)) {
            return Ok(dialer.through(api(snapshot)));
        }
        let dialer = Dialer::new(&authority, api(snapshot), now)?;
        let mut all = self.0.lock();
        all.retain(|_, (made, _)| is_good(made));
        all.insert(trusted.to_owned(), (now, dialer.through(None)));
        Ok(dialer)
    }
}

#[async_trait]
impl HostClient for NetworkClient {
    async fn survey(&self, snapshot: &Snapshot, places: &BTreeMap<String, HostAddresses>) -> Result<Survey, Error> {
        Ok(free_worker_if_slow(Survey::take(&self.dialer(snapshot)?, places)).await)
    }

    async fn execute(&self, snapshot: &Snapshot, through: &HostAddresses, command: EtcdCommand) -> Result<(), Error> {
        let mut client = free_worker_if_slow(self.dialer(snapshot)?.connect(through)).await?;
        match command {
            EtcdCommand::MoveLeader(id) => free_worker_if_slow(client.move_leader(id)).await,
            EtcdCommand::Remove(id) => free_worker_if_slow(client.remove_member(id)).await,
        }
    }

    async fn certificate_expiry(
        &self,
        snapshot: &Snapshot,
        place: &HostAddresses,
        port: u16,
    ) -> Result<Timestamp, Error> {
        let trusted = snapshot.secrets.certificates(Purpose::ClusterCa).map_err(|blocker| Error(blocker.message))?;
        free_worker_if_slow(Dialer::api_server_expiry(api(snapshot).as_ref(), &trusted, place, port)).await
    }
}
