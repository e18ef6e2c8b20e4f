//! What Clusters and Machines do alike with the provider objects that they refer to.

use rudderpost_api::condition::{AVAILABLE, READY, STALLED, WAITING};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Condition, Conditioned, MetaExt};
use rudderpost_runtime::{Blocker, Object, Result, View};

/// A reference, and what it leads to.
#[derive(Clone, Debug)]
pub struct Referenced {
    pub reference: ObjectRef,
    pub found: Found,
}

#[derive(Clone, Debug)]
pub enum Found {
    Nothing,
    Object(Box<ProviderObject>),
    /// It belongs to another object of the referrer's kind, and so must be neither used nor deleted.
    Taken {
        by: String,
    },
}

impl Referenced {
    /// A deletion rests on whether the object is there and whose it is, so that is read live.
    pub async fn observe<K: Object>(view: &View, referrer: &K, reference: Option<&ObjectRef>) -> Result<Option<Self>> {
        let Some(reference) = reference else { return Ok(None) };
        let mut object = view.provider(reference).await?;
        if referrer.is_deleting() && !object.as_ref().is_some_and(|object| object.object.is_deleting()) {
            object = view.provider_live(reference).await?;
        }
        Ok(Some(Self::new(referrer, reference, object)))
    }

    pub fn new<K: Object>(referrer: &K, reference: &ObjectRef, object: Option<ProviderObject>) -> Self {
        let found = match object {
            None => Found::Nothing,
            Some(object) => match object.object.owner_name::<K>().filter(|owner| *owner != referrer.name()) {
                Some(owner) => Found::Taken { by: format!("{} {owner}", K::kind(&())) },
                None => Found::Object(Box::new(object)),
            },
        };
        Self { reference: reference.clone(), found }
    }

    pub fn object(&self) -> Option<&ProviderObject> {
        match &self.found {
            Found::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn lacks_owner<K: Object>(&self) -> bool {
        self.object().is_some_and(|object| object.object.owner_name::<K>().is_none())
    }

    /// What the user has to put right, on the reference or on the object itself.
    pub fn stall(&self) -> Option<Blocker> {
        match &self.found {
            Found::Nothing => None,
            Found::Taken { by } => Some(Blocker::new(
                "AlreadyOwned",
                format!("{} belongs to {by}. Refer to an object that is not in use", self.reference),
            )),
            Found::Object(object) => object.condition(STALLED).filter(|it| it.is_true()).map(Blocker::of),
        }
    }

    /// Why the object has not got to `goal` ("be provisioned"), in its own words if it has any.
    pub fn waiting_for(&self, goal: &str) -> String {
        let Some(object) = self.object() else { return self.missing() };
        let said = |type_, good| object.condition(type_).filter(|c| c.is_true() != good && !c.message.is_empty());
        let paused = object.object.has_paused_annotation().then_some("it has the paused annotation");
        let cause = said(WAITING, false).or(said(READY, true)).or(said(AVAILABLE, true)).map(|c| c.message.as_str());
        let waiting = format!("Waiting for {} to {goal}", self.reference);
        match paused.or(cause) {
            Some(cause) => format!("{waiting}: {cause}"),
            None if object.conditions().is_empty() => {
                format!("{waiting}. It has no conditions yet; if that lasts, check that its controller runs")
            }
            None => waiting,
        }
    }

    fn missing(&self) -> String {
        let absent = || format!("{} does not exist. Create it, or correct the reference", self.reference);
        self.stall().map_or_else(absent, |blocker| blocker.message)
    }

    /// The object's condition `source` as `type_`. If it has none, `done` stands in. `was_done` tells an object that
    /// has gone from one that has yet to come.
    pub fn mirror(
        &self,
        type_: &str,
        source: &str,
        done: impl Fn(&ProviderObject) -> bool,
        was_done: bool,
    ) -> Condition {
        match &self.found {
            Found::Taken { .. } => Condition::new(type_, false, "AlreadyOwned").with_message(self.missing()),
            Found::Nothing if was_done => Condition::new(type_, false, "ObjectDeleted")
                .with_message(format!("{} has been deleted", self.reference)),
            Found::Nothing => Condition::new(type_, false, "ObjectDoesNotExist").with_message(self.missing()),
            Found::Object(object) => match object.condition(source) {
                Some(own) => Condition::new(type_, own.status, &own.reason).with_message(&own.message),
                None if done(object) => Condition::new(type_, true, source),
                None => Condition::new(type_, false, &format!("Not{source}")).with_message(format!(
                    "{} is not {} yet",
                    self.reference,
                    source.to_lowercase()
                )),
            },
        }
    }
}
