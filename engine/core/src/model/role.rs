//! What a key may do.

use crate::base::words::words;

words! {
    Role {
        Admin = "admin",
        Operator = "operator",
        Drain = "drain",
    }
}
