//! One connection to one member.

use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::messages::{self, Empty, Id};
use crate::{Error, Member, MemberId, within};

/// A healthy member answers within milliseconds, and an election takes a second or two.
const READ_SECONDS: u64 = 3;
const CHANGE_SECONDS: u64 = 15;
const PIECE_SECONDS: u64 = 60;
/// For writing gigabytes anew on a slow disk.
const RECLAIM_SECONDS: u64 = 900;
const NO_SPACE: i32 = 1;
const DISARM: i32 = 2;

pub struct Client(Grpc<Channel>);

async fn answer_within<T>(seconds: u64, call: impl Future<Output = Result<T, Status>>) -> Result<T, Error> {
    within(seconds, async { call.await.map_err(|status| Error(status.message().to_owned())) }).await
}

impl Client {
    pub(crate) async fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Self, Error> {
        // A forward serves one connection, so there is no connecting again.
        let mut stream = Some(TokioIo::new(stream));
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or_else(|| std::io::Error::other("the connection has been lost")))
        });
        let channel = Endpoint::from_static("http://localhost").connect_with_connector(connector).await;
        channel.map(|channel| Self(Grpc::new(channel))).map_err(Error::of)
    }

    async fn try_call<R: Message + Default + 'static>(
        &mut self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<R, Status> {
        self.0.ready().await.map_err(|error| Status::unavailable(Error::of(error).0))?;
        let reply = self.0.unary(Request::new(request), PathAndQuery::from_static(path), ProstCodec::default()).await?;
        Ok(reply.into_inner())
    }

    async fn read<R: Message + Default + 'static>(
        &mut self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<R, Error> {
        answer_within(READ_SECONDS, self.try_call(path, request)).await
    }

    pub(crate) async fn status(&mut self) -> Result<messages::Status, Error> {
        self.read("/etcdserverpb.Maintenance/Status", Empty {}).await
    }

    /// With `agreed`, the member answers only if a majority confirms that its list is current.
    pub(crate) async fn members(&mut self, agreed: bool) -> Result<Vec<Member>, Error> {
        let request = messages::ListMembers { linearizable: agreed };
        let reply: messages::Members = self.read("/etcdserverpb.Cluster/MemberList", request).await?;
        Ok(reply.members.into_iter().map(Member::from).collect())
    }

    pub(crate) async fn alarms(&mut self) -> Result<Vec<(MemberId, &'static str)>, Error> {
        let reply: messages::Alarms = self.read("/etcdserverpb.Maintenance/Alarm", Empty {}).await?;
        let name = |kind| match kind {
            NO_SPACE => "NOSPACE",
            2 => "CORRUPT",
            _ => "UNKNOWN",
        };
        Ok(reply.alarms.iter().filter(|it| it.kind != 0).map(|it| (MemberId(it.member_id), name(it.kind))).collect())
    }

    /// Whether the member can answer for its cluster.
    pub async fn has_quorum(&mut self) -> bool {
        self.members(true).await.is_ok()
    }

    /// If the only member of a cluster has reached its quota, this drops the history of its keys, gives the space back
    /// and lets it take writes again. Returns the database's size in bytes after that.
    pub async fn reclaim_space_if_full(&mut self) -> Result<Option<u64>, Error> {
        let alarms: messages::Alarms = self.read("/etcdserverpb.Maintenance/Alarm", Empty {}).await?;
        let Some(alarm) = alarms.alarms.iter().find(|alarm| alarm.kind == NO_SPACE) else { return Ok(None) };
        let revision = self.status().await?.header.unwrap_or_default().revision;
        let reclaim = async {
            let compact = messages::Compact { revision, physical: true };
            match self.try_call::<Empty>("/etcdserverpb.KV/Compact", compact).await {
                // It has been compacted that far already.
                Err(status) if status.code() == Code::OutOfRange => {}
                other => other.map(drop)?,
            }
            self.try_call::<Empty>("/etcdserverpb.Maintenance/Defragment", Empty {}).await
        };
        let reclaimed = answer_within(RECLAIM_SECONDS, reclaim).await;
        // Without room on the disk for a second copy, a higher quota may still do. If not, the alarm comes back.
        let disarm = messages::ChangeAlarm { action: DISARM, member_id: alarm.member_id, kind: NO_SPACE };
        let disarmed = self.try_call::<Empty>("/etcdserverpb.Maintenance/Alarm", disarm);
        answer_within(CHANGE_SECONDS, disarmed).await.and(reclaimed)?;
        Ok(Some(self.status().await?.database_bytes))
    }

    /// Only the leader takes this.
    pub async fn move_leader(&mut self, to: MemberId) -> Result<(), Error> {
        let call = self.try_call::<Empty>("/etcdserverpb.Maintenance/MoveLeader", Id { id: to.0 });
        answer_within(CHANGE_SECONDS, call).await.map(drop)
    }

    /// A member that is gone already is no error.
    pub async fn remove_member(&mut self, member: MemberId) -> Result<(), Error> {
        let call = async {
            match self.try_call::<Empty>("/etcdserverpb.Cluster/MemberRemove", Id { id: member.0 }).await {
                Err(status) if status.code() != Code::NotFound => Err(status),
                _ => Ok(()),
            }
        };
        answer_within(CHANGE_SECONDS, call).await
    }

    /// Copies the member's database, which needs no quorum. [`crate::snapshot::verify`] checks the copy.
    pub async fn snapshot(&mut self, into: &mut (impl AsyncWrite + Unpin)) -> Result<(), Error> {
        self.0.ready().await.map_err(Error::of)?;
        let path = PathAndQuery::from_static("/etcdserverpb.Maintenance/Snapshot");
        let call =
            self.0.server_streaming(Request::new(Empty {}), path, ProstCodec::<_, messages::SnapshotPiece>::default());
        let mut pieces = answer_within(PIECE_SECONDS, call).await?.into_inner();
        while let Some(piece) = answer_within(PIECE_SECONDS, pieces.message()).await? {
            into.write_all(&piece.blob).await.map_err(Error::of)?;
        }
        into.flush().await.map_err(Error::of)
    }
}
