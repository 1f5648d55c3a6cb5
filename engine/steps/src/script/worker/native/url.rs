//! `URL` and `URLSearchParams`, on the `url` crate. Its `quirks` are the getters and setters of the URL standard.

use rquickjs::function::Func;
use rquickjs::{Ctx, Error, Object, Result};
use url::{Url, form_urlencoded, quirks};

use super::value::{Bytes, Text};

pub fn bind(group: &Object<'_>) -> Result<()> {
    group.set("parse", Func::from(parse))?;
    group.set("change", Func::from(change))?;
    group.set("parseQuery", Func::from(parse_query))?;
    group.set("encodeQueryPart", Func::from(|text: Bytes| form_urlencoded::byte_serialize(&text.0).collect::<String>()))
}

fn parse(ctx: Ctx<'_>, text: Text, base: Option<Text>) -> Result<Option<Object<'_>>> {
    let url = match base {
        Some(base) => Url::parse(&base.0).and_then(|base| base.join(&text.0)),
        None => Url::parse(&text.0),
    };
    url.ok().map(|url| components(ctx, &url)).transpose()
}

fn change(ctx: Ctx<'_>, href: String, component: String, Text(value): Text) -> Result<Object<'_>> {
    let mut url = Url::parse(&href).map_err(|_| Error::Unknown)?;
    // By the standard, a value that does not fit leaves the URL as it is.
    match component.as_str() {
        "protocol" => quirks::set_protocol(&mut url, &value).unwrap_or_default(),
        "username" => quirks::set_username(&mut url, &value).unwrap_or_default(),
        "password" => quirks::set_password(&mut url, &value).unwrap_or_default(),
        "host" => quirks::set_host(&mut url, &value).unwrap_or_default(),
        "hostname" => quirks::set_hostname(&mut url, &value).unwrap_or_default(),
        "port" => quirks::set_port(&mut url, &value).unwrap_or_default(),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => return Err(Error::Unknown),
    }
    components(ctx, &url)
}

fn components<'js>(ctx: Ctx<'js>, url: &Url) -> Result<Object<'js>> {
    let components = Object::new(ctx)?;
    components.set("href", quirks::href(url))?;
    components.set("origin", quirks::origin(url))?;
    components.set("protocol", quirks::protocol(url))?;
    components.set("username", quirks::username(url))?;
    components.set("password", quirks::password(url))?;
    components.set("host", quirks::host(url))?;
    components.set("hostname", quirks::hostname(url))?;
    components.set("port", quirks::port(url))?;
    components.set("pathname", quirks::pathname(url))?;
    components.set("search", quirks::search(url))?;
    components.set("hash", quirks::hash(url))?;
    Ok(components)
}

/// Each pair goes straight to QuickJS, where it counts towards the script's memory.
fn parse_query(ctx: Ctx<'_>, query: Bytes) -> Result<rquickjs::Array<'_>> {
    let pairs = rquickjs::Array::new(ctx)?;
    for (index, (name, value)) in form_urlencoded::parse(&query.0).enumerate() {
        pairs.set(index, vec![&*name, &*value])?;
    }
    Ok(pairs)
}
