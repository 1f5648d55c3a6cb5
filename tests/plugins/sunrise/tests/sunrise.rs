use downbeat_plugin_api::testing::{Error, Setup, Tz, built_library};
use sunrise_start as _;

#[test]
fn the_laws_hold_from_pole_to_pole() -> Result<(), Error> {
    let built = Setup::loaded(built_library("sunrise-start"), "sunrise_start")?;
    for (latitude, longitude) in [(48.86, 2.35), (69.65, 18.96), (89.0, -180.0), (-77.85, 180.0)] {
        built.clone().set("latitude", latitude).set("longitude", longitude).parse()?.check_laws()?;
    }
    Ok(())
}

#[test]
fn tromso_waits_out_the_polar_night() -> Result<(), Error> {
    let tromso = Setup::linked("sunrise_start")?.set("latitude", 69.65).set("longitude", 18.96);
    let slots = tromso.zone(Tz::Europe__Oslo).parse()?.slots("2026-12-01T00:00:00Z".parse().unwrap(), 1)?;
    // The sun is back in mid-January. It only grazes the horizon, so the day depends on the model.
    assert!(("2027-01-14".."2027-01-17").contains(&slots[0].to_rfc3339().as_str()), "{slots:?}");
    Ok(())
}
