use crate::in_paris;

#[test]
fn an_expression_is_said_in_words() {
    for (cron, words) in [
        ("0 9 * * 1", "At 09:00 on Monday"),
        ("@daily", "At 00:00 every day"),
        ("* * * * *", "Every minute"),
        ("*/15 9-17 * * 1-5", "Every 15 minutes from 09:00 to 17:45 on Monday to Friday"),
        ("*/7 * * * *", "Every hour at minute 0, 7, 14, 21, 28, 35, 42, 49 and 56"),
        ("0 */2 * * 6,0", "Every 2 hours on Saturday and Sunday"),
        ("30 8-18 * * *", "Every hour from 08:30 to 18:30"),
        ("0 7 1 1,4,7,10 *", "At 07:00 on day 1 of the month in January, April, July and October"),
        ("0 18 L * 1#2", "At 18:00 on the last day of the month or the second Monday of the month"),
    ] {
        assert_eq!(in_paris(cron).parse().unwrap().in_words().unwrap().unwrap(), words);
    }
}
