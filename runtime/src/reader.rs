//! Typed reads of one API server, management or workload.

use std::sync::Arc;

use kube::api::ListParams;
use kube::core::{ApiResource, ObjectMeta};

use crate::backend::Backend;
use crate::cache::{Interest, Key, Scope, Waker, dynamic, shared_scope, typed};
use crate::{Object, Result};

/// Reads one API server on behalf of one object.
#[derive(Clone)]
pub(crate) struct Reader {
    pub server: Arc<dyn Backend>,
    pub waker: Waker,
}

impl Reader {
    pub async fn read<K: Object>(&self, interest: Interest) -> Result<Vec<Arc<K>>> {
        self.read_in(shared_scope(&resource::<K>()), interest).await
    }

    pub async fn read_in<K: Object>(&self, scope: Scope, interest: Interest) -> Result<Vec<Arc<K>>> {
        let found = self.server.cached(scope, typed::<K>, interest, &self.waker).await?;
        found.into_iter().map(|object| object.into_typed()).collect()
    }

    pub async fn get<K: Object>(&self, key: Key) -> Result<Option<Arc<K>>> {
        Ok(self.read(Interest::Object(key)).await?.pop())
    }

    pub async fn list_live<K: Object>(&self, namespace: &str, params: &ListParams) -> Result<Vec<Arc<K>>> {
        let found = self.server.list(&resource::<K>(), namespace, params).await?;
        found.into_iter().map(|object| object.into_typed()).collect()
    }

    pub async fn get_live<K: Object>(&self, key: &Key) -> Result<Option<Arc<K>>> {
        self.server.get(&resource::<K>(), key).await?.map(|object| object.into_typed()).transpose()
    }

    pub async fn metadata<K: Object>(&self, interest: Interest) -> Result<Vec<ObjectMeta>> {
        let scope = Scope { resource: resource::<K>(), namespace: None, labels: None, metadata_only: true };
        let found = self.server.cached(scope, dynamic, interest, &self.waker).await?;
        Ok(found.iter().map(|object| object.metadata().clone()).collect())
    }
}

pub(crate) fn resource<K: Object>() -> ApiResource {
    ApiResource::erase::<K>(&())
}
