//! Native functions for the prelude's modules, in groups that are made only when a module asks for one.
//! `prelude/types.d.ts` describes them.

mod body;
mod console;
mod crypto;
mod encoding;
mod url;
mod value;
mod zone;

use rquickjs::{Ctx, Error, Object, Result};

pub use value::Bytes;

pub fn group<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Object<'js>> {
    let group = Object::new(ctx.clone())?;
    match name {
        "body" => body::bind(&group)?,
        "console" => console::bind(&group)?,
        "crypto" => crypto::bind(&group)?,
        "encoding" => encoding::bind(&group)?,
        "url" => url::bind(&group)?,
        "zone" => zone::bind(&group)?,
        _ => return Err(Error::Unknown),
    }
    Ok(group)
}
