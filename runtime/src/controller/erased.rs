//! A controller without its types, so that the queue and the pass are compiled once and not for each controller.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use kube::Resource;
use kube::core::object::HasStatus;
use kube::core::{ApiResource, ObjectMeta};
use rudderpost_api::{Conditioned, MetaExt};
use serde_json::{Value, json};

use super::{Controller, Plan};
use crate::backend::Reply;
use crate::cache::{Decoder, typed};
use crate::change::to_json;
use crate::reader::resource;
use crate::{Change, Result, Samples, View, Writer};

type Open = dyn Fn(Reply) -> Result<Box<dyn Subject>> + Send + Sync;

pub(crate) struct AnyController {
    pub resource: ApiResource,
    pub decoder: Decoder,
    pub finalizer: Option<&'static str>,
    pub coalesce: Duration,
    pub concurrency: usize,
    /// Fails if the object does not fit the controller's type.
    pub open: Box<Open>,
}

impl AnyController {
    pub fn new<C: Controller>(controller: C) -> Arc<Self> {
        let controller = Arc::new(controller);
        let open: Box<Open> = Box::new(move |object| {
            let (controller, object) = (controller.clone(), object.into_typed()?);
            Ok(Box::new(TypedSubject { controller, object, snapshot: None, planned: None, actions: VecDeque::new() }))
        });
        let (resource, decoder) = (resource::<C::Kind>(), typed::<C::Kind>);
        let (finalizer, coalesce, concurrency) = (C::FINALIZER, C::COALESCE, C::CONCURRENCY);
        Arc::new(Self { resource, decoder, finalizer, coalesce, concurrency, open })
    }
}

/// One object as last read or written, with what its controller has observed and planned in this pass.
#[async_trait]
pub(crate) trait Subject: Send + Sync {
    fn metadata(&self) -> &ObjectMeta;
    fn reported(&self) -> &dyn Conditioned;
    fn cluster_name(&self) -> Option<&str>;
    fn measure(&self, samples: &mut Samples);
    async fn observe(&mut self, view: &View) -> Result<()>;
    /// Keeps the plan's object and actions, and returns the rest. `None` if nothing has been observed.
    fn plan(&mut self, now: Timestamp) -> Option<Plan<(), ()>>;
    async fn apply(&mut self, writer: &Writer) -> Result<()>;
    /// The planned change of metadata and spec, with `edit` on top.
    fn change(&self, edit: &dyn Fn(&mut ObjectMeta)) -> Option<Change>;
    /// The present and the planned status, if they differ.
    fn statuses(&self) -> Option<[Value; 2]>;
    fn is_progress(&self, status_patch: &Value) -> bool;
    fn replace(&mut self, written: Reply) -> Result<()>;
}

impl MetaExt for dyn Subject + '_ {
    fn object_meta(&self) -> &ObjectMeta {
        self.metadata()
    }
}

struct TypedSubject<C: Controller> {
    controller: Arc<C>,
    object: Arc<C::Kind>,
    snapshot: Option<C::Snapshot>,
    planned: Option<C::Kind>,
    actions: VecDeque<C::Action>,
}

fn status_json(object: &impl HasStatus<Status: serde::Serialize>) -> Value {
    object.status().map_or_else(|| json!({}), to_json)
}

#[async_trait]
impl<C: Controller> Subject for TypedSubject<C> {
    fn metadata(&self) -> &ObjectMeta {
        self.object.meta()
    }

    fn reported(&self) -> &dyn Conditioned {
        &*self.object
    }

    fn cluster_name(&self) -> Option<&str> {
        C::cluster_name(&self.object)
    }

    fn measure(&self, samples: &mut Samples) {
        C::measure(&self.object, samples);
    }

    async fn observe(&mut self, view: &View) -> Result<()> {
        self.snapshot = Some(self.controller.observe(self.object.clone(), view).await?);
        Ok(())
    }

    fn plan(&mut self, now: Timestamp) -> Option<Plan<(), ()>> {
        let (object, actions, rest) = C::plan(self.snapshot.as_ref()?, now).split();
        (self.planned, self.actions) = (Some(object), actions.into());
        Some(rest)
    }

    async fn apply(&mut self, writer: &Writer) -> Result<()> {
        while let Some((action, snapshot)) = self.actions.pop_front().zip(self.snapshot.as_ref()) {
            writer.check().await?;
            self.controller.apply(action, snapshot, writer).await?;
        }
        Ok(())
    }

    fn change(&self, edit: &dyn Fn(&mut ObjectMeta)) -> Option<Change> {
        let mut wanted = self.planned.as_ref().unwrap_or(&self.object).clone();
        edit(wanted.meta_mut());
        Change::between(&*self.object, &wanted)
    }

    fn statuses(&self) -> Option<[Value; 2]> {
        let planned = self.planned.as_ref().filter(|planned| planned.status() != self.object.status())?;
        Some([&*self.object, planned].map(status_json))
    }

    fn is_progress(&self, status_patch: &Value) -> bool {
        let (mut status, mut after) = (status_json(&*self.object), (*self.object).clone());
        json_patch::merge(&mut status, status_patch);
        *after.status_mut() = serde_json::from_value(status).ok();
        C::is_progress(&self.object, &after)
    }

    fn replace(&mut self, written: Reply) -> Result<()> {
        written.into_typed().map(|object| self.object = object)
    }
}
