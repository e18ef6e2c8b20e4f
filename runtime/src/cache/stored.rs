//! A cached object. It is kept in the form that was asked for first, and converted for readers of the other form, so
//! that a provider's own controller and core share one cache.

use std::any::Any;
use std::sync::Arc;

use kube::core::{DynamicObject, ObjectMeta};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Object, Result};

/// An object as JSON that is known to decode again.
#[derive(Clone)]
pub(crate) struct Packed {
    pub(super) json: Arc<[u8]>,
    pub(super) decode: fn(&[u8]) -> Option<Arc<dyn Stored>>,
}

pub(crate) trait Stored: Any + Send + Sync {
    fn metadata(&self) -> &ObjectMeta;
    fn to_dynamic(&self) -> Result<DynamicObject>;
    fn pack(&self) -> Option<Packed>;
}

impl<K: kube::Resource + Serialize + DeserializeOwned + Send + Sync + 'static> Stored for K {
    fn metadata(&self) -> &ObjectMeta {
        self.meta()
    }

    fn to_dynamic(&self) -> Result<DynamicObject> {
        match (self as &dyn Any).downcast_ref::<DynamicObject>() {
            Some(object) => Ok(object.clone()),
            None => serde_json::to_value(self).and_then(serde_json::from_value).map_err(Error::other),
        }
    }

    /// By way of `Value`, or the binary would hold each kind's decoder once more.
    fn pack(&self) -> Option<Packed> {
        let json = serde_json::to_value(self).and_then(|value| serde_json::to_vec(&value)).ok()?;
        let decode = |json: &[u8]| -> Option<Arc<dyn Stored>> {
            Some(Arc::new(serde_json::from_slice(json).and_then(serde_json::from_value::<K>).ok()?))
        };
        decode(&json).map(|_| Packed { json: json.into(), decode })
    }
}

impl dyn Stored {
    pub fn into_typed<K: Object>(self: Arc<Self>) -> Result<Arc<K>> {
        if let Ok(object) = (self.clone() as Arc<dyn Any + Send + Sync>).downcast() {
            return Ok(object);
        }
        parse(&self.to_dynamic()?).map(Arc::new)
    }
}

pub(crate) type Decoder = fn(DynamicObject) -> Arc<dyn Stored>;

/// An object that does not fit its type stays as it came: reading it is then an error, rather than "absent".
pub(crate) fn typed<K: Object>(object: DynamicObject) -> Arc<dyn Stored> {
    match parse::<K>(&object) {
        Ok(parsed) => Arc::new(parsed),
        Err(_) => Arc::new(object),
    }
}

pub(crate) fn dynamic(object: DynamicObject) -> Arc<dyn Stored> {
    Arc::new(object)
}

fn parse<K: Object>(object: &DynamicObject) -> Result<K> {
    serde_json::to_value(object).and_then(serde_json::from_value).map_err(|error| {
        let name = object.metadata.name.as_deref().unwrap_or_default();
        Error::other(format!("{} {name} cannot be read ({error}); correct it with kubectl edit", K::kind(&())))
    })
}
