//! Settings as users write them, against declared fields.

use downbeat_plugin_api::Field;
use downbeat_plugin_api::host::Declared;
use serde_json::{Value, json};

fn accept(field: Field, written: Value) -> Result<Option<Value>, String> {
    Declared::from(field).accept(Some(&written)).map_err(|problem| problem.to_string())
}

#[test]
fn quoting_and_outer_space_make_no_difference() {
    for (field, written, read) in [
        (Field::integer("n", ""), json!(" 5 "), json!(5)),
        (Field::number("n", ""), json!("-1.5"), json!(-1.5)),
        (Field::number("n", ""), json!(2), json!(2.0)),
        (Field::boolean("n", ""), json!("True"), json!(true)),
        (Field::text("n", ""), json!(5), json!("5")),
        (Field::date_time("n", ""), json!(" 2027-01-01\n"), json!("2027-01-01")),
        (Field::list("n", ""), json!([1, " b "]), json!(["1", "b"])),
        (Field::list("n", ""), json!("a"), json!(["a"])),
        (Field::choice("n", "", &["run-once"]), json!("RUN_ONCE"), json!("run-once")),
    ] {
        assert_eq!(accept(field, written), Ok(Some(read)));
    }
}

#[test]
fn an_empty_setting_is_absent() {
    for empty in [json!(null), json!(""), json!("  "), json!([])] {
        let field = || Field::integer("n", "");
        assert_eq!(accept(field(), empty.clone()), Ok(None));
        assert_eq!(accept(field().default("7"), empty.clone()), Ok(Some(json!(7))));
        assert_eq!(
            accept(field().required().example("7"), empty),
            Err("`n`: needs a value (for example, `n: '7'`)".into())
        );
    }
}

#[test]
fn a_range_includes_both_ends() {
    let fits = |n: i64| accept(Field::integer("n", "").range(1.0, 3.0), json!(n)).is_ok();
    assert_eq!([0, 1, 3, 4].map(fits), [false, true, true, false]);
}

#[test]
fn a_refusal_gives_the_value_and_what_is_accepted() {
    for (field, written, message) in [
        (Field::integer("n", ""), json!(1.5), "`1.5` is not accepted (write a whole number)"),
        (Field::number("n", ""), json!("NaN"), "`NaN` is not accepted (write a number)"),
        (Field::number("n", "").range(-9.0, 9.0), json!(10), "`10` is not accepted (write a number from -9 to 9)"),
        (Field::number("n", "").range(1.0, f64::INFINITY), json!(0), "`0` is not accepted (write a number from 1)"),
        (
            Field::number("n", "").range(f64::NEG_INFINITY, 1.0),
            json!(2),
            "`2` is not accepted (write a number up to 1)",
        ),
        (Field::boolean("n", ""), json!("yes"), "`yes` is not accepted (write `true` or `false`)"),
        (Field::choice("n", "", &["a", "b"]), json!("c"), "`c` is not accepted (write one of `a`, `b`)"),
        (Field::text("n", ""), json!({"a": 1}), "a list or a mapping is not accepted (write text)"),
        (Field::list("n", ""), json!([["a"]]), "a list or a mapping is not accepted (write a list of texts)"),
    ] {
        assert_eq!(accept(field, written), Err(format!("`n`: {message}")));
    }
}
