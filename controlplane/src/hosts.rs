//! What the controller asks of the programs on the control-plane hosts themselves.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use jiff::Timestamp;
use rudderpost_api::secrets::Purpose;
use rudderpost_etcd::{Dialer, Error, MemberId, Place, Survey};
use rudderpost_runtime::aside;

use crate::observe::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    MoveLeader(MemberId),
    Remove(MemberId),
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MoveLeader(id) => write!(f, "make etcd member {id} the leader"),
            Self::Remove(id) => write!(f, "remove etcd member {id}"),
        }
    }
}

/// A simulation puts its model of etcd here.
#[async_trait]
pub trait Hosts: Send + Sync {
    /// `places` are by the name of their Machine.
    async fn survey(&self, snapshot: &Snapshot, places: &BTreeMap<String, Place>) -> Result<Survey, Error>;

    async fn order(&self, snapshot: &Snapshot, through: &Place, order: Order) -> Result<(), Error>;

    async fn certificate_expiry(&self, snapshot: &Snapshot, place: &Place, port: u16) -> Result<Timestamp, Error>;
}

pub struct Network;

fn api(snapshot: &Snapshot) -> Option<kube::Client> {
    snapshot.connection.as_ref()?.client()
}

fn dialer(snapshot: &Snapshot) -> Result<Dialer, Error> {
    let authority = snapshot.secrets.authority(Purpose::EtcdCa).map_err(|blocker| Error(blocker.message))?;
    Dialer::new(&authority, api(snapshot), Timestamp::now())
}

#[async_trait]
impl Hosts for Network {
    async fn survey(&self, snapshot: &Snapshot, places: &BTreeMap<String, Place>) -> Result<Survey, Error> {
        Ok(aside(Survey::take(&dialer(snapshot)?, places)).await)
    }

    async fn order(&self, snapshot: &Snapshot, through: &Place, order: Order) -> Result<(), Error> {
        let mut client = aside(dialer(snapshot)?.connect(through)).await?;
        match order {
            Order::MoveLeader(id) => aside(client.move_leader(id)).await,
            Order::Remove(id) => aside(client.remove_member(id)).await,
        }
    }

    async fn certificate_expiry(&self, snapshot: &Snapshot, place: &Place, port: u16) -> Result<Timestamp, Error> {
        let trusted = snapshot.secrets.certificates(Purpose::ClusterCa).map_err(|blocker| Error(blocker.message))?;
        aside(Dialer::api_server_expiry(api(snapshot).as_ref(), &trusted, place, port)).await
    }
}
