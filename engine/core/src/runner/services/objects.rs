//! Keeps a tenant's objects within their limits.

use crate::base::limits;
use crate::extend::step::services::{Fault, FaultKind, Object, ObjectCondition};
use crate::store::{ObjectBodyRow, ObjectRow, Shards, Tx};

impl From<ObjectRow> for Object {
    fn from(ObjectRow { key, version, checksum, size, content_type, .. }: ObjectRow) -> Self {
        Self { key, version, checksum, size, content_type }
    }
}

/// All workflows of a tenant share its objects, and their limits.
pub fn shard(tenant: &str) -> Shards {
    Shards::of(tenant)
}

pub fn put(
    tx: &mut Tx<'_>,
    tenant: String,
    new: Object,
    body: String,
    condition: &ObjectCondition,
) -> Result<(), Fault> {
    let stored = tx.object(&tenant, &new.key)?.map(Object::from);
    condition.check(&new, stored.as_ref())?;
    if stored.is_some_and(|stored| stored.version == new.version) {
        return Ok(());
    }
    tx.delete_object(&tenant, &new.key)?;
    let others = tx.object_usage(&tenant)?;
    if others.count >= limits::OBJECTS || others.bytes + new.size > limits::OBJECTS_BYTES {
        return Err(FaultKind::Full.because(format!(
            "a tenant can store {} objects, of {} MiB in all; delete some",
            limits::OBJECTS,
            limits::OBJECTS_BYTES >> 20
        )));
    }
    let Object { key, version, checksum, size, content_type } = new;
    tx.insert(&[ObjectBodyRow { tenant: tenant.clone(), key: key.clone(), body }])?;
    Ok(tx.insert(&[ObjectRow { tenant, key, version, checksum, size, content_type }])?)
}

pub fn get(tx: &mut Tx<'_>, tenant: &str, key: &str) -> Result<Option<(Object, String)>, Fault> {
    let Some(object) = tx.object(tenant, key)? else { return Ok(None) };
    let body = tx.object_body(tenant, key)?.map(|row| row.body).unwrap_or_default();
    Ok(Some((object.into(), body)))
}

pub fn delete(tx: &mut Tx<'_>, tenant: &str, key: &str, version: Option<String>) -> Result<Option<Object>, Fault> {
    let stored = tx.object(tenant, key)?.map(Object::from);
    if let Some(version) = version {
        Object::expect_version(key, stored.as_ref(), &version)?;
    }
    tx.delete_object(tenant, key)?;
    Ok(stored)
}
