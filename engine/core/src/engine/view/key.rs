use serde::Serialize;
use utoipa::ToSchema;

use crate::base::time::Time;
use crate::model::Role;
use crate::store::KeyRow;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct KeyView {
    pub id: String,
    pub role: Role,
    /// `null` if it reaches every tenant.
    pub tenant: Option<String>,
    pub label: Option<String>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct NewKey {
    /// It is not stored, so this is the only time that it is shown.
    pub key: String,
    #[serde(flatten)]
    pub view: KeyView,
}

impl From<KeyRow> for KeyView {
    fn from(KeyRow { id, role, tenant, label, created_at, revoked_at, .. }: KeyRow) -> Self {
        Self { id, role, tenant, label, created_at, revoked_at }
    }
}
