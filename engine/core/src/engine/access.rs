//! Who may do what.

pub use crate::model::Role;
use crate::{Error, Result};

/// What a call to the engine needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// Workflows, instances and slots.
    Read,
    /// Start, signal, cancel and retry.
    Operate,
    /// Enable, disable, publish and delete.
    Manage,
    /// Health, metrics and settings, which speak of every tenant.
    ReadSite,
    /// Save workflows, which run commands on the server, and change settings and keys.
    Administer,
    Drain,
}

/// On whose behalf the engine is called.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, utoipa::ToSchema)]
pub struct Caller {
    pub role: Role,
    pub tenant: Option<String>,
    /// The id of its key.
    pub key: Option<String>,
}

impl Caller {
    /// Whoever can open the store may do anything.
    pub const OWNER: Self = Self { role: Role::Admin, tenant: None, key: None };

    pub fn may(&self, right: Right) -> bool {
        self.require(right).is_ok()
    }

    pub fn require(&self, right: Right) -> Result<()> {
        let (roles, is_site_wide): (&[_], _) = match right {
            Right::Read | Right::Operate => (&[Role::Admin, Role::Operator], false),
            Right::Manage => (&[Role::Admin], false),
            Right::ReadSite => (&[Role::Admin, Role::Operator], true),
            Right::Administer => (&[Role::Admin], true),
            Right::Drain => (&[Role::Admin, Role::Drain], true),
        };
        if !roles.contains(&self.role) {
            let roles = roles.iter().map(|role| format!("`{role}`")).collect::<Vec<_>>().join(" or ");
            return Err(Error::Forbidden(format!("this needs the role {roles}, and the key has `{}`", self.role)));
        }
        match &self.tenant {
            Some(tenant) if is_site_wide => {
                Err(Error::Forbidden(format!("this concerns the whole site, and the key is bound to `{tenant}`")))
            }
            _ => Ok(()),
        }
    }
}
